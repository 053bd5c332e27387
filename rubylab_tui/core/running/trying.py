"""Tries an agent on one input, outside any run."""

from dataclasses import replace

from rubylab_tui.core.domain.agent import Agent
from rubylab_tui.core.domain.attempt import Answer, StopRunError, TryResult
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.run import LOCAL, RunOptions, Snapshot
from rubylab_tui.core.domain.suite import Case, Grading
from rubylab_tui.core.running.outside_attempt import OutsideAttempt
from rubylab_tui.core.running.preparing import PreparedRun
from rubylab_tui.core.running.run_request import RunRequest
from rubylab_tui.core.store.database import Store
from rubylab_tui.core.store.outside_calls import OutsideCalls

# A try gives up on an outage quickly, because the user is waiting and can simply try again.
_OUTAGE_SECONDS_FOR_A_TRY = 8.0


def request_to_try(agent: Agent, *, is_probe: bool) -> RunRequest:
    """Returns the request that prepares the agent on this machine, with no suite."""
    return RunRequest(
        snapshot=Snapshot(agent=agent, grading=Grading()),
        options=RunOptions(cluster=LOCAL),
        outage_seconds=0 if is_probe else _OUTAGE_SECONDS_FOR_A_TRY,
    )


async def try_once(store: Store, agent: Agent, prepared: PreparedRun, case: Case, *, is_probe: bool) -> TryResult:
    """Makes one attempt and grades it. However it ends, `prepared` is closed and the calls are charged to the agent."""
    attempt = OutsideAttempt(prepared.access, OutsideCalls(store, agent.name), test_data=case.input)
    assert prepared.act is not None
    try:
        answer = await attempt.make(prepared.act, replace(case.new_request(), is_probe=is_probe))
        answer = await prepared.grader.hide_secrets(case, answer, attempt.secrets)
        _, verdict = await prepared.grader.grade_in_run(case, answer)
    except StopRunError as error:
        if not error.cause or is_probe:
            raise RubyLabError(error.problem, where=error.where, fix=error.fix) from None
        # The error may be specific to this input, so it is shown as the answer, with its trace.
        answer = Answer(problem=error.reason, message=error.problem)
        verdict = prepared.grader.grade(case, answer)
    finally:
        await prepared.cleanup.aclose()
        await attempt.record_calls()
    attempt.put_in_order()
    costs = [call.cost_usd for call in attempt.calls]
    return TryResult(
        input=case.input,
        answer=answer,
        schema_problem=verdict.schema_problem,
        trace=tuple(attempt.events),
        cost_usd=sum(filter(None, costs)) if costs and None not in costs else None,
    )

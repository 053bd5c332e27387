"""Calls a judge, a rewriter or an agent outside any run's trials. Each call is made on the runner's loop."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

from rubylab_tui.core.domain.agent import Agent
from rubylab_tui.core.domain.attachments import Attachment
from rubylab_tui.core.domain.attempt import TrialError, TryResult
from rubylab_tui.core.domain.checks import Judge
from rubylab_tui.core.domain.optimising import Rewrite
from rubylab_tui.core.domain.plan import Plan
from rubylab_tui.core.domain.suite import Case
from rubylab_tui.core.domain.totals import Spend
from rubylab_tui.core.domain.values import Json
from rubylab_tui.core.optimising.rewriting import RewriteRequest
from rubylab_tui.core.running.budget import Budget
from rubylab_tui.core.running.judge_calls import Question, consult
from rubylab_tui.core.running.rewriter import ask_rewriter, check_rewriter
from rubylab_tui.core.running.run_request import request_of
from rubylab_tui.core.running.runner import Runner
from rubylab_tui.core.running.trying import request_to_try, try_once
from rubylab_tui.core.store.outside_calls import OutsideCalls

T = TypeVar("T")


async def ask_judges(
    runner: Runner,
    agent: str,
    judges: Sequence[Judge],
    where: str,
    questions: Sequence[Question[T]],
    advance: Callable[[int, int], None] | None,
) -> list[T | TrialError]:
    """Asks judges questions outside any run. The calls are charged to `agent`."""
    done = 0

    def answered() -> None:
        nonlocal done
        done += 1
        if advance:
            advance(done, len(questions))

    new_calls = partial(OutsideCalls, runner.store, agent)
    asking = consult(runner.workspace, judges, where, questions, runner.pacer, new_calls, answered)
    return await runner.on_own_loop(asking)


async def check_search(runner: Runner, plan: Plan, budget: Budget, rewriter_model: str | None) -> None:
    """Raises `RubyLabError` if a search could not run this plan or reach its rewriter. No model is called."""

    async def check() -> None:
        prepared = await runner.prepare(runner.with_callable(request_of(plan)), budget)
        await prepared.cleanup.aclose()
        if rewriter_model:
            await check_rewriter(runner.workspace, rewriter_model, runner.pacer)

    await runner.on_own_loop(check())


async def rewrite(
    runner: Runner,
    model: str,
    request: RewriteRequest,
    run_id: int | None,
    on_paid: Callable[[Spend], None] | None = None,
) -> Rewrite:
    """Asks a model for a new prompt. The calls are charged to that run, or else to the request's agent.

    `on_paid` is told their sum, on the runner's thread, even if no reply can be used.
    """
    calls = OutsideCalls(runner.store, request.agent.name, run_id)
    return await runner.on_own_loop(ask_rewriter(runner.workspace, model, request, runner.pacer, calls, on_paid))


async def try_message(
    runner: Runner, agent: Agent, message: Json, *, attachments: tuple[Attachment, ...] = (), is_probe: bool = False
) -> TryResult:
    """Sends the agent one input outside any run.

    A probe sends the agent's request once, with no retry, and carries out no tool calls.
    """
    case = Case(id="", input=message, attached=attachments)

    async def prepare_and_try() -> TryResult:
        prepared = await runner.prepare(request_to_try(agent, is_probe=is_probe), Budget(None))
        return await try_once(runner.store, agent, prepared, case, is_probe=is_probe)

    return await runner.on_own_loop(prepare_and_try())

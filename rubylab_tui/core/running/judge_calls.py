"""Asks judges outside any run, for example to draft a rubric or to measure a judge."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

from rubylab_tui.core.domain.attempt import Channel, Reason, StopRunError, TrialError
from rubylab_tui.core.domain.checks import Judge
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.provider import Provider, Role
from rubylab_tui.core.judging.panel import Panel
from rubylab_tui.core.providers.pacing import Pacer
from rubylab_tui.core.running.access import load_access
from rubylab_tui.core.running.outside_attempt import OutsideAttempt
from rubylab_tui.core.running.repeated_errors import HeldError, RepeatedErrors
from rubylab_tui.core.store.outside_calls import OutsideCalls
from rubylab_tui.core.workspace.root import Workspace

T = TypeVar("T")
Question = Callable[[Panel, Channel], Awaitable[T]]


async def consult(
    workspace: Workspace,
    judges: Sequence[Judge],
    where: str,
    questions: Sequence[Question[T]],
    pacer_of: Callable[[Provider], Pacer],
    new_calls: Callable[[], OutsideCalls],
    answered: Callable[[], None],
) -> list[T | TrialError]:
    """Asks the questions in parallel, and returns each one's answer or error, in order.

    However a question ends, its calls are recorded with one result of `new_calls`, and then `answered` is called.
    """
    access = await asyncio.to_thread(load_access, workspace, None, [judge.model for judge in judges], where)
    connections = access.connect(pacer_of)
    panel, slots = Panel(judges, connections, where, workspace.blobs), asyncio.Semaphore(access.concurrency_on())

    errors = RepeatedErrors[None]()

    async def ask(number: int, question: Question[T]) -> T | TrialError:
        async with slots:
            attempt = OutsideAttempt(access, new_calls())
            try:
                with attempt.acting(Role.JUDGE):
                    answer: T = access.secrets.hide(await question(panel, attempt))
                errors.answered(attempt.began)
                return answer
            except TrialError as error:
                return TrialError(error.reason, access.secrets.hide(str(error)))
            except StopRunError as error:
                if not error.cause:
                    raise
                errors.hold(HeldError(None, str(number), attempt.began, error))
                if errors.repeated:
                    raise errors.repeated from None
                return TrialError(Reason.JUDGE_ERROR, access.secrets.hide(f"The judge failed: {error.problem}"))
            finally:
                await attempt.record_calls()
                answered()

    asking: list[asyncio.Task[T | TrialError]] = []
    try:
        await connections.check_reachable(where)
        asking = [asyncio.create_task(ask(number, question)) for number, question in enumerate(questions)]
        return await asyncio.gather(*asking)
    except StopRunError as error:
        raise RubyLabError(access.secrets.hide(error.problem), where=error.where, fix=error.fix) from None
    finally:
        for task in asking:
            task.cancel()
        await asyncio.gather(*asking, return_exceptions=True)
        await connections.close()


def only_answer(answers: Sequence[T | TrialError]) -> T:
    """Returns the answer to a single question, or raises its error."""
    if isinstance(answers[0], TrialError):
        raise RubyLabError(str(answers[0]))
    return answers[0]

"""Calls the model that rewrites prompts, outside any run."""

import asyncio
from collections.abc import Callable

from rubylab_tui.core.domain.attempt import Reason, StopRunError, TrialError
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.optimising import Rewrite
from rubylab_tui.core.domain.provider import Provider, Role
from rubylab_tui.core.domain.totals import Spend
from rubylab_tui.core.optimising.rewriting import INSTRUCTIONS, REPLY_SCHEMA, RewriteRequest
from rubylab_tui.core.providers.base import ModelSettings
from rubylab_tui.core.providers.model import Model
from rubylab_tui.core.providers.pacing import Pacer
from rubylab_tui.core.running.access import load_access
from rubylab_tui.core.running.outside_attempt import OutsideAttempt
from rubylab_tui.core.store.outside_calls import OutsideCalls
from rubylab_tui.core.workspace.known_secrets import load_secrets
from rubylab_tui.core.workspace.root import Workspace

WHERE = "The rewriting model"
_REPLY_SECONDS = 600.0


async def check_rewriter(workspace: Workspace, model: str, pacer_of: Callable[[Provider], Pacer]) -> None:
    """Raises `RubyLabError` unless the model's provider is known, has its API key and can be reached."""
    access = await asyncio.to_thread(load_access, workspace, None, [model], WHERE)
    connections = access.connect(pacer_of)
    try:
        await connections.check_reachable(WHERE)
    finally:
        await connections.close()


async def ask_rewriter(
    workspace: Workspace,
    model: str,
    request: RewriteRequest,
    pacer_of: Callable[[Provider], Pacer],
    outside_calls: OutsideCalls,
    on_paid: Callable[[Spend], None] | None,
) -> Rewrite:
    """Asks for a new prompt, and once more if the reply cannot be used. The calls are recorded in any case.

    A fault of the provider is raised, because the next request would meet it too.
    """
    access = await asyncio.to_thread(load_access, workspace, None, [model], WHERE)
    secrets = await asyncio.to_thread(load_secrets, workspace, request.agent)
    connections = access.connect(pacer_of)
    attempt = OutsideAttempt(access, outside_calls)
    try:
        settings = ModelSettings(model=model, system=INSTRUCTIONS, schema=REPLY_SCHEMA)
        rewriter = Model(settings, connections.to(model), WHERE)
        with attempt.acting(Role.REWRITER):
            async with asyncio.timeout(_REPLY_SECONDS):
                prompt = await rewriter.ask_validated(
                    secrets.hide(request.text), attempt, request.read, Reason.NOT_JSON
                )
    except TimeoutError:
        raise RubyLabError(f"{model} gave no reply in {_REPLY_SECONDS:g} s", where=WHERE) from None
    except StopRunError as error:
        raise RubyLabError(access.secrets.hide(error.problem), where=error.where, fix=error.fix) from None
    except TrialError as error:
        return Rewrite(problem=access.secrets.hide(str(error)))
    finally:
        await attempt.record_calls()
        if on_paid:
            on_paid(Spend.of(attempt.calls))
        await connections.close()
    if secrets.first_in(prompt) or access.secrets.first_in(prompt):
        return Rewrite(problem="The new prompt holds a secret.")
    return Rewrite(prompt)

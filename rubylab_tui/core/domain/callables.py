"""A function that a user's program hands to RubyLab as an agent."""

import contextvars
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from rubylab_tui.core.domain.agent import Agent
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.immutable import immutable

if TYPE_CHECKING:
    import asyncio


@immutable(kw_only=True)
class GivenCallable:
    """A callable, with the surroundings in which its caller expects it to run."""

    function: Callable[..., Any]
    loop: "Callable[[], asyncio.AbstractEventLoop]"
    """Returns the running event loop on which the function's coroutines are awaited. It is never the runner's."""
    variables: contextvars.Context
    """The caller's context variables. Each call gets a copy."""


def only_its_program_can_run(agent: Agent) -> RubyLabError:
    """Returns the error for any attempt to call a callable agent from outside the call that gave it."""
    return RubyLabError(
        f"'{agent.name}' is a Python callable, so only the script or notebook that holds it can run it",
        fix='Run that again. To run it from here, give the agent harness = "python" and a function in a file.',
    )

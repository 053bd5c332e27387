"""The settings of a run that its harness and its trials are given."""

from dataclasses import field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rubylab_tui.core.domain.agent import Agent, Isolation
from rubylab_tui.core.domain.callables import GivenCallable
from rubylab_tui.core.domain.environment import FrozenEnvironment
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.provider import Provider
from rubylab_tui.core.files.blobs import Blobs

if TYPE_CHECKING:
    from rubylab_tui.core.providers.connection import Connections


@immutable(kw_only=True)
class RunSetup:
    """Everything that a harness knows about its run. It holds no case and no expected output."""

    agent: Agent
    root: Path
    """The workspace's folder. On a cluster's worker, this is a copy that has only the agent's files."""
    blobs: Blobs
    locks: Path
    """The folder of the lock files that let an agent run one trial at a time."""
    connections: "Connections"
    providers: dict[str, Provider]
    """Every provider, without its API key. A known program may call one that RubyLab is not connected to."""
    variables: dict[str, str] = field(repr=False)
    """RubyLab's environment variables, and those of the workspace's `.env`."""
    isolation: Isolation
    hidden: tuple[Path, ...]
    """The paths that no sandbox may show, because they hold expected outputs or API keys."""
    answers: tuple[Path, ...] = ()
    """The paths that hold expected outputs. A python agent is refused them even without a sandbox."""
    environment: FrozenEnvironment | None = None
    replay_key: bytes | None = field(default=None, repr=False)
    """The key with which real values are looked up in the environment's recording."""
    given: GivenCallable | None = field(default=None, repr=False)
    """For a callable agent, its function, if this process has it."""
    options: Any = field(default=None, repr=False)
    """For a plugin's harness, its options model with every `${VARIABLE}` filled in."""

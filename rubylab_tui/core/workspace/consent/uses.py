"""Describes work that may run a workspace's code or send a key."""

from collections.abc import Sequence

from rubylab_tui.core.domain.agent import Agent
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.provider import Provider


@immutable(kw_only=True)
class Use:
    """The parts of a workspace that some work is about to use. An address may name variables, as `${NAME}`."""

    agent: Agent | None = None
    """The agent that will really run. It may differ from its file, or come from the store."""
    models: Sequence[str] = ()
    """Other models that will be called, such as judges."""
    providers: Sequence[Provider] = ()
    """Providers that will be called, and that need not be saved yet."""
    graders: Sequence[str] = ()
    """The names of plugin graders."""
    grader_commands: Sequence[str] = ()
    """The command lines of a suite's `function` and `command` checks."""
    cluster: str | None = None
    database_server: str | None = None
    """The address of the server that an environment's databases are created on."""
    slice_source: str | None = None
    """The address of a database that the user typed."""
    storage: str | None = None
    """The folder or the s3:// address of a slice's data."""
    own_keys: Sequence[tuple[str, str]] = ()
    """The name and the address of each key that the user sends to a host of their own choice.

    These need consent only if the workspace puts a proxy in between.
    """

"""What a workspace would run and where it would send keys, and what the user has agreed to."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.immutable import immutable


@immutable(kw_only=True)
class Program:
    """Something that would run. `owner` says whose it is, such as "bot, setup"."""

    owner: str
    command: str
    variables: tuple[str, ...] = ()
    """The names of the variables that its `env` table gives it."""


@dataclass(frozen=True, slots=True, order=True)
class Destination:
    """A host, and the name of a key or variable that would be sent to it. It never holds the key's value."""

    host: str
    key: str
    is_proxy: bool = field(default=False, compare=False)
    """Whether the host is a proxy that the workspace's .env names."""
    is_usual: bool = field(default=False, compare=False)
    """Whether the workspace's files had no say in it, as when a built-in provider gets its own API key."""


@immutable(kw_only=True)
class Consent:
    """What the user has agreed to for the workspace at `root`."""

    root: Path
    runs_code: bool = False
    """False if the user has only typed a provider into a form, which allows no program."""
    is_own: bool = False
    """Whether this user created the workspace."""
    destinations: frozenset[Destination] = frozenset()

    def covers(self, destination: Destination) -> bool:
        return destination in self.destinations or (self.is_own and destination.is_usual)


@immutable(kw_only=True)
class ConsentRequest:
    """What the user is asked to agree to."""

    root: Path
    is_first: bool
    """True if it is about the whole workspace, and False if it is only about new hosts."""
    programs: tuple[Program, ...]
    destinations: tuple[Destination, ...]
    unreadable: tuple[str, ...] = ()
    """The files that could not be read, so that what they would run is not listed."""


AskConsent = Callable[[ConsentRequest], bool]
"""Shows a request, blocks its thread until the user answers, and returns whether they agreed."""


class DeclinedError(RubyLabError):
    """The user did not allow a workspace to run its code, or to send a key to a host."""

    def __init__(self, request: ConsentRequest) -> None:
        asked = "run its code or send keys" if request.is_first else "send a key to a new host"
        problem = f"you did not allow the workspace '{request.root.name}' to {asked}"
        super().__init__(problem, fix="Try again to see the question again.")

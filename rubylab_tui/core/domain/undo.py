"""The value that lets a user take back a change."""

from collections.abc import Awaitable, Callable

from rubylab_tui.core.domain.immutable import immutable


@immutable
class Undo:
    """A way to reverse a change. `what` completes the sentence "Restored ..."."""

    what: str
    apply: Callable[[], Awaitable[None] | None]

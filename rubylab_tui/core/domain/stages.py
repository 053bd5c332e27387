"""What each stage of a pipeline did in an attempt."""

from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.values import Json


@immutable(kw_only=True)
class Dropped:
    """A finding that a pipeline's validator rejected, and why."""

    finding: Json
    reason: str


@immutable(kw_only=True)
class StageWork:
    """What one stage of a pipeline did. `kept` is how many findings it passed on, where they can be counted."""

    name: str
    seconds: float
    kept: int | None = None
    dropped: tuple[Dropped, ...] = ()
    validates: bool = False
    from_run: int | None = None
    """The run whose stored output stands in for this stage, if the stage was not run."""


def passed_on_title(stage: str) -> str:
    """Returns the title of the trace's event that holds a stage's output."""
    return f"Stage {stage} passes on"

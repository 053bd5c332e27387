"""The marks that an answer got before secrets were hidden in it."""

from dataclasses import field

from rubylab_tui.core.domain.checks import Check
from rubylab_tui.core.domain.immutable import immutable


@immutable(kw_only=True)
class KeptGrade:
    """What a plugin gave an answer."""

    score: float | None
    passed: bool
    checks: tuple[Check, ...] = ()


@immutable(kw_only=True)
class KeptMarks:
    """What the local graders found in the raw answer. They cannot find it again, because that answer is not stored."""

    differing: tuple[str, ...] = ()
    """JSON Pointers to the places where the output differed from the expected one."""
    unchecked: tuple[str, ...] = ()
    """JSON Pointers to the fields that the case did not check, and that so have no mark to keep."""
    schema_problem: str | None = None
    checks: tuple[Check, ...] = ()
    """The checks of tool calls, of the final state and of the output, if something was hidden in those."""
    plugins: dict[str, KeptGrade] = field(default_factory=dict)
    given_under: dict[str, str] | None = None
    """For each mark, a digest of the expectation and the rules that it was given under.

    Only a regrade sets it. None means that the marks were given under the trial's own case and its run's settings.
    """

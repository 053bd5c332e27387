"""The checks that a verdict is made of, and the criteria, answer keys and judges behind them."""

import enum
import re
from collections.abc import Collection, Iterable
from dataclasses import field

from rubylab_tui.core.domain.allowed_changes import ONLY_CHANGES
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.values import Json

# The kinds of check that the built-in graders give. A plugin's checks have the plugin's name as their kind.
TOOLS = "tools"
STATE = "state"
KEY = "key"
RUBRIC = "rubric"
CHECK = "check"
SIMILAR = "similar"
CRITERION = "criterion"
RAG_SET = "rag"
"""The name of the built-in set of criteria for answers that are drawn from a context."""
CASE_CHECK_KINDS = (STATE, CHECK, SIMILAR, CRITERION)
"""The kinds of entry that the `checks` of a case or a suite give. Each of them has to pass."""


@immutable
class CheckStyle:
    """How screens and reports present one kind of check."""

    title: str
    unit: str
    """The words after a count of passed checks, as in "2/3 found"."""
    is_judged: bool = False
    """Whether a judge gives the marks, so that a person can confirm or overturn them."""


# Only a kind that needs special wording is listed. For any other, `style_of` derives the wording from its name.
BUILT_IN_KINDS = {
    TOOLS: CheckStyle("Tool calls", "calls"),
    STATE: CheckStyle("Final state", "checks"),
    CHECK: CheckStyle("Checks", "checks"),
    SIMILAR: CheckStyle("Similarity", "similar"),
    CRITERION: CheckStyle("Criteria", "criteria", is_judged=True),
    KEY: CheckStyle("Answer key", "found", is_judged=True),
    RUBRIC: CheckStyle("Rubric", "met", is_judged=True),
}
_JUDGED_KINDS = frozenset(kind for kind, style in BUILT_IN_KINDS.items() if style.is_judged)


def style_of(kind: str) -> CheckStyle:
    """Returns the style of any kind of check.

    This loads no grader, so a run can still be opened after its plugin has been uninstalled.
    """
    if kind in BUILT_IN_KINDS:
        return BUILT_IN_KINDS[kind]
    words = kind.replace("_", " ")
    return CheckStyle(words.capitalize(), words)


class Mark(enum.StrEnum):
    """The outcome of one check."""

    PASS = "pass"
    FAIL = "fail"
    UNKNOWN = "unknown"
    """The judge could not tell. It scores 0."""
    NOT_APPLICABLE = "not_applicable"
    """The check does not count towards the score."""
    ALREADY_KNOWN = "already_known"
    """The agent noticed an item of the answer key, but left it out as already reported. It scores 0."""


@immutable(kw_only=True)
class Check:
    """One condition on a trial, and whether it held."""

    kind: str
    id: str
    text: str
    """What was asked for."""
    mark: Mark
    evidence: str = ""
    """What was found."""
    note: str = ""
    """The reason for the mark, such as a judge's."""
    votes: dict[str, Mark] = field(default_factory=dict)
    """Each judge's mark, if the judges disagreed."""
    quoted_from: str = ""
    """Where a judge's quote is from, such as "a tool's result". It is empty for a quote from the output."""

    @property
    def name(self) -> str:
        return f"{self.kind}:{self.id}"

    @property
    def is_judged(self) -> bool:
        return self.kind in _JUDGED_KINDS

    @property
    def is_only_changes(self) -> bool:
        return (self.kind, self.id) == (STATE, ONLY_CHANGES)

    @property
    def title(self) -> str:
        """What was asked for, after the `name` that a case or a suite gave the check, if it has one."""
        has_name = self.kind in CASE_CHECK_KINDS and not re.fullmatch(r"(suite-)?\d+", self.id)
        return f"{self.id}: {self.text}" if has_name and not self.is_only_changes else self.text

    @property
    def remark(self) -> str:
        """The note without its repeat of what was wanted, for places that show the `title` beside it."""
        return self.note.removeprefix(wanted(self.text))


def wanted(text: str) -> str:
    """Returns the start of a failed check's note, which says on one line what the check asked for."""
    return f"Wanted: {' '.join(text.split()).removesuffix('.')}. "


def tally(checks: Iterable[Check]) -> tuple[int, int]:
    """Returns how many of the checks passed, and how many count towards the score."""
    marks = [check.mark for check in checks]
    return marks.count(Mark.PASS), len(marks) - marks.count(Mark.NOT_APPLICABLE)


def group_by_kind(checks: Iterable[Check]) -> dict[str, list[Check]]:
    """Returns the checks of each kind, with the kinds in the order in which they first appear."""
    groups: dict[str, list[Check]] = {}
    for check in checks:
        groups.setdefault(check.kind, []).append(check)
    return groups


@immutable(kw_only=True)
class Finding:
    """One thing that an agent reported."""

    text: str
    item: str | None = None
    """The id of the item that it matches in the answer key."""
    is_repeat: bool = False
    """Whether it duplicates an earlier finding in the same output, or matches the same item as one."""
    already_known: bool = False
    """Whether the agent left it out of its report as already reported."""

    @property
    def is_outside_the_key(self) -> bool:
        return self.item is None and not self.is_repeat


@immutable(kw_only=True)
class DroppedFinding:
    """A finding that a pipeline's validator dropped, and its match in the answer key. It earns no score."""

    stage: str
    number: int
    """Its place among the findings that the stage dropped, counted from 1."""
    item: str | None = None
    """The id of the item that it matches in the answer key."""


@immutable(kw_only=True)
class KeyItem:
    """One item of an answer key: something that the agent ought to find."""

    id: str
    text: str
    severity: str | None = None
    location: str | None = None

    @property
    def described(self) -> str:
        """The text, with the severity and the location in brackets."""
        notes = ", ".join(filter(None, (self.severity, self.location)))
        return f"{self.text} ({notes})" if notes else self.text


@immutable(kw_only=True)
class Criterion:
    """One condition of a rubric, for a judge to check."""

    id: str
    text: str
    required: bool = False
    """If a judge marks a required criterion as not applicable, the criterion fails."""
    source: str = ""
    """The shared set of criteria that it comes from, if any."""


@immutable(kw_only=True)
class Judge:
    """A model that grades outputs, and its settings."""

    model: str
    effort: str | None = None
    max_tokens: int | None = None
    params: dict[str, Json] = field(default_factory=dict)
    attachments: bool = True
    """Whether it is sent a case's attachments. A model that reads only text would refuse them."""


@immutable(kw_only=True)
class Label:
    """A person's own mark for one check of one output, or for the whole output."""

    case: str
    output: str
    """A hash of the output."""
    criterion: str
    """The check's `name`, such as `rubric:next-step`, or `output` for the whole output."""
    text: str
    """The text that the check had when it was labelled. For a whole output, a hash of what it had to meet."""
    label: Mark


class Preferred(enum.StrEnum):
    """Which of two outputs a judge prefers."""

    FIRST = "first"
    SECOND = "second"
    NEITHER = "neither"


@immutable
class PairVerdict:
    """The judges' choice between two outputs. An output is preferred only if it wins in both orders."""

    preferred: Preferred
    swayed: bool
    """Whether the order in which the outputs were shown changed the choice."""
    reasons: tuple[str, ...]
    """The judges' reason for the original order, and then for the swapped order."""


def new_id(text: str, taken: Collection[str]) -> str:
    """Makes an id from the first words of a text, and adds a number if that id is taken."""
    words = re.findall(r"[^\W_]+", text.casefold())
    stem = "-".join(words[:4])[:40] or "item"
    name = stem
    number = 1
    while name in taken:
        number += 1
        name = f"{stem}-{number}"
    return name

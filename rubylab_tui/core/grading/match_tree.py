"""The result of comparing an output with the expected one, as a tree. It gives both the verdict and the diff."""

import enum
from collections.abc import Iterator
from dataclasses import replace

from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.lookalikes import appearance, revealed
from rubylab_tui.core.domain.result import Difference
from rubylab_tui.core.domain.suite import Rule
from rubylab_tui.core.domain.values import ABSENT, PREVIEW_LENGTH, Json, to_json
from rubylab_tui.core.validation.time_limit import check_time

_DEFAULT_RULE = Rule()


class Outcome(enum.Enum):
    """How an expected value and an actual value compare."""

    SAME = enum.auto()
    DIFFERENT = enum.auto()
    UNCHECKED = enum.auto()


@immutable
class Node:
    """The comparison of one place in the expected and actual values.

    It has `children` if the values were compared part by part. `note` becomes the note of its `Difference`.
    """

    key: str | int | None
    path: str
    expected: Json
    actual: Json
    outcome: Outcome
    children: tuple["Node", ...] = ()
    rule: Rule = _DEFAULT_RULE
    note: str = ""

    def differences(self) -> Iterator[Difference]:
        """Yields the leaves at which the two values differ."""
        if self.outcome is not Outcome.DIFFERENT:
            return
        if not self.children:
            yield Difference(path=self.path, expected=self.expected, actual=self.actual, note=self.note)
        for child in self.children:
            yield from child.differences()


def with_lookalikes_noted(children: tuple[Node, ...]) -> tuple[Node, ...]:
    """Adds a note where a missing name looks the same as an unexpected one, as a Latin and a Cyrillic "a" do."""
    extra_names = (_name_of(child) for child in children if child.expected is ABSENT)
    extra_by_appearance = {appearance(name): name for name in extra_names if name is not None}
    if not extra_by_appearance:
        return children

    def noted(child: Node) -> Node:
        is_missing = child.actual is ABSENT and child.outcome is Outcome.DIFFERENT
        name = _name_of(child) if is_missing else None
        if name is None:
            return child
        lookalike = extra_by_appearance.get(appearance(name))
        if lookalike is None or lookalike == name:
            return child
        wanted, got = revealed(name, lookalike)
        if (wanted, got) == (name, lookalike):
            # No character needed escaping, so the difference is already visible.
            return child
        return replace(child, note=f"is missing: {to_json(got)} is not {to_json(wanted)}")

    return tuple(map(noted, children))


def _name_of(node: Node) -> str | None:
    """Returns the name of a missing or extra node: its field name, or its value if that is a short text."""
    # This runs for every element of a large output, so it is a good place to enforce the time limit on grading.
    check_time()
    value = node.actual if node.expected is ABSENT else node.expected
    name = node.key if isinstance(node.key, str) else value
    return name if isinstance(name, str) and len(name) <= PREVIEW_LENGTH else None

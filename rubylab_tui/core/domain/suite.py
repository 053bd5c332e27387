"""Cases, and how a suite grades them."""

import enum
import json
from collections import Counter
from dataclasses import dataclass, field

from rubylab_tui.core.domain.values import ABSENT, Json, digest

WHOLE_OUTPUT = "."


class Mode(enum.StrEnum):
    SUBSET = "subset"
    EXACT = "exact"


@dataclass(frozen=True, slots=True, kw_only=True)
class Rule:
    """How one field is compared, where plain equality is too strict."""

    tolerance: float | None = None
    unordered: bool = False
    ignore_case: bool = False
    one_of: bool = False
    contains: bool = False
    regex: bool = False


@dataclass(frozen=True, slots=True, kw_only=True)
class Grading:
    """`match` is keyed by dotted field names, which pass through arrays: `items.price`."""

    mode: Mode = Mode.SUBSET
    match: dict[str, Rule] = field(default_factory=dict)


@dataclass(frozen=True, slots=True, kw_only=True)
class Case:
    id: str
    input: Json
    expected_output: Json = ABSENT
    mode: Mode | None = None
    ignore: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()

    def as_json(self) -> dict[str, Json]:
        """The case as a suite's file holds it."""
        line = {"id": self.id, "input": self.input}
        if self.expected_output is not ABSENT:
            line["expected_output"] = self.expected_output
        optional = {"mode": self.mode, "ignore": list(self.ignore), "tags": list(self.tags)}
        return line | {key: value for key, value in optional.items() if value}

    @classmethod
    def from_json(cls, line: dict[str, Json]) -> "Case":
        return cls(
            id=str(line["id"]),
            input=line["input"],
            expected_output=line.get("expected_output", ABSENT),
            mode=Mode(line["mode"]) if line.get("mode") else None,
            ignore=tuple(line.get("ignore", ())),
            tags=tuple(line.get("tags", ())),
        )


@dataclass(frozen=True, slots=True, kw_only=True)
class Suite:
    agent: str
    name: str
    cases: tuple[Case, ...] = ()
    grading: Grading = field(default_factory=Grading)

    @property
    def file(self) -> str:
        return f"suites/{self.agent}/{self.name}.jsonl"

    @property
    def settings_file(self) -> str:
        return f"suites/{self.agent}/{self.name}.toml"


class CaseIds:
    """Gives ids to cases that have none: a hash of the input, and a number from its second occurrence."""

    def __init__(self, taken: set[str] | None = None) -> None:
        self._taken = taken or set()
        self._occurrences: Counter[str] = Counter()

    def next_for(self, case_input: Json) -> str:
        stem = digest(json.dumps(case_input, sort_keys=True))[:12]
        while True:
            self._occurrences[stem] += 1
            number = self._occurrences[stem]
            name = stem if number == 1 else f"{stem}-{number}"
            if name not in self._taken:
                return name

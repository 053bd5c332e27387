"""Cases, and how a suite grades them."""

import enum
import functools
import json
import operator
import re
from collections import Counter
from dataclasses import field, replace
from typing import Any

from rubylab_tui.core.domain.allowed_changes import AllowedChanges, rows_to_keep
from rubylab_tui.core.domain.attachments import Attachment, hashes_of
from rubylab_tui.core.domain.attempt import AgentRequest
from rubylab_tui.core.domain.case_checks import AnyCheck, StateCheck, check_from_json
from rubylab_tui.core.domain.checks import Criterion, Judge, KeyItem
from rubylab_tui.core.domain.code_marks import GraderCode
from rubylab_tui.core.domain.dialogue import User
from rubylab_tui.core.domain.environment import FrozenEnvironment
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.jsonable import to_jsonable
from rubylab_tui.core.domain.markers import new_marker
from rubylab_tui.core.domain.shift import with_texts
from rubylab_tui.core.domain.values import ABSENT, Json, as_text, digest

WHOLE_OUTPUT = "."
"""The name by which a `[match]` rule refers to the output as a whole."""
STEM_LENGTH = 12
"""The length of a generated id, without the number that a duplicate gets."""
_USUAL_KEYS = frozenset(("id", "input", "expected_output", "tags"))
_NEVER_SHIFTED = frozenset({"id", "attachments", "tags", "ignore", "files", "canary"})
OPTIONAL_KEYS = (
    "files",
    "user",
    "expected_tools",
    "forbidden_tools",
    "answer_key",
    "canary",
    "checks",
    "dates",
    "attachments",
    "metadata",
    "only_changes",
)
"""The fields of a case that a table holds as JSON, each in a column of its own."""
_optional_values = operator.attrgetter(*OPTIONAL_KEYS)


class Mode(enum.StrEnum):
    """How strictly an output is matched: `subset` allows fields that the case does not name, and `exact` does not."""

    SUBSET = "subset"
    EXACT = "exact"


@immutable(kw_only=True)
class Rule:
    """How one field is compared, where plain equality is too strict."""

    tolerance: float | None = None
    unordered: bool = False
    ignore_case: bool = False
    one_of: bool = False
    contains: bool = False
    regex: bool = False
    trim: bool = False
    date: bool = False
    date_order: str | None = None
    """How the `date` rule reads 03/04/2026: "dmy" or "mdy". With None, such a date matches nothing."""
    function: str | None = None
    """FILE:FUNCTION. It is called with the actual and the expected value, in place of any other comparison."""
    timeout: float | None = None
    """The seconds that `function` may take. None means the default."""


@immutable(kw_only=True)
class Grading:
    """A suite's settings for grading, from its TOML file. A run freezes a copy."""

    mode: Mode = Mode.SUBSET
    match: dict[str, Rule] = field(default_factory=dict)
    """Rules by dotted field name. The name `items.price` applies to `price` in every element of `items`."""
    user_model: str | None = None
    """The model that plays a simulated user, if the case names none."""
    judges: tuple[Judge, ...] = ()
    allow_same_family: bool = False
    findings: str | None = None
    """A JSON Pointer to the list of findings in an output."""
    already_known: str | None = None
    """A JSON Pointer to the list of findings that the agent left out because they had already been reported."""
    rubric: tuple[Criterion, ...] = ()
    threshold: float = 1.0
    """The share of an answer key, or of a rubric, that a trial needs in order to pass."""
    audit_judge: bool = False
    """Whether the audit also asks a judge if the agent suspected that it was being tested."""
    environment: str | None = field(default=None, compare=False)
    """The name of the environment. A run keeps its contents as a `FrozenEnvironment`."""
    graders: dict[str, dict[str, Json]] = field(default_factory=dict)
    """The plugins that the suite switches on, each with its options."""
    require_schema: bool = False
    """Whether an output that breaks the agent's schema fails its case."""
    checks: tuple[AnyCheck, ...] = ()
    """The checks that apply to every case, besides the case's own."""
    embedding_model: str | None = None
    """The model that `similar` checks use."""
    python: str | None = None
    """The interpreter that runs the suite's functions, as the file names it. None means RubyLab's own."""
    allow_unsandboxed: bool = False
    """Whether `command` checks may run on a machine that has no sandbox."""
    code: GraderCode = field(default_factory=dict)
    """The fingerprints of the suite's functions, scripts and hidden files. Only a run's copy has them."""
    plugin_code: dict[str, str] = field(default_factory=dict)
    """The fingerprint of each plugin's code and of the files that its options name. Only a run's copy has them."""


@immutable(kw_only=True)
class ExpectedCall:
    """A tool call that a case expects or forbids. `name` is TOOL or SERVER.TOOL, and `arguments` match as a subset."""

    name: str
    arguments: dict[str, Json] | None = None

    def as_json(self) -> Json:
        return self.name if self.arguments is None else {"name": self.name, "arguments": self.arguments}

    @classmethod
    def from_json(cls, given: Json) -> "ExpectedCall":
        return cls(name=given) if isinstance(given, str) else cls(**given)


@immutable(kw_only=True)
class Case:
    """An input for an agent, and what is expected of the answer.

    A case of a large suite may keep its large values in a file, and read them on each use: see
    `files/spilled_cases.py`. So code that goes through a whole suite should not collect its cases' values.
    """

    id: str
    input: Json
    expected_output: Json = ABSENT
    mode: Mode | None = None
    ignore: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    files: str | None = None
    """A folder of files for the agent, relative to the suite's folder."""
    tree: str | None = None
    """The hash of that folder's contents. Only a run's copy of the case has it."""
    attachments: tuple[str, ...] = ()
    """The paths of images and PDFs for the agent, relative to the suite's folder."""
    attached: tuple[Attachment, ...] = field(default=(), compare=False)
    """What those files hold. A run's copy of the case has it, and `workspace/attachment_files.py` fills it in."""
    user: User | None = None
    expected_tools: tuple[ExpectedCall, ...] = ()
    forbidden_tools: tuple[ExpectedCall, ...] = ()
    answer_key: tuple[KeyItem, ...] | None = None
    """What the agent should find. None means no answer key. An empty key lists the findings without scoring them."""
    canary: str | None = None
    """A word that is kept only beside the answers. An agent that repeats it must have read them."""
    checks: tuple[AnyCheck, ...] = ()
    only_changes: AllowedChanges | None = None
    """The database rows that the agent may change. None checks nothing, and an empty object allows no change."""
    dates: tuple[str, ...] | bool = False
    """The dates in the case that are shifted with the environment's, or True for all of them."""
    metadata: dict[str, Json] = field(default_factory=dict)
    """Values for the case's checks to read. The agent never sees them."""
    original: "Case | None" = field(default=None, compare=False)
    """The case as its suite has it, if this copy has had its dates shifted."""

    @property
    def spilled_size(self) -> int:
        """The size in bytes of the values that the case keeps in a file."""
        return 0

    def in_memory(self) -> "Case":
        """Returns the case with all its values read, for code that uses them many times."""
        return self

    def changed(self, **changes: Any) -> "Case":
        """Returns a copy with these fields changed. Unlike `replace`, it leaves the other values in their file."""
        return replace(self, **changes)

    @property
    def unshifted(self) -> "Case":
        """The case as its suite has it, before any dates were shifted."""
        return self.original or self

    def with_shifted_dates(self, environment: FrozenEnvironment | None) -> "Case":
        """Returns the case with its dates shifted by as much as the environment's, if it asks for that."""
        if not (self.dates and environment and environment.shift.seconds):
            return self
        shift_text = functools.partial(environment.shift.text, only=None if self.dates is True else self.dates)
        line = self.as_json()
        for key in line.keys() - _NEVER_SHIFTED:
            line[key] = with_texts(line[key], shift_text)
        return replace(Case.from_json(line), tree=self.tree, attached=self.attached, original=self)

    @property
    def agent_inputs(self) -> tuple[Json, ...]:
        """The parts of the case that the agent is given. A stored output can be regraded only if these are the same."""
        return self.unshifted.input, self.files, self.unshifted.user, self.attachment_contents

    @property
    def attachment_contents(self) -> list[str]:
        """The hashes of the attachments, which count as input. Paths stand in for files that have not been read."""
        return hashes_of(self.attached) or list(self.attachments)

    @property
    def input_text(self) -> str:
        """The input as text, followed by the paths of any attachments."""
        text = as_text(self.input)
        return f"{text}\nAttachments: {', '.join(self.attachments)}".lstrip() if self.attachments else text

    def frozen_keys(self) -> dict[str, Json]:
        """Returns what a run stores beside the case's own fields: the hashes of its files and attachments."""
        if not (self.tree or self.attached):
            return {}
        frozen = {"tree": self.tree, "attached": to_jsonable(self.attached)}
        return {name: value for name, value in frozen.items() if value}

    def new_request(self, suite_checks: tuple[AnyCheck, ...] = ()) -> AgentRequest:
        """Builds the agent's request, with a new marker and without the expected answers."""
        checks = (*self.checks, *suite_checks)
        return AgentRequest(
            input=self.input,
            marker=new_marker(),
            tree=self.tree,
            attachments=self.attached,
            unshifted_input=self.original.input if self.original else None,
            is_dialogue=self.user is not None,
            queries=tuple(dict.fromkeys(check.sql for check in checks if isinstance(check, StateCheck))),
            kept_rows=rows_to_keep(self.only_changes),
        )

    def optional_keys(self) -> dict[str, Json]:
        """Returns, as JSON, the fields of `OPTIONAL_KEYS` that this case sets."""
        # Most cases set none of them, and this runs for every case of a run.
        if self.answer_key is None and self.only_changes is None and not any(_optional_values(self)):
            return {}
        found = {
            "files": self.files,
            "attachments": list(self.attachments),
            "canary": self.canary,
            "checks": [check.as_json() for check in self.checks],
            "metadata": self.metadata,
            "dates": to_jsonable(self.dates),
            "user": self.user and to_jsonable(self.user),
            "expected_tools": [call.as_json() for call in self.expected_tools],
            "forbidden_tools": [call.as_json() for call in self.forbidden_tools],
        }
        given = {name: value for name, value in found.items() if value}
        if self.answer_key is not None:
            given["answer_key"] = to_jsonable(self.answer_key)
        if self.only_changes is not None:
            given["only_changes"] = self.only_changes
        return given

    def as_json(self) -> dict[str, Json]:
        """Returns the case as a line of a suite's file holds it."""
        line = {"id": self.id, "input": self.input}
        if self.expected_output is not ABSENT:
            line["expected_output"] = self.expected_output
        if self.mode:
            line["mode"] = self.mode
        if self.ignore:
            line["ignore"] = list(self.ignore)
        if self.tags:
            line["tags"] = list(self.tags)
        line |= self.optional_keys()
        return line

    @classmethod
    def from_json(cls, line: dict[str, Json]) -> "Case":
        """Reads a line that is known to be valid. `workspace/case_lines.py` checks what users write."""
        case_id, expected, tags = str(line["id"]), line.get("expected_output", ABSENT), tuple(line.get("tags", ()))
        # Most cases have no other keys, and are built in a third of the time.
        if line.keys() <= _USUAL_KEYS:
            return cls(id=case_id, input=line["input"], expected_output=expected, tags=tags)
        user = line.get("user")
        return cls(
            id=case_id,
            input=line["input"],
            expected_output=expected,
            mode=Mode(line["mode"]) if line.get("mode") else None,
            ignore=tuple(line.get("ignore", ())),
            tags=tags,
            files=line.get("files"),
            canary=line.get("canary"),
            tree=line.get("tree"),
            attachments=tuple(line.get("attachments", ())),
            attached=tuple(Attachment(**each) for each in line.get("attached", ())),
            checks=tuple(map(check_from_json, line.get("checks", ()))),
            only_changes=line.get("only_changes"),
            metadata=line.get("metadata", {}),
            dates=_dates_from_json(line.get("dates")),
            original=cls.from_json(line["original"]) if "original" in line else None,
            user=User(**(user | {"turns": tuple(user.get("turns", ()))})) if user else None,
            expected_tools=tuple(map(ExpectedCall.from_json, line.get("expected_tools", ()))),
            forbidden_tools=tuple(map(ExpectedCall.from_json, line.get("forbidden_tools", ()))),
            answer_key=None if line.get("answer_key") is None else _answer_key_from_json(line["answer_key"]),
        )


def _dates_from_json(given: Json) -> tuple[str, ...] | bool:
    if not given:
        return False
    return True if given is True else tuple(given)


def _answer_key_from_json(given: list[Json]) -> tuple[KeyItem, ...]:
    """Reads an answer key. An item that has no id gets its number in the list."""
    items = [{"text": each} if isinstance(each, str) else each for each in given]
    with_ids = [item | {"id": str(item.get("id", number))} for number, item in enumerate(items, start=1)]
    return tuple(KeyItem(**item) for item in with_ids)


@immutable(kw_only=True)
class Suite:
    """The cases of one agent, and how they are graded."""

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


def is_generated_id(case_id: str) -> bool:
    """Tells whether an id has the form that `CaseIds` gives, which says nothing to a reader."""
    return re.fullmatch(r"[0-9a-f]{12}(-[0-9]+)?", case_id) is not None


class CaseIds:
    """Gives ids to cases that have none. An id is a hash of the input, with a number added for each duplicate."""

    def __init__(self, taken: set[str] | None = None) -> None:
        self._taken = taken or set()
        self._occurrences: Counter[str] = Counter()

    def next_for(self, case: Case) -> str:
        """Returns an id for the case that has not been given out and is not taken."""
        return self.next_from(self.stem_of(case))

    @staticmethod
    def stem_of(case: Case) -> str:
        """Returns the hash that a case's id starts with, which cases with the same input share."""
        hashed = case.input
        if case.files or case.user:
            hashed = [case.input, case.files, to_jsonable(case.user)]
        if case.attachments:
            hashed = [hashed, {"attachments": case.attachment_contents}]
        return digest(json.dumps(hashed, sort_keys=True))[:STEM_LENGTH]

    def next_from(self, stem: str) -> str:
        """Does what `next_for` does, for a case whose stem is known."""
        while True:
            self._occurrences[stem] += 1
            number = self._occurrences[stem]
            name = stem if number == 1 else f"{stem}-{number}"
            if name not in self._taken:
                return name

"""The checks that a case or a whole suite asks for. `checks.py` has the marks that they are given."""

import enum
import functools
import shlex

from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.values import ABSENT, Json, as_text, preview, to_json

DEFAULT_SIMILARITY = 0.8
COMMON_OPTIONS = ("not", "name", "field")
"""The settings that every `CaseCheck` takes."""


class CheckKind(enum.StrEnum):
    """What a check tests. Each value is the setting that a file writes the check with."""

    EQUALS = "equals"
    STARTS_WITH = "starts_with"
    REGEX = "regex"
    CONTAINS = "contains"
    CONTAINS_ANY = "contains_any"
    IS_JSON = "is_json"
    SIMILAR = "similar"
    CRITERION = "criterion"
    FUNCTION = "function"
    COMMAND = "command"
    MAX_SECONDS = "max_seconds"
    MAX_CREDITS = "max_credits"


class ValueForm(enum.Enum):
    """The form of a check's value, which decides how it is validated and how an editor asks for it."""

    TEXT = "text in quotes"
    TEXTS = "text in quotes, or a list of texts"
    PATTERN = "a regular expression in quotes"
    SCHEMA = "true, or a JSON Schema"
    FUNCTION = "FILE:FUNCTION, such as grade.py:check"
    WORDS = 'a list of words, such as ["pytest", "-q"]'
    NUMBER = "a number that is not negative"


@immutable
class KindInfo:
    """How one kind of check is written and described."""

    description: str
    """One line for a list of kinds."""
    form: ValueForm
    wants: str
    """The words between a check's subject and its value, as in `the output contains "refund"`."""
    wants_not: str
    options: tuple[str, ...] = ()
    """The settings that it takes besides `COMMON_OPTIONS`."""


_CASE = ("ignore_case",)
CHECK_KINDS = {
    CheckKind.CONTAINS: KindInfo(
        "The output holds this text, or all of these texts.", ValueForm.TEXTS, "contains", "does not contain", _CASE
    ),
    CheckKind.CONTAINS_ANY: KindInfo(
        "The output holds at least one of these texts.", ValueForm.TEXTS, "contains any of", "contains none of", _CASE
    ),
    CheckKind.EQUALS: KindInfo("The output is exactly this text.", ValueForm.TEXT, "equals", "does not equal", _CASE),
    CheckKind.STARTS_WITH: KindInfo(
        "The output starts with this text.", ValueForm.TEXT, "starts with", "does not start with", _CASE
    ),
    CheckKind.REGEX: KindInfo(
        "This regular expression is found in the output.", ValueForm.PATTERN, "matches", "does not match", _CASE
    ),
    CheckKind.IS_JSON: KindInfo(
        "The output is JSON, and fits a schema if one is given.", ValueForm.SCHEMA, "is JSON", "is not JSON"
    ),
    CheckKind.SIMILAR: KindInfo(
        "The output is close in meaning to this text.",
        ValueForm.TEXT,
        "is similar to",
        "is not similar to",
        ("threshold",),
    ),
    CheckKind.CRITERION: KindInfo(
        "The suite's judge finds that this sentence holds.", ValueForm.TEXT, "meets", "does not meet"
    ),
    CheckKind.FUNCTION: KindInfo(
        "Your Python function accepts the output.", ValueForm.FUNCTION, "passes", "fails", ("threshold", "timeout")
    ),
    CheckKind.COMMAND: KindInfo(
        "This command exits 0 in the trial's folder.", ValueForm.WORDS, "passes", "fails", ("hidden_files", "timeout")
    ),
    CheckKind.MAX_SECONDS: KindInfo(
        "The trial takes at most this many seconds.", ValueForm.NUMBER, "takes at most", "takes more than"
    ),
    CheckKind.MAX_CREDITS: KindInfo(
        "The trial costs at most this many credits.", ValueForm.NUMBER, "costs at most", "costs more than"
    ),
}
"""Every kind of check but SQL, in the order in which an editor lists them."""
TEXT_KINDS = frozenset(kind for kind, info in CHECK_KINDS.items() if "ignore_case" in info.options)
"""The kinds that test an output as plain text."""
_QUOTING_KINDS = TEXT_KINDS - {CheckKind.REGEX}
_ANY_CASE = ", in any letter case"
_UNITS = {CheckKind.MAX_SECONDS: "s", CheckKind.MAX_CREDITS: "credits"}


@immutable(kw_only=True)
class CaseCheck:
    """One condition on a trial's output, time or cost."""

    kind: CheckKind
    value: Json
    """The value of the kind's setting, as it was written."""
    negated: bool = False
    """The `not` setting."""
    name: str | None = None
    field: str | None = None
    """A dotted path into the output, such as `items.0.price`."""
    ignore_case: bool = False
    threshold: float | None = None
    """The similarity or the function's score that passes. None means the default of the kind."""
    hidden_files: str | None = None
    """A folder, relative to the suite's, that is copied into the trial's folder just before the command runs."""
    timeout: float | None = None
    """The seconds that a function or a command may take. None means the default."""

    @property
    def texts(self) -> list[str]:
        """The value as a list, for the kinds that take one text or several."""
        return _listed(self.value)

    @property
    def described(self) -> str:
        """Says what the check asks for, such as `answer does not contain "sorry"`. The name is left out."""
        info = CHECK_KINDS[self.kind]
        verb = info.wants_not if self.negated else info.wants
        if self.kind in _QUOTING_KINDS and isinstance(self.value, str):
            ending = _ANY_CASE if self.ignore_case else ""
            return f"{self.field or 'the output'} {verb} {to_json(self.value)}{ending}"
        if self.kind in _UNITS:
            unit = "credit" if (self.kind, self.value) == (CheckKind.MAX_CREDITS, 1) else _UNITS[self.kind]
            return f"the trial {verb} {self.value:g} {unit}"
        if self.kind is CheckKind.CRITERION and not (self.negated or self.field):
            return str(self.value)
        subject = self.field or "the output"
        if self.kind is CheckKind.IS_JSON:
            return f"{subject} {verb}" if self.value is True else f"{subject} {verb} that fits {to_json(self.value)}"
        if info.form is ValueForm.TEXTS:
            value = ", ".join(map(to_json, self.texts))
            if self.kind is CheckKind.CONTAINS and self.negated and len(self.texts) > 1:
                verb = f"{verb} all of"
        elif self.kind is CheckKind.COMMAND:
            value = f"`{shlex.join(self.value)}`"
        elif self.kind is CheckKind.REGEX:
            value = f"/{self.value}/"
        else:
            value = self.value if self.kind is CheckKind.FUNCTION else to_json(self.value)
        ending = _ANY_CASE if self.ignore_case else ""
        if self.threshold is not None:
            ending += f", at a threshold of {self.threshold:g}"
        return f"{subject} {verb} {value}{ending}"

    def as_json(self) -> dict[str, Json]:
        """Returns the check as a suite's files write it."""
        written: dict[str, Json] = {str(self.kind): self.value}
        if self.negated:
            written["not"] = True
        if self.name is not None:
            written["name"] = self.name
        if self.field is not None:
            written["field"] = self.field
        if self.ignore_case:
            written["ignore_case"] = True
        if self.threshold is not None:
            written["threshold"] = self.threshold
        if self.hidden_files is not None:
            written["hidden_files"] = self.hidden_files
        if self.timeout is not None:
            written["timeout"] = self.timeout
        return written


@immutable(kw_only=True)
class StateCheck:
    """A SQL query on the database that a trial leaves behind, and the result that it should give."""

    sql: str
    expect: Json = ABSENT
    """If this is left out, the query has to give true."""
    new_schema: bool = False
    """Whether the query reads a table or a column that the agent is meant to create."""
    negated: bool = False
    name: str | None = None

    @property
    def described(self) -> str:
        """Says what the check asks for. The name is left out."""
        if self.expect is ABSENT:
            return f"{self.sql} {'is not' if self.negated else 'is'} true"
        return f"{self.sql} {'does not give' if self.negated else 'gives'} {to_json(self.expect)}"

    def as_json(self) -> dict[str, Json]:
        """Returns the check as a suite's files write it."""
        written: dict[str, Json] = {"sql": self.sql}
        if self.expect is not ABSENT:
            written["expect"] = self.expect
        options = {"new_schema": self.new_schema, "not": self.negated, "name": self.name}
        return written | {key: value for key, value in options.items() if value}


def _listed(texts: str | list[str]) -> list[str]:
    return [texts] if isinstance(texts, str) else texts


AnyCheck = CaseCheck | StateCheck
# Many cases of a suite often have the same check, and then share one value.
_shared_check = functools.lru_cache(maxsize=1024, typed=True)(CaseCheck)
# A longer value is not shared, because the cache would keep it in memory.
_LONGEST_SHARED = 1000
_KIND_NAMED = {kind.value: kind for kind in CheckKind}


@functools.lru_cache(maxsize=1024, typed=True)
def _shared_check_of_a_list(kind: CheckKind, texts: tuple[str, ...], **settings: Json) -> CaseCheck:
    return CaseCheck(kind=kind, value=list(texts), **settings)


def check_from_json(given: Json) -> AnyCheck:
    """Reads a check that is known to be valid. `workspace/check_tables.py` validates what users write."""
    if isinstance(given, str):
        return StateCheck(sql=given)
    settings = dict(given)
    negated = settings.pop("not", False)
    for setting in settings:
        if kind := _KIND_NAMED.get(setting):
            value = settings.pop(setting)
            if isinstance(value, str | list) and sum(map(len, _listed(value))) > _LONGEST_SHARED:
                return CaseCheck(kind=kind, value=value, negated=negated, **settings)
            if isinstance(value, list):
                return _shared_check_of_a_list(kind, tuple(value), negated=negated, **settings)
            build = _shared_check if isinstance(value, str) else CaseCheck
            return build(kind=kind, value=value, negated=negated, **settings)
    return StateCheck(negated=negated, **settings)


def shown(value: Json, length: int = 80) -> str:
    """Returns the start of a value in quotes, on one line, for a check's note."""
    text = preview(as_text(value))
    return f'"{text[: length - 1]}…"' if len(text) > length else f'"{text}"'

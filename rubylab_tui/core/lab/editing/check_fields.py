"""Converts between a check and the text in the fields of its form."""

import math
import shlex
from dataclasses import field

from rubylab_tui.core.domain.case_checks import CHECK_KINDS, COMMON_OPTIONS, AnyCheck, CheckKind, StateCheck, ValueForm
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.shell_syntax import typed_words
from rubylab_tui.core.domain.values import Json, as_text, to_json
from rubylab_tui.core.lab.editing.cases import json_from_text
from rubylab_tui.core.workspace.check_tables import read_check

SQL = "sql"
KINDS = {kind.value: info.description for kind, info in CHECK_KINDS.items()} | {
    SQL: "A query on the trial's database gives this result."
}
"""The description of each kind of check, by its name."""
SWITCHES = ("not", "ignore_case", "new_schema")
_NUMBERS = ("threshold", "timeout")


@immutable
class CheckDraft:
    """A check opened for editing. Its fields are texts, each under the name of its setting."""

    kind: str
    before: dict[str, Json] = field(default_factory=dict)
    """The check as its file has it. It is empty for a new check."""

    @classmethod
    def of(cls, check: AnyCheck) -> "CheckDraft":
        return cls(kind_of(check), check.as_json())

    @property
    def form(self) -> ValueForm:
        return ValueForm.TEXT if self.kind == SQL else CHECK_KINDS[CheckKind(self.kind)].form

    @property
    def options(self) -> list[str]:
        """The settings to offer besides the value."""
        if self.kind == SQL:
            return ["expect", "not", "new_schema", "name"]
        options = [*COMMON_OPTIONS, *CHECK_KINDS[CheckKind(self.kind)].options]
        # A limit on time or cost reads no part of the output.
        if self.form is ValueForm.NUMBER and "field" not in self.before:
            options.remove("field")
        return options

    def text(self, setting: str) -> str:
        """Returns what a field starts with. A switch is "yes" or "no"."""
        if setting in SWITCHES:
            return "yes" if self.before.get(setting) else "no"
        if setting not in self.before:
            return ""
        value = self.before[setting]
        if setting == "expect":
            return to_json(value)
        if setting == self.kind and self.form is ValueForm.SCHEMA:
            return "" if value is True else to_json(value, indent=2)
        if isinstance(value, list):
            return shlex.join(value) if self.form is ValueForm.WORDS else "\n".join(value)
        return as_text(value)

    def read(self, typed: dict[str, str]) -> AnyCheck:
        """Returns the check that the fields describe. Raises `RubyLabError` if it is not valid."""
        written = dict(self.before)
        # An unedited value is kept as it was written, since a text in a list may itself hold a line break.
        if not self.before or typed[self.kind] != self.text(self.kind):
            written[self.kind] = self._value(typed[self.kind])
        for setting in self.options:
            if text := typed[setting].strip():
                written[setting] = _option(setting, text)
            else:
                written.pop(setting, None)
        return read_check(written)

    def _value(self, text: str) -> Json:
        if self.form is ValueForm.SCHEMA:
            return json_from_text(text, "Schema", like='{"required": ["total"]}') if text.strip() else True
        if not text.strip() and self.kind != CheckKind.EQUALS:
            raise RubyLabError("the check needs a value", fix="Fill in its first field.")
        match self.form:
            case ValueForm.TEXTS:
                lines = [line for line in text.split("\n") if line.strip()]
                return lines[0] if len(lines) == 1 else lines
            case ValueForm.NUMBER:
                return _number("the limit", text.strip())
            case ValueForm.WORDS:
                return typed_words(text, "Add a check for each command")
            case ValueForm.FUNCTION:
                return text.strip()
            case _:
                return text


def kind_of(check: AnyCheck) -> str:
    """Returns the check's name in `KINDS`."""
    return SQL if isinstance(check, StateCheck) else check.kind.value


def _option(setting: str, text: str) -> Json:
    if setting in SWITCHES:
        return text == "yes"
    if setting in _NUMBERS:
        return _number(f"the {setting}", text)
    if setting == "expect":
        return json_from_text(text, "Result", like='3, "paid" or [[1, "paid"]]')
    return text


def _number(what: str, text: str) -> int | float:
    try:
        number = int(text) if text.isdecimal() else float(text)
        if math.isfinite(number):
            return number
    except (ValueError, OverflowError):
        pass
    raise RubyLabError(f"{what} should be a number, not '{text}'")

"""Gives a cell the type that the agent's schema asks for."""

import contextlib
import re
import unicodedata
from dataclasses import dataclass, replace

from rubylab_tui.core.domain import schema as schemas
from rubylab_tui.core.domain.errors import suggest
from rubylab_tui.core.domain.suite import Rule
from rubylab_tui.core.domain.values import ABSENT, Json, json_problem, parse_json, to_json
from rubylab_tui.core.grading.validation import SchemaCheck
from rubylab_tui.core.importing import dates
from rubylab_tui.core.importing.numbers import read_number
from rubylab_tui.core.importing.table import Cell

SPELLINGS = {"<null>": None, "<empty>": "", "<absent>": ABSENT}
JSON_MARK = "<json>"
BOOLEANS = dict.fromkeys(("true", "yes", "y", "1", "да", "истина", "wahr", "vrai", "verdadero"), True)
BOOLEANS |= dict.fromkeys(("false", "no", "n", "0", "нет", "ложь", "falsch", "faux", "falso"), False)
NUMBERS = {"integer", "number"}


@dataclass(frozen=True, slots=True, kw_only=True)
class Habits:
    """What the rest of the table shows about how a column is written."""

    marks: set[str]
    orders: set[dates.DateOrder]
    semicolons: bool


def spelled(text: str) -> tuple[Json] | None:
    """The value of a cell that uses one of the spellings for what plain text cannot say."""
    text = text.strip()
    if text in SPELLINGS:
        return (SPELLINGS[text],)
    return (_json(text.removeprefix(JSON_MARK)),) if text.startswith(JSON_MARK) else None


def split_list(text: str) -> list[str]:
    separator = next((mark for mark in "\n;" if mark in text), ",")
    return [part.strip() for part in text.split(separator) if part.strip()]


def _json(text: str) -> Json:
    try:
        return parse_json(text)
    except ValueError as error:
        raise ValueError(f"is not valid JSON: {json_problem(error)}") from None


def _folded(text: str) -> str:
    return unicodedata.normalize("NFC", text.strip().casefold())


def _without_required(node: Json) -> Json:
    """An expectation may name only some of an object's fields."""
    if isinstance(node, list):
        return [_without_required(child) for child in node]
    if not isinstance(node, dict):
        return node
    return {
        "anyOf" if key == "oneOf" else key: child if key in ("enum", "const") else _without_required(child)
        for key, child in node.items()
        if not (key == "required" and isinstance(child, list))
    }


class FieldReader:
    """Reads the cells of one field. `read` raises `ValueError` with a cause that follows the cell's text."""

    def __init__(self, node: Json, schema: Json, rule: Rule) -> None:
        self._node, self._schema, self._rule = node, schema, rule
        self.types = schemas.types(node, schema)
        formats = (branch.get("format") for branch in schemas.branches(node, schema))
        self.moment = next((name for name in formats if name in dates.FORMATS), None)
        self._choices = [choice for choice in schemas.choices(node, schema) if isinstance(choice, str)]
        self._check = SchemaCheck(_without_required(schema), _without_required(node))
        self._inner: FieldReader | None = None
        self._known: dict[Cell, Json] = {}

    def read(self, cell: Cell, habits: Habits) -> Json:
        if cell not in self._known:
            special = spelled(cell)
            self._known[cell] = special[0] if special else self._typed(cell, habits)
            if special and cell.strip().startswith(JSON_MARK):
                # Written out as JSON, it is what its author meant, whatever the schema says today.
                return self._known[cell]
            if problem := self._never_accepted(self._known[cell]):
                del self._known[cell]
                raise ValueError(problem)
        return self._known[cell]

    def _never_accepted(self, value: Json) -> str | None:
        rule = self._rule
        # Under these rules the expected value describes the output, and need not be a valid one.
        if value is ABSENT or rule.regex or rule.contains or rule.one_of:
            return None
        problem = self._check.problem(value)
        if problem and self._choices and isinstance(value, str):
            return f"is not one of the schema's values. {suggest(value, self._choices)}".rstrip(".")
        return problem and f"can never fit the schema: {problem}"

    def _typed(self, text: str, habits: Habits) -> Json:
        if self._rule.one_of:
            return self._list(text, habits, self._node, replace(self._rule, one_of=False))
        types, bare = self.types, text.strip()
        if self._rule.regex and "array" not in types:
            return text
        if text in self._choices:
            return text
        if len(alike := {choice for choice in self._choices if _folded(choice) == _folded(text)}) == 1:
            return alike.pop()
        free_text = not types or ("string" in types and not self._choices and not self.moment)
        if "null" in types and not free_text and bare.casefold() in ("null", "none"):
            return None
        if self.moment and not self._rule.contains:
            return dates.read_moment(text, self.moment, habits.orders)
        if free_text:
            return self._text_or_json(text)
        if "boolean" in types and bare.casefold() in BOOLEANS and not (types & NUMBERS and bare.isdigit()):
            return BOOLEANS[bare.casefold()]
        if ("object" in types and bare[0] == "{") or ("array" in types and bare[0] == "["):
            return _json(bare)
        if "array" in types:
            return self._list(text, habits, schemas.items(self._node, self._schema), self._rule)
        if types & NUMBERS:
            return read_number(bare, marks=habits.marks, whole="number" not in types, semicolons=habits.semicolons)
        if "boolean" in types:
            raise ValueError("is not true or false")
        if "object" in types:
            raise ValueError('is not a JSON object such as {"city": "Oslo"}')
        return text

    def _text_or_json(self, text: str) -> Json:
        """Where the schema allows text and more, only what JSON would write is anything but text."""
        if self.types - {"null"} != {"string"}:
            with contextlib.suppress(ValueError):
                value = parse_json(text)
                kind = schemas.type_of(value)
                allowed = not self.types or kind in self.types or (kind == "integer" and "number" in self.types)
                if allowed and (kind in ("object", "array") or (kind != "string" and to_json(value) == text)):
                    return value
        return text

    def _list(self, text: str, habits: Habits, item: Json, rule: Rule) -> Json:
        if text.lstrip().startswith("["):
            return _json(text)
        self._inner = self._inner or FieldReader(item, self._schema, rule)
        if "number" in self._inner.types and re.fullmatch(r"\s*-?\d+,\d+\s*", text):
            raise ValueError("could be one number or two: write it as JSON, such as [1.5] or [1, 5]")
        values = []
        for part in split_list(text):
            try:
                values.append(self._inner.read(part, habits))
            except ValueError as error:
                raise ValueError(f"has '{part}', which {error}") from None
        return values

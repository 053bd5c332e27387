"""Converts a cell to the type that the agent's schema asks for."""

import contextlib
import functools
import re
import unicodedata
from dataclasses import replace
from typing import TYPE_CHECKING

from rubylab_tui.core.domain import dates
from rubylab_tui.core.domain import schema as schemas
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.suite import Grading, Rule
from rubylab_tui.core.domain.values import ABSENT, Json, parse_json, to_json
from rubylab_tui.core.importing.grid import LOST_DIGITS
from rubylab_tui.core.importing.lists import GROUPED_DIGITS, listed, read_structure, split_values
from rubylab_tui.core.importing.lost_digits import STORED_AS_FLOAT, has_rounded_integer
from rubylab_tui.core.importing.numbers import DecimalMark, read_number
from rubylab_tui.core.importing.table import Cell, DateCell, ErrorCell, ExactCell, ValueCell

if TYPE_CHECKING:
    from rubylab_tui.core.grading.expectations import ExpectationCheck

SPELLINGS = {"<null>": None, "<empty>": "", "<absent>": ABSENT}
"""The markers that a cell uses for values that plain text cannot express."""
JSON_MARK = "<json>"
"""The prefix of a cell that holds its value as JSON."""
_TRUE_WORDS = ("true", "yes", "y", "1", "да", "истина", "wahr", "vrai", "verdadero")
_FALSE_WORDS = ("false", "no", "n", "0", "нет", "ложь", "falsch", "faux", "falso")
BOOLEANS = dict.fromkeys(_TRUE_WORDS, True) | dict.fromkeys(_FALSE_WORDS, False)
NUMBER_TYPES = {"integer", "number"}
# In a list of numbers, "1,5" could be one number or two, and "1,5, 2" uses commas in both ways.
_AMBIGUOUS_COMMAS = re.compile(r"-?\d+,\d+|(?=.*\d,\d)(?=.*, )[^;\n]*")


@immutable(kw_only=True)
class ColumnFormat:
    """How a column writes its numbers and dates, which settles ambiguous cells such as 1,500 and 01/02/2026."""

    marks: set[DecimalMark]
    """How unambiguous cells, such as 1,5, use commas and dots."""
    orders: set[dates.DateOrder]
    """The orders of day and month found in unambiguous cells, such as 13/02/2026."""
    semicolons: bool
    """Whether the file is separated by semicolons, which suggests decimal commas."""
    stated_order: dates.DateOrder | None = None
    """The order of day and month that the user chose."""


def as_text(cell: Cell) -> str:
    """Returns a cell's text. Raises `ValueError` if the text might differ from what its author typed."""
    if isinstance(cell, ValueCell) and cell.inexact:
        raise ValueError(cell.inexact)
    return str(cell)


def spelled(cell: Cell) -> tuple[Json] | None:
    """Returns the value that a cell spells out, as `<null>` or `<json>[1]` do, or None for an ordinary cell.

    The value is wrapped in a tuple, because it may be None itself. Raises `ValueError` for an `ErrorCell`.
    """
    if isinstance(cell, ErrorCell):
        raise ValueError(cell.cause)
    if isinstance(cell, ExactCell):
        return (cell.value,)
    text = cell.strip()
    if text in SPELLINGS:
        return (SPELLINGS[text],)
    if text.startswith(JSON_MARK):
        # If no JSON follows the prefix, this is ordinary text that happens to start with it.
        with contextlib.suppress(ValueError):
            return (parse_json(text.removeprefix(JSON_MARK)),)
    return None


def _folded(text: str) -> str:
    """Returns the form in which a cell is compared with an enum's labels."""
    # Russian writers use ё and е interchangeably.
    return unicodedata.normalize("NFC", text.strip().casefold()).replace("ё", "е")


class FieldReader:
    """Converts the cells of one column to values of one field. `node` is that field's part of `schema`.

    `has_real_lists` says that the table writes several answers as a JSON list, so that any other cell is one answer.
    """

    def __init__(self, node: Json, schema: Json, grading: Grading, field: str, *, has_real_lists: bool = False) -> None:
        self._has_real_lists = has_real_lists
        self._node = node
        self._schema = schema
        self._field = field
        self._rule = grading.match.get(field, Rule())
        self.types = schemas.types(node, schema)
        formats = (branch.get("format") for branch in schemas.branches(node, schema))
        self.date_format = next((name for name in formats if name in dates.FORMATS), None)
        if self._rule.date and not self.date_format and "array" not in self.types:
            self.date_format = "date"
        self._labels = [choice for choice in schemas.choices(node, schema) if isinstance(choice, str)]
        self._grading = grading
        self._cached_item_reader: FieldReader | None = None
        self._cache: dict[str, Json] = {}

    def read(self, cell: Cell, column_format: ColumnFormat) -> Json:
        """Returns the cell's value.

        Raises `ValueError` with a phrase that is meant to follow the cell's text, such as "is not a number".
        """
        # Typed cells with the same text can have different values, so their attributes are part of the cache key.
        cache_key = cell if type(cell) is str else f"\0{cell}\0{vars(cell)}"
        if cache_key not in self._cache:
            special = spelled(cell)
            value = special[0] if special else self._from_cell(cell, column_format)
            if isinstance(cell, ValueCell) and has_rounded_integer(value, self._node, self._schema):
                raise ValueError(STORED_AS_FLOAT)
            self._validate(value)
            self._cache[cache_key] = value
        return self._cache[cache_key]

    def warning(self, cell: Cell, value: Json) -> str | None:
        """Says how a cell that was read as `value` may differ from what its author meant."""
        if type(cell) is not str or cell == value:
            return None
        if isinstance(value, str) and value == cell.strip() and not self._labels and not self.date_format:
            return 'spaces around the text are trimmed; write <json>"text " to keep them'
        if not isinstance(value, list) or self._rule.regex or cell.lstrip().startswith(("[", JSON_MARK)):
            return None
        if self._rule.one_of and self._has_real_lists:
            return None
        if any(isinstance(each, str) and "|" in each and not self._item_reader().is_label(each) for each in value):
            return "a | is read as part of one item; separate items with commas or semicolons"
        if GROUPED_DIGITS.search(cell) and not re.search("[;\n]", cell):
            return "a comma between digits could be in a number or between two; check how it was read, or write JSON"
        return None

    @functools.cached_property
    def _check(self) -> "ExpectationCheck":
        # This loads jsonschema, which would slow the start of every command.
        from rubylab_tui.core.grading.expectations import ExpectationCheck

        return ExpectationCheck(self._schema, self._grading)

    def _validate(self, value: Json) -> None:
        if value is ABSENT or self._schema is None:
            return
        if found := self._check.in_field(self._field, self._node, value):
            inside = f"has {to_json(found.value)} at '{found.field}', which " if found.path else ""
            raise ValueError(f"{inside}{found.why}. {found.suggestion}".rstrip(". "))

    def _from_cell(self, cell: Cell, column_format: ColumnFormat) -> Json:
        """Uses the value that the spreadsheet stored if it suits the field, and the cell's text otherwise."""
        types = self.types
        if isinstance(cell, DateCell):
            if self.date_format and not self._rule.one_of:
                return dates.read_moment(cell.iso, self.date_format, set())
            if types and not types & {"string", "array"}:
                raise ValueError("is a date in the spreadsheet: change the cell's format and type it again")
        if not isinstance(cell, ValueCell):
            return self._from_text(cell, column_format)
        cell_type = schemas.type_of(cell.value)
        if cell_type == "array" and self._rule.one_of:
            return self._as_answers(cell.value)
        if cell_type in ("null", "array", "object"):
            return cell.value
        if self._rule.one_of or ("array" in types and cell_type not in types):
            return [self._item_reader().read(cell, column_format)]
        if not types or cell_type in types or (cell_type in NUMBER_TYPES and types & NUMBER_TYPES):
            # Rounding is harmless in a measurement, but it ruins an integer such as an account number.
            if cell.inexact in (LOST_DIGITS, STORED_AS_FLOAT) and "number" not in types:
                raise ValueError(cell.inexact)
            return cell.value
        return self._from_text(as_text(cell), column_format)

    def _as_answers(self, answers: list[Json]) -> list[Json]:
        """Turns the numbers in a list of answers into text, if the field can only be text."""
        if self.types - {"null"} != {"string"} or self._rule.contains:
            return answers
        return [to_json(each) if type(each) in (int, float) else each for each in answers]

    def _item_reader(self) -> "FieldReader":
        """Returns the reader for an array's items, or for the alternatives of a `one_of` rule."""
        if self._cached_item_reader is None:
            node = self._node if self._rule.one_of else schemas.items(self._node, self._schema)
            grading = Grading(match=self._grading.match | {self._field: replace(self._rule, one_of=False)})
            self._cached_item_reader = FieldReader(node, self._schema, grading, self._field)
        return self._cached_item_reader

    def _from_text(self, text: str, column_format: ColumnFormat) -> Json:
        types = self.types
        if self._rule.one_of and self._has_real_lists:
            return self._read_answers(text, column_format)
        if self._rule.one_of:
            return self._read_list(text, column_format)
        if self._rule.regex and "array" not in types:
            return text
        if text in self._labels:
            return text
        similar_labels = {label for label in self._labels if _folded(label) == _folded(text)}
        if len(similar_labels) == 1:
            return similar_labels.pop()
        is_free_text = not types or ("string" in types and not self._labels and not self.date_format)
        if "null" in types and not is_free_text and text.strip().casefold() in ("null", "none"):
            return None
        if self.date_format and not self._rule.contains:
            stated = column_format.stated_order or (
                dates.DateOrder(self._rule.date_order) if self._rule.date_order else None
            )
            return dates.read_moment(text, self.date_format, column_format.orders, stated)
        if is_free_text:
            return self._text_or_json(text.strip())
        return self._parse_as_type(text, column_format)

    def _parse_as_type(self, text: str, column_format: ColumnFormat) -> Json:
        types = self.types
        stripped = text.strip()
        # If the field allows both, 1 and 0 are numbers and not booleans.
        is_number = bool(types & NUMBER_TYPES) and stripped.isdigit()
        if "boolean" in types and stripped.casefold() in BOOLEANS and not is_number:
            return BOOLEANS[stripped.casefold()]
        if ("object" in types and stripped[0] == "{") or ("array" in types and stripped[0] == "["):
            return read_structure(stripped)
        if "array" in types:
            return self._read_list(text, column_format)
        if types & NUMBER_TYPES:
            whole = "number" not in types
            return read_number(stripped, marks=column_format.marks, whole=whole, semicolons=column_format.semicolons)
        if "boolean" in types:
            raise ValueError("is not true or false")
        if "object" in types:
            raise ValueError('is not a JSON object such as {"city": "Oslo"}')
        return text

    def _text_or_json(self, text: str) -> Json:
        """Reads a cell of a field that allows text, and perhaps other types too.

        A scalar counts as another type only if JSON would write it exactly so: 7 is a number, and 007 stays text.
        """
        if self.types - {"null"} == {"string"}:
            return text
        with contextlib.suppress(ValueError):
            value = parse_json(text)
            kind = schemas.type_of(value)
            is_allowed = not self.types or kind in self.types or (kind == "integer" and "number" in self.types)
            if is_allowed and (kind in ("object", "array") or (kind != "string" and to_json(value) == text)):
                return value
        return text

    def _read_answers(self, text: str, column_format: ColumnFormat) -> Json:
        """Reads a JSON list of answers, or one answer. Only where that cannot be free text may it be a plain list."""
        if (answers := listed(text)) is not None:
            return self._as_answers(answers)
        if self._labels or (self.types and "string" not in self.types):
            return self._read_list(text, column_format)
        return [self._item_reader().read(text, column_format)]

    def is_label(self, text: str) -> bool:
        """Whether the text is one of the values of the field's enum."""
        return _folded(text) in map(_folded, self._labels)

    def split_at_bars(self, item: str) -> list[str]:
        """Splits an item such as red|blue, if the whole cannot be a value of this field and each part can."""
        parts = [part.strip() for part in item.split("|")]
        if len(parts) == 1 or self._rule.regex or self.is_label(item):
            return [item]
        is_never_text = bool(self.types) and "string" not in self.types
        return parts if all(parts) and (is_never_text or all(map(self.is_label, parts))) else [item]

    def _read_list(self, text: str, column_format: ColumnFormat) -> Json:
        if text.lstrip().startswith("["):
            return read_structure(text)
        item_reader = self._item_reader()
        if "number" in item_reader.types and _AMBIGUOUS_COMMAS.fullmatch(text.strip()):
            raise ValueError(
                "has a comma that could be in a number or between two: write it as JSON, such as [1.5] or [1, 5]"
            )
        values = []
        # A value of the enum may have a separator of its own, as "Smith, John" has.
        items = [text] if item_reader.is_label(text) else split_values(text, are_answers=self._rule.one_of)
        for part in (part for item in items for part in item_reader.split_at_bars(item)):
            try:
                values.append(item_reader.read(part, column_format))
            except ValueError as error:
                raise ValueError(f"has '{part}', which {error}") from None
        return values

"""Exports a suite's cases as a table that imports back to the same cases.

A cell holds plain text if the importer would read that text back as the same value. Otherwise it holds JSON after the
prefix "<json>". A spreadsheet would not run any of the cells as a formula.
"""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path

from rubylab_tui.core.domain import schema as schemas
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.progress import report_progress
from rubylab_tui.core.domain.suite import OPTIONAL_KEYS, WHOLE_OUTPUT, Case, Grading
from rubylab_tui.core.domain.values import ABSENT, Json, as_text, canonical, to_json
from rubylab_tui.core.importing import promptfoo
from rubylab_tui.core.importing.case_cells import conversation_in
from rubylab_tui.core.importing.cells import JSON_MARK, SPELLINGS, ColumnFormat, FieldReader, spelled
from rubylab_tui.core.importing.columns import OPTIONAL_COLUMNS, WHOLE_COLUMN, ColumnRole, Part
from rubylab_tui.core.importing.headers import ANSWERS_COLUMN, INPUT_PREFIX, field_of, part_name, part_of
from rubylab_tui.core.importing.input_values import cell_value
from rubylab_tui.core.importing.lists import split_list
from rubylab_tui.core.importing.table import simplified
from rubylab_tui.core.reports.formats.spreadsheets import (
    FORMULA,
    XLSX_CELL_LENGTH,
    csv_pieces,
    xlsx_length,
    xlsx_pieces,
)
from rubylab_tui.core.workspace.case_lines import format_cases

FieldPath = tuple[str, ...]
"""The keys that lead to a field of the expected output. The empty path is the whole output."""

_CELLS_REMEMBERED = 1000
# A cell must read back correctly with no hint from its column about decimal marks or the order of dates.
_NO_HINTS = ColumnFormat(marks=set(), orders=set(), semicolons=False)
# A cell cannot carry these as they are: control characters, lone surrogates, and XLSX's own escapes.
_NEEDS_ESCAPING = re.compile("[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_x[0-9A-Fa-f]{4}_|x005F_")


def cases_as_file(cases: Sequence[Case], schema: Json, grading: Grading, path: Path) -> Iterator[bytes]:
    """Yields the cases as the content of a file, in pieces, in the format that the path's extension names."""
    suffix = path.suffix.lower()
    if suffix == ".jsonl":
        yield from (format_cases([case]).encode() for case in _reporting(cases))
    elif suffix == ".xlsx":
        yield from xlsx_pieces({"Cases": _fitting_in_xlsx(_Sheet(cases, schema, grading, typed=True).rows())})
    elif suffix in (".csv", ".tsv"):
        yield from csv_pieces(_Sheet(cases, schema, grading, typed=False).rows(), "," if suffix == ".csv" else "\t")
    else:
        raise RubyLabError("cases cannot be written in this format", where=path.name, fix="Use .csv, .xlsx or .jsonl.")
    # This is the last moment at which a cancel can keep the file from being put in place.
    report_progress(len(cases), len(cases))


def _reporting(cases: Sequence[Case]) -> Iterator[Case]:
    for done, case in enumerate(cases):
        report_progress(done, len(cases))
        yield case.in_memory()


class _Sheet:
    """Lays out cases as rows, with a column for each field of the expected output where that is possible.

    `typed` is true for XLSX. Its cells have types, so a spreadsheet never takes a text cell for a formula.
    """

    def __init__(self, cases: Sequence[Case], schema: Json, grading: Grading, *, typed: bool) -> None:
        self._cases = cases
        self._typed = typed
        self._schema = schema if schema is not None else {}
        expected = [case.expected_output for case in cases if case.expected_output is not ABSENT]
        ignored = {field for case in cases for field in case.ignore}
        # If the outputs cannot be split into fields, one column holds each of them whole.
        self._paths = self._columns(expected, self._schema, (), ignored) or [()]
        self._input_fields = _input_fields(cases)
        # Many cases share a label or a list of tags, and checking that a cell reads back is most of the work.
        self._label_cell = lru_cache(_CELLS_REMEMBERED, typed=True)(self._cell)
        self._names = lru_cache(_CELLS_REMEMBERED)(self._names_cell)
        self._readers = {}
        for path in self._paths:
            _, field_schema = field_of(self._header(path), self._schema)
            self._readers[path] = FieldReader(field_schema, self._schema, grading, ".".join(path) or WHOLE_OUTPUT)

    def _columns(self, values: list[Json], node: Json, path: FieldPath, ignored: set[str]) -> list[FieldPath]:
        """Returns the path of each field in `values` that gets its own column. `node` is the schema of `values`.

        Returns an empty list if the importer could not rebuild every value from such columns.
        """
        known = schemas.properties(node, self._schema)
        if not all(isinstance(value, dict) and value and value.keys() <= known.keys() for value in values):
            return []
        columns = []
        for name, child in known.items():
            field_values = [value[name] for value in values if name in value]
            field_path = (*path, name)
            header = ".".join(field_path)
            is_ignored = any(field == header or field.startswith(f"{header}.") for field in ignored)
            if not field_values and not is_ignored:
                continue
            if not self._reads_back(header, field_path):
                return []
            # A field that some case ignores is not split into its nested fields, so that one blank cell can mean
            # "ignored".
            nested = [] if header in ignored else self._columns(field_values, child, field_path, ignored)
            columns += nested or [field_path]
        return columns

    def _reads_back(self, header: str, path: FieldPath) -> bool:
        """Returns whether the header is safe to write, and the importer would map it back to the field at `path`."""
        if FORMULA.match(header) or header.startswith("#") or not header.isprintable():
            return False
        if simplified(header) in (ColumnRole.MESSAGE, ANSWERS_COLUMN) or promptfoo.is_special(header):
            return False
        imported_path, _ = field_of(" ".join(header.split()), self._schema)
        return imported_path == path

    @staticmethod
    def _header(path: FieldPath) -> str:
        return ".".join(path) or WHOLE_COLUMN

    def rows(self) -> Iterator[list[Json]]:
        """Yields the header, then a row for each case. An optional column that no case uses is left out."""
        inputs = [INPUT_PREFIX + name for name in self._input_fields] or [ColumnRole.MESSAGE]
        required = [*inputs, *map(self._header, self._paths), ColumnRole.ID]
        optional = [ColumnRole.TAGS, ColumnRole.MODE, ColumnRole.IGNORE, *OPTIONAL_COLUMNS]
        used = sorted({index for case in self._cases for index in self._optional_cells(case)})
        yield [*map(str, required), *(str(optional[index]) for index in used)]
        for case in _reporting(self._cases):
            cells = self._optional_cells(case)
            # The importer strips white space from a plain id.
            case_id = self._text(case.id) if case.id == case.id.strip() else _as_json(case.id)
            fields = ["" if self._is_blank(case, path) else self._field(case, path) for path in self._paths]
            yield [*self._input_cells(case.input), *fields, case_id, *(cells.get(index, "") for index in used)]

    def _optional_cells(self, case: Case) -> dict[int, str]:
        """Returns the optional cells that are not blank, each by its column's place among the optional ones."""
        cells = {}
        if case.tags:
            cells[0] = self._names(case.tags)
        if case.mode:
            cells[1] = str(case.mode)
        # The importer ignores a field whose cell is blank. The `ignore` list is written only if the blank cells alone
        # would not reproduce it.
        if case.ignore:
            blank_fields = tuple(".".join(path) for path in self._paths if path and self._is_blank(case, path))
            if blank_fields != case.ignore:
                cells[2] = self._names(case.ignore)
        for key, value in case.optional_keys().items():
            cells[3 + OPTIONAL_KEYS.index(key)] = self._text(value)
        return cells

    @staticmethod
    def _is_blank(case: Case, path: FieldPath) -> bool:
        return (not path or ".".join(path) in case.ignore) and _expected_at(case, path) is ABSENT

    def _input_cells(self, value: Json) -> list[str]:
        if self._input_fields:
            parts = [value.get(name, ABSENT) for name in self._input_fields]
            # The importer would read texts such as "true" and "7" as booleans and numbers.
            return [
                _as_json(part) if isinstance(part, str) and cell_value(part, ",") is not None else self._text(part)
                for part in parts
            ]
        # The importer would read such a text as a conversation.
        return [_as_json(value) if isinstance(value, str) and conversation_in(value) else self._text(value)]

    def _is_safe(self, text: str) -> bool:
        """Returns whether a cell can hold the text as it is."""
        # The importer would not read blank text, or a special spelling such as "<null>", as plain text.
        is_ordinary = bool(text.strip()) and spelled(text) is None
        return is_ordinary and not _NEEDS_ESCAPING.search(text) and (self._typed or not FORMULA.match(text))

    def _text(self, value: Json) -> str:
        """Returns the cell for a value: plain text if that is safe, and otherwise JSON."""
        return value if isinstance(value, str) and self._is_safe(value) else _as_json(value)

    def _names_cell(self, names: tuple[str, ...]) -> str:
        """Returns names with commas between them, or as JSON if they would not split back the same way."""
        text = ", ".join(names)
        if not names or (self._is_safe(text) and split_list(text) == list(names)):
            return text
        return _as_json(list(names))

    def _field(self, case: Case, path: FieldPath) -> Json:
        """Returns the cell for one field of an expected output."""
        value = _expected_at(case, path)
        return self._label_cell(value, path) if isinstance(value, str | int) else self._cell(value, path)

    def _cell(self, value: Json, path: FieldPath) -> Json:
        if value is ABSENT or value is None or value == "":
            return _as_json(value)
        text = as_text(value)
        is_number = type(value) in (int, float)
        # A negative number starts like a formula, but is harmless.
        if not (is_number or self._is_safe(text)):
            return _as_json(value)
        try:
            reads_back = canonical(self._readers[path].read(text, _NO_HINTS)) == canonical(value)
        except ValueError:
            reads_back = False
        if not reads_back:
            return _as_json(value)
        # A spreadsheet keeps only 15 significant digits of a number, so a longer one is written as text.
        fits_a_cell = isinstance(value, bool) or (is_number and abs(value) < 1e15 and float(f"{value:.15g}") == value)
        return value if self._typed and fits_a_cell else text


def _expected_at(case: Case, path: FieldPath) -> Json:
    value = case.expected_output
    for key in path:
        value = ABSENT if value is ABSENT else value.get(key, ABSENT)
    return value


def _input_fields(cases: Sequence[Case]) -> list[str]:
    """Returns the fields of the inputs, if every input is an object and each field can have a column of its own."""
    if not all(isinstance(case.input, dict) for case in cases):
        return []
    names = list(dict.fromkeys(name for case in cases for name in case.input))
    for name in names:
        is_plain = name.isprintable() and name == " ".join(name.split()) and not _NEEDS_ESCAPING.search(name)
        if not (name and is_plain and part_of(INPUT_PREFIX + name) == Part((name,))):
            return []
    # A model is sent an object's fields in their order, so the columns must keep that order for every case.
    keeps_order = all(list(case.input) == [name for name in names if name in case.input] for case in cases)
    return names if keeps_order and len(set(map(part_name, names))) == len(names) else []


def _as_json(value: Json) -> str:
    """Returns the value as JSON after the prefix "<json>", or as a special spelling such as "<null>" if it has one."""
    for spelling, meaning in SPELLINGS.items():
        if value is meaning or (isinstance(value, str) and value == meaning):
            return spelling
    return JSON_MARK + _NEEDS_ESCAPING.sub(_escape_first_character, to_json(value))


def _escape_first_character(match: re.Match[str]) -> str:
    """Writes the match's first character as a JSON escape, which also breaks up an XLSX escape such as "_x0041_"."""
    text = match[0]
    return f"\\u{ord(text[0]):04x}{text[1:]}"


def _fitting_in_xlsx(rows: Iterator[list[Json]]) -> Iterator[list[Json]]:
    # A value that is too long is refused, because a shortened one would import back as a different case.
    for number, row in enumerate(rows):
        if any(isinstance(value, str) and xlsx_length(value) > XLSX_CELL_LENGTH for value in row):
            problem = f"case {number:,} has a value over the {XLSX_CELL_LENGTH:,} characters that an XLSX cell holds"
            raise RubyLabError(problem, fix="Write the cases as .csv or .jsonl.")
        yield row

"""Exports a suite's cases as a table that imports back to the same cases.

A cell holds plain text if the importer would read that text back as the same value. Otherwise it holds JSON after the
prefix "<json>". A spreadsheet would not run any of the cells as a formula.
"""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from rubylab_tui.core.domain import schema as schemas
from rubylab_tui.core.domain.errors import RubyLabError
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

# A cell must read back correctly with no hint from its column about decimal marks or the order of dates.
_NO_HINTS = ColumnFormat(marks=set(), orders=set(), semicolons=False)
# A cell cannot carry these as they are: control characters, lone surrogates, and XLSX's own escapes.
_NEEDS_ESCAPING = re.compile("[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_x[0-9A-Fa-f]{4}_|x005F_")


def cases_as_file(cases: Sequence[Case], schema: Json, grading: Grading, path: Path) -> bytes:
    """Returns the cases as the content of a file, in the format that the path's extension names."""
    suffix = path.suffix.lower()
    if suffix == ".jsonl":
        return format_cases(cases).encode()
    if suffix not in (".csv", ".tsv", ".xlsx"):
        raise RubyLabError("cases cannot be written in this format", where=path.name, fix="Use .csv, .xlsx or .jsonl.")
    rows = _Sheet(cases, schema, grading, typed=suffix == ".xlsx").rows()
    if suffix == ".xlsx":
        return _as_xlsx(list(rows))
    return b"".join(csv_pieces(rows, "," if suffix == ".csv" else "\t"))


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
        body = [self._row(case) for case in self._cases]
        inputs = [INPUT_PREFIX + name for name in self._input_fields] or [ColumnRole.MESSAGE]
        required = [*inputs, *map(self._header, self._paths), ColumnRole.ID]
        headers = [*required, ColumnRole.TAGS, ColumnRole.MODE, ColumnRole.IGNORE, *OPTIONAL_COLUMNS]
        kept = [index for index in range(len(headers)) if index < len(required) or any(row[index] for row in body)]
        for row in (list(map(str, headers)), *body):
            yield [row[index] for index in kept]

    def _row(self, case: Case) -> list[Json]:
        fields = []
        blank_fields = []
        for path in self._paths:
            value = case.expected_output
            for key in path:
                value = ABSENT if value is ABSENT else value.get(key, ABSENT)
            if value is ABSENT and not path:
                fields.append("")
            elif value is ABSENT and ".".join(path) in case.ignore:
                fields.append("")
                blank_fields.append(".".join(path))
            else:
                fields.append(self._field(value, self._readers[path]))
        # The importer ignores a field whose cell is blank. The `ignore` list is written only if the blank cells alone
        # would not reproduce it.
        ignore = () if tuple(blank_fields) == case.ignore else case.ignore
        optional_keys = case.optional_keys()
        # The importer strips white space from a plain id.
        case_id = self._text(case.id) if case.id == case.id.strip() else _as_json(case.id)
        return [
            *self._input_cells(case.input),
            *fields,
            case_id,
            self._names(case.tags),
            str(case.mode or ""),
            self._names(ignore),
            *(self._text(optional_keys[key]) if key in optional_keys else "" for key in OPTIONAL_KEYS),
        ]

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

    def _names(self, names: tuple[str, ...]) -> str:
        """Returns names with commas between them, or as JSON if they would not split back the same way."""
        text = ", ".join(names)
        if not names or (self._is_safe(text) and split_list(text) == list(names)):
            return text
        return _as_json(list(names))

    def _field(self, value: Json, reader: FieldReader) -> Json:
        """Returns the cell for one field of an expected output."""
        if value is ABSENT or value is None or value == "":
            return _as_json(value)
        text = as_text(value)
        is_number = type(value) in (int, float)
        # A negative number starts like a formula, but is harmless.
        if not (is_number or self._is_safe(text)):
            return _as_json(value)
        try:
            reads_back = canonical(reader.read(text, _NO_HINTS)) == canonical(value)
        except ValueError:
            reads_back = False
        if not reads_back:
            return _as_json(value)
        # A spreadsheet keeps only 15 significant digits of a number, so a longer one is written as text.
        fits_a_cell = isinstance(value, bool) or (is_number and abs(value) < 1e15 and float(f"{value:.15g}") == value)
        return value if self._typed and fits_a_cell else text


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


def _as_xlsx(rows: list[list[Json]]) -> bytes:
    # A value that is too long is refused, because a shortened one would import back as a different case.
    for number, row in enumerate(rows):
        if any(isinstance(value, str) and xlsx_length(value) > XLSX_CELL_LENGTH for value in row):
            problem = f"case {number:,} has a value over the {XLSX_CELL_LENGTH:,} characters that an XLSX cell holds"
            raise RubyLabError(problem, fix="Write the cases as .csv or .jsonl.")
    return b"".join(xlsx_pieces({"Cases": rows}))

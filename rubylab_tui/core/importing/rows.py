"""Turns a table's rows into cases, and reports each problem at its row and column."""

from collections import defaultdict

from rubylab_tui.core.domain.dates import DateOrder, date_orders
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.source import TableSource
from rubylab_tui.core.domain.suite import WHOLE_OUTPUT, Case, Grading
from rubylab_tui.core.domain.values import ABSENT, Json, preview
from rubylab_tui.core.importing import case_cells, promptfoo
from rubylab_tui.core.importing.answers import has_real_lists, has_typed_values
from rubylab_tui.core.importing.booleans import with_boolean_type
from rubylab_tui.core.importing.case_cells import is_blank
from rubylab_tui.core.importing.cells import NUMBER_TYPES, ColumnFormat, FieldReader, as_text, spelled
from rubylab_tui.core.importing.columns import OPTIONAL_COLUMNS, Column, ColumnRole, Layout, Part
from rubylab_tui.core.importing.headers import PART_TYPES, part_of
from rubylab_tui.core.importing.input_values import cell_value, value_columns
from rubylab_tui.core.importing.lists import read_structure
from rubylab_tui.core.importing.lost_digits import STORED_AS_FLOAT
from rubylab_tui.core.importing.numbers import marks_shown
from rubylab_tui.core.importing.table import Advance, Cell, ErrorCell, Row, Table, ValueCell, short_list, too_many_cells

MAX_PROBLEMS = 1000
_BLANK = object()


@immutable
class Problem:
    """A cell or a row that cannot be imported, and the reason."""

    place: str
    column: str | None
    cause: str

    def __str__(self) -> str:
        return f"{self.place}, column '{self.column}': {self.cause}" if self.column else f"{self.place}: {self.cause}"


@immutable
class ParsedCases:
    """The cases that were read from a table, and the problems of the rows that could not be read."""

    cases: list[Case]
    """A case's id is empty unless the table gives one."""
    places: list[str]
    """The row of each case, in the same order."""
    problems: list[Problem]
    notes: list[str]
    """Warnings about cells that may not have been read as their author meant."""


def read_cases(
    table: Table,
    layout: Layout,
    source: TableSource,
    schema: Json,
    grading: Grading,
    advance: Advance,
) -> ParsedCases:
    """Reads every row of the table's body, or stops early once there are `MAX_PROBLEMS` problems."""
    reader = _RowReader(table, layout, source, schema, grading)
    cases = []
    places = []
    for index, row in enumerate(layout.body):
        if index % 500 == 0:
            advance("Converting the cells", index / len(layout.body))
        if case := reader.read_case(row):
            cases.append(case)
            places.append(row.place)
        if len(reader.problems) >= MAX_PROBLEMS:
            break
    notes = [f"{warning}: {short_list(rows)}." for warning, rows in reader.places_by_warning.items()]
    return ParsedCases(cases, places, reader.problems, notes)


class _RowReader:
    """Builds each row up as the JSON of a case, one column at a time, and collects the problems."""

    def __init__(self, table: Table, layout: Layout, source: TableSource, schema: Json, grading: Grading) -> None:
        self.problems: list[Problem] = []
        # Only a CSV or TSV file has a fixed width. In one, an extra cell means that a separator was not quoted.
        self._width = len(layout.header.cells) if table.separator else None
        unused = (ColumnRole.LEFT_OUT, ColumnRole.UNKNOWN)
        self._columns = [with_boolean_type(each, layout, table) for each in layout.columns if each.role not in unused]
        self._names_in_file = table.names_in_file
        self._place_of_id: dict[str, str] = {}
        self._all_columns = layout.columns
        self._inputs = layout.inputs
        self._input_order = [part_of(name).path[0] for name in source.input_columns]
        self._separator = table.separator
        self._is_typed = has_typed_values(table)
        self._value_columns = set() if self._is_typed else value_columns(layout, table.separator)
        self.places_by_warning: defaultdict[str, list[str]] = defaultdict(list)
        self._readers = {}
        for column in layout.expected:
            field = ".".join(column.path or ()) or WHOLE_OUTPUT
            real_lists = has_real_lists(table, column)
            self._readers[column.index] = FieldReader(column.schema, schema, grading, field, has_real_lists=real_lists)
        for column in self._columns:
            if column.part and (node := PART_TYPES.get(column.part.type)):
                self._readers[column.index] = FieldReader(node, node, Grading(), WHOLE_OUTPUT)
        self._formats = _detect_formats(table, layout, source, self._readers)

    def read_case(self, row: Row) -> Case | None:
        """Returns the row's case, or None if the row is empty or has a problem."""
        if self._width and any(map(str.strip, row.cells[self._width :])):
            cause = too_many_cells(len(row.cells), self._width)
            self.problems.append(Problem(f"line {row.line}", None, cause))
            return None
        if all(is_blank(row.cell(column.index)) for column in self._columns):
            return None
        problems_before = len(self.problems)
        case: dict[str, Json] = {"id": "", "ignore": []}
        for column in self._columns:
            cell = row.cell(column.index)
            try:
                self._read_cell(case, column, cell, row)
            except ValueError as error:
                self._add_problem(row, column, _describe(error, cell, column, row))
        # An image or a PDF can be the whole input.
        has_attachments = any(
            not is_blank(row.cell(column.index)) for column in self._columns if column.role is ColumnRole.ATTACHMENTS
        )
        if not has_attachments and all(is_blank(row.cell(column.index)) for column in self._inputs):
            cause = "the message is empty, though the row has other cells. Fill it in or clear the row"
            self._add_problem(row, self._inputs[0] if self._inputs else None, cause)
        if len(self.problems) > problems_before:
            return None
        if self._input_order:
            # Moving a column in the table must not change what the agent is sent.
            case["input"] = {name: case["input"][name] for name in self._input_order if name in case["input"]}
        case["ignore"] = list(dict.fromkeys(case["ignore"]))
        return Case.from_json({"input": ""} | case)

    def _add_problem(self, row: Row, column: Column | None, cause: str) -> None:
        name = self._names_in_file.get(column.header, column.header) if column else None
        self.problems.append(Problem(row.place, name, cause))

    def _read_cell(self, case: dict[str, Json], column: Column, cell: Cell, row: Row) -> None:
        if column.role is ColumnRole.FIELD:
            self._set_expected_field(case, column, cell, row)
        elif column.part:
            self._set_part(case, column, column.part, cell)
        elif is_blank(cell):
            return
        elif column.role is ColumnRole.PROMPTFOO:
            self._set_from_promptfoo(case, column, cell, row)
        else:
            self._set_case_field(case, column.role, cell, row)

    def _set_expected_field(self, case: dict[str, Json], column: Column, cell: Cell, row: Row) -> None:
        path = column.path or ()
        reader = self._readers[column.index]
        try:
            value = reader.read(cell, self._formats[column.index]) if cell.strip() else _BLANK
        except ValueError:
            # A null in a field that cannot be null is how pandas writes an empty cell.
            if not (isinstance(cell, ValueCell) and cell.value is None):
                raise
            value = _BLANK
        if value is _BLANK:
            # An empty cell means "do not check this field", even in exact mode.
            if path:
                case["ignore"].append(".".join(path))
        elif value is not ABSENT:
            if warning := reader.warning(cell, value):
                self.places_by_warning[f"In the column '{column.header}', {warning}"].append(row.place)
            _put(case, ("expected_output", *path), value)

    def _set_part(self, case: dict[str, Json], column: Column, part: Part, cell: Cell) -> None:
        """Reads one field of the input or of the metadata. Its header may state its type."""
        is_input = column.role is ColumnRole.INPUT_PART
        value: Json
        if is_input:
            case.setdefault("input", {})
        if is_blank(cell):
            # An input keeps the field, so that a placeholder for it can be filled in every case.
            is_null = isinstance(cell, ValueCell) and cell.value is None
            blank = "" if part.type == "text" or not (part.type or is_null) else None
            value = blank if is_input else ABSENT
        elif special := spelled(cell):
            value = special[0]
        elif column.index in self._readers:
            value = self._readers[column.index].read(cell, self._formats[column.index])
        elif isinstance(cell, ValueCell) and (part.type == "json" or (self._is_typed and not part.type)):
            if cell.inexact == STORED_AS_FLOAT:
                raise ValueError(f"{cell.inexact}. If it is a measurement, end the column's name with :number")
            value = cell.value
        elif column.index in self._value_columns and (shown := cell_value(cell, self._separator)) is not None:
            value = shown
        elif not is_input and not part.type:
            value = case_cells.metadata_value(cell, self._separator)
        elif isinstance(cell, ValueCell) and cell.inexact and not part.type:
            raise ValueError(f"{cell.inexact}. If it is a quantity, end the column's name with :number")
        else:
            value = read_structure(cell) if part.type == "json" else as_text(cell)
        if value is not ABSENT:
            _put(case, ("input" if is_input else "metadata", *part.path), value)

    def _set_from_promptfoo(self, case: dict[str, Json], column: Column, cell: Cell, row: Row) -> None:
        special = spelled(cell)
        if not promptfoo.is_assertion(column.header):
            value = special[0] if special else case_cells.metadata_value(cell, self._separator)
            case["metadata"] = case.get("metadata", {}) | promptfoo.metadata_of(column.header, as_text(cell), value)
            return
        check = None
        if not special and type(cell) is str:
            cells = {each.header: row.cell(each.index) for each in self._all_columns}
            try:
                check = promptfoo.check_of(cell, cells)
                cell = cell if check else promptfoo.filled_in(cell, cells)
            except promptfoo.MaybeTextError as error:
                raise ValueError(f'{error} To expect this very text, write it as <json>"..."') from None
        if check is None and column.path is not None:
            self._set_expected_field(case, column, cell, row)
            return
        check = check or {"equals": special[0] if special else as_text(cell).strip()}
        # A column that was mapped to a field, by its header or by the user, is about that field alone.
        if column.path and check.keys().isdisjoint(("max_seconds", "max_credits", "is_json")):
            check["field"] = ".".join(column.path)
        case["checks"] = case.get("checks", []) + case_cells.validated("checks", [check])

    def _set_case_field(self, case: dict[str, Json], role: ColumnRole, cell: Cell, row: Row) -> None:
        """Reads a column that is not part of the expected output, such as the input, the id or the tags."""
        special = spelled(cell)
        value = special[0] if special else case_cells.structure_or_text(cell)
        if role is ColumnRole.MESSAGE:
            if isinstance(value, str) and not special:
                value = case_cells.conversation_in(value) or value
            case["input"] = case_cells.read_input(value)
            return
        if value is None:
            return
        field = role.removeprefix("#")
        if role in OPTIONAL_COLUMNS:
            if isinstance(value, str) and role not in (ColumnRole.FILES, ColumnRole.CANARY):
                value = case_cells.parse_optional_field(field, value)
            value = case_cells.validated(field, value)
            # Other columns can add to the checks and to the metadata.
            if field in case:
                value = case[field] + value if role is ColumnRole.CHECKS else case[field] | value
            case[field] = value
        elif role is ColumnRole.ID:
            case["id"] = self._claim_id(value.strip() if isinstance(value, str) and not special else value, row)
        elif role is ColumnRole.MODE:
            case["mode"] = case_cells.read_mode(value)
        else:
            # The remaining roles, #tags and #ignore, are lists of names.
            case[field] = case_cells.read_names(value) + case.get(field, [])

    def _claim_id(self, value: Json, row: Row) -> str:
        if not isinstance(value, str) or not value.strip() or not value.isprintable():
            raise ValueError("cannot be an id, which is one line of text")
        first_place = self._place_of_id.setdefault(value, row.place)
        if first_place != row.place:
            raise ValueError(f"is already the id of {first_place}")
        return value


def _put(case: dict[str, Json], path: tuple[str, ...], value: Json) -> None:
    node = case
    for name in path[:-1]:
        node = node.setdefault(name, {})
        if not isinstance(node, dict):
            raise ValueError(f"is a part of '{name}', to which another column gives a value that is not an object")
    node[path[-1]] = value


def _detect_formats(
    table: Table, layout: Layout, source: TableSource, readers: dict[int, FieldReader]
) -> dict[int, ColumnFormat]:
    """Works out from all of its cells how each column writes numbers and dates."""
    marks = {}
    orders = {}
    for index, reader in readers.items():
        cells = (row.cell(index) for row in layout.body)
        texts = [cell for cell in cells if type(cell) is str]
        marks[index] = marks_shown(texts) if reader.types & NUMBER_TYPES else set()
        orders[index] = date_orders(texts) if reader.date_format else set()
    # A column with no unambiguous cell takes its decimal mark from the other columns.
    all_marks = set().union(*marks.values())
    return {
        index: ColumnFormat(
            marks=marks[index] or all_marks,
            orders=orders[index],
            stated_order=DateOrder(source.date_order) if source.date_order else None,
            semicolons=table.separator == ";",
        )
        for index in readers
    }


def _describe(error: ValueError, cell: Cell, column: Column, row: Row) -> str:
    """Puts the cell in front of the error's phrase, as in "'ten' is not a number"."""
    if isinstance(cell, ErrorCell) and row.number:
        address = f"{column.letters}{row.number}"
        return f"the cell {address}, {cell}, {error}" if cell.startswith("#") else f"the cell {address} {error}"
    return f"'{preview(cell)[:60]}' {error}" if cell.strip() else str(error)

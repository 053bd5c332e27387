"""Warnings about a table that do not stop an import, such as repeated rows or cells that may be misread."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from rubylab_tui.core.domain import schema as schemas
from rubylab_tui.core.domain.source import TableSource
from rubylab_tui.core.domain.suite import Case, Grading
from rubylab_tui.core.domain.values import Json, as_text, canonical, preview
from rubylab_tui.core.grading.matcher import has_checks
from rubylab_tui.core.grading.registry import cases_with_no_grader
from rubylab_tui.core.importing import promptfoo
from rubylab_tui.core.importing.answers import has_typed_values
from rubylab_tui.core.importing.columns import Column, ColumnRole, Layout
from rubylab_tui.core.importing.grid import FORMULA_ERRORS
from rubylab_tui.core.importing.input_values import value_columns
from rubylab_tui.core.importing.merge import Change, Kind
from rubylab_tui.core.importing.table import Cell, DateCell, Table, ValueCell, short_list
from rubylab_tui.core.workspace.attachment_files import with_attached

_MAX_CONTRADICTIONS_SHOWN = 20
_AMOUNT = re.compile(r"-?(0|[1-9]\d*)([.,]\d+)?")
_ENDS_IN_ZERO = re.compile(r"[.,]\d+0$")


def notes_on_cases(changes: Sequence[Change], grading: Grading, schema: Json, suite_folder: Path) -> Iterator[str]:
    """Warns of duplicate rows, of one input with conflicting expectations, and of cases with nothing to check."""
    by_input: defaultdict[tuple[str, tuple[str, ...]], list[Change]] = defaultdict(list)
    for change in changes:
        if change.kind not in (Kind.REMOVED, Kind.SKIPPED):
            given = as_text(change.case.input).strip(), change.case.attachments
            # The table's cases come first in `changes`. An input that none of them has needs no warning.
            if change.place or given in by_input:
                by_input[given].append(change)

    repeated = []
    contradictions = []
    for (message, _), group in by_input.items():
        if len(group) == 1:
            continue
        places = [change.place or f"the suite's case '{change.case.id}'" for change in group]
        expectations = {canonical(change.case.expected_output) for change in group}
        if len(expectations) > 1:
            shown = preview(message)[:60]
            contradictions.append(f"The same input has different expectations in {short_list(places)}: '{shown}'")
        else:
            repeated += places[1:]

    yield from contradictions[:_MAX_CONTRADICTIONS_SHOWN]
    if len(contradictions) > _MAX_CONTRADICTIONS_SHOWN:
        yield f"{len(contradictions) - _MAX_CONTRADICTIONS_SHOWN:,} more inputs have different expectations."
    if repeated:
        yield f"These rows repeat an earlier row, and count as separate cases: {short_list(repeated)}."
    in_table = [(change.place, change.case) for change in changes if change.place]
    expecting_nothing = [case for _, case in in_table if not has_checks(case, grading)]
    ungraded = {case.id for case in cases_with_no_grader(expecting_nothing, grading, schema)}
    if unchecked := [place for place, case in in_table if case.id in ungraded]:
        yield f"These rows have nothing to check, so they will be ungraded: {short_list(unchecked)}."
    if with_code := [place for place, case in in_table if case.checks and _runs_code(case)]:
        yield f"These rows have checks that run code on this machine: {short_list(with_code)}."
    if missing := [place for place, case in in_table if _lacks_an_attachment(case, suite_folder)]:
        yield f"An attachment is missing or is not an image or a PDF, so a run will refuse: {short_list(missing)}."


def _lacks_an_attachment(case: Case, suite_folder: Path) -> bool:
    # The files of a case that the suite already had have not been looked at yet.
    return bool(case.attachments) and not (case.attached or with_attached(case, suite_folder).attached)


def _runs_code(case: Case) -> bool:
    return any("function" in check or "command" in check for check in case.optional_keys()["checks"])


def notes_on_cells(layout: Layout, source: TableSource, schema: Json, table: Table) -> Iterator[str]:
    """Warns of rows and columns that were left out, and of text cells that may not say what their author meant."""
    if layout.totals:
        yield f"The last row ({layout.totals.place}) looks like totals, and is left out. If it is a case, move it up."
    for column in layout.having(ColumnRole.LEFT_OUT):
        if column.path and schemas.properties(schema, schema) and column.header not in source.leave_out:
            yield f"The column '{column.header}' is a field of the schema, and is left out."
        elif promptfoo.is_assertion(column.header) and column.header not in source.leave_out:
            yield f"The column '{column.header}' holds checks, and is left out."
    for column in layout.having(ColumnRole.METADATA_PART):
        if not column.header.startswith("#"):
            yield (
                f"The column '{column.header}' may hold the answer, so it goes into the metadata and the agent is not"
                " sent it. To send it, make it one of the input columns."
            )
    texts = [column for column in layout.inputs if not (column.part and column.part.type)]
    with_values = value_columns(layout, table.separator)
    for column in texts + layout.having(ColumnRole.FIELD):
        yield from _notes_on_column(layout, column, schema, keeps_numbers=column.index in with_values)
        if column.part and column.index not in with_values and not has_typed_values(table):
            yield from _note_on_numbers_as_text(layout, column)


def _note_on_numbers_as_text(layout: Layout, column: Column) -> Iterator[str]:
    """Warns of a column of amounts such as 1.50 that stays text, since a template takes the text "0.00" for true."""
    filled = [text for row in layout.body if (text := row.cell(column.index).strip())]
    if all(map(_AMOUNT.fullmatch, filled)) and (example := next(filter(_ENDS_IN_ZERO.search, filled), None)):
        yield (
            f"The column '{column.header}' is read as text, so that {example} is sent as it is written. To calculate"
            " with it in a template, end its name with :number."
        )


def _notes_on_column(layout: Layout, column: Column, schema: Json, *, keeps_numbers: bool) -> Iterator[str]:
    node = column.schema if column.role is ColumnRole.FIELD else {"type": "string"}
    node = schemas.items(node, schema) or node
    types = schemas.types(node, schema)
    # Only free text accepts any cell. In other fields, a misread cell is already reported as a problem.
    is_constrained = any("enum" in branch or "format" in branch for branch in schemas.branches(node, schema))
    if types - {"null"} != {"string"} or is_constrained:
        return
    places_by_warning: defaultdict[str, list[str]] = defaultdict(list)
    for row in layout.body:
        # A record has no row number, and its values keep their types in an input.
        if column.part and row.number is None:
            continue
        if keeps_numbers and isinstance(row.cell(column.index), ValueCell):
            continue
        if warning := _warning_for_text(row.cell(column.index), is_nullable="null" in types):
            places_by_warning[warning].append(row.place)
    for warning, places in places_by_warning.items():
        yield f"In the column '{column.header}', {warning}: {short_list(places)}."


def _warning_for_text(cell: Cell, *, is_nullable: bool) -> str | None:
    if isinstance(cell, DateCell) or (type(cell) is ValueCell and type(cell.value) in (int, float)):
        return "a number or a date is read as text, and may have lost zeros or signs"
    if type(cell) is str and is_nullable and cell.strip().casefold() in ("null", "none"):
        return "the word null is read as text; write <null> for null"
    if type(cell) is str and cell in FORMULA_ERRORS:
        return "what looks like a formula's error is read as text"
    return None

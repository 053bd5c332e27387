"""Reads a table that has one incident in each row."""

from collections.abc import Sequence
from pathlib import Path

from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.source import TableSource
from rubylab_tui.core.domain.values import preview
from rubylab_tui.core.importing.sources import read_table
from rubylab_tui.core.importing.table import (
    Cell,
    ErrorCell,
    Row,
    ValueCell,
    header_index,
    short_list,
    simplified,
    too_many_cells,
)
from rubylab_tui.core.workspace.root import Workspace

_COLUMN_OF_HEADER = {
    **dict.fromkeys(("fix", "fixcommit", "fixedby"), "fix"),
    **dict.fromkeys(("cause", "causecommit", "causedby"), "cause"),
    **dict.fromkeys(("repo", "repository"), "repo"),
    **dict.fromkeys(("id", "#id"), "id"),
    "defect": "defect",
}
_MAX_NAMED_ROWS = 20


@immutable(kw_only=True)
class IncidentRequest:
    """An incident as the user describes it. Only the repository and the fix are required."""

    repository: Path
    fix: str
    cause: str = ""
    case_id: str = ""
    defect: str = ""
    """The item for the answer key, if the user wrote it. Otherwise it is drafted from the fix."""
    place: str = ""
    """The row of the table, if the incident comes from one."""
    problem: str = ""
    """Why the row cannot be read. It is reported together with the other rows' problems."""


def read_incidents(
    source: TableSource, repository: Path, workspace: Workspace
) -> tuple[list[IncidentRequest], list[str]]:
    """Returns a table's incidents, and notes on how it was read. `repository` is for the rows that name none."""
    table = read_table(source, workspace=workspace)
    if not table.rows:
        raise RubyLabError("this table is empty", where=table.name)
    header, *body = table.rows[header_index(table.rows, "fix") :]
    columns = [_COLUMN_OF_HEADER.get(simplified(cell)) for cell in header.cells]
    if "fix" not in columns:
        raise RubyLabError("it has no column 'fix'", where=table.name, fix=f"It has: {short_list(header.cells)}.")
    if twice := [column for column in columns if column and columns.count(column) > 1]:
        raise RubyLabError(f"it has two columns for '{twice[0]}'", where=table.name, fix="Remove or rename one.")
    if not body:
        raise RubyLabError("this table has no incidents", where=table.name)
    folder = workspace.root if source.is_link else Path(source.location).parent
    requests = [_request(row, columns, f"{table.name}, {row.place}", folder, repository) for row in body]
    notes = list(table.notes)
    if unused := [cell for cell, column in zip(header.cells, columns, strict=True) if cell.strip() and not column]:
        notes.append(f"These columns are not used: {short_list(unused)}.")
    return requests, notes


def _request(row: Row, columns: Sequence[str | None], place: str, folder: Path, repository: Path) -> IncidentRequest:
    try:
        if any(cell.strip() for cell in row.cells[len(columns) :]):
            raise RubyLabError(too_many_cells(len(row.cells), len(columns)))
        texts = {column: _text(row.cell(index), column) for index, column in enumerate(columns) if column}
    except RubyLabError as error:
        return IncidentRequest(repository=repository, fix="", place=place, problem=str(error))
    return IncidentRequest(
        repository=folder / Path(texts["repo"]).expanduser() if texts.get("repo") else repository,
        fix=texts["fix"],
        cause=texts.get("cause", ""),
        case_id=texts.get("id", ""),
        defect=texts.get("defect", ""),
        place=place,
    )


def _text(cell: Cell, column: str) -> str:
    if isinstance(cell, ErrorCell):
        raise RubyLabError(f"'{preview(cell)}' {cell.cause}")
    if isinstance(cell, ValueCell):
        if cell.value in (None, ""):
            return ""
        # A spreadsheet turns a short hash such as 12e4567 into a number.
        if column in ("fix", "cause") and (cell.inexact or isinstance(cell.value, float)):
            raise RubyLabError(f"its {column} is the number {preview(cell)}", fix="Store the commit as text.")
        if isinstance(cell.value, str):
            return cell.value.strip()
    return str(cell).strip()


def refusal_of(failures: Sequence[tuple[IncidentRequest, RubyLabError]]) -> RubyLabError:
    """Returns one error for the incidents that cannot be added. For a table, it names each row."""
    if not failures[0][0].place:
        return failures[0][1]
    lines = [f"{request.place}: {error}" for request, error in failures[:_MAX_NAMED_ROWS]]
    if len(failures) > _MAX_NAMED_ROWS:
        lines.append(f"{len(failures) - _MAX_NAMED_ROWS:,} more rows cannot be added.")
    return RubyLabError("\n".join(["nothing was added.", *lines]))

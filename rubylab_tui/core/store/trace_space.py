"""Estimates how much of the store's file the traces of some runs take. All of this is particular to SQLite.

A short row is never split between pages, so a page is often far from full. The estimate therefore lays the rows of
`attempts` out on pages, as they are and as they would be without their traces.
"""

from collections.abc import Collection

from sqlalchemy import Connection, literal_column, select

from rubylab_tui.core.store import sqlite
from rubylab_tui.core.store.database import Transaction
from rubylab_tui.core.store.pruning import HAS_TRACE, PRUNED
from rubylab_tui.core.store.tables import attempts, live_traces

# These are about what a row's header and numbers take, what its length, id and place on the page take, and what a
# page's own header takes.
_ROW_BYTES = 12
_CELL_BYTES = 7
_HEADER_BYTES = 8


class _Pages:
    """The pages that rows fill when each is added at the end of a table."""

    def __init__(self, page_size: int) -> None:
        self._page_size = page_size
        self._room = 0
        self.size = 0

    def add(self, text_bytes: int) -> int:
        """Adds a row, and returns the bytes of the new pages that it needed."""
        page = self._page_size
        on_page = whole = text_bytes + _ROW_BYTES
        pages = 0
        # The end of a long row goes to pages of its own. "B-tree Pages" in SQLite's file format has this rule.
        if whole > (most := page - 35):
            least = (page - 12) * 32 // 255 - 23
            pages, rest = divmod(whole - least, page - 4)
            pages, on_page = (pages, least + rest) if least + rest <= most else (pages + 1, least)
        if on_page + _CELL_BYTES > self._room:
            pages += 1
            self._room = page - _HEADER_BYTES
        self._room -= on_page + _CELL_BYTES
        self.size += pages * page
        return pages * page


def bytes_freed(transaction: Transaction, run_ids: Collection[int]) -> int:
    """Returns about how many bytes of the file would be empty if these runs lost their traces."""
    if not (pruned := set(run_ids)):
        return 0
    sql = transaction.sql
    page_size = sql.exec_driver_sql("PRAGMA page_size").scalar_one()
    present, rewritten = _Pages(page_size), _Pages(page_size)
    leaving = 0
    rows = select(attempts.c.run_id, HAS_TRACE, *map(sqlite.byte_length, attempts.c["outcome", "trace"]))
    for run_id, has_trace, outcome, trace in sql.execute(rows.order_by(literal_column("rowid"))):
        size = present.add(outcome + trace)
        if has_trace and run_id in pruned:
            leaving += size
            rewritten.add(outcome + len(PRUNED))
    # A judged attempt is stored twice, and its first row leaves a gap. Only the table's real size shows those gaps.
    if leaving and (measured := _measured_size(sql)):
        leaving = leaving * measured // present.size
    live = select(live_traces.c.run_id, sqlite.byte_length(live_traces.c.trace))
    return max(0, leaving - rewritten.size) + sum(size for run_id, size in sql.execute(live) if run_id in pruned)


def _measured_size(sql: Connection) -> int | None:
    """Returns the bytes of the pages of `attempts`, or None if this build of SQLite cannot tell."""
    if not sql.exec_driver_sql("SELECT sqlite_compileoption_used('ENABLE_DBSTAT_VTAB')").scalar():
        return None
    return sql.exec_driver_sql("SELECT sum(pgsize) FROM dbstat WHERE name = 'attempts'").scalar()

"""Finds and deletes the shared traces that no stored trace needs any more. See `trace_compression.py`."""

from collections.abc import Collection

from sqlalchemy import ColumnElement, delete, func, select

from rubylab_tui.core.store.database import Transaction
from rubylab_tui.core.store.tables import attempts, documents
from rubylab_tui.core.store.trace_compression import PREFIX, sources_of


def unused_bytes(transaction: Transaction, without_runs: Collection[int] = ()) -> int:
    """Returns the size of the shared traces that nothing would need if the traces of these runs were gone."""
    return sum(_unused(transaction, set(without_runs)).values())


def delete_unused(transaction: Transaction) -> int:
    """Deletes the shared traces that nothing needs, and returns their size. A live run stores its own again."""
    unused = _unused(transaction, set())
    for name in unused:
        transaction.sql.execute(delete(documents).where(documents.c.hash == name))
    return sum(unused.values())


def _unused(transaction: Transaction, without_runs: set[int]) -> dict[str, int]:
    """Returns the size of each unused shared trace, by its hash."""
    sql = transaction.sql
    query = select(documents.c.hash, _header(documents.c.body), func.length(documents.c.body))
    shared = {name: (header, size) for name, header, size in sql.execute(query.where(_is_compressed(documents.c.body)))}
    if not shared:
        return {}
    needed = []
    for column, left_out in ((attempts.c.trace, without_runs), (attempts.c.outcome, set())):
        # A value that needs a shared trace names it first, so its start is enough.
        first_source = func.substr(column, len(PREFIX) + 1, 64)
        named = select(attempts.c.run_id, first_source).where(_is_compressed(column)).distinct()
        needed += [name for run_id, name in sql.execute(named) if run_id not in left_out]
    while needed:
        if (name := needed.pop()) in shared:
            needed += sources_of(shared.pop(name)[0])
    return {name: size for name, (_, size) in shared.items()}


def _is_compressed(column: ColumnElement[str]) -> ColumnElement[bool]:
    return column.startswith(PREFIX)


def _header(column: ColumnElement[str]) -> ColumnElement[str]:
    return func.substr(column, 1, func.instr(column, ":"))

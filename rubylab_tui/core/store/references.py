"""Finds the documents and the blobs that the store refers to.

A blob is named by its hash, as a string in some JSON. So every such string counts as a reference, whichever field holds
it. That keeps a blob whose hash is also a fingerprint of something else, and never loses one to a new field.
"""

import re
from collections.abc import Collection, Iterator

from sqlalchemy import JSON, ColumnElement, Text, and_, cast, delete, select

from rubylab_tui.core.files.blobs import REFERENCE_PREFIX
from rubylab_tui.core.store import sqlite, trace_compression
from rubylab_tui.core.store.database import Transaction
from rubylab_tui.core.store.tables import attempts, documents, prompt_searches, prompt_versions, runs, trials

QUOTED_HASH = r'"([0-9a-f]{64})"'
_QUOTED_HASH = re.compile(QUOTED_HASH)
_NAMING_COLUMNS = (trials.c.case_hash, runs.c.agent_hash, runs.c.grading_hash, prompt_versions.c.agent_hash)


def _is_unused() -> ColumnElement[bool]:
    # The documents that hold parts of traces are left to `shared_traces.py`.
    is_trace = documents.c.body.startswith(trace_compression.PREFIX)
    return and_(*(documents.c.hash.not_in(select(column)) for column in _NAMING_COLUMNS), ~is_trace)


def unused_documents(transaction: Transaction) -> dict[str, int]:
    """Returns the size of each document that no run and no prompt version names, by its hash."""
    query = select(documents.c.hash, sqlite.byte_length(documents.c.body)).where(_is_unused())
    return dict(transaction.sql.execute(query).all())


def delete_unused_documents(transaction: Transaction) -> None:
    """Deletes the documents that nothing names. A new run stores its own in the transaction that names them."""
    transaction.sql.execute(delete(documents).where(_is_unused()))


def named_blobs(transaction: Transaction, among: Collection[str], without_traces_of: Collection[int]) -> set[str]:
    """Returns the blobs `among` these that a row names. It counts as if the traces of some runs were gone."""
    return {name for name in _names(transaction, without_traces_of) if name in among}


def _names(transaction: Transaction, without_traces_of: Collection[int]) -> Iterator[str]:
    sql = transaction.sql
    json_columns = [cast(column, Text) for column in runs.c if isinstance(column.type, JSON)]
    queries = (select(*json_columns), select(*prompt_searches.c["setup", "state"]), select(documents.c.body))
    for query in queries:
        for row in sql.execute(query):
            for text in filter(None, row):
                yield from _names_in(text)
    for column, left_out in ((attempts.c.outcome, ()), (attempts.c.trace, without_traces_of)):
        for run_id, text in sql.execute(select(attempts.c.run_id, column).where(column.startswith(REFERENCE_PREFIX))):
            if run_id not in left_out:
                yield from _names_in(text)


def _names_in(text: str) -> list[str]:
    if text.startswith(REFERENCE_PREFIX):
        return [text.removeprefix(REFERENCE_PREFIX)]
    return _QUOTED_HASH.findall(text)

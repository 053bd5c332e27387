"""Reads what a search of the store's files cannot see."""

from sqlalchemy import NullPool, create_engine, text

from rubylab_tui.core.files.blobs import Blobs
from rubylab_tui.core.store.trace_compression import TraceReader

COMPRESSED = """
SELECT trace FROM attempts WHERE trace LIKE '~%' UNION SELECT outcome FROM attempts WHERE outcome LIKE '~%'
UNION SELECT body FROM documents WHERE body LIKE '~%'
"""


def compressed_traces(folder):
    if not (folder / "store.sqlite").exists():
        return []
    with create_engine(f"sqlite:///{folder}/store.sqlite", poolclass=NullPool).connect() as sql:
        reader = TraceReader(sql, Blobs(folder / "blobs"))
        return [reader.text(packed) for packed in sql.scalars(text(COMPRESSED)).all()]

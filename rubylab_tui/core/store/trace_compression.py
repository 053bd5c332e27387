"""Stores long traces without the text that the store already has, such as the prompt and the case's input.

A long trace is compressed with Zstandard, and the dictionary is made of rows of `documents`, which are its *sources*.
Text that a source has then takes a few bytes, wherever it stands in the trace. The stored value is
`~HASH,HASH:BASE64`, with the hashes of the sources.

The sources are the run's agent and grading, the trial's case if it is large, and a few *shared traces*. A shared trace
is an earlier trace of the run that was also stored as a document, because it had much new text. That is how a prompt
that only the agent's own code knows is stored once. It is compressed in the same way, and brings its own sources along.

An outcome repeats the text of each criterion and check. So if a run's grading is long, its outcomes are stored in the
same way.
"""

import base64
from collections.abc import Sequence
from typing import TYPE_CHECKING

from sqlalchemy import Connection, func, select

from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.values import Json, digest
from rubylab_tui.core.files.blobs import Blobs
from rubylab_tui.core.store import sqlite
from rubylab_tui.core.store.tables import documents, runs, trials

if TYPE_CHECKING:
    import zstandard

PREFIX = "~"
"""The start of a compressed value. No JSON text starts with it, and no reference to a blob."""

# A shorter trace is stored as it is, which costs no CPU.
_SHORTEST_COMPRESSED = 2000
# A trace that takes more characters than this has enough new text to be shared with later ones.
_MUCH_NEW_TEXT = 800
_MAX_DICTIONARY_BYTES = 4 * 2**20
_SHORTEST_CASE = 1000
_LONG_GRADING = 1500
_POSITIONS_AT_A_TIME = 500


def sources_of(packed: str) -> list[str]:
    """Returns the hashes of the documents that a compressed value names."""
    return packed[len(PREFIX) : packed.index(":")].split(",")


class TraceReader:
    """Decompresses traces within one transaction."""

    def __init__(self, sql: Connection, blobs: Blobs) -> None:
        self._sql = sql
        self._blobs = blobs
        self._shared: dict[str, list[bytes]] = {}

    def text(self, packed: str) -> bytes:
        """Returns the JSON text of a compressed value."""
        return _decompressed(packed, self.dictionary(sources_of(packed)))

    def dictionary(self, sources: Sequence[str]) -> list[bytes]:
        """Returns the parts of the dictionary that these sources make. Changing this changes the store's format."""
        return [part for source in sources for part in self._shared.get(source) or self._parts(source)]

    def _parts(self, source: str) -> list[bytes]:
        body = self._sql.scalar(select(documents.c.body).where(documents.c.hash == source))
        if body is None:
            raise _damaged(f"the document {source} is missing")
        if body.startswith(PREFIX):
            earlier = self.dictionary(sources_of(body))
            self._shared[source] = [*earlier, _decompressed(body, earlier)]
            return self._shared[source]
        text = self._blobs.unpack(body).encode()
        # A request often holds JSON inside a string, such as an input that is an object, so it is escaped twice there.
        return [text, text.replace(b"\\", b"\\\\").replace(b'"', b'\\"')]


class TracePacker:
    """Compresses the traces of one run. One packer serves any number of transactions, one at a time."""

    column = "trace"

    def __init__(self, run_id: int, blobs: Blobs) -> None:
        self.run_id = run_id
        self._blobs = blobs
        self._sources: list[str] = []
        self._dictionary = b""
        self._compressor: zstandard.ZstdCompressor | None = None
        self._shared: list[dict[str, str]] = []
        self._count = 0

    def packed(self, sql: Connection, rows: list[dict[str, Json]]) -> list[dict[str, Json]]:
        """Returns rows of `attempts` with the long values of `column` compressed, and stores their sources."""
        long_rows = [row for row in rows if len(row[self.column]) >= _SHORTEST_COMPRESSED]
        if not long_rows:
            return rows
        reader = TraceReader(sql, self._blobs)
        if not self._sources:
            frozen = sql.execute(select(runs.c.grading_hash, runs.c.agent_hash).where(runs.c.id == self.run_id)).one()
            self._use(list(frozen), b"".join(reader.dictionary(frozen)))
        cases = self._large_cases(sql, long_rows)
        rows = [
            row | {self.column: self._pack(row, cases.get(row.get("position")), reader)}
            if len(row[self.column]) >= _SHORTEST_COMPRESSED
            else row
            for row in rows
        ]
        # They are missing if they are new, if an earlier transaction failed, or if `prune` found them unused.
        if self._shared and not sql.scalar(select(documents.c.hash).where(documents.c.hash == self._sources[0])):
            sql.execute(sqlite.insert_if_absent(documents), self._shared)
        return rows

    def _use(self, sources: list[str], dictionary: bytes) -> None:
        self._sources = sources
        self._dictionary = dictionary
        self._compressor = _compressor(dictionary)

    def _large_cases(self, sql: Connection, rows: list[dict[str, Json]]) -> dict[Json, str]:
        """Returns the hashes of the cases that are worth a dictionary of their own, by their trials' positions."""
        # The time to prepare a dictionary grows with its size, so a large one is not prepared again to save little.
        is_long = func.length(documents.c.body) > max(_SHORTEST_CASE, len(self._dictionary) // 200)
        query = select(trials.c.position, trials.c.case_hash).join(documents, documents.c.hash == trials.c.case_hash)
        # A case that is not JSON here is a reference to a blob.
        query = query.where(trials.c.run_id == self.run_id, is_long | ~documents.c.body.startswith("{"))
        positions = [row["position"] for row in rows]
        parts = (positions[at : at + _POSITIONS_AT_A_TIME] for at in range(0, len(positions), _POSITIONS_AT_A_TIME))
        return {at: case for part in parts for at, case in sql.execute(query.where(trials.c.position.in_(part)))}

    def _pack(self, row: dict[str, Json], case: str | None, reader: TraceReader) -> str:
        value = row[self.column]
        text = value if isinstance(value, bytes) else value.encode()
        packed = self._compressed(text, case, reader)
        # An answer that waits for its judge is stored again with the judge's steps, and only that trace is shared.
        if row.get("to_judge"):
            return packed
        self._count += 1
        # If every trace has new text, sharing gains nothing. So ever fewer are shared as the run goes on.
        may_share = len(self._shared) < 4 + self._count.bit_length()
        # The case's own text would be stored a second time in a shared trace.
        is_mostly_case = case is not None and len(packed) * 20 < len(text) and len(text) > len(self._dictionary)
        fits = len(self._dictionary) + len(text) <= _MAX_DICTIONARY_BYTES
        if (len(packed) > _MUCH_NEW_TEXT or not self._shared) and may_share and fits and not is_mostly_case:
            body = self._compressed(text, None, reader)
            self._shared.append({"hash": digest(body), "preview": "", "body": body})
            self._use([digest(body)], self._dictionary + text)
            return self._compressed(text, None, reader)
        return packed

    def _compressed(self, text: bytes, case: str | None, reader: TraceReader) -> str:
        sources, compressor = self._sources, self._compressor
        if case:
            sources = [*sources, case]
            compressor = _compressor(b"".join([self._dictionary, *reader.dictionary([case])]))
        assert compressor is not None
        return f"{PREFIX}{','.join(sources)}:{base64.b64encode(compressor.compress(text)).decode()}"


class OutcomePacker(TracePacker):
    """Compresses the outcomes of one run, if its grading is long. Others are left as they are, to be quick to read."""

    column = "outcome"
    _is_grading_long: bool | None = None

    def packed(self, sql: Connection, rows: list[dict[str, Json]]) -> list[dict[str, Json]]:
        if self._is_grading_long is None:
            grading = select(documents.c.body).join(runs, runs.c.grading_hash == documents.c.hash)
            body = sql.execute(grading.where(runs.c.id == self.run_id)).scalar_one()
            self._is_grading_long = len(self._blobs.unpack(body)) > _LONG_GRADING
        return super().packed(sql, rows) if self._is_grading_long else rows

    def _large_cases(self, sql: Connection, rows: list[dict[str, Json]]) -> dict[Json, str]:
        return {}


def _compressor(dictionary: bytes) -> "zstandard.ZstdCompressor":
    import zstandard

    # The usual window and hash table are too small to find text that is megabytes away.
    size_log = max(len(dictionary).bit_length(), 16)
    parameters = zstandard.ZstdCompressionParameters.from_level(
        3, window_log=min(size_log + 3, 27), hash_log=min(size_log - 1, 22), write_checksum=True
    )
    content = zstandard.ZstdCompressionDict(dictionary, zstandard.DICT_TYPE_RAWCONTENT)
    return zstandard.ZstdCompressor(dict_data=content, compression_params=parameters)


def _decompressed(packed: str, dictionary: Sequence[bytes]) -> bytes:
    import zstandard

    content = zstandard.ZstdCompressionDict(b"".join(dictionary), zstandard.DICT_TYPE_RAWCONTENT)
    try:
        return zstandard.ZstdDecompressor(content).decompress(base64.b64decode(packed.partition(":")[2]))
    except (zstandard.ZstdError, ValueError) as error:
        raise _damaged(str(error)) from None


def _damaged(problem: str) -> RubyLabError:
    return RubyLabError(f"a stored trace cannot be read: {problem}", fix="Restore the .rubylab folder from a backup.")

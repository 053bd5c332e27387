"""Searches a file for the known secrets, including the compressed data inside it.

A format is recognised by its first bytes, since a blob has no name. Everything is read in pieces, and an archive
inside another goes to a temporary file, so a large file does not fill the memory.
"""

import base64
import bz2
import functools
import gzip
import itertools
import lzma
import mmap
import re
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import IO, Any

from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.secrets import Secrets
from rubylab_tui.core.files.git_commands import GitError, make_bare_repository, read_objects, run_git

MAX_EXPANDED_BYTES = 4 * 2**30
MAX_DEPTH = 8
_MAX_GIT_OBJECT_BYTES = 128 * 2**20
_GIT_BYTES_AT_A_TIME = 16 * 2**20
_PIECE_BYTES = 2**20
_ZIP_ENCRYPTED = 1
# Pieces are searched with this overlap, so that a secret across two of them is found.
_OVERLAP_BYTES = 2**14
# A document may split a word with XML tags, or with a PDF's spacing between letters, as in `(pl)-20(um)`.
_MARKUP = re.compile(rb"<[^<>]*>|\)[-\d. ]*\(")
_LOOSE_OBJECT_HEADER = re.compile(rb"\Ablob \d+\0")
_PDF_STREAM = re.compile(rb"(?<!end)stream\r?\n")
_ASCII85 = re.compile(rb"(?:<~)?([!-uz\s]+)~>\s*")
_DAMAGE = (zipfile.BadZipFile, tarfile.TarError, lzma.LZMAError, zlib.error, EOFError, ValueError, RuntimeError)

Pieces = Iterable[bytes]
Opener = Callable[[Path], Iterator[Pieces]]
"""Yields the parts of a file in one format. Each part must be read before the next is asked for."""


def reason_to_withhold(pieces: Pieces, secrets: Secrets) -> str | None:
    """Returns why a file's content must stay out of a pack, such as "it holds a secret", or None if it may go in."""
    if not secrets.known:
        return None
    try:
        return "it holds a secret" if _Search(secrets).finds_in(pieces, depth=0) else None
    except (RubyLabError, OSError, *_DAMAGE) as error:
        problem = error.problem if isinstance(error, RubyLabError) else str(error)
        return f"it cannot be searched for secrets ({secrets.hide(problem)})"


class _Search:
    """The search of one file, with a count of the bytes that it has expanded to."""

    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets
        self._size = 0

    def finds_in(self, content: Pieces, depth: int) -> bool:
        rest = iter(content)
        first = next(rest, b"")
        pieces = itertools.chain([first], rest)
        opener = _opener_of(first)
        if opener is None:
            return self._finds_in_bytes(pieces, depth)
        if depth == MAX_DEPTH:
            raise RubyLabError(f"it has more than {MAX_DEPTH} levels of compression")
        with tempfile.TemporaryDirectory(prefix="rubylab-") as folder:
            path = Path(folder, "content")
            with path.open("wb") as copy:
                if self._finds_in_bytes(pieces, depth, copy):
                    return True
            return any(self.finds_in(part, depth + 1) for part in opener(path))

    def _finds_in_bytes(self, pieces: Pieces, depth: int, copy: IO[bytes] | None = None) -> bool:
        tail = b""
        for piece in pieces:
            self._size += len(piece)
            if self._size > MAX_EXPANDED_BYTES:
                raise RubyLabError(f"it expands to more than {MAX_EXPANDED_BYTES >> 30} GB")
            window = tail + piece
            texts = {window, _MARKUP.sub(b"", window)} if depth else {window}
            if any(self._secrets.first_in(text.decode("utf-8", "replace")) for text in texts):
                return True
            tail = window[-_OVERLAP_BYTES:]
            if copy:
                copy.write(piece)
        return False


def _read(file: IO[bytes]) -> Iterator[bytes]:
    return iter(lambda: file.read(_PIECE_BYTES), b"")


def _single_part(open_file: Callable[[Path], Any], path: Path) -> Iterator[Pieces]:
    with open_file(path) as file:
        yield _read(file)


def _zip_members(path: Path) -> Iterator[Pieces]:
    with zipfile.ZipFile(path) as archive:
        for member in archive.infolist():
            # With any other method, `zipfile` can fill the memory in a single step.
            if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise RubyLabError("it is a ZIP file with a method other than deflate")
            if member.flag_bits & _ZIP_ENCRYPTED:
                raise RubyLabError("it is encrypted")
            with archive.open(member) as file:
                yield _read(file)


def _tar_members(path: Path) -> Iterator[Pieces]:
    with tarfile.open(path, "r:") as archive:
        for member in archive:
            if member.isfile() and (file := archive.extractfile(member)):
                yield _read(file)


def _zlib_content(path: Path) -> Iterator[Pieces]:
    """Yields a PDF's deflated stream, or a loose git object without its header."""
    pieces = _inflate(path)
    yield itertools.chain([_LOOSE_OBJECT_HEADER.sub(b"", next(pieces, b""))], pieces)


def _inflate(path: Path) -> Iterator[bytes]:
    # The header and the checksum are skipped, because PDF readers accept a stream whose checksum is wrong.
    inflater = zlib.decompressobj(-zlib.MAX_WBITS)
    with path.open("rb") as file:
        file.seek(2)
        while not inflater.eof:
            compressed = inflater.unconsumed_tail or file.read(_PIECE_BYTES)
            try:
                piece = inflater.decompress(compressed, _PIECE_BYTES)
            except zlib.error:
                # The header has only two bytes, so other data often starts like it.
                return
            if not (compressed or piece):
                return
            yield piece


def _pdf_streams(path: Path) -> Iterator[Pieces]:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        end = 0
        while found := _PDF_STREAM.search(content, end):
            start, end = found.end(), content.find(b"endstream", found.end())
            if end < 0:
                end = len(content)
            if encoded := _ASCII85.fullmatch(content, start, end):
                yield [base64.a85decode(encoded[1])]
            else:
                yield (content[at : min(at + _PIECE_BYTES, end)] for at in range(start, end, _PIECE_BYTES))


def _bundled_pack(path: Path) -> Iterator[Pieces]:
    with path.open("rb") as file:
        # An empty line ends the bundle's list of refs.
        while file.readline(_PIECE_BYTES) not in (b"\n", b""):
            pass
        yield _read(file)


def _git_objects(path: Path) -> Iterator[Pieces]:
    """Yields every object of a git packfile. Only git can, since most are stored as changes to another."""
    try:
        folder = _repository_with(path, "sha1")
    except GitError:
        # A packfile does not say which hash it uses.
        folder = _repository_with(path, "sha256")
    listing = run_git(folder, "cat-file", "--batch-all-objects", "--batch-check=%(objectname) %(objectsize)")
    batches: dict[int, list[str]] = {}
    total = 0
    for object_id, size in map(str.split, listing.decode().splitlines()):
        if int(size) > _MAX_GIT_OBJECT_BYTES:
            raise RubyLabError(f"it has a git object of more than {_MAX_GIT_OBJECT_BYTES >> 20} MB")
        batches.setdefault(total // _GIT_BYTES_AT_A_TIME, []).append(object_id)
        total += int(size)
    for batch in batches.values():
        for content in read_objects(folder, batch).values():
            yield (content[at : at + _PIECE_BYTES] for at in range(0, len(content), _PIECE_BYTES))


def _repository_with(packfile: Path, object_format: str) -> Path:
    folder = packfile.with_name(object_format)
    make_bare_repository(folder, object_format)
    shutil.copyfile(packfile, folder / "objects/pack/all.pack")
    run_git(folder, "index-pack", "objects/pack/all.pack")
    return folder


def _parquet_values(path: Path) -> Iterator[Pieces]:
    """Yields a table's values as text, a few rows at a time. A binary value that is compressed is a part of its own."""
    from rubylab_tui.core.environments.contents import require_extra

    require_extra("slices", "a Parquet file")
    from rubylab_tui.core.environments.slices.parquet import open_duckdb

    with open_duckdb(path.parent) as duck:
        columns = duck.execute("DESCRIBE FROM read_parquet(?)", [str(path)]).fetchall()
        values = ", ".join(
            f"#{number}" if column[1] == "BLOB" else f"encode(#{number}::VARCHAR)"
            for number, column in enumerate(columns, start=1)
        )
        binary = [index for index, column in enumerate(columns) if column[1] == "BLOB"]
        duck.execute(f"SELECT {values} FROM read_parquet(?)", [str(path)])
        while rows := duck.fetchmany(200):
            # The first byte keeps the text from being taken for a file in the format of its first value.
            yield [b"\0" + b"\0".join(value for row in rows for value in row if value)]
            yield from ([row[index]] for row in rows for index in binary if row[index] and _opener_of(row[index]))


_FORMATS: list[tuple[re.Pattern[bytes], Opener]] = [
    (re.compile(rb"PK\x03\x04"), _zip_members),
    (re.compile(rb"\x1f\x8b\x08"), functools.partial(_single_part, gzip.open)),
    (re.compile(rb"BZh[1-9]1AY&SY"), functools.partial(_single_part, bz2.open)),
    (re.compile(rb"\xfd7zXZ\0"), functools.partial(_single_part, lzma.open)),
    (re.compile(rb".{257}ustar(\0|  \0)", re.DOTALL), _tar_members),
    (re.compile(rb"%PDF-"), _pdf_streams),
    (re.compile(rb"# v[23] git bundle\n"), _bundled_pack),
    (re.compile(rb"PACK\0\0\0[\x02\x03]"), _git_objects),
    (re.compile(rb"PAR1[\x15\x19]"), _parquet_values),
]


def _opener_of(start: bytes) -> Opener | None:
    for signature, opener in _FORMATS:
        if signature.match(start):
            return opener
    # A zlib header names the deflate method, and its two bytes are a multiple of 31.
    if len(start) > 2 and start[0] & 0x8F == 8 and int.from_bytes(start[:2]) % 31 == 0:
        return _zlib_content
    return None

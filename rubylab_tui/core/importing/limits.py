"""How large a table may be. Each limit is far above real use, and is checked before the slow work."""

from rubylab_tui.core.domain.errors import RubyLabError

MAX_BYTES = 200 * 2**20
MAX_UNPACKED_BYTES = 1024 * 2**20
MAX_ROWS = 2**20
MAX_CELLS = 20_000_000


def check_bytes(size: int, where: str) -> None:
    _check(size, MAX_BYTES, f"{MAX_BYTES >> 20} MB", where)


def check_unpacked(size: int, where: str) -> None:
    _check(size, MAX_UNPACKED_BYTES, f"{MAX_UNPACKED_BYTES >> 20:,} MB when unpacked", where)


def check_size(rows: int, cells: int, where: str) -> None:
    if rows > MAX_ROWS or cells > MAX_CELLS:
        _check(rows, MAX_ROWS, f"{MAX_ROWS:,} rows", where)
        _check(cells, MAX_CELLS, f"{MAX_CELLS:,} cells", where)


def _check(amount: int, limit: int, words: str, where: str) -> None:
    if amount > limit:
        raise RubyLabError(f"this table is over the limit of {words}", where=where, fix="Split it into several suites.")

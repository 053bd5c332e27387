import sqlite3
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import create_engine

from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.lab.lab import open_lab
from rubylab_tui.core.store.tables import metadata


async def open_and_close(bench):
    async with open_lab(bench.workspace):
        return bench.root / ".rubylab/store.sqlite"


async def test_the_migrations_build_the_tables_that_the_code_uses(bench):
    engine = create_engine(f"sqlite:///{await open_and_close(bench)}")
    with engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []
        assert connection.exec_driver_sql("PRAGMA journal_mode").scalar() == "wal"
    engine.dispose()


async def test_the_store_is_private_and_ignores_itself(bench):
    folder = (await open_and_close(bench)).parent
    assert (folder.stat().st_mode & 0o777, (folder / ".gitignore").read_text()) == (0o700, "*\n")


async def test_a_store_from_a_newer_version_is_refused_untouched(bench):
    path = await open_and_close(bench)
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("UPDATE alembic_version SET version_num = '9999'")
    before = path.read_bytes()
    with pytest.raises(RubyLabError, match="a newer RubyLab"):
        await open_and_close(bench)
    assert path.read_bytes() == before


async def test_a_file_that_is_not_a_store_is_named(bench):
    bench.write(".rubylab/store.sqlite", "Not SQLite. " * 100)
    with pytest.raises(RubyLabError, match=r"store.sqlite: .*not a database. Move the .rubylab folder"):
        await open_and_close(bench)

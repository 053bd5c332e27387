"""Creates the store, and brings an older one up to date."""

from pathlib import Path

from sqlalchemy import Connection

from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.files.locks import FileLock
from rubylab_tui.core.store import sqlite, tables

MIGRATIONS = Path(__file__).parent / "migrations"


def bring_up_to_date(sql: Connection, path: Path) -> None:
    """Migrates the store unless it is current. A lock keeps two processes from doing that at once."""
    with FileLock.create(path.parent / "migration.lock", 0o666) as lock:
        lock.acquire()
        if not is_current(sql):
            migrate(sql, path.parent, backup_beside=path)


def is_current(sql: Connection) -> bool:
    return _version(sql) == tables.FORMAT_VERSION


def _version(sql: Connection) -> str | None:
    """Returns the store's format, or None for a new, empty database."""
    if not sqlite.has_table(sql, "alembic_version"):
        return None
    return sql.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()


def migrate(sql: Connection, folder: Path, *, backup_beside: Path | None) -> None:
    """Brings the database to the current format. An older store is first backed up beside the given file.

    `folder` is the store's own, in which a migration can read the blobs.
    """
    # Alembic takes half a second to import, so a store that is current never loads it.
    from alembic import command
    from alembic.config import Config
    from alembic.script import ScriptDirectory

    config = Config(attributes={"connection": sql, "folder": folder})
    # Alembic's configuration treats a single % as the start of a placeholder.
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    version = _version(sql)
    if version is not None:
        known_versions = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
        if version not in known_versions:
            raise RubyLabError(
                f"a newer RubyLab wrote this store (format {version}; this one reads up to {tables.FORMAT_VERSION})",
                where=sqlite.SHOWN_PATH,
                fix="Upgrade RubyLab. The store was not changed.",
            )
        if backup_beside:
            sqlite.back_up(sql, backup_beside.with_name(f"store.{version}.backup.sqlite"))
    else:
        sqlite.allow_shrinking(sql)
    sqlite.use_write_ahead_log(sql)
    sqlite.begin(sql, write=True)
    command.upgrade(config, tables.FORMAT_VERSION)
    sql.commit()

from sqlalchemy import event

from rubylab_tui.core.store.database import Store

FULL = 2


async def test_the_store_commits_with_synchronous_full(tmp_path):
    def start_unsafe(connection, _):
        connection.cursor().execute("PRAGMA synchronous = OFF")

    def settings(transaction):
        return [transaction.sql.exec_driver_sql(f"PRAGMA {name}").scalar() for name in ("journal_mode", "synchronous")]

    store = Store(tmp_path)
    # FULL is the default of most builds of SQLite, which would hide a store that does not ask for it.
    event.listen(store._engine, "connect", start_unsafe, insert=True)
    try:
        await store.open()
        assert await store.write(settings) == ["wal", FULL]
    finally:
        await store.close()

"""The hashes of a run's providers, when its traces were pruned, and the record of which runs have changed."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("runs", sa.Column("providers", sa.JSON()))
    op.add_column("runs", sa.Column("pruned_at", sa.Float()))
    _add_run_changes()


def _add_run_changes() -> None:
    op.create_table(
        "run_changes",
        sa.Column("revision", sa.Integer(), primary_key=True),
        sa.Column("run_id", sa.Integer(), nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_index("run_changes_by_run", "run_changes", ["run_id"])
    op.create_index("runs_running", "runs", ["id"], sqlite_where=sa.text("status = 'running'"))
    has_stopped = "(SELECT status FROM runs WHERE id = NEW.run_id) != 'running'"
    triggers = {
        "note_run_insert": ("INSERT ON runs", "NEW.id"),
        "note_run_update": ("UPDATE ON runs WHEN OLD.status != 'running' OR NEW.status != 'running'", "NEW.id"),
        "note_late_call": (f"INSERT ON calls WHEN {has_stopped}", "NEW.run_id"),
    }
    for name, (event, run) in triggers.items():
        note = f"DELETE FROM run_changes WHERE run_id = {run}; INSERT INTO run_changes (run_id) VALUES ({run});"
        op.execute(f"CREATE TRIGGER {name} AFTER {event} BEGIN {note} END")

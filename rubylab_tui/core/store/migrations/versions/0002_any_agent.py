"""Live traces, stages, judging, isolation, environments and clusters."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "live_traces",
        sa.Column("run_id", sa.Integer(), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("attempt", sa.Integer(), nullable=False),
        sa.Column("first_event", sa.Integer(), nullable=False),
        sa.Column("trace", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("run_id", "position", "attempt", "first_event"),
    )
    op.add_column("calls", sa.Column("stage", sa.Text(), nullable=False, server_default=""))
    op.drop_index("calls_by_trial", "calls")
    op.create_index("calls_by_trial", "calls", ["run_id", "position", "role", "stage", "cost_usd", "abandoned"])
    op.add_column("attempts", sa.Column("to_judge", sa.Boolean(), nullable=False, server_default="0"))
    for name in ("imported_from", "kin_judge"):
        op.add_column("runs", sa.Column(name, sa.Text()))
    for name in ("key_items", "found", "findings"):
        op.add_column("trials", sa.Column(name, sa.Integer()))
    op.add_column("runs", sa.Column("isolation", sa.Text(), server_default="parallel"))
    op.add_column("runs", sa.Column("environment", sa.JSON()))
    op.add_column("runs", sa.Column("cluster", sa.Text()))
    op.add_column("trials", sa.Column("signs", sa.Text()))
    op.add_column("trials", sa.Column("leaked", sa.Boolean()))

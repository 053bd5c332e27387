"""The hashes of the providers that took part in a run's answers, and when its traces were pruned."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("runs", sa.Column("providers", sa.JSON()))
    op.add_column("runs", sa.Column("pruned_at", sa.Float()))

"""Withdrawn cases."""

import sqlalchemy as sa
from alembic import op

revision = "4"
down_revision = "3"


def upgrade() -> None:
    op.add_column("cases", sa.Column("withdrawn_at", sa.DateTime))

"""Workers, which of them holds each run, and which project owns the database."""

import sqlalchemy as sa
from alembic import op

revision = "6"
down_revision = "5"


def upgrade() -> None:
    op.create_table(
        "workers",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("host", sa.Text, nullable=False),
        sa.Column("seat", sa.Text, nullable=False),
        sa.Column("device", sa.Text, nullable=False),
        sa.Column("device_name", sa.Text, nullable=False),
        sa.Column("alive_at", sa.DateTime, nullable=False),
    )
    op.create_table("ownership", sa.Column("project", sa.Text, primary_key=True))
    op.add_column("runs", sa.Column("worker", sa.Text))
    op.add_column("runs", sa.Column("n_workers_lost", sa.Integer, nullable=False, server_default="0"))

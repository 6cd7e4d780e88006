"""Removed cases, and the hashes that tell patients apart when their headers do not."""

import sqlalchemy as sa
from alembic import op

revision = "3"
down_revision = "2"


def upgrade() -> None:
    """Upgrade the tables of format 2."""
    op.add_column("cases", sa.Column("removed", sa.Boolean, nullable=False, server_default=sa.false()))
    op.add_column("cases", sa.Column("study", sa.Text))
    op.add_column("scans_to_mark", sa.Column("study", sa.Text))
    op.add_column("scans_to_mark", sa.Column("aliases", sa.JSON))
    op.create_table("shared_patient_ids", sa.Column("pseudonym", sa.Text, primary_key=True))

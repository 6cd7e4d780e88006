"""What an import records."""

import sqlalchemy as sa
from alembic import op

revision = "3"
down_revision = "2"


def upgrade() -> None:
    op.add_column("imports", sa.Column("picture_white", sa.Integer))
    op.add_column("cases", sa.Column("aliases", sa.JSON))

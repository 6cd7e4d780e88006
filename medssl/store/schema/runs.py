"""Training runs."""

import sqlalchemy as sa

from medssl.store.schema import metadata

runs = sa.Table(
    "runs",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("status", sa.Text, nullable=False),
    sa.Column("settings", sa.JSON, nullable=False),
    # Cases and events are only ever added, so their last numbers are a snapshot.
    sa.Column("last_case", sa.Integer, nullable=False),
    sa.Column("last_event", sa.Integer, nullable=False),
    sa.Column("created_at", sa.DateTime, nullable=False),
    sa.Column("alive_at", sa.DateTime, nullable=False),
    sa.Column("progress", sa.JSON, nullable=False),
    sa.Column("result", sa.Text),
    sa.Column("error", sa.Text),
)

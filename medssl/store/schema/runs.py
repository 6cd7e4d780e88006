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
    # Only this worker may change the run. It is empty while the run waits, and under `medssl train`.
    sa.Column("worker", sa.Text),
    sa.Column("n_workers_lost", sa.Integer, nullable=False, server_default="0"),
)

# The results whose files are still of an earlier format. Opening the project upgrades them.
outdated_results = sa.Table("outdated_results", metadata, sa.Column("result", sa.Text, primary_key=True))

"""The database's tables. A change here needs a migration, and `REVISION` set to it."""

import sqlalchemy as sa

REVISION = "1"

metadata = sa.MetaData()

imports = sa.Table(
    "imports",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("at", sa.DateTime, nullable=False),
    sa.Column("kind", sa.Text, nullable=False),
)

cases = sa.Table(
    "cases",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("case_id", sa.Text, nullable=False, unique=True),
    sa.Column("patient", sa.Text, nullable=False),
    sa.Column("import_id", sa.ForeignKey("imports.id"), nullable=False),
    sa.Column("crop_file", sa.Text, nullable=False),
    sa.Column("crop_digest", sa.Text, nullable=False),
    sa.Column("geometry", sa.JSON, nullable=False),
    sa.Column("kept", sa.JSON, nullable=False),
    sa.Column("queue_place", sa.Double, nullable=False, index=True),
    # Known only for a synthetic case. No model reads it.
    sa.Column("synthetic_truth", sa.Text),
)

events = sa.Table(
    "events",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("operation", sa.Text, nullable=False, unique=True),
    sa.Column("case", sa.ForeignKey("cases.id"), nullable=False),
    sa.Column("action", sa.Text, nullable=False),
    sa.Column("label", sa.Text),
    sa.Column("reason", sa.Text),
    sa.Column("reader", sa.Text, nullable=False),
    sa.Column("at", sa.DateTime, nullable=False),
    sa.Column("seconds", sa.Double),
    sa.Column("route", sa.Text, nullable=False),
    sa.Column("prediction_visible", sa.Boolean),
    sa.Index("ix_events_case_action", "case", "action"),
)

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

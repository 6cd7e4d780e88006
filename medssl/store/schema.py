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
    # Where the whole scan was, sealed with the project's key.
    sa.Column("scan", sa.Text),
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
    sa.Column("confidence", sa.Text),
    sa.Column("note", sa.Text),
    sa.Column("callipers", sa.JSON),
    sa.Column("undoes", sa.ForeignKey("events.id"), index=True),
    sa.Index("ix_events_case_action", "case", "action"),
    sa.Index("ix_events_reader", "reader"),
)

# Each case's place in the queue, its lease, and what the log amounts to, so that no page need replay the log.
queue = sa.Table(
    "queue",
    metadata,
    sa.Column("case", sa.ForeignKey("cases.id"), primary_key=True),
    sa.Column("place", sa.Double, nullable=False),
    # A case is read twice if this is below the project's share, so raising the share only adds cases.
    sa.Column("second_read_draw", sa.Double, nullable=False),
    sa.Column("n_answers", sa.Integer, nullable=False),
    sa.Column("state", sa.Text, nullable=False, index=True),
    sa.Column("lease_reader", sa.Text, index=True),
    sa.Column("lease_tab", sa.Text),
    sa.Column("lease_until", sa.DateTime),
    sa.Index("ix_queue_order", "place", "n_answers", "second_read_draw"),
)

predictions_seen = sa.Table(
    "predictions_seen",
    metadata,
    sa.Column("reader", sa.Text, primary_key=True),
    sa.Column("case", sa.ForeignKey("cases.id"), primary_key=True),
    sa.Column("at", sa.DateTime, nullable=False),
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

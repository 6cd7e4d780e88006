"""The reading log, and the queue that is derived from it."""

import sqlalchemy as sa

from medssl.store.schema import metadata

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
    # A case is read twice if this is below the project's `double_read`, so raising that only adds cases.
    sa.Column("second_read_draw", sa.Double, nullable=False),
    sa.Column("n_answers", sa.Integer, nullable=False),
    sa.Column("state", sa.Text, nullable=False, index=True),
    sa.Column("label", sa.Text),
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

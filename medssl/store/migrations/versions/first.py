"""Cases, the append-only reading log, the queue and runs."""

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None


def upgrade() -> None:
    """Build the tables of format 1."""
    op.create_table(
        "imports",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("at", sa.DateTime, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
    )
    op.create_table(
        "cases",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("case_id", sa.Text, nullable=False, unique=True),
        sa.Column("patient", sa.Text, nullable=False),
        sa.Column("import_id", sa.Integer, sa.ForeignKey("imports.id"), nullable=False),
        sa.Column("crop_file", sa.Text, nullable=False),
        sa.Column("crop_digest", sa.Text, nullable=False),
        sa.Column("geometry", sa.JSON, nullable=False),
        sa.Column("kept", sa.JSON, nullable=False),
        sa.Column("scan", sa.Text),
        sa.Column("synthetic_truth", sa.Text),
    )
    op.create_table(
        "events",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("operation", sa.Text, nullable=False, unique=True),
        sa.Column("case", sa.Integer, sa.ForeignKey("cases.id"), nullable=False),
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
        sa.Column("undoes", sa.Integer, sa.ForeignKey("events.id"), index=True),
        sa.Index("ix_events_case_action", "case", "action"),
        sa.Index("ix_events_reader", "reader"),
    )
    op.create_table(
        "queue",
        sa.Column("case", sa.Integer, sa.ForeignKey("cases.id"), primary_key=True),
        sa.Column("place", sa.Double, nullable=False),
        sa.Column("second_read_draw", sa.Double, nullable=False),
        sa.Column("n_answers", sa.Integer, nullable=False),
        sa.Column("state", sa.Text, nullable=False, index=True),
        sa.Column("lease_reader", sa.Text, index=True),
        sa.Column("lease_tab", sa.Text),
        sa.Column("lease_until", sa.DateTime),
        sa.Index("ix_queue_order", "place", "n_answers", "second_read_draw"),
    )
    op.create_table(
        "predictions_seen",
        sa.Column("reader", sa.Text, primary_key=True),
        sa.Column("case", sa.Integer, sa.ForeignKey("cases.id"), primary_key=True),
        sa.Column("at", sa.DateTime, nullable=False),
    )
    op.create_table(
        "runs",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("status", sa.Text, nullable=False),
        sa.Column("settings", sa.JSON, nullable=False),
        sa.Column("last_case", sa.Integer, nullable=False),
        sa.Column("last_event", sa.Integer, nullable=False),
        sa.Column("created_at", sa.DateTime, nullable=False),
        sa.Column("alive_at", sa.DateTime, nullable=False),
        sa.Column("progress", sa.JSON, nullable=False),
        sa.Column("result", sa.Text),
        sa.Column("error", sa.Text),
    )
    if op.get_bind().dialect.name == "postgresql":
        op.execute(
            "CREATE FUNCTION refuse_change() RETURNS trigger LANGUAGE plpgsql AS "
            "$$ BEGIN RAISE EXCEPTION 'The reading log is append-only'; END $$"
        )
        op.execute(
            "CREATE TRIGGER events_no_change BEFORE UPDATE OR DELETE OR TRUNCATE ON events "
            "FOR EACH STATEMENT EXECUTE FUNCTION refuse_change()"
        )
        return
    for change in ("update", "delete"):
        op.execute(
            f"CREATE TRIGGER events_no_{change} BEFORE {change} ON events "
            "BEGIN SELECT RAISE(ABORT, 'The reading log is append-only'); END"
        )

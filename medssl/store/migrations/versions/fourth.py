"""Measurements and who saw them, every setting of every run, and the results that `fourth_results` must upgrade."""

import sqlalchemy as sa
from alembic import op

from medssl.store.migrations.fourth_results import NEW_SETTINGS

revision = "4"
down_revision = "3"


def upgrade() -> None:
    """Upgrade the tables of format 3. No file is touched, since a rollback could not put it back."""
    op.alter_column("workers", "seat", new_column_name="device_lock")
    op.create_table(
        "measurements",
        sa.Column("case", sa.Integer, sa.ForeignKey("cases.id"), primary_key=True),
        sa.Column("mask", sa.LargeBinary, nullable=False),
        sa.Column("figures", sa.JSON, nullable=False),
        sa.Column("features", sa.JSON, nullable=False),
    )
    op.add_column("cases", sa.Column("scan_file", sa.Text))
    op.create_table(
        "scan_copies",
        sa.Column("file", sa.Text, primary_key=True),
        sa.Column("source_key", sa.Text, nullable=False),
        sa.Column("digest", sa.Text, nullable=False),
        sa.Column("n_bytes", sa.BigInteger, nullable=False),
        sa.Column("n_unreadable", sa.Integer, nullable=False),
        sa.Column("expires_at", sa.DateTime),
    )
    _add_leases_and_bookmarks()
    _add_metadata_history()
    _add_test_set()
    op.drop_index("ix_events_reader", "events")
    op.create_index("ix_events_reader", "events", ["reader", "id", "action", "route", "case", "seconds"])
    op.create_table("unmeasurable", sa.Column("case", sa.Integer, sa.ForeignKey("cases.id"), primary_key=True))
    op.create_table("outdated_results", sa.Column("result", sa.Text, primary_key=True))
    op.execute(
        "INSERT INTO outdated_results SELECT result FROM runs "
        "WHERE result IS NOT NULL AND status IN ('running', 'finished')"
    )
    op.add_column("events", sa.Column("outline_visible", sa.Boolean))
    op.add_column("events", sa.Column("form", sa.JSON))
    _guard_new_columns()
    op.create_table(
        "instructions_read",
        sa.Column("reader", sa.Text, primary_key=True),
        sa.Column("digest", sa.Text, nullable=False),
        sa.Column("at", sa.DateTime, nullable=False),
    )
    op.create_table(
        "outlines_seen",
        sa.Column("reader", sa.Text, primary_key=True),
        sa.Column("case", sa.Integer, sa.ForeignKey("cases.id"), primary_key=True),
        sa.Column("at", sa.DateTime, nullable=False),
    )
    op.create_table(
        "practice_cases",
        sa.Column("case", sa.Integer, sa.ForeignKey("cases.id"), primary_key=True),
        sa.Column("reference", sa.Text, nullable=False),
        sa.Column("explanation", sa.Text, nullable=False),
        sa.Column("position", sa.Integer, nullable=False),
        sa.Column("retired", sa.Boolean, nullable=False),
        sa.Column("added_at", sa.DateTime, nullable=False),
    )
    _add_outcomes()
    op.create_table(
        "scales",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("classes", sa.JSON, nullable=False),
        sa.Column("after_event", sa.Integer, nullable=False),
    )
    for table in ("runs", "rounds"):
        op.add_column(table, sa.Column("last_outcome", sa.Integer, nullable=False, server_default="0"))
    op.add_column("runs", sa.Column("target", sa.Text, nullable=False, server_default="reads"))
    op.add_column("runs", sa.Column("scale", sa.Integer, nullable=False, server_default="0"))
    op.create_table(
        "study_versions",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("at", sa.DateTime, nullable=False),
        sa.Column("actor", sa.Text, nullable=False),
        sa.Column("after_event", sa.Integer, nullable=False),
        sa.Column("settings", sa.JSON, nullable=False),
    )
    op.create_table(
        "study_drafts",
        sa.Column("admin", sa.Text, primary_key=True),
        sa.Column("draft", sa.Text, nullable=False),
    )
    runs = sa.table("runs", sa.column("id"), sa.column("settings", sa.JSON))
    connection = op.get_bind()
    for run_id, settings in connection.execute(runs.select()).all():
        # Version 0.2 saved its default estimator as `mm`, which now means the narrow one.
        phi = "auto" if settings["phi"] == "mm" and "chosen_by" not in settings else settings["phi"]
        connection.execute(runs.update().filter_by(id=run_id).values(settings=NEW_SETTINGS | settings | {"phi": phi}))


def _add_leases_and_bookmarks() -> None:
    """Move the leases to a table of their own, since several readers may now have one case open."""
    op.create_table(
        "leases",
        sa.Column("case", sa.Integer, sa.ForeignKey("cases.id"), primary_key=True),
        sa.Column("reader", sa.Text, primary_key=True),
        sa.Column("tab", sa.Text, nullable=False),
        sa.Column("until", sa.DateTime, nullable=False),
    )
    op.execute(
        'INSERT INTO leases SELECT "case", lease_reader, lease_tab, lease_until FROM queue '
        "WHERE lease_reader IS NOT NULL"
    )
    op.drop_index("ix_queue_lease_reader", "queue")
    for column in ("lease_reader", "lease_tab", "lease_until"):
        op.drop_column("queue", column)
    op.create_table(
        "bookmarks",
        sa.Column("reader", sa.Text, primary_key=True),
        sa.Column("terms", sa.Text, nullable=False),
        sa.Column("last_event", sa.Integer, nullable=False),
        sa.Column("place", sa.Double, nullable=False),
        sa.Column("repeat_cutoff", sa.Double, nullable=False),
        sa.Column("repeats_after", sa.Integer, nullable=False),
        sa.Column("n_reads", sa.Integer, nullable=False),
    )


def _add_outcomes() -> None:
    """The log of outcomes is append-only, except that a withdrawn case's rows can be deleted."""
    op.create_table(
        "outcome_imports",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("actor", sa.Text, nullable=False),
        sa.Column("at", sa.DateTime, nullable=False),
    )
    op.create_table(
        "outcomes",
        sa.Column("case", sa.Integer, sa.ForeignKey("cases.id"), primary_key=True),
        sa.Column("number", sa.Integer, sa.ForeignKey("outcome_imports.id"), primary_key=True),
        sa.Column("outcome", sa.Text),
        sa.Column("source", sa.Text),
        sa.Column("date", sa.Date),
    )
    in_use = '(SELECT withdrawn_at FROM cases WHERE id = OLD."case") IS NULL'
    message = "'The log of outcomes is append-only'"
    if op.get_bind().dialect.name == "postgresql":
        statements = [
            "CREATE FUNCTION guard_outcome() RETURNS trigger LANGUAGE plpgsql AS "
            f"$$ BEGIN IF TG_OP = 'UPDATE' OR {in_use} THEN RAISE EXCEPTION {message}; END IF; RETURN OLD; END $$",
            "CREATE TRIGGER outcomes_no_change BEFORE UPDATE OR DELETE ON outcomes "
            "FOR EACH ROW EXECUTE FUNCTION guard_outcome()",
        ]
    else:
        refuse = f"BEGIN SELECT RAISE(ABORT, {message}); END"
        statements = [
            f"CREATE TRIGGER outcomes_no_update BEFORE UPDATE ON outcomes {refuse}",
            f"CREATE TRIGGER outcomes_no_delete BEFORE DELETE ON outcomes WHEN {in_use} {refuse}",
        ]
    for statement in statements:
        op.execute(statement)


def _add_test_set() -> None:
    op.create_table(
        "locks",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("at", sa.DateTime, nullable=False),
        sa.Column("actor", sa.Text, nullable=False),
        sa.Column("choice", sa.Text, nullable=False),
        sa.Column("n_cases", sa.Integer, nullable=False),
    )
    op.create_table(
        "locked_cases",
        sa.Column("case", sa.Integer, sa.ForeignKey("cases.id"), primary_key=True),
        sa.Column("was_seen", sa.Boolean, nullable=False),
    )
    op.create_table(
        "looks",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("operation", sa.Text, nullable=False, unique=True),
        sa.Column("at", sa.DateTime, nullable=False),
        sa.Column("actor", sa.Text, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("run", sa.Integer),
        sa.Column("subject", sa.Text, nullable=False),
        sa.Column("n_cases", sa.Integer, nullable=False),
    )


def _add_metadata_history() -> None:
    """An earlier run gets version zero, which is the metadata as it stands at this upgrade."""
    op.create_table(
        "metadata_versions",
        sa.Column("version", sa.Integer, primary_key=True),
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("first_case", sa.Integer, nullable=False),
    )
    op.create_table(
        "earlier_metadata",
        sa.Column("version", sa.Integer, primary_key=True),
        sa.Column("case", sa.Integer, sa.ForeignKey("cases.id"), primary_key=True),
        sa.Column("kept", sa.JSON, nullable=False),
    )
    op.add_column("runs", sa.Column("metadata_version", sa.Integer, nullable=False, server_default="0"))


def _guard_new_columns() -> None:
    """The log's new columns are append-only too. A withdrawn case's form can be emptied, as its note can."""
    forbidden = 'NEW.form IS NOT NULL OR (SELECT withdrawn_at FROM cases WHERE id = OLD."case") IS NULL'
    if op.get_bind().dialect.name == "postgresql":
        statements = [
            "CREATE TRIGGER events_outline BEFORE UPDATE OF outline_visible ON events "
            "FOR EACH STATEMENT EXECUTE FUNCTION refuse_change()",
            "CREATE FUNCTION guard_form() RETURNS trigger LANGUAGE plpgsql AS "
            f"$$ BEGIN IF {forbidden} THEN RAISE EXCEPTION 'The reading log is append-only'; END IF; "
            "RETURN NEW; END $$",
            "CREATE TRIGGER events_form BEFORE UPDATE OF form ON events FOR EACH ROW EXECUTE FUNCTION guard_form()",
        ]
    else:
        refuse = "BEGIN SELECT RAISE(ABORT, 'The reading log is append-only'); END"
        statements = [
            f"CREATE TRIGGER events_outline BEFORE UPDATE OF outline_visible ON events {refuse}",
            f"CREATE TRIGGER events_form BEFORE UPDATE OF form ON events WHEN {forbidden} {refuse}",
        ]
    for statement in statements:
        op.execute(statement)

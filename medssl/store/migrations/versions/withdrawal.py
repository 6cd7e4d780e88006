"""Withdrawn cases, imports made in the app, and scans to mark."""

import sqlalchemy as sa
from alembic import op

revision = "4"
down_revision = "3"


def upgrade() -> None:
    op.add_column("cases", sa.Column("withdrawn_at", sa.DateTime))
    op.create_table(
        "import_jobs",
        sa.Column("id", sa.Integer, primary_key=True),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("owner", "purpose", "status")),
        *(sa.Column(name, sa.Text) for name in ("request", "outcome", "upload")),
        *(sa.Column(name, sa.Integer, nullable=False) for name in ("after_case", "done", "total", "attempts")),
        sa.Column("changed_at", sa.DateTime, nullable=False),
    )
    op.create_table(
        "scans_to_mark",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("job", sa.Integer, sa.ForeignKey("import_jobs.id"), nullable=False),
        sa.Column("fingerprint", sa.Text, unique=True),
        sa.Column("patient", sa.Text, nullable=False),
        sa.Column("source", sa.Text),
        sa.Column("description", sa.Text, nullable=False),
        sa.Column("n_slices", sa.Integer, nullable=False),
        sa.Column("state", sa.Text, nullable=False, index=True),
        sa.Column("reader", sa.Text),
        sa.Column("opened_at", sa.DateTime),
        sa.Column("points_mm", sa.JSON, nullable=False),
        sa.Column("problem", sa.Text),
    )
    _let_notes_be_erased()


def _let_notes_be_erased() -> None:
    """The log stays append-only, except that the note on a withdrawn case, which is free text, can be emptied."""
    connection = op.get_bind()
    fixed = ", ".join(
        f'"{each["name"]}"' for each in sa.inspect(connection).get_columns("events") if each["name"] != "note"
    )
    forbidden = 'NEW.note IS NOT NULL OR (SELECT withdrawn_at FROM cases WHERE id = OLD."case") IS NULL'
    if connection.dialect.name == "postgresql":
        statements = [
            "DROP TRIGGER events_no_change ON events",
            f"CREATE TRIGGER events_no_change BEFORE UPDATE OF {fixed} OR DELETE OR TRUNCATE ON events "
            "FOR EACH STATEMENT EXECUTE FUNCTION refuse_change()",
            "CREATE FUNCTION guard_note() RETURNS trigger LANGUAGE plpgsql AS "
            f"$$ BEGIN IF {forbidden} THEN RAISE EXCEPTION 'The reading log is append-only'; END IF; "
            "RETURN NEW; END $$",
            "CREATE TRIGGER events_note BEFORE UPDATE OF note ON events FOR EACH ROW EXECUTE FUNCTION guard_note()",
        ]
    else:
        refuse = "BEGIN SELECT RAISE(ABORT, 'The reading log is append-only'); END"
        statements = [
            "DROP TRIGGER events_no_update",
            f"CREATE TRIGGER events_no_update BEFORE UPDATE OF {fixed} ON events {refuse}",
            f"CREATE TRIGGER events_note BEFORE UPDATE OF note ON events WHEN {forbidden} {refuse}",
        ]
    for statement in statements:
        op.execute(statement)

"""Events that an import has written but not yet published, and each import's place in the log."""

import sqlalchemy as sa
from alembic import op

revision = "5"
down_revision = "4"


def upgrade() -> None:
    """Upgrade the tables of format 4."""
    op.add_column("imports", sa.Column("after_event", sa.Integer))
    op.create_table("unpublished", sa.Column("first_event", sa.Integer, primary_key=True, autoincrement=False))
    _let_unpublished_events_go()


def _let_unpublished_events_go() -> None:
    """The log stays append-only. An event that nobody could see yet is no part of it."""
    is_published = "NOT EXISTS (SELECT 1 FROM unpublished WHERE first_event <= OLD.id)"
    connection = op.get_bind()
    if connection.dialect.name == "postgresql":
        columns = (each["name"] for each in sa.inspect(connection).get_columns("events"))
        fixed = ", ".join(f'"{name}"' for name in columns if name not in ("note", "form"))
        statements = [
            "DROP TRIGGER events_no_change ON events",
            f"CREATE TRIGGER events_no_change BEFORE UPDATE OF {fixed} OR TRUNCATE ON events "
            "FOR EACH STATEMENT EXECUTE FUNCTION refuse_change()",
            "CREATE FUNCTION guard_published() RETURNS trigger LANGUAGE plpgsql AS "
            f"$$ BEGIN IF {is_published} THEN RAISE EXCEPTION 'The reading log is append-only'; END IF; "
            "RETURN OLD; END $$",
            "CREATE TRIGGER events_no_delete BEFORE DELETE ON events FOR EACH ROW EXECUTE FUNCTION guard_published()",
        ]
    else:
        statements = [
            "DROP TRIGGER events_no_delete",
            f"CREATE TRIGGER events_no_delete BEFORE DELETE ON events WHEN {is_published} "
            "BEGIN SELECT RAISE(ABORT, 'The reading log is append-only'); END",
        ]
    for statement in statements:
        op.execute(statement)

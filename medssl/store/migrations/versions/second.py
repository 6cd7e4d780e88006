"""Rounds, withdrawal, imports made in the app, accounts and workers."""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby

import sqlalchemy as sa
from alembic import op

revision = "2"
down_revision = "1"


def upgrade() -> None:
    """Upgrade the tables of format 1."""
    _add_rounds()
    _add_import_facts()
    _add_withdrawal_and_intake()
    _add_accounts()
    _add_workers()


def _add_rounds() -> None:
    op.create_table(
        "rounds",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("started_by", sa.Text, nullable=False),
        sa.Column("started_at", sa.DateTime, nullable=False),
        sa.Column("closed_at", sa.DateTime),
        sa.Column("last_case", sa.Integer, nullable=False),
        sa.Column("last_event", sa.Integer, nullable=False),
        sa.Column("file", sa.Text, nullable=False),
    )
    op.create_table(
        "round_draws",
        sa.Column("round", sa.Integer, sa.ForeignKey("rounds.id"), primary_key=True),
        sa.Column("position", sa.Integer, primary_key=True),
        sa.Column("case", sa.Integer, sa.ForeignKey("cases.id"), nullable=False),
    )
    op.create_table(
        "second_reads",
        sa.Column("case", sa.Integer, sa.ForeignKey("cases.id"), primary_key=True),
        sa.Column("asked_by", sa.Text, nullable=False),
        sa.Column("at", sa.DateTime, nullable=False),
    )
    op.create_table(
        "run_choices", sa.Column("name", sa.Text, primary_key=True), sa.Column("value", sa.Integer, nullable=False)
    )
    op.add_column("queue", sa.Column("label", sa.Text))
    connection = op.get_bind()
    log = connection.execute(sa.text('SELECT id, "case", action, reader, label, undoes FROM events ORDER BY 2, 1'))
    labels = [{"case": case, "label": _consensus_label(list(own))} for case, own in groupby(log, lambda row: row.case)]
    if labels:
        connection.execute(sa.text('UPDATE queue SET label = :label WHERE "case" = :case'), labels)


def _consensus_label(events: Sequence[sa.Row]) -> str | None:
    """Return a case's label by the last ruling, or else the commonest answer. This copy of the rule is frozen."""
    undone = {event.undoes for event in events}
    live = [event for event in events if event.id not in undone]
    answers = {event.reader: event.label for event in live if event.action in ("labelled", "excluded")}
    if not answers:
        return None
    if rulings := [event.label for event in live if event.action == "adjudicated"]:
        return rulings[-1]
    people_first = sorted(answers, key=lambda reader: reader.startswith("Simulated reader"))
    return Counter(answers[reader] for reader in people_first).most_common(1)[0][0]


def _add_import_facts() -> None:
    op.add_column("imports", sa.Column("picture_white", sa.Integer))
    op.add_column("cases", sa.Column("aliases", sa.JSON))


def _add_withdrawal_and_intake() -> None:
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


def _add_accounts() -> None:
    op.create_table(
        "activity",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("at", sa.DateTime, nullable=False),
        sa.Column("actor", sa.Text, nullable=False),
        sa.Column("action", sa.Text, nullable=False),
        sa.Column("detail", sa.Text, nullable=False),
    )
    op.create_table(
        "users",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("role", sa.Text, nullable=False),
        sa.Column("enabled", sa.Boolean, nullable=False),
        sa.Column("password_hash", sa.Text),
        sa.Column("sso_identity", sa.Text, unique=True),
        sa.Column("last_sign_in", sa.DateTime),
    )
    op.create_table(
        "tokens",
        sa.Column("digest", sa.Text, primary_key=True),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("holder", sa.Text, sa.ForeignKey("users.name"), nullable=False),
        sa.Column("expires", sa.DateTime, nullable=False),
    )


def _add_workers() -> None:
    op.create_table(
        "workers",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("host", sa.Text, nullable=False),
        sa.Column("seat", sa.Text, nullable=False),
        sa.Column("device", sa.Text, nullable=False),
        sa.Column("device_name", sa.Text, nullable=False),
        sa.Column("alive_at", sa.DateTime, nullable=False),
    )
    op.create_table("ownership", sa.Column("project", sa.Text, primary_key=True))
    op.add_column("runs", sa.Column("worker", sa.Text))
    op.add_column("runs", sa.Column("n_workers_lost", sa.Integer, nullable=False, server_default="0"))

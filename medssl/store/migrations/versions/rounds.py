"""Rounds, and the choices that researchers make in the app."""

from itertools import groupby

import sqlalchemy as sa
from alembic import op

from medssl.store.standing import settle

revision = "2"
down_revision = "1"


def upgrade() -> None:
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
    labels = [{"case": case, "label": settle(list(own)).label} for case, own in groupby(log, lambda row: row.case)]
    if labels:
        connection.execute(sa.text('UPDATE queue SET label = :label WHERE "case" = :case'), labels)

"""What researchers ask for: rounds, second reads, and their choices about runs."""

import sqlalchemy as sa

from medssl.store.schema import metadata

rounds = sa.Table(
    "rounds",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("started_by", sa.Text, nullable=False),
    sa.Column("started_at", sa.DateTime, nullable=False),
    sa.Column("closed_at", sa.DateTime),
    sa.Column("last_case", sa.Integer, nullable=False),
    sa.Column("last_event", sa.Integer, nullable=False),
    # Holds which cases were frozen, with their chances and predictions.
    sa.Column("file", sa.Text, nullable=False),
)

round_draws = sa.Table(
    "round_draws",
    metadata,
    sa.Column("round", sa.ForeignKey("rounds.id"), primary_key=True),
    sa.Column("position", sa.Integer, primary_key=True),
    sa.Column("case", sa.ForeignKey("cases.id"), nullable=False),
)

second_reads = sa.Table(
    "second_reads",
    metadata,
    sa.Column("case", sa.ForeignKey("cases.id"), primary_key=True),
    sa.Column("asked_by", sa.Text, nullable=False),
    sa.Column("at", sa.DateTime, nullable=False),
)

run_choices = sa.Table(
    "run_choices",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("value", sa.Integer, nullable=False),
)

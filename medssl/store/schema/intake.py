"""Imports made in the app, and the scans that wait for their nodules to be marked."""

import sqlalchemy as sa

from medssl.store.schema import metadata

import_jobs = sa.Table(
    "import_jobs",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("owner", sa.Text, nullable=False),
    sa.Column("purpose", sa.Text, nullable=False),
    sa.Column("status", sa.Text, nullable=False),
    # Both hold paths, so they are sealed with the project's key, and emptied when the job is closed.
    sa.Column("request", sa.Text),
    sa.Column("outcome", sa.Text),
    # The random name of its folder under uploads/, while it has one.
    sa.Column("upload", sa.Text),
    # The project's last case when the job was made.
    sa.Column("after_case", sa.Integer, nullable=False),
    sa.Column("done", sa.Integer, nullable=False),
    sa.Column("total", sa.Integer, nullable=False),
    sa.Column("attempts", sa.Integer, nullable=False),
    sa.Column("changed_at", sa.DateTime, nullable=False),
)

scans_to_mark = sa.Table(
    "scans_to_mark",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("job", sa.ForeignKey("import_jobs.id"), nullable=False),
    # Keyed like a pseudonym. It keeps one scan from being marked twice.
    sa.Column("fingerprint", sa.Text, unique=True),
    sa.Column("patient", sa.Text, nullable=False),
    # Sealed, and emptied once its cases are cut.
    sa.Column("source", sa.Text),
    sa.Column("description", sa.Text, nullable=False),
    sa.Column("n_slices", sa.Integer, nullable=False),
    sa.Column("state", sa.Text, nullable=False, index=True),
    sa.Column("reader", sa.Text),
    sa.Column("opened_at", sa.DateTime),
    sa.Column("points_mm", sa.JSON, nullable=False),
    sa.Column("problem", sa.Text),
    # Both are as a case has them.
    sa.Column("study", sa.Text),
    sa.Column("aliases", sa.JSON),
)

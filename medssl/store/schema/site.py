"""The workers, and the project that this database belongs to."""

import sqlalchemy as sa

from medssl.store.schema import metadata

workers = sa.Table(
    "workers",
    metadata,
    # New at each start. It is the worker's executor id in the queue too.
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("host", sa.Text, nullable=False),
    # The lock that it holds. Whoever holds that lock next knows that this worker has ended.
    sa.Column("device_lock", sa.Text, nullable=False),
    sa.Column("device", sa.Text, nullable=False),
    sa.Column("device_name", sa.Text, nullable=False),
    sa.Column("alive_at", sa.DateTime, nullable=False),
)

# One row, with the fingerprint of the project's key. It shows up a damaged key and, on PostgreSQL, a mistyped address
# that would join one project's labels to another's images.
ownership = sa.Table("ownership", metadata, sa.Column("project", sa.Text, primary_key=True))

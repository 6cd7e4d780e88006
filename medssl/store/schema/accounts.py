"""Who may do what, and what they did."""

import sqlalchemy as sa

from medssl.store.schema import metadata

activity = sa.Table(
    "activity",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("at", sa.DateTime, nullable=False),
    sa.Column("actor", sa.Text, nullable=False),
    sa.Column("action", sa.Text, nullable=False),
    sa.Column("detail", sa.Text, nullable=False),
)

# The reading log knows people by name, so an account is never renamed or deleted, only disabled.
users = sa.Table(
    "users",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("role", sa.Text, nullable=False),
    sa.Column("enabled", sa.Boolean, nullable=False),
    sa.Column("password_hash", sa.Text),
    # The single sign-on provider's issuer and subject, which unlike an email address never pass to someone else.
    sa.Column("sso_identity", sa.Text, unique=True),
    sa.Column("last_sign_in", sa.DateTime),
)

# Every secret that lets its holder in: invitations, the links that `serve` prints, and browsers' sign-ins.
tokens = sa.Table(
    "tokens",
    metadata,
    sa.Column("digest", sa.Text, primary_key=True),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("holder", sa.ForeignKey("users.name"), nullable=False),
    sa.Column("expires", sa.DateTime, nullable=False),
)

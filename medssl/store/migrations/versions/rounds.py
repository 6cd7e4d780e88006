"""Rounds, and the choices that researchers make in the app."""

revision = "2"
down_revision = "1"


def upgrade() -> None:
    pass

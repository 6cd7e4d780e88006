"""Workers, and which of them holds each run."""

revision = "6"
down_revision = "5"


def upgrade() -> None:
    pass

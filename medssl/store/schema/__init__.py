"""The database's tables. A change to one needs a migration, and `REVISION` set to it."""

from importlib import import_module

import sqlalchemy as sa

REVISION = "4"

metadata = sa.MetaData()

# Tables refer to one another by name, so all are defined before any is used.
for _part in ("cases", "reading", "runs", "rounds", "accounts", "intake", "site"):
    import_module(f"{__name__}.{_part}")

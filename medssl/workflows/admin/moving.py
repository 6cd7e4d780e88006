"""Moving a project from its SQLite file to PostgreSQL."""

from contextlib import closing
from pathlib import Path

from medssl.errors import MedsslError
from medssl.jobs import queue
from medssl.store.accounts import audit_log
from medssl.store.database.engines import EXAMPLE
from medssl.store.database.location import DATABASE_FILE, database_of, move_rows, open_sqlite
from medssl.store.project import Project
from medssl.store.settings import SETTINGS_FILE, ProjectSettings, read_settings


def move(folder: Path, address: str = "") -> Project:
    """Move a project's rows to the empty database at `address`, or else to the one that its settings name."""
    values = read_settings(folder)
    if not (folder / DATABASE_FILE).is_file():
        raise MedsslError("This project has no SQLite file to move. To change servers, back it up and restore it.")
    with closing(open_sqlite(folder)) as in_file:
        settings = ProjectSettings.checked(values)
    if not (address or settings.database):
        raise MedsslError(f"Give the database's address, as {EXAMPLE}, or set `database` in {SETTINGS_FILE}.")
    tasks = queue.unfinished_tasks(Project(folder.resolve(), settings, in_file))
    with closing(database_of(folder, address or settings.database)) as target:
        move_rows(folder, target, address=address)
    project = Project.open(folder)
    # Waiting runs need no such help: workers queue them again from their own rows.
    queue.resubmit(project, tasks)
    with project.database.writing() as connection:
        audit_log.record(connection, project.actor, "changed a setting", "database: moved to PostgreSQL")
    return project

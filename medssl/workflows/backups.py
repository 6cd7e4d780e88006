"""A project as one zip file, made while it is in use, and a project made from such a file."""

import json
import os
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path, PurePosixPath

import sqlalchemy as sa
import tomli_w

from medssl.errors import MedsslError
from medssl.store import activity
from medssl.store.copying import copy_rows
from medssl.store.database import DatabaseUnavailableError, now
from medssl.store.files import DRAFT_SUFFIX, whole_file
from medssl.store.location import DATABASE_FILE, KEY_FILE, SETTINGS_FILE, database_of, read_settings
from medssl.store.project import Project, check_vacant
from medssl.store.results import RESULT_FILES
from medssl.store.schema.cases import cases
from medssl.store.schema.rounds import rounds
from medssl.store.schema.runs import runs
from medssl.workflows import errands, jobs
from medssl.workflows.intake.places import UPLOADS

MANIFEST = "medssl-backup.json"
# A restore must not bring back a sign-in or an invitation that has since been revoked or used.
TABLES_LEFT_OUT = ("tokens", "workers", "ownership")
# At the top of the folder: what is written afresh or belongs to running processes, and what is in transit.
# An editor's copy of the settings would hold the database's password.
FILES_LEFT_OUT = (
    *(f"*{SETTINGS_FILE}*", f"{DATABASE_FILE}*", MANIFEST, f"{jobs.QUEUE_FILE}*", "workers", ".*"),
    *(errands.REPLIES, "slices", UPLOADS),
)
MAX_ATTEMPTS = 3

_N_WITHDRAWN = sa.select(sa.func.count(cases.c.withdrawn_at))
_CROP_FILES = sa.select(cases.c.crop_file).where(cases.c.withdrawn_at.is_(None)).distinct()


@dataclass(frozen=True)
class Backup:
    """`missing` names the files that the project itself has lost."""

    n_cases: int
    n_bytes: int
    missing: list[str]


class _ChangedError(Exception):
    """Files are only ever added, except by a withdrawal."""


def back_up(project: Project, path: Path) -> Backup:
    """The project as it stood at one moment. Readers and runs carry on meanwhile."""
    project.require("admin")
    if path.is_dir() or not path.parent.is_dir():
        raise MedsslError(f"Cannot write '{path}': name a file in a folder that exists.")
    if path.resolve().is_relative_to(project.folder):
        raise MedsslError("A backup inside the project would be lost with it. Choose another folder.")
    if path.exists() and not _is_backup(path):
        raise MedsslError(f"Will not write over '{path}', which is not a backup. Choose another name.")
    for _ in range(MAX_ATTEMPTS):
        with suppress(_ChangedError), tempfile.TemporaryDirectory(dir=path.parent, prefix=".") as scratch:
            done = _write(project, path, Path(scratch))
            # A full disk is just when a backup is wanted.
            with suppress(DatabaseUnavailableError), project.database.writing() as connection:
                activity.record(connection, project.actor, "backed up", f"{done.n_cases:,} cases")
            return done
    raise MedsslError("Cases kept being withdrawn while the backup ran. Run it again once that is done.")


def _write(project: Project, path: Path, scratch: Path) -> Backup:
    under_way, copy = jobs.unfinished_errands(project), database_of(scratch, "")
    # The rows come first. Every file that they name was whole before they were written.
    try:
        with project.database.reading() as source, copy.writing() as target:
            copy_rows(source, target, leave_out=TABLES_LEFT_OUT)
            n_cases = target.execute(sa.select(sa.func.count()).select_from(cases)).scalar_one()
            n_withdrawn, needed = target.scalar(_N_WITHDRAWN), _files_named(target)
    finally:
        copy.engine.dispose()
    manifest = {"made_at": f"{now().isoformat()}Z", "errands": under_way | jobs.unfinished_errands(project)}
    with whole_file(path) as file, zipfile.ZipFile(file, "w", strict_timestamps=False) as archive:
        archive.writestr(MANIFEST, json.dumps(manifest))
        archive.writestr(SETTINGS_FILE, tomli_w.dumps(read_settings(project.folder) | {"database": ""}))
        # Voxels and weights hardly shrink, and trying would take most of the time.
        archive.write(scratch / DATABASE_FILE, DATABASE_FILE, zipfile.ZIP_DEFLATED)
        for each in _files(project.folder):
            # One that has gone since it was listed was some job's draft.
            with suppress(FileNotFoundError):
                archive.write(each, each.relative_to(project.folder).as_posix())
        with project.database.reading() as connection:
            if connection.scalar(_N_WITHDRAWN) != n_withdrawn:
                raise _ChangedError
        missing = sorted(needed - set(archive.namelist()))
        if missing and path.exists():
            raise MedsslError(
                f"The project lacks {', '.join(missing[:5])}, so '{path}' was left as it is: it may hold them. "
                "To back up what remains, choose a new name."
            )
    return Backup(n_cases, path.stat().st_size, missing)


def lost_files(project: Project) -> list[str]:
    """Those that the project's tables name and its folder lacks."""
    project.require("admin")
    with project.database.reading() as connection:
        return sorted(name for name in _files_named(connection) if not (project.folder / name).is_file())


def _files_named(connection: sa.Connection) -> set[str]:
    results = connection.scalars(sa.select(runs.c.result).filter_by(status="finished")).all()
    return {
        KEY_FILE,
        *(f"crops/{name}" for name in connection.scalars(_CROP_FILES)),
        *(f"runs/{result}/{name}" for result in results for name in RESULT_FILES),
        *connection.scalars(sa.select(rounds.c.file)),
    }


def _files(folder: Path) -> Iterator[Path]:
    def complain(error: OSError) -> None:
        if not isinstance(error, FileNotFoundError):
            raise error

    # Links are followed, since a site may keep `crops` on a larger disk.
    for parent, folders, files in os.walk(folder, onerror=complain, followlinks=True):
        patterns = (f"*{DRAFT_SUFFIX}", "*.lock", *(FILES_LEFT_OUT if Path(parent) == folder else ()))
        for names in (folders, files):
            names[:] = sorted(name for name in names if not any(fnmatch(name, each) for each in patterns))
        yield from (Path(parent, name) for name in files)


def _is_backup(path: Path) -> bool:
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        return {MANIFEST, SETTINGS_FILE, DATABASE_FILE} <= set(archive.namelist())
    return False


def restore(path: Path, folder: Path) -> Project:
    """Into a new or empty folder, on SQLite. If anything is wrong, the folder is left as it was."""
    if not path.is_file():
        raise MedsslError(f"There is no file '{path}'. The backup comes first, and the new folder second.")
    if not _is_backup(path):
        raise MedsslError(f"'{path}' is not a medssl backup, or only the beginning of one.")
    check_vacant(folder)
    existed = folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    try:
        folder.chmod(0o700)
        unfinished = _unpack(path, folder)
        project = Project.open(folder)
    except BaseException:
        # The folder itself stays if it is a mount point.
        shutil.rmtree(folder.resolve(), ignore_errors=True)
        if existed:
            folder.resolve().mkdir(exist_ok=True)
        raise
    # Each ends as it would after its worker's death, and so says if its upload is gone.
    jobs.enqueue_again(project, unfinished)
    with project.database.writing() as connection:
        activity.record(connection, project.actor, "restored")
    return project


def _unpack(path: Path, folder: Path) -> dict[str, list]:
    """Returns the errands that were under way."""
    try:
        with zipfile.ZipFile(path) as archive:
            members = [each for each in archive.infolist() if each.filename != MANIFEST and not each.is_dir()]
            if (needed := sum(each.file_size for each in members)) > shutil.disk_usage(folder).free:
                raise MedsslError(f"The project needs {needed / 1e6:,.0f} MB, and that disk has less free.")
            # The settings last: they are what makes the folder a project.
            for member in sorted(members, key=lambda each: each.filename == SETTINGS_FILE):
                target = folder.joinpath(*PurePosixPath(member.filename).parts).resolve()
                if not target.is_relative_to(folder.resolve()):
                    raise MedsslError(f"'{path}' names a file outside the project, so medssl did not write it.")
                target.parent.mkdir(parents=True, exist_ok=True)
                with archive.open(member) as source, whole_file(target) as file:
                    shutil.copyfileobj(source, file, 2**20)
            return dict(json.loads(archive.read(MANIFEST)).get("errands", {}))
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise MedsslError(f"The backup '{path}' is damaged. Nothing was restored: use another copy.") from error

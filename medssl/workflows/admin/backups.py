"""A project as one zip file, made while it is in use, and a project made from such a file."""

import json
import os
import shutil
import time
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path, PurePosixPath
from typing import BinaryIO

from filelock import FileLock, Timeout
from safetensors import SafetensorError

from medssl.atomic_write import DRAFT_SUFFIX, whole_file, write_whole
from medssl.errors import MedsslError
from medssl.jobs import client, queue
from medssl.store import erasure
from medssl.store.accounts import audit_log
from medssl.store.database.in_memory import MemoryDatabase
from medssl.store.database.location import DATABASE_FILE
from medssl.store.database.transactions import DatabaseError, now
from medssl.store.database.transfer import copy_rows
from medssl.store.folder import embeddings, keys
from medssl.store.folder.inventory import Inventory
from medssl.store.folder.scan_files import SCANS
from medssl.store.project import Project, check_vacant
from medssl.store.settings import SETTINGS_FILE, format_settings, parse_settings, read_settings
from medssl.workflows.admin import checking
from medssl.workflows.admin.checking import Damage
from medssl.workflows.importing.places import UPLOADS

MANIFEST = "medssl-backup.json"
# A restore must not bring back a sign-in or an invitation that has since been revoked or used.
TABLES_LEFT_OUT = ("tokens", "workers")
# At the top of the folder: what is written afresh or belongs to running processes, and what is in transit.
# An editor's copy of the settings would hold the database's password.
FILES_LEFT_OUT = (
    *(f"*{SETTINGS_FILE}*", f"{DATABASE_FILE}*", MANIFEST, f"{queue.QUEUE_FILE}*", "workers", ".*"),
    *(client.REPLIES, "slices", UPLOADS),
)
MAX_ATTEMPTS = 3
N_NAMED = 5
# Where a backup cannot be written without a name, its draft has this in plain view after the backup's own name.
DRAFT_MARK = ".unfinished-medssl-backup-"
ABANDONED_S = 3600
RESTORE_LOCK = "unfinished-restore.lock"

UNREADABLE = (zipfile.BadZipFile, zlib.error, EOFError)


@dataclass(frozen=True)
class Backup:
    """A backup that was written. `missing` names the files that the project itself has lost or holds damaged."""

    n_cases: int
    n_bytes: int
    missing: list[str]


class _ChangedError(Exception):
    """A withdrawal or a removal rewrote files during a backup. Otherwise files are only ever added."""


def back_up(project: Project, path: Path) -> Backup:
    """Write the project as it stood at one moment, and verify the file before it takes an earlier one's place."""
    project.require("admin")
    if path.is_dir() or not path.parent.is_dir():
        raise MedsslError(f"Cannot write '{path}': name a file in a folder that exists.")
    if path.resolve().is_relative_to(project.folder):
        raise MedsslError("A backup inside the project would be lost with it. Choose another folder.")
    if path.exists() and not is_backup(path):
        raise MedsslError(f"Will not write over '{path}', which is not a backup. Choose another name.")
    _delete_abandoned_drafts(path)
    for _ in range(MAX_ATTEMPTS):
        with suppress(_ChangedError):
            return _back_up_once(project, path)
    raise MedsslError("Cases kept being withdrawn while the backup ran. Run it again once that is done.")


def _back_up_once(project: Project, path: Path) -> Backup:
    with whole_file(path, draft_prefix=path.name + DRAFT_MARK) as file:
        with zipfile.ZipFile(file, "w", strict_timestamps=False) as archive:
            # The rows come first. Every file that they name was whole before they were written.
            inventory, damage = _write_rows(project, archive)
            archive.writestr(SETTINGS_FILE, format_settings(read_settings(project.folder) | {"database": ""}))
            _write_files(project.folder, inventory, archive)
        damage += _verify(file, project, inventory)
        missing = [each.name for each in damage]
        if checking.is_outdated(project, inventory):
            raise _ChangedError
        if path.exists():
            _check_replaceable(path, project, inventory, missing)
    n_cases = inventory.n_cases - inventory.n_withdrawn
    audit_log.record_if_possible(project, "backed up", f"{n_cases:,} cases")
    return Backup(n_cases, path.stat().st_size, missing)


def _write_rows(project: Project, archive: zipfile.ZipFile) -> tuple[Inventory, list[Damage]]:
    under_way = _unfinished_tasks(project)
    with closing(MemoryDatabase()) as copy:
        with project.database.reading() as source, copy.writing() as target:
            copy_rows(source, target, leave_out=TABLES_LEFT_OUT)
            inventory = Inventory.take(target)
            damage = checking.damage_to_tables(project, source, inventory)
        # Voxels and weights hardly shrink, and trying would take most of the time. So only this is compressed.
        archive.writestr(DATABASE_FILE, copy.to_bytes(), zipfile.ZIP_DEFLATED, compresslevel=1)
    manifest = {
        "made_at": f"{now().isoformat()}Z",
        "n_cases": inventory.n_cases,
        "n_events": inventory.n_events,
        "errands": under_way | _unfinished_tasks(project),
    }
    archive.writestr(MANIFEST, json.dumps(manifest))
    return inventory, damage


def _unfinished_tasks(project: Project) -> dict[str, list]:
    """Return the tasks under way, or none on a full disk. A worker finds most of them by their rows anyway."""
    try:
        return queue.unfinished_tasks(project)
    except DatabaseError:
        return {}


def _write_files(folder: Path, inventory: Inventory, archive: zipfile.ZipFile) -> None:
    """Add the folder's files, without any image of a case that is out of use, even if its erasing is unfinished."""
    for path in _files(folder):
        name = path.relative_to(folder).as_posix()
        if name.startswith("crops/") and name not in inventory.crops:
            continue
        if name.startswith(f"{SCANS}/") and name not in inventory.scans:
            continue
        # A file that has gone since it was listed was some job's draft. If it was needed, the verification says so.
        with suppress(FileNotFoundError, SafetensorError):
            if name in inventory.unerased:
                archive.writestr(name, erasure.only_crops(path, {crop.digest for crop in inventory.crops[name]}))
            elif name.startswith(f"{embeddings.EMBEDDINGS}/") and inventory.unerased:
                with suppress(MedsslError):
                    archive.writestr(name, embeddings.without(folder, name, inventory.withdrawn) or path.read_bytes())
            else:
                archive.write(path, name)


def _files(folder: Path) -> Iterator[Path]:
    def complain(error: OSError) -> None:
        if not isinstance(error, FileNotFoundError):
            raise error

    # Links are followed, since a site may keep `crops` or `scans` on a larger disk.
    for parent, folders, files in os.walk(folder, onerror=complain, followlinks=True):
        patterns = (f"*{DRAFT_SUFFIX}", "*.lock", *(FILES_LEFT_OUT if Path(parent) == folder else ()))
        for names in (folders, files):
            names[:] = sorted(name for name in names if not any(fnmatch(name, each) for each in patterns))
        yield from (Path(parent, name) for name in files)


def _verify(file: BinaryIO, project: Project, inventory: Inventory) -> list[Damage]:
    """Read the new backup back, and check it as `medssl check` does a folder."""
    with suppress(*UNREADABLE), zipfile.ZipFile(file) as archive:
        names = set(archive.namelist())
        if not archive.testzip():
            return checking.damage_to_files(
                project, inventory, lambda name: archive.read(name) if name in names else None
            )
    raise MedsslError("The backup did not read back as it was written, so it was not kept. Check that disk.")


def _check_replaceable(path: Path, project: Project, inventory: Inventory, missing: Sequence[str]) -> None:
    """Refuse to write over a backup that may hold anything that the new one lacks."""
    if missing:
        raise MedsslError(
            f"{describe(missing)} So '{path}' was left as it is: it may hold what is lost. "
            "To back up what remains, choose a new name."
        )
    # An earlier backup that cannot be read is worth nothing.
    with suppress(*UNREADABLE, KeyError), zipfile.ZipFile(path) as earlier:
        manifest = json.loads(earlier.read(MANIFEST))
        key = earlier.read(keys.KEY_FILE)
        if keys.is_sound(key) and key != keys.read_key(project.folder):
            raise MedsslError(f"'{path}' is a backup of another project, and was left as it is. Choose another name.")
        # Cases and events are only ever added.
        if manifest.get("n_cases", 0) > inventory.n_cases or manifest.get("n_events", 0) > inventory.n_events:
            raise MedsslError(
                f"'{path}' holds cases or answers that the project lacks, and was left as it is. "
                "If the project is an earlier state on purpose, choose a new name."
            )


def _delete_abandoned_drafts(path: Path) -> None:
    """Delete this backup's drafts, and old ones of other names. A recent one may still be being written."""
    for draft in path.parent.glob(f"*{DRAFT_MARK}*{DRAFT_SUFFIX}"):
        with suppress(OSError):
            if draft.name.startswith(path.name + DRAFT_MARK) or time.time() - draft.stat().st_mtime > ABANDONED_S:
                draft.unlink()


def describe(missing: Sequence[str]) -> str:
    """Say which files the project lacks."""
    names = ", ".join(missing[:N_NAMED]) + (" and more" if len(missing) > N_NAMED else "")
    return f"The project lacks {names} (missing or damaged: see `medssl check`)."


def is_backup(path: Path) -> bool:
    """Return whether a file is a zip with the parts of a backup."""
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        return {MANIFEST, SETTINGS_FILE, DATABASE_FILE} <= set(archive.namelist())
    return False


def restore(path: Path, folder: Path) -> Project:
    """Make a project in a new or empty folder, on SQLite. If anything is wrong, the folder is left as it was."""
    if not path.is_file():
        raise MedsslError(f"There is no file '{path}'. The backup comes first, and the new folder second.")
    if not is_backup(path):
        raise MedsslError(f"'{path}' is not a medssl backup, or only the beginning of one.")
    with _claimed(folder):
        unfinished = _unpack(path, folder)
        project = Project.open(folder)
    # Each ends as it would after its worker's death, and so says if its upload is gone.
    queue.resubmit(project, unfinished)
    with project.database.writing() as connection:
        audit_log.record(connection, project.actor, "restored")
    return project


@contextmanager
def _claimed(folder: Path) -> Iterator[None]:
    """Hold a vacant folder for a restore, and empty it if the block fails.

    The lock's file outlasts a killed restore, and tells the next one that what it finds there is its own to delete.
    """
    lock = FileLock(folder / RESTORE_LOCK, timeout=0)
    if (folder / SETTINGS_FILE).exists() or not (folder / RESTORE_LOCK).exists():
        check_vacant(folder)
    existed = folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock.acquire()
    except Timeout:
        raise MedsslError(f"Another restore is writing to '{folder}'.") from None
    try:
        _empty(folder)
        folder.chmod(0o700)
        yield
    except BaseException:
        _empty(folder)
        raise
    finally:
        lock.release()
        (folder / RESTORE_LOCK).unlink(missing_ok=True)
        if not (existed or any(folder.iterdir())):
            folder.rmdir()


def _empty(folder: Path) -> None:
    (folder / SETTINGS_FILE).unlink(missing_ok=True)
    for path in folder.iterdir():
        if path.name != RESTORE_LOCK:
            shutil.rmtree(path) if path.is_dir() else path.unlink()


def _unpack(path: Path, folder: Path) -> dict[str, list]:
    """Write the backup's files, and return the tasks that were under way."""
    try:
        with zipfile.ZipFile(path) as archive:
            members = [each for each in archive.infolist() if each.filename not in (MANIFEST, SETTINGS_FILE)]
            if (needed := sum(each.file_size for each in members)) > shutil.disk_usage(folder).free:
                raise MedsslError(f"The project needs {needed / 1e6:,.0f} MB, and that disk has less free.")
            for member in (each for each in members if not each.is_dir()):
                target = folder.joinpath(*PurePosixPath(member.filename).parts).resolve()
                if not target.is_relative_to(folder.resolve()):
                    raise MedsslError(f"'{path}' names a file outside the project, so medssl did not write it.")
                target.parent.mkdir(parents=True, exist_ok=True)
                with archive.open(member) as source, whole_file(target) as file:
                    shutil.copyfileobj(source, file, 2**20)
            unfinished = dict(json.loads(archive.read(MANIFEST)).get("errands", {}))
            # The settings last: they are what makes the folder a project.
            write_whole(folder / SETTINGS_FILE, _for_a_copy(archive.read(SETTINGS_FILE)))
            return unfinished
    except UNREADABLE as error:
        raise MedsslError(f"The backup '{path}' is damaged. Nothing was restored: use another copy.") from error


def _for_a_copy(settings: bytes) -> bytes:
    """Turn the public address into a comment, or a test copy's links would lead people to the live project."""
    values = parse_settings(settings)
    address = values.pop("public_url", "")
    comment = f"# {format_settings({'public_url': address})}" if address else ""
    return (format_settings(values) + comment).encode()


def former_address(path: Path) -> str:
    """Return the `public_url` that the backed-up project had, which a restore does not apply."""
    with zipfile.ZipFile(path) as archive:
        return str(parse_settings(archive.read(SETTINGS_FILE)).get("public_url", ""))

"""Where the Import page may read: the folders that the project permits, and what was uploaded for one import."""

import re
import secrets
import shutil
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from medssl.errors import MedsslError
from medssl.imaging.files import Entry, Files
from medssl.store.project import Project

UPLOADS = "uploads"
# The limit for one file is `server.maxUploadSize`. Streamlit holds uploads in memory until they are written here.
MAX_UPLOAD_BYTES = 4 * 2**30
MAX_UPLOAD_FILES = 5000
MAX_LISTED = 2000
MAX_NAME_BYTES = 255
# An upload is written before the job that names it.
UNCLAIMED_S = 600


@dataclass(frozen=True)
class Upload:
    """This is one file that a browser sent."""

    name: str
    size: int
    content: IO[bytes]


# A path on the server, or uploaded files.
Place = Path | Sequence[Upload]


def server_roots(project: Project) -> list[Path]:
    """Return the server's folders that the project's settings permit importing from."""
    return [(project.folder / root).resolve() for root in project.settings.import_roots]


def roots_for(project: Project, upload: str | None) -> list[Path]:
    """Return the folders that one import may read. A table's paths reach no other import's upload."""
    return server_roots(project) + ([project.folder / UPLOADS / upload] if upload else [])


def list_folder(project: Project, folder: Path) -> list[str]:
    """Return the first names in a permitted folder. Folders come first, and end in a slash."""
    project.require("researcher")
    _check_permitted(project, folder)
    try:
        paths = [path for path in folder.iterdir() if not path.name.startswith(".") and path != project.folder]
    except OSError as error:
        raise MedsslError(f"The folder cannot be read: {error.strerror}.") from None
    names = (path.name + "/" * path.is_dir() for path in paths)
    return sorted(names, key=lambda name: (not name.endswith("/"), name.casefold()))[:MAX_LISTED]


def stage(project: Project, places: dict[str, Place]) -> tuple[str | None, dict[str, Path]]:
    """Write any uploads to a new folder, and return its name with a path for each of `places`."""
    project.require("researcher")
    uploads = {part: place for part, place in places.items() if not isinstance(place, Path)}
    paths = {part: _check_permitted(project, place) for part, place in places.items() if isinstance(place, Path)}
    files = [file for place in uploads.values() for file in place]
    if len(files) > MAX_UPLOAD_FILES or sum(file.size for file in files) > MAX_UPLOAD_BYTES:
        raise MedsslError(
            f"One import takes {MAX_UPLOAD_FILES:,} uploaded files, of {MAX_UPLOAD_BYTES >> 30} GB in all. "
            "Upload them in parts, or put them in a folder on the server."
        )
    if not files:
        return None, paths
    name = secrets.token_hex(16)
    try:
        for part, place in uploads.items():
            paths[part] = _write(project.folder / UPLOADS / name / part, place)
    except BaseException as error:
        erase_upload(project, name)
        if isinstance(error, OSError):
            raise MedsslError(f"The upload could not be stored: {error.strerror}.") from None
        raise
    return name, paths


def erase_upload(project: Project, name: str) -> None:
    """Delete an upload. What cannot be deleted now is deleted by `erase_unclaimed`."""
    shutil.rmtree(project.folder / UPLOADS / name, ignore_errors=True)


def erase_unclaimed(project: Project, claimed: set[str]) -> None:
    """Delete the uploads that no job names, unless they were written just now."""
    for folder in (project.folder / UPLOADS).glob("*"):
        if folder.name not in claimed and time.time() - folder.stat().st_mtime >= UNCLAIMED_S:
            erase_upload(project, folder.name)


def as_uploaded(path: str) -> str:
    """Return a path without the folder that the server gave it.

    >>> as_uploaded(f"/project/uploads/{'0' * 32}/images/scans.zip/1.dcm")
    'scans.zip/1.dcm'
    """
    return re.sub(rf".*{UPLOADS}[/\\][0-9a-f]{{32}}[/\\]\w+[/\\]?", "", path)


def _check_permitted(project: Project, path: Path) -> Path:
    try:
        Files(server_roots(project)).check(Entry(str(path)))
    except MedsslError as error:
        raise MedsslError(f"That cannot be imported: {error}.") from None
    if path.resolve().is_relative_to(project.folder):
        raise MedsslError("That cannot be imported: it is inside the project's own folder.")
    return path


def _write(folder: Path, files: Sequence[Upload]) -> Path:
    """Names are kept, because a table may refer to them. One file stands for itself, and several for their folder."""
    folder.mkdir(parents=True)
    folder.parent.chmod(0o700)
    for count, file in enumerate(files, 1):
        if re.search(r"[/\\:\0]|^\.*$", file.name) or len(file.name.encode()) > MAX_NAME_BYTES:
            raise MedsslError(f"The name of uploaded file {count} is too long, or has a slash or a colon. Rename it.")
        if (path := folder / file.name).exists():
            raise MedsslError(f"Uploaded file {count} has the name of an earlier one. Upload them as one zip.")
        file.content.seek(0)
        with path.open("xb") as copy:
            shutil.copyfileobj(file.content, copy)
    return folder / files[0].name if len(files) == 1 else folder

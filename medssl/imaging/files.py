"""Files wherever they lie: in folders, in zips and in zips inside those. Everything an import reads is opened here."""

import lzma
import os
import posixpath
import re
import secrets
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import IO, NamedTuple

from medssl.errors import MedsslError
from medssl.imaging.decoder_process import NO_MEMORY
from medssl.imaging.zips import MAX_FILES, CheckedZip, checked_zip, member_name

MAX_NESTING = 3
OPEN_ZIPS = 4
ZIP_FAULTS = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, NotImplementedError, UnicodeError)
_INTO_ZIP = re.compile(r"(?<=\.zip)/", re.IGNORECASE)
_CLUTTER = re.compile(r"\..*|__MACOSX|DICOMDIR|Thumbs\.db|desktop\.ini", re.IGNORECASE)


class Entry(NamedTuple):
    """An entry is a file or folder on disk or, with `members`, in a zip. Each member lies in the zip before it."""

    path: str
    members: tuple[str, ...] = ()

    @property
    def shown(self) -> str:
        """Return the path as if zips were folders."""
        return "/".join([self.path.replace(os.sep, "/"), *self.members])

    @property
    def name(self) -> str:
        """Return the last part of the path."""
        return (self.members[-1] if self.members else self.path.replace(os.sep, "/")).rpartition("/")[2]

    @property
    def is_zip(self) -> bool:
        """Tell whether the name is a zip's."""
        return self.name.lower().endswith(".zip")

    @property
    def parent(self) -> "Entry":
        """Return the folder or zip that holds this."""
        if not self.members:
            return Entry(str(Path(self.path).parent))
        folder = posixpath.dirname(self.members[-1])
        return Entry(self.path, (*self.members[:-1], folder) if folder else self.members[:-1])

    @property
    def archive(self) -> "Entry":
        """Return the zip that this member lies in."""
        return Entry(self.path, self.members[:-1])

    def is_under(self, folder: "Entry") -> bool:
        """Tell whether this lies in the folder, at any depth."""
        return self.shown.startswith(f"{folder.shown.rstrip('/')}/")

    def __truediv__(self, relative: str) -> "Entry":
        # A table written on Windows has backslashes; a forward slash works everywhere.
        into, *rest = _INTO_ZIP.split(relative.replace("\\", "/"), maxsplit=1)
        if self.is_zip and (self.members or Path(self.path).is_file()):
            entry = Entry(self.path, (*self.members, member_name(into)))
        elif self.members:
            entry = Entry(self.path, (*self.members[:-1], member_name(f"{self.members[-1]}/{into}")))
        else:
            entry = Entry(os.path.normpath(os.path.join(self.path, into)))  # noqa: PTH118 (pathlib keeps "..")
        return entry / rest[0] if any(rest) else entry


def entry_at(place: Path | str) -> Entry:
    """Return the entry for a path that may be relative."""
    return Entry(str(Path(place).absolute()))


OnRefusal = Callable[[Entry, str], None]


class Files:
    """This opens entries. Use it in a `with` block, which closes the zips and erases what had to be unpacked.

    Args:
        roots: The folders that every file must lie in, once links are followed. None permits any.
    """

    def __init__(self, roots: Sequence[Path] | None = None) -> None:
        self._roots = None if roots is None else [root.resolve() for root in roots]
        self._zips: dict[Entry, CheckedZip] = {}

    def __enter__(self) -> "Files":
        return self

    def __exit__(self, *_: object) -> None:
        while self._zips:
            self._close_oldest()
        if scratch := vars(self).pop("_scratch", None):
            shutil.rmtree(scratch, ignore_errors=True)

    @property
    def confined(self) -> bool:
        """Tell whether only some folders may be read."""
        return self._roots is not None

    def check_zip(self, entry: Entry) -> None:
        """Refuse a zip that is past the limits now, and not once for each file in it."""
        if entry.is_zip and not Path(entry.path).is_dir():
            self._zip(entry)

    def check(self, entry: Entry) -> None:
        """Refuse a path outside the roots. Call it first, so that a refusal does not tell whether the path exists."""
        if "\0" in entry.path:
            raise MedsslError("the path holds a character that no file's name can")
        if self._roots is not None:
            real = Path(os.path.realpath(entry.path))
            if not any(map(real.is_relative_to, self._roots)):
                raise MedsslError("the path leads outside the folders that may be imported from")

    def check_exists(self, entry: Entry, cause: str) -> None:
        """Refuse a path outside the roots and then, with this cause, one at which there is nothing."""
        self.check(entry)
        if not Path(entry.path).exists():
            raise MedsslError(cause)

    def is_folder(self, entry: Entry) -> bool:
        """Tell whether the entry is a folder. A zip counts as one."""
        self.check(entry)
        if not entry.members:
            return os.path.isdir(entry.path) or (entry.is_zip and os.path.isfile(entry.path))  # noqa: PTH112, PTH113
        names = self._zip(entry.archive).members
        if entry.members[-1] in names:
            return entry.is_zip
        return any(name.startswith(f"{entry.members[-1]}/") for name in names)

    @contextmanager
    def open(self, entry: Entry) -> Iterator[IO[bytes]]:
        """Open a file for reading. A fault in reading it, within the block too, becomes a `MedsslError`."""
        self.check(entry)
        try:
            if entry.members:
                archive, names, *_ = self._zip(entry.archive)
                if entry.members[-1] not in names:
                    raise FileNotFoundError
                file = archive.open(names[entry.members[-1]])
            # Opening a pipe or a device, which a folder may hold, could wait for ever.
            elif os.path.isfile(entry.path):  # noqa: PTH113 (pathlib takes a tenth of the time of a picture's import)
                file = open(entry.path, "rb")  # noqa: PTH123, SIM115
            else:
                raise FileNotFoundError
            with file:
                yield file
        except FileNotFoundError as error:
            raise MedsslError("the file does not exist") from error
        except MemoryError as error:
            raise MedsslError(NO_MEMORY) from error
        except ZIP_FAULTS as error:
            raise MedsslError("the file is damaged, or packed in a way that cannot be unpacked") from error
        except OSError as error:
            raise MedsslError(f"the file cannot be read: {error.strerror or 'it is damaged'}") from error

    def unpacked(self, entry: Entry, folder: Path, name: str) -> Path:
        """Return a real file, for a reader that needs one: the entry's own or, from a zip, a copy in `folder`."""
        with self.open(entry) as file:
            if not entry.members:
                return Path(file.name)
            with (folder / name).open("wb") as copy:
                shutil.copyfileobj(file, copy)
        return folder / name

    def new_folder(self, purpose: str) -> Path:
        """Return an empty private folder, in place of the last one for this purpose."""
        for earlier in self._scratch.glob(f"{purpose}-*"):
            shutil.rmtree(earlier, ignore_errors=True)
        return Path(tempfile.mkdtemp(prefix=f"{purpose}-", dir=self._scratch))

    def walk(self, top: Entry, on_refusal: OnRefusal) -> Iterator[Entry]:
        """Yield every file under `top` but the clutter of operating systems, in a fixed order.

        A folder or zip further down that cannot be read goes to `on_refusal`.
        """
        found = self._under(top, on_refusal, set()) if self.is_folder(top) else [top]
        for count, entry in enumerate(found):
            if count == MAX_FILES:
                raise MedsslError(f"there are over {MAX_FILES:,} files. Import them in parts")
            yield entry

    def _under(self, folder: Entry, on_refusal: OnRefusal, seen: set[str]) -> Iterator[Entry]:
        for entry, is_folder in self._children(folder, seen):
            try:
                if is_folder:
                    yield from self._under(entry, on_refusal, seen)
                else:
                    yield entry
            except MedsslError as error:
                on_refusal(entry, str(error))

    def _children(self, folder: Entry, seen: set[str]) -> list[tuple[Entry, bool]]:
        self.check(folder)
        if not folder.members and Path(folder.path).is_dir():
            # Links can lead in a circle, or to one folder twice.
            if (real := os.path.realpath(folder.path)) in seen:
                return []
            seen.add(real)
            try:
                with os.scandir(folder.path) as listing:
                    found = [(Entry(each.path), each.is_dir()) for each in listing if not _CLUTTER.fullmatch(each.name)]
            except OSError as error:
                raise MedsslError(f"the folder cannot be read: {error.strerror}") from error
        else:
            archive = folder if folder.is_zip else folder.archive
            start = "" if folder.is_zip else f"{folder.members[-1]}/"
            found = [
                (Entry(archive.path, (*archive.members, name)), False)
                for name in self._zip(archive).members
                if name.startswith(start) and not any(map(_CLUTTER.fullmatch, name.split("/")))
            ]
        return sorted((entry, is_folder or entry.is_zip) for entry, is_folder in found)

    def _zip(self, entry: Entry) -> CheckedZip:
        if entry not in self._zips:
            self.check(entry)
            if len(entry.members) >= MAX_NESTING:
                raise MedsslError(f"zips are nested over {MAX_NESTING} deep")
            path = self.unpacked(entry, self._scratch, secrets.token_hex(8)) if entry.members else entry.path
            try:
                archive = zipfile.ZipFile(path)
            except (OSError, ValueError, *ZIP_FAULTS) as error:
                raise MedsslError("the zip is missing or damaged, or was not copied whole") from error
            try:
                opened = checked_zip(archive, self._zip(entry.archive) if entry.members else None)
            except MedsslError:
                archive.close()
                raise
            if len(self._zips) == OPEN_ZIPS:
                self._close_oldest()
            self._zips[entry] = opened
        self._zips[entry] = self._zips.pop(entry)
        return self._zips[entry]

    def _close_oldest(self) -> None:
        entry = next(iter(self._zips))
        archive = self._zips.pop(entry).archive
        archive.close()
        if entry.members:
            Path(str(archive.filename)).unlink()

    @cached_property
    def _scratch(self) -> Path:
        return Path(tempfile.mkdtemp(prefix="medssl-"))

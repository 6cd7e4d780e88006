"""What the exports that fill a folder have in common: an empty place to write, and file names that are safe."""

import re
import shutil
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import permutations
from pathlib import Path

from medssl.errors import MedsslError
from medssl.report.scores import require_network
from medssl.store.cases import Case
from medssl.store.project import Project
from medssl.tables import check_writable
from medssl.workflows.runs.reporting import require_published

MAX_STEM_BYTES = 120
# Anything that a shell or a file system gives a meaning to, and a start that would hide a file or read as an option.
_UNSAFE = re.compile(r"[^\w .,+-]|^[ .+-]|[ .]$")
_WINDOWS_DEVICE = re.compile(r"^(?=(con|prn|aux|nul|(com|lpt)[\d¹²³]) *(\.|$))", re.IGNORECASE)


def file_stems(cases: Iterable[Case]) -> dict[int, str]:
    """Return each case's id as a file name that every system takes.

    One that had to change ends in `~` and its number.
    """
    stems = {}
    taken = set()
    for case in cases:
        stem = _WINDOWS_DEVICE.sub("_", _UNSAFE.sub("_", case.case_id))
        stem = stem.encode()[:MAX_STEM_BYTES].decode(errors="ignore")
        # Windows and macOS take two names that differ only in their letter case for one.
        folded = unicodedata.normalize("NFKC", stem.upper().casefold())
        if stem == case.case_id and folded not in taken:
            taken.add(folded)
        else:
            stem += f"~{case.id}"
        stems[case.id] = stem
    return stems


def check_outputs(
    project: Project, files: Sequence[Path], folders: Sequence[Path], *, needs_run: bool, needs_network: bool = False
) -> None:
    """Refuse whatever can be refused before the first of several exports is written."""
    project.require("researcher")
    if any(one.resolve().is_relative_to(other.resolve()) for one, other in permutations([*files, *folders], 2)):
        raise MedsslError("Give each export a file or folder of its own, and none inside another.")
    for path in files:
        check_writable(path)
    for path in folders:
        _check_empty(project, path)
    if needs_run:
        report = require_published(project).report
        if needs_network:
            require_network(report)


def _check_empty(project: Project, folder: Path) -> None:
    """Refuse a used folder: files from an earlier export could be those of a patient who has since been withdrawn."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise MedsslError(f"'{folder}' is not an empty folder. Choose a new or empty one.")
    if folder.resolve().is_relative_to(project.folder):
        raise MedsslError(f"'{folder}' is inside the project. Choose a folder outside it.")


@contextmanager
def filling(project: Project, folder: Path) -> Iterator[None]:
    """Give a researcher's export an empty folder. If the block fails, the folder is left as it was found."""
    project.require("researcher")
    _check_empty(project, folder)
    existed = folder.exists()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    try:
        yield
    except BaseException:
        for path in folder.iterdir() if existed else [folder]:
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        raise

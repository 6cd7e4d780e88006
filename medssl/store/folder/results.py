"""A run's results on disk. Each is written once, to a folder of its own, and published by naming it in `runs`."""

import secrets
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from medssl.atomic_write import write_whole
from medssl.errors import MedsslError
from medssl.store.folder.arrays import Arrays, Notes, parse_arrays, read_arrays, write_arrays
from medssl.store.project import Project

REPORT_FILE = "report.json"

Parsed = TypeVar("Parsed")


@dataclass(frozen=True)
class ResultFolder:
    """The report and the files of arrays of one result. `name` is its path within `runs`."""

    project: Project
    name: str

    @classmethod
    def create(cls, project: Project, run_id: int, stage: str) -> "ResultFolder":
        """Make an empty folder for a run's provisional or final result."""
        folder = cls(project, f"{run_id}/{stage}-{secrets.token_hex(4)}")
        folder.path.mkdir(parents=True)
        return folder

    @property
    def path(self) -> Path:
        """Return where the folder is on this machine."""
        return self.project.folder / "runs" / self.name

    def write_report(self, text: str) -> None:
        """Write the report's JSON."""
        write_whole(self.path / REPORT_FILE, text.encode())

    def read_report(self, parse: Callable[[bytes], Parsed]) -> Parsed:
        """Return the report as `parse` reads it. A `ValueError` from that means a damaged file."""
        name = f"runs/{self.name}/{REPORT_FILE}"
        try:
            return parse(self.project.unwritten.get(name) or (self.path / REPORT_FILE).read_bytes())
        except (FileNotFoundError, ValueError) as error:
            raise MedsslError(f"The file {name} is missing or damaged. Restore it, or publish another run.") from error

    def write_arrays(self, stem: str, arrays: Arrays, notes: Notes | None = None) -> None:
        """Write one file of arrays."""
        write_arrays(self.project.folder, self._file(stem), arrays, notes)

    def read_arrays(self, stem: str, keys: Sequence[str] = ()) -> tuple[Arrays, Notes]:
        """Return one file's arrays, or those named in `keys`, and its notes."""
        name = self._file(stem)
        if content := self.project.unwritten.get(name):
            return parse_arrays(content, name, keys)
        return read_arrays(self.project.folder, name, keys)

    def has_arrays(self, stem: str) -> bool:
        """Return whether a file of arrays is there."""
        return (self.project.folder / self._file(stem)).exists()

    def _file(self, stem: str) -> str:
        return f"runs/{self.name}/{stem}.safetensors"

"""A run's results on disk. Each is written once, to a folder of its own, and published by naming it in `runs`."""

import json
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from numpy.typing import NDArray

from medssl.atomic_write import write_whole
from medssl.errors import MedsslError
from medssl.store.folder.arrays import read_arrays, write_arrays
from medssl.store.project import Project

REPORT_FILE = "report.json"
RESULT_FILES = (REPORT_FILE, "cases.safetensors", "model.safetensors")


@dataclass(frozen=True)
class ResultFolder:
    project: Project
    name: str

    @classmethod
    def create(cls, project: Project, run_id: int, stage: str) -> "ResultFolder":
        folder = cls(project, f"{run_id}/{stage}-{secrets.token_hex(4)}")
        folder.path.mkdir(parents=True)
        return folder

    @property
    def path(self) -> Path:
        return self.project.folder / "runs" / self.name

    def write_report(self, text: str) -> None:
        write_whole(self.path / REPORT_FILE, text.encode())

    def read_report(self) -> str:
        try:
            text = (self.path / REPORT_FILE).read_text("utf-8")
            json.loads(text)
        except (FileNotFoundError, ValueError) as error:
            raise MedsslError(
                f"The file runs/{self.name}/{REPORT_FILE} is missing or damaged. Restore it, or publish another run."
            ) from error
        return text

    def write_arrays(self, name: str, arrays: dict[str, NDArray], notes: dict[str, str] | None = None) -> None:
        write_arrays(self.project.folder, f"runs/{self.name}/{name}.safetensors", arrays, notes)

    def read_arrays(self, name: str, keys: Sequence[str] = ()) -> tuple[dict[str, NDArray], dict[str, str]]:
        return read_arrays(self.project.folder, f"runs/{self.name}/{name}.safetensors", keys)

    def has_arrays(self, name: str) -> bool:
        return (self.path / f"{name}.safetensors").exists()

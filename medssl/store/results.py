"""A run's results on disk. Each is written once, to a folder of its own, and published by naming it in `runs`."""

import secrets
from dataclasses import dataclass
from pathlib import Path

from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from medssl.errors import MedsslError
from medssl.store.files import write_whole
from medssl.store.project import Project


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
        write_whole(self.path / "report.json", text.encode())

    def read_report(self) -> str:
        return (self.path / "report.json").read_text("utf-8")

    def write_arrays(self, name: str, arrays: dict[str, NDArray], notes: dict[str, str] | None = None) -> None:
        in_order = {key: array.copy(order="C") for key, array in arrays.items()}
        write_whole(self.path / f"{name}.safetensors", save(in_order, notes))

    def read_arrays(self, name: str) -> tuple[dict[str, NDArray], dict[str, str]]:
        try:
            with safe_open(self.path / f"{name}.safetensors", "numpy") as file:
                return {key: file.get_tensor(key) for key in file.keys()}, file.metadata()  # noqa: SIM118
        except (OSError, SafetensorError) as error:
            raise MedsslError(
                f"The file runs/{self.name}/{name}.safetensors is missing or damaged. Retrain."
            ) from error

"""A pool of phantoms, the tables that describe it, and the simulated readers of its project."""

import getpass
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import sqlalchemy as sa
from numpy.typing import NDArray
from scipy.special import expit

from medssl.imaging.phantom.nodule import CLASSES, SPACING_MM, make_phantom
from medssl.store import cases, log, measurements
from medssl.store.project import Project
from medssl.store.schema import queue
from medssl.workflows.admin.study import change_settings
from medssl.workflows.cases.measurements import MEAN_DIAMETER
from medssl.workflows.cases.measuring import measure_missing

N_PHANTOMS = 60
VOLUME_SHAPE = (20, 48, 48)
N_PRACTICE_CASES = 10
N_EMBEDDING_DIMENSIONS = 64
# Simulated readers are shown this fraction of the pool, and answer each class with these chances.
SHOWN = 0.4
ANSWERED = np.array([0.3, 0.5, 0.9])
READ_TWICE = 0.1
# The chance that a case of each class has an outcome, and that this is malignant.
VERIFIED = np.array([0.08, 0.2, 0.5])
DISEASED = np.array([0.05, 0.3, 0.8])
READERS = (getpass.getuser(), *(f"Reader {number}" for number in range(2, 11)))
TEXTURES = ("solid", "part-solid", "ground glass")
QUESTIONS = ({"name": "Texture", "kind": "choice", "options": TEXTURES}, {"name": "Diameter", "kind": "number"})


@dataclass(frozen=True)
class Pool:
    """A few phantoms repeated in turn, each copy with its own noise. The arrays have a row for each case.

    Attributes:
        truth: The class.
        outcomes: 1 where a case is malignant, 0 where it is benign, and -1 where it is unverified.
        columns: The metadata, of which `risk` is a probability that the case is malignant.
    """

    images: NDArray
    truth: NDArray
    outcomes: NDArray
    patients: NDArray
    columns: pd.DataFrame
    embeddings: NDArray
    rng: np.random.Generator

    @classmethod
    def draw(cls, n_cases: int, *, is_3d: bool) -> "Pool":
        """Draw a pool, which is the same for the same size."""
        rng = np.random.default_rng(n_cases)
        kinds = np.arange(N_PHANTOMS) % len(CLASSES)
        volumes = np.stack([make_phantom(kind, rng).voxels for kind in kinds.tolist()])
        shape = VOLUME_SHAPE if is_3d else (1, *volumes.shape[2:])
        sides = zip(volumes.shape[1:], shape, strict=True)
        middle = [slice((whole - part) // 2, (whole + part) // 2) for whole, part in sides]
        chosen = np.arange(n_cases) % N_PHANTOMS
        images = volumes[(slice(None), *middle)][chosen]
        for image in images:
            image += rng.integers(-20, 20, image.shape, np.int16)
        truth = kinds[chosen]
        diseased = rng.random(n_cases) < DISEASED[truth]
        columns = {
            "scanner": rng.choice(list("ABC"), n_cases),
            "age": rng.integers(50, 80, n_cases),
            "risk": expit(rng.normal(2 * diseased - 1.5)),
        }
        return cls(
            images=images if is_3d else images[:, 0],
            truth=truth,
            outcomes=np.where(rng.random(n_cases) < VERIFIED[truth], diseased, -1),
            patients=np.arange(n_cases) * 2 // 3,
            columns=pd.DataFrame(columns),
            embeddings=rng.normal(0.2 * truth[:, None], size=(n_cases, N_EMBEDDING_DIMENSIONS)).astype(np.float32),
            rng=rng,
        )

    def write_files(self, folder: Path) -> None:
        """Write what the commands take. A case's id is its row."""
        np.save(folder / "images.npy", self.images)
        np.savez(folder / "embeddings.npz", case_id=np.arange(len(self.truth)), vectors=self.embeddings)
        spacing = {"pixel_spacing_mm": SPACING_MM[1], "slice_spacing_mm": SPACING_MM[0]}
        names = np.array(CLASSES)[self.truth]
        outcomes = pd.DataFrame({"outcome": np.where(self.outcomes == 1, "malignant", "benign")})
        tables = {
            "cases": self.columns[["scanner"]].assign(patient_id=self.patients, **spacing),
            "columns": self.columns,
            "practice": pd.DataFrame({"reference": names})[:N_PRACTICE_CASES],
            "labels": pd.DataFrame({"label": names})[N_PRACTICE_CASES::20],
            "outcomes": outcomes[self.outcomes >= 0].loc[N_PRACTICE_CASES:],
        }
        for name, table in tables.items():
            table.to_csv(folder / f"{name}.csv", index_label="case_id")

    def read_by_simulation(self, project: Project) -> None:
        """Give the study a reading form, and log the answers and skips of simulated readers in the queue's order."""
        change_settings(project, questions=QUESTIONS)
        with project.database.writing() as connection:
            order = connection.scalars(sa.select(queue.c.case).order_by(queue.c.place)).all()
            events = []
            for case in order[: round(SHOWN * len(order))]:
                for reader in self.rng.permutation(READERS)[: 1 + (self.rng.random() < READ_TWICE)].tolist():
                    name = f"{case} {reader}"
                    whose: dict[str, Any] = {"case": case, "reader": reader, "route": "queue"}
                    events.append(log.Event(operation=name, action="shown", **whose))
                    events.append(log.Event(operation=f"{name}!", **whose, **self._decision(self.truth[case - 1])))
            log.append(connection, events)

    def _decision(self, kind: int) -> dict[str, Any]:
        rng = self.rng
        if rng.random() >= ANSWERED[kind]:
            return {"action": "skipped", "reason": "Not sure"}
        label = CLASSES[kind if rng.random() < 0.95 else rng.integers(len(CLASSES))]
        form = {"Texture": TEXTURES[rng.integers(len(TEXTURES))], "Diameter": round(rng.normal(8 + 3 * kind), 1)}
        return {"action": "labelled", "label": label, "form": form, "seconds": rng.lognormal(2, 0.5)}

    def copy_measurements(self, project: Project) -> None:
        """Leave the project as its worker would, but sooner: measure each phantom once, and vary that a little."""
        originals = measure_missing(project, project.database.read(cases.in_use)[:N_PHANTOMS])
        copies = []
        for row in range(N_PHANTOMS, len(self.truth)):
            original = originals[row % N_PHANTOMS]
            factor = self.rng.normal(1, 0.03)
            figures = original.figures | {MEAN_DIAMETER: factor * original.figures[MEAN_DIAMETER]}
            features = [factor * each for each in original.features]
            copies.append(replace(original, case=row + 1, figures=figures, features=features))
        with project.database.writing() as connection:
            for start in range(0, len(copies), cases.ROWS_AT_A_TIME):
                measurements.add(connection, copies[start : start + cases.ROWS_AT_A_TIME])

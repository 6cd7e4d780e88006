"""Fully labelled sets: a table of cases, a folder that holds one, or a MedMNIST file."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from medssl.errors import MedsslError
from medssl.imaging import arrays
from medssl.imaging.array_files import list_arrays
from medssl.imaging.crop import Crop
from medssl.imaging.grid import network_grids
from medssl.learning.measurement.features import Measured, features_of
from medssl.tables import read_table
from medssl.workflows.cases.outlining import measure_crops
from medssl.workflows.sources.source import Source


@dataclass(frozen=True)
class Dataset:
    """A fully labelled set, with a row for every case in each array.

    Attributes:
        images: The networks' grids.
        test: Marks a split that came with the set.
        crops: What the grids were cut from, where the set has a table.
    """

    images: NDArray
    case_ids: NDArray
    labels: NDArray
    patients: NDArray
    test: NDArray | None = None
    crops: Sequence[Crop] = ()

    @property
    def hounsfield(self) -> bool:
        """Say whether the images are CT."""
        return bool(self.images.dtype == np.int16)

    def measured_at(self, rows: NDArray) -> Measured | None:
        """Return what a project would have measured of these cases, if they are CT."""
        return self._measured[rows] if self.hounsfield else None

    @cached_property
    def _measured(self) -> Measured:
        diameters_mm = [each.mean_diameter_mm for each in measure_crops(self.crops)]
        return Measured(features_of(self.images), np.array(diameters_mm))


def load_dataset(source: Path, *, images: Path | None = None, truth: Path | None = None) -> Dataset:
    """Read a set. A folder means its `cases.csv`, with its `images.npz` and `truth.csv` where it has them."""
    if source.suffix.lower() == ".npz":
        return _medmnist(source)
    if source.is_dir():
        images = images or _file_in(source, "images.npz")
        truth = truth or _file_in(source, "truth.csv")
        source = source / "cases.csv"
    table = read_table(source)
    answers = read_table(truth) if truth else table
    answers.require("label")
    labels = {row.text("case_id"): row.optional("label") for row in answers.rows}
    for row in table.rows:
        if not labels.get(row.text("case_id")):
            raise row.error("this case has no label, and a benchmark needs them all")
    cases = Source(table, source.parent, images, None)
    patients = []
    crops = []
    for row, found in cases:
        patients.append(row.optional("patient_id") or found.patient_id or f"line {row.line}")
        crops.append(found.crop)
    if cases.left_out:
        raise MedsslError(f"Line {cases.left_out[0].line} of the table: {cases.left_out[0].cause}.")
    case_ids = [row.text("case_id") for row in table.rows]
    classes = np.char.lower([str(labels[each]) for each in case_ids])
    return Dataset(network_grids(crops, len(crops)), np.array(case_ids), classes, np.array(patients), crops=crops)


def _file_in(folder: Path, name: str) -> Path | None:
    return folder / name if (folder / name).is_file() else None


def _medmnist(path: Path) -> Dataset:
    """Read a MedMNIST file. Its training split is the pool, and no method here needs the validation split."""
    if not path.is_file():
        raise MedsslError(f"There is no file '{path.name}' at the path given.")
    content = list_arrays(path)
    needed = ("test_images", "test_labels", "train_images", "train_labels")
    if missing := [name for name in needed if name not in content]:
        raise MedsslError(f"This is not a MedMNIST file: it has no {', '.join(missing)}. Give other arrays a table.")
    content = {name: content[name] for name in needed}
    images = arrays.image_stack(content)
    labels = arrays.medmnist_labels(content, len(images))
    scale = arrays.picture_scale(images)
    grids = network_grids((arrays.picture_crop(image, scale) for image in images), len(images))
    numbers = np.arange(len(images))
    is_test = numbers >= content["train_images"].shape[0]
    return Dataset(grids, numbers.astype(str), np.array(labels, str), numbers, is_test)

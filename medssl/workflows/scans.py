"""Whole scans: finding those that come with no points, showing their slices, and reading their headers again.

These need the image decoders, so the web process asks the worker for them.
"""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pydicom
import sqlalchemy as sa

from medssl.imaging.crop import AXIAL_SLICE, Crop
from medssl.imaging.dicom_crop import _main_stack, cut_crop
from medssl.imaging.dicom_index import index_scans
from medssl.imaging.files import Entry, Files
from medssl.store.project import Project
from medssl.workflows.sources import LeftOut, Scan


@dataclass(frozen=True)
class Markable:
    """A whole scan, in which someone has to click the nodules.

    Attributes:
        scan: For `axial_slice`. `scan.to_json()` and `Scan.from_json` carry it; it holds a path, so seal it.
        name: Its path within the source. It may hold a patient's name: show it only to the importer.
        description: Safe to show to any reader, such as "140 slices, 2.5 mm, STANDARD".
        n_slices: Axial ones, numbered from 0 at the feet.
        cells: The columns that locate this scan in a table of points, imported with `images=` the same source.
            Add `case_id`, `x_mm`, `y_mm` and `z_mm`.
    """

    scan: Scan
    name: str
    description: str
    n_slices: int
    cells: dict[str, str]


@dataclass(frozen=True)
class Listed:
    scans: list[Markable]
    left_out: list[LeftOut]


def list_scans(source: Path, *, roots: Sequence[Path] | None = None) -> Listed:
    """The CT scans in a folder, a zip or one file, and those that cannot be used with the cause."""
    Files(roots).check(Entry(str(source)))
    with index_scans(source, None) as index:
        found = []
        for uid, slices in index.series.items():
            home, count = os.path.commonpath([each.home.absolute() for each in slices]), len(slices)
            found.append(Markable(Scan(home, uid), Path(home).name, f"{count} slices", count, {"series_uid": uid}))
        return Listed(found, [LeftOut(None, cause) for cause in index.refused.values()])


def axial_slice(scan: Scan, number: int, *, roots: Sequence[Path] | None = None) -> Crop:
    """One whole slice, upright. A click on column x and row y lies at `crop.affine @ [x, y, 0, 1]`, in LPS mm."""
    Files(roots).check(Entry(scan.path))
    with index_scans(Path(scan.path), {str(scan.series_uid)}) as index:
        stack = sorted(_main_stack(index.slices(str(scan.series_uid))), key=lambda each: each.position_mm[2])
        chosen = stack[number]
        middle = chosen.position_mm + np.asarray(chosen.size // 2 * chosen.spacing_mm) @ chosen.axes
        return cut_crop(stack, middle, AXIAL_SLICE)


def scan_of(project: Project, case: sa.Row) -> Scan | None:
    """Where a stored case was cut from. None for a case that came as a crop."""
    return Scan(**json.loads(project.unseal(case.scan))) if case.scan else None


def source_headers(scan: Scan) -> list[pydicom.Dataset]:
    """Every tag but the pixels of the images that crops are cut from, read again from where they were imported.

    They identify the patient: store and log none of it. Localisers and copies are left out, and a multi-frame file
    comes once. A scan that is not DICOM, or is no longer there, raises `MedsslError`.
    """
    with index_scans(Path(scan.path), {str(scan.series_uid)}) as index:
        headers = []
        for each in _main_stack(index.slices(str(scan.series_uid))):
            with each.open() as file:
                headers.append(pydicom.dcmread(file, stop_before_pixels=True))
        return headers

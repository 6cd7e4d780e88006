"""Crops as NIfTI files, with a table from which they can be imported again, and their masks."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from medssl.errors import MedsslError
from medssl.imaging.crop import Crop
from medssl.store import queue
from medssl.store.accounts.audit_log import record_export
from medssl.store.cases import in_study
from medssl.store.project import Project
from medssl.tables import write_table
from medssl.workflows.cases.crops import load_crops
from medssl.workflows.export import measurement_table
from medssl.workflows.export.folders import file_stems, filling
from medssl.workflows.export.locked_rows import with_locked_column

COLUMNS = ("case_id", "path", "patient", "label", "x_mm", "y_mm", "z_mm")


def write_crops(project: Project, folder: Path) -> int:
    """Write `<case_id>.nii.gz` for each case and, last, `cases.csv`, and return the number of cases."""
    with filling(project, folder):
        with project.database.reading() as connection:
            cases = in_study(connection)
            labels = queue.labels(connection)
        if not cases:
            raise MedsslError("The project has no cases to export. Add some with `medssl import`.")
        stems = file_stems(cases)
        rows = []
        for case, crop in zip(cases, load_crops(project, cases), strict=True):
            _write_nifti(crop, folder / (name := f"{stems[case.id]}.nii.gz"))
            # The finding is off the middle of a crop that reaches the edge of its scan.
            point_mm = (crop.affine @ [*crop.centre, 1])[:3].round(7).tolist() if crop.hounsfield else [None] * 3
            rows.append([case.case_id, name, case.patient, labels.get(case.id), *point_mm])
        write_table(folder / "cases.csv", *with_locked_column(project, COLUMNS, rows))
        record_export(project, f"crops: {len(rows):,} files")
    return len(rows)


def write_masks(project: Project, folder: Path) -> measurement_table.Written:
    """Write each case's outline under the name and on the grid of its crop and, last, `masks.csv`."""
    with filling(project, folder):
        cases, found = measurement_table.measure_all(project)
        stems = file_stems(cases)
        measured = [case for case in cases if case.id in found]
        names = {case.id: f"{stems[case.id]}.nii.gz" for case in measured}
        for case, crop in zip(measured, load_crops(project, measured), strict=True):
            mask = found[case.id].whole_mask(crop.voxels.shape[:3])
            _write_nifti(replace(crop, voxels=mask[..., None].astype(np.uint8)), folder / names[case.id])
        rows = [[*measurement_table.row_of(case, found.get(case.id)), names.get(case.id)] for case in cases]
        write_table(folder / "masks.csv", *with_locked_column(project, [*measurement_table.COLUMNS, "path"], rows))
        record_export(project, f"masks: {len(names):,} files")
    return measurement_table.Written(len(cases), len(cases) - len(names))


def _write_nifti(crop: Crop, path: Path) -> None:
    """Write a crop. SimpleITK takes LPS, and writes the RAS that NIfTI wants as both the qform and the sform."""
    colour = crop.voxels.shape[3] > 1
    image = sitk.GetImageFromArray(crop.voxels if colour else crop.voxels[..., 0], isVector=colour)
    image.SetSpacing(crop.spacing_mm.tolist())
    image.SetDirection((crop.affine[:3, :3] / crop.spacing_mm).ravel().tolist())
    image.SetOrigin(crop.affine[:3, 3].tolist())
    try:
        sitk.WriteImage(image, path)
        # ITK may say nothing when the disk fills.
        sitk.ReadImage(path)
    except RuntimeError:
        raise MedsslError("An image could not be written. Check that the folder's disk has room.") from None

"""Writes the synthetic example of each import format: `python -m sample_data.generate`."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import openpyxl
import SimpleITK as sitk
from numpy.typing import ArrayLike, NDArray
from PIL import Image
from pydicom import Dataset, FileMetaDataset, uid

from medssl.imaging.phantom.nodule import CLASSES, SPACING_MM, make_phantom

N_SLICES = 90
AXIAL = ((1, 0, 0), (0, 1, 0))


def write_series(
    folder: Path, hounsfield: NDArray, positions_mm: NDArray, spacing_mm: Sequence[float], axes: ArrayLike = AXIAL
) -> str:
    """Write one CT file for each slice, and return the series UID. `spacing_mm` is (x, y, thickness)."""

    def new_uid(name: str) -> uid.UID:
        return uid.generate_uid(entropy_srcs=["medssl sample", folder.name, name])

    folder.mkdir(parents=True, exist_ok=True)
    for number, (pixels, position) in enumerate(zip(hounsfield, positions_mm, strict=True)):
        image = Dataset()
        image.file_meta = FileMetaDataset()
        image.SOPClassUID = uid.CTImageStorage
        image.Modality = "CT"
        image.PatientName = "Synthetic^Phantom"
        image.PatientID = "SYNTHETIC-1"
        image.StudyInstanceUID = new_uid("study")
        image.SeriesInstanceUID = new_uid("series")
        image.ImagePositionPatient = np.round(position, 4).tolist()
        image.ImageOrientationPatient = np.ravel(axes).round(6).tolist()
        image.PixelSpacing = np.round(spacing_mm[1::-1], 6).tolist()
        image.SliceThickness = round(float(spacing_mm[2]), 6)
        image.RescaleSlope = 1
        image.RescaleIntercept = -1024
        image.set_pixel_data((pixels + 1024).astype(np.uint16), "MONOCHROME2", 16)
        image.SOPInstanceUID = image.file_meta.MediaStorageSOPInstanceUID = new_uid(str(number))
        image.save_as(folder / f"{number:03}.dcm", enforce_file_format=True)
    return str(new_uid("series"))


def write_csv(path: Path, header: str, rows: Iterable[Sequence[object]]) -> None:
    """Write a small table, whose headings are given with commas between them."""
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, lineterminator="\n").writerows([header.split(","), *rows])


def outcome_rows(ids: Sequence[str], truth: Sequence[int]) -> list[tuple[str, str, str, str]]:
    """Return synthetic diagnoses in a pathologist's words, for most malignant phantoms and few benign ones."""
    rng = np.random.default_rng(1)
    rows = []
    for case_id, label in zip(ids, truth, strict=True):
        if rng.random() >= (0.3, 0.6, 0.9)[label]:
            continue
        words = (["benign"], ["Hamartoma", "Adenocarcinoma", "benign", "pending"], ["Adenocarcinoma", "malignant"])
        diagnosis = str(rng.choice(words[label]))
        source = "synthetic follow-up" if diagnosis == "benign" else "synthetic histology"
        day = f"2024-{rng.integers(1, 13):02}-{rng.integers(1, 29):02}"
        rows.append((case_id, diagnosis, source, "" if diagnosis == "pending" else day))
    return rows


def generate(folder: Path) -> None:
    """Write every example into the folder. They are the same each time."""
    rng = np.random.default_rng(0)
    spacing = SPACING_MM[::-1]
    for name in ("arrays", "nifti", "dicom", "volumes"):
        (folder / name).mkdir(parents=True, exist_ok=True)

    truth = rng.choice(len(CLASSES), N_SLICES, p=(0.5, 0.25, 0.25)).tolist()
    slices = [make_phantom(label, rng).voxels[16, 8:-8, 8:-8] for label in truth]
    np.savez_compressed(folder / "arrays/images.npz", images=np.stack(slices))
    ids = [f"phantom-{number:02}" for number in range(N_SLICES)]
    rows = [(name, f"synthetic-{number // 2:02}", spacing[0]) for number, name in enumerate(ids)]
    write_csv(folder / "arrays/cases.csv", "case_id,patient_id,pixel_spacing_mm", rows)
    write_csv(folder / "arrays/truth.csv", "case_id,label", zip(ids, np.array(CLASSES)[truth], strict=True))
    labelled = np.flatnonzero(rng.random(N_SLICES) < np.array([0.3, 0.5, 0.9])[truth])
    labels = [(ids[number], CLASSES[truth[number]], "simulated reader") for number in labelled]
    write_csv(folder / "arrays/labels.csv", "case_id,label,reader", labels)
    teaching = [(ids[n], CLASSES[truth[n]], f"This phantom was made to be {CLASSES[truth[n]]}.") for n in (0, 3, 4)]
    write_csv(folder / "arrays/practice.csv", "case_id,reference,explanation", teaching)
    write_csv(folder / "arrays/outcomes.csv", "case_id,outcome,source,date", outcome_rows(ids, truth))

    for label, name in enumerate(CLASSES):
        image = sitk.GetImageFromArray(make_phantom(label, rng).voxels[6:-6, 12:-12, 12:-12])
        image.SetSpacing(spacing)
        sitk.WriteImage(image, folder / f"nifti/{name}.nii.gz")
    write_csv(
        folder / "nifti/cases.csv",
        "case_id,path,label",
        [(f"phantom-{name}", f"{name}.nii.gz", name) for name in CLASSES],
    )

    scan = make_phantom(2, rng).voxels[8:-8]
    corner = np.array([40.0, -20.0, -150.0])
    series = write_series(folder / "dicom/scan", scan, corner + np.outer(range(len(scan)), (0, 0, spacing[2])), spacing)
    point = corner + np.array(scan.shape[::-1]) // 2 * spacing
    write_csv(folder / "dicom/points.csv", "case_id,series_uid,x_mm,y_mm,z_mm", [("phantom-scan", series, *point)])
    write_csv(folder / "dicom/luna16.csv", "seriesuid,coordX,coordY,coordZ", [(series, *point + 1)])

    book = openpyxl.Workbook()
    book.active.append(["case_id", "path", "x", "y", "z", "coordinates"])
    for name, *marked in (("a.nrrd", -12, -12, 10, "RAS"), ("b.mha", 16, 16, 8, "voxel")):
        image = sitk.GetImageFromArray(make_phantom(2, rng).voxels[8:-8, 16:-16, 16:-16])
        image.SetSpacing(spacing)
        sitk.WriteImage(image, folder / "volumes" / name, useCompression=True)
        book.active.append([f"phantom-{name[0]}", name, *marked])
    book.save(folder / "volumes/cases.xlsx")

    for number, values in enumerate(slices[:4]):
        path = folder / f"pictures/{CLASSES[truth[number]] if number else 'unlabelled'}/{number}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray((values.clip(-1024) + 1024).astype(np.uint16)).save(path)


if __name__ == "__main__":
    generate(Path(__file__).parent)

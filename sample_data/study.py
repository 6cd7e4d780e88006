"""The synthetic files of the worked study in docs/study.md, and the simulated reader who answers its audit."""

import csv
import gzip
from pathlib import Path
from zipfile import ZipFile

import nibabel
import numpy as np
import typer

from medssl.imaging.phantom.nodule import CLASSES, SPACING_MM, make_phantom
from sample_data.generate import write_csv

N_CASES = 400
PREVALENCE = (0.55, 0.25, 0.2)
CHANCE_OF_A_LABEL = (0.1, 0.3, 0.7)
READER = "simulated reader"

app = typer.Typer(help=__doc__, add_completion=False)


def true_classes() -> dict[str, int]:
    """Return each case's class, as an index into `CLASSES`. They are the same each time."""
    classes = np.random.default_rng(0).choice(len(CLASSES), N_CASES, p=PREVALENCE).tolist()
    return {f"nodule-{number:03}": label for number, label in enumerate(classes, 1)}


@app.command()
def write(folder: Path) -> None:
    """Write scans.zip, nodules.csv and labels.csv into the folder."""
    folder.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(1)
    spacing_mm = SPACING_MM[::-1]
    # NIfTI's coordinates are RAS, and a phantom's axes run towards the left and the back.
    affine = np.diag([*spacing_mm, 1]) * [-1, -1, 1, 1]
    nodules = []
    labels = []
    with ZipFile(folder / "scans.zip", "w") as scans:
        for case_id, label in true_classes().items():
            voxels = make_phantom(label, rng).voxels.T
            patient = case_id.replace("nodule", "synthetic")
            path = f"{patient}.nii.gz"
            scans.writestr(path, gzip.compress(nibabel.Nifti1Image(voxels, affine).to_bytes(), compresslevel=1))
            point_mm = np.array(voxels.shape) // 2 * spacing_mm
            nodules.append((case_id, patient, path, *point_mm))
            if rng.random() < CHANCE_OF_A_LABEL[label]:
                labels.append((case_id, CLASSES[label], READER))
    write_csv(folder / "nodules.csv", "case_id,patient_id,path,x_mm,y_mm,z_mm", nodules)
    write_csv(folder / "labels.csv", "case_id,label,reader", labels)


@app.command()
def answer(table: Path) -> None:
    """Fill in a table from `medssl round --out` with each case's true class."""
    truth = true_classes()
    with table.open(newline="", encoding="utf-8") as file:
        case_ids = [row["case_id"] for row in csv.DictReader(file)]
    write_csv(table, "case_id,label,reader", [(case_id, CLASSES[truth[case_id]], READER) for case_id in case_ids])


if __name__ == "__main__":
    app()

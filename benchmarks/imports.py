"""Importing: crops beside SimpleITK's series reader, memory against the number of scans, size, and refusals."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
import zipfile
from collections.abc import Callable
from pathlib import Path

import nibabel
import numpy as np
import psutil
import pydicom
import SimpleITK as sitk
from numpy.typing import NDArray
from PIL import Image

from medssl.errors import MedsslError
from medssl.imaging.crop import CROP_SIZE_MM
from medssl.store.project import Project
from medssl.tables import read_table, write_table
from medssl.workflows.importing.case_import import import_cases
from medssl.workflows.sources.source import Source
from support.processes import cost_of

REPEATS = 9
N_CASES = 100_000


def cutting(data: Path, folder: Path) -> None:
    """Time four crops from one scan, headers included. The readers take turns, so that noise falls on both."""
    table = read_table(data / "nodules.csv")

    def medssl() -> list:
        return list(Source(table, data, folder, None))

    def simpleitk() -> list:
        scan = sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder)))
        reach = [round(CROP_SIZE_MM / 2 / step) for step in scan.GetSpacing()]
        points = ([row.number(f"{axis}_mm") for axis in "xyz"] for row in table.rows)
        centres = map(scan.TransformPhysicalPointToIndex, points)
        return [scan[[slice(c - r, c + r + 1) for c, r in zip(centre, reach, strict=True)]] for centre in centres]

    def seconds(cut: Callable[[], list]) -> NDArray:
        started = np.array([time.perf_counter(), time.process_time()])
        assert len(cut()) == len(table.rows)
        return np.array([time.perf_counter(), time.process_time()]) - started

    ours, theirs = np.median([(seconds(medssl), seconds(simpleitk)) for _ in range(REPEATS)], axis=0)
    for clock, a, b in zip(("wall", "CPU"), ours, theirs, strict=True):
        print(f"4 DICOM crops, {clock:4}: medssl {a:.3f} s, SimpleITK {b:.3f} s: {b / a:.1f} times as fast")


def command(title: str, n_cases: int, scratch: Path, *arguments: object) -> None:
    """Time `medssl import` into a new project, in a process of its own. Time and memory include its decoder."""
    project = Project.create(Path(tempfile.mkdtemp(dir=scratch)), ["benign", "malignant"])
    line = [sys.executable, "-m", "medssl", "import", str(project.folder), *map(str, arguments)]
    with psutil.Popen(line, stdout=subprocess.PIPE, text=True) as process:
        cost = cost_of(process)
        assert f"Imported {n_cases:,} cases" in process.stdout.read()
    print(f"{title:28}{cost}", flush=True)
    project.database.engine.dispose()
    shutil.rmtree(project.folder)


def memory(data: Path, folder: Path, scratch: Path) -> None:
    """Import copies of the scan under other UIDs, with four nodules each. Slices far from them have no pixels."""
    rows = [row.cells for row in read_table(data / "nodules.csv").rows]
    uid = rows[0]["series_uid"]
    depths = np.array([float(row["z_mm"]) for row in rows])
    slices = []
    for path in sorted(folder.glob("*.dcm")):
        near = np.abs(depths - pydicom.dcmread(path).ImagePositionPatient[2]).min() < CROP_SIZE_MM / 2 + 5
        slices.append(path.read_bytes()[: None if near else -(512 * 512 * 2)])
    top = scratch / "scans"
    lines = []
    for copy in range(1, 41):
        (top / str(copy)).mkdir(parents=True)
        new_uid = f"{uid[:-3]}{copy:03}"
        for number, content in enumerate(slices):
            (top / f"{copy}/{number}").write_bytes(content.replace(uid.encode(), new_uid.encode()))
        # Each point is moved a little, since crops that are alike are stored once.
        for row in rows:
            point = [float(row["x_mm"]) + copy / 100, float(row["y_mm"]), float(row["z_mm"])]
            lines.append([f"{row['case_id']}-{copy}", new_uid, *point])
        if copy in (10, 40):
            write_table(table := scratch / "points.csv", ["case_id", "series_uid", "x_mm", "y_mm", "z_mm"], lines)
            command(f"{copy} scans", len(lines), scratch, table, "--images", top)
    shutil.rmtree(top)


def many(data: Path, scratch: Path) -> None:
    """Import real slices, repeated, each with its number written into two pixels. A tenth have labels."""
    images = np.resize(np.load(data / "images.npz")["images"], (N_CASES, 71, 71))
    images[:, 0, 0], images[:, 0, 1] = np.divmod(np.arange(N_CASES), 1000)
    np.save(scratch / "images.npy", images)
    rows = ((f"case-{n}", f"patient-{n // 3}", 0.7, "" if n % 10 else "benign") for n in range(N_CASES))
    write_table(table := scratch / "cases.csv", ["case_id", "patient_id", "pixel_spacing_mm", "label"], rows)
    command(f"{N_CASES:,} CT slices, .npy", N_CASES, scratch, table, "--images", scratch / "images.npy")
    (scratch / "images.npy").unlink()
    (scratch / "pictures").mkdir()
    for number, image in enumerate(np.load(data.parent / "blood/images.npz")["images"][:1000]):
        Image.fromarray(image).save(first := scratch / f"pictures/{number}.png")
        for copy in range(number + 1000, N_CASES, 1000):
            first.with_stem(str(copy)).hardlink_to(first)
    command(f"{N_CASES:,} PNG files", N_CASES, scratch, scratch / "pictures")


def refusals(scratch: Path) -> None:
    """Time the refusal of files that are too large, or that point outside their archive."""
    with zipfile.ZipFile(scratch / "bomb.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.dcm", bytes(300 * 2**20))
    with zipfile.ZipFile(scratch / "escape.zip", "w") as archive:
        archive.writestr("../a.png", b"")
    header = nibabel.Nifti1Header()
    header.set_data_shape([30_000] * 3)
    (scratch / "giant.nii").write_bytes(header.binaryblock + bytes(4))
    Image.new("1", (20_000, 20_000)).save(scratch / "giant.png")
    project = Project.create(scratch / "refusing", ["benign", "malignant"])
    for name in ("bomb.zip", "escape.zip", "giant.nii", "giant.png"):
        started = time.perf_counter()
        try:
            cause = import_cases(project, scratch / name).left_out[0].cause
        except MedsslError as error:
            cause = str(error)
        print(f"{name:12}{(time.perf_counter() - started) * 1000:5.0f} ms  {cause}")


def main() -> None:
    """Run every measurement in a temporary folder."""
    parser = argparse.ArgumentParser(description=__doc__)
    default = os.environ.get("MEDSSL_TEST_DATA")
    parser.add_argument("data", type=Path, nargs="?" if default else None, default=default, help="The benchmark data.")
    data = parser.parse_args().data
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        shutil.unpack_archive(data / "scans/LIDC-IDRI-0003.zip", scratch)
        cutting(data / "scans", scratch / "LIDC-IDRI-0003")
        refusals(scratch)
        memory(data / "scans", scratch / "LIDC-IDRI-0003", scratch)
        many(data / "lidc2d", scratch)


if __name__ == "__main__":
    main()

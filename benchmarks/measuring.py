"""The segmenter against the radiologists' outlines and diameters, and the speed of measuring and predicting."""

# The phantoms are those of the scale benchmark, so that the two can be compared.
# ruff: noqa: TID251

import argparse
import subprocess
import sys
import tempfile
import time
import zlib
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray

import medssl
from benchmarks.scale.simulation import Pool
from medssl.imaging.crop import Crop
from medssl.imaging.phantom.nodule import CLASSES, SPACING_MM
from medssl.store.project import Project
from medssl.workflows.benchmark.datasets import load_dataset
from medssl.workflows.cases.outlining import measure_crops
from medssl.workflows.runs import reporting
from medssl.workflows.runs.models import Model
from support.monai_scoring import MonaiScorer

# An outline with less Dice than this has missed the nodule.
MISS = 0.3
SMALL_MM = 6
N_TIMED = 100
N_TRAINED = 200
STEPS = 40
N_FOR_PEER = {2: 4_000, 3: 400}


def score(folder: Path) -> tuple[pd.DataFrame, Sequence[Crop]]:
    """Measure every nodule in the folder. Return a row for each, beside the radiologists' figures, and the crops."""
    data = load_dataset(folder)
    found = list(measure_crops(data.crops))
    table = pd.read_csv(folder / "truth.csv", index_col="case_id").loc[data.case_ids]
    # The phantoms were developed while looking at the results on this third of the patients.
    table["developed_on"] = [zlib.crc32(patient.encode()) % 3 == 0 for patient in data.patients]
    table["long_axis_mm"] = [each.long_axis_mm for each in found]
    table["unsure"] = [each.doubt is not None for each in found]
    if (folder / "masks.npz").is_file():
        masks = np.load(folder / "masks.npz")["masks"]
        ours = np.array([each.whole_mask(masks.shape[1:]) for each in found])
        table["dice"] = 2 * (ours & masks).sum(axis=(1, 2, 3)) / (ours.sum(axis=(1, 2, 3)) + masks.sum(axis=(1, 2, 3)))
        table["our_volume_mm3"] = [each.volume_mm3 for each in found]
    return table, data.crops


def summarise(table: pd.DataFrame) -> dict[str, float]:
    """Return the figures of some nodules."""
    errors_mm = table.long_axis_mm - table.diameter_mm
    figures = {
        "nodules": len(table),
        "median error, mm": errors_mm.abs().median(),
        "median bias, mm": errors_mm.median(),
        "small by medssl": (table.long_axis_mm < SMALL_MM).sum(),
        "small by radiologists": (table.diameter_mm < SMALL_MM).sum(),
        "unsure": table.unsure.mean(),
    }
    if "dice" in table:
        figures["Dice"] = table.dice.mean()
        figures["misses"] = (table.dice < MISS).mean()
        figures["r of log volumes"] = np.corrcoef(np.log(table.our_volume_mm3), np.log(table.volume_mm3))[0, 1]
    return figures


def milliseconds_each(crops: Sequence[Crop]) -> tuple[float, float]:
    """Return the time to measure a crop by itself, and as one of many."""
    started = time.perf_counter()
    for crop in crops:
        next(measure_crops([crop]))
    between = time.perf_counter()
    list(measure_crops(crops))
    return 1000 * (between - started) / len(crops), 1000 * (time.perf_counter() - between) / len(crops)


def print_accuracy(folder: Path) -> None:
    """Print the figures of all the nodules and of each kind, and the time to measure one."""
    torch.set_num_threads(1)
    table, crops = score(folder)
    groups = {
        "all": table,
        "developed on": table[table.developed_on],
        "other patients": table[~table.developed_on],
        "sure": table[~table.unsure],
        "unsure": table[table.unsure],
        "under 6 mm": table[table.diameter_mm < 6],
        "6 to 15 mm": table[table.diameter_mm.between(6, 15)],
        "over 15 mm": table[table.diameter_mm > 15],
    }
    if "dice" in table:
        groups["ground glass"] = table[table.texture_mean <= 2]
        groups["outlined by all four"] = table[table.n_readers == 4]
    print(pd.DataFrame({name: summarise(part) for name, part in groups.items()}).T.round(3).to_string())
    alone, among_many = milliseconds_each(crops[:N_TIMED])
    print(f"One nodule takes {alone:.1f} ms by itself, and {among_many:.1f} ms as one of many.")


def time_prediction(n_cases: int, dims: int, scratch: Path) -> dict[str, dict[str, float]]:
    """Return the rows of the table for so many phantoms. The peer scores only the first of them."""
    pool = Pool.draw(n_cases, is_3d=dims == 3)
    pool.write_files(scratch)
    grids = medssl.ct_grids(pool.images, SPACING_MM[1], SPACING_MM[0])
    classifier = _train(pool, grids, scratch)
    predict = "predict project cases.csv --images images.npy --out predicted.csv"
    command_seconds = _seconds(lambda: _run(predict, scratch))
    call_seconds = _seconds(lambda: classifier.predict_proba(grids))

    ensemble = Model.load(reporting.require_published(Project.open(scratch / "project")).folder, "cpu").ensemble
    peer = MonaiScorer(ensemble)
    n_peer = min(n_cases, N_FOR_PEER[dims])
    # This also warms the peer up.
    difference = np.abs(peer.logits_of_grids(grids[:N_TIMED]) - ensemble.logits(torch.tensor(grids[:N_TIMED, None])))
    print(
        f"In {dims}D, the peer's logits of {len(ensemble.networks)} networks differ by {difference.max():.0e} at most."
    )
    crops = partial(peer.logits_of_crops, pool.images[:n_peer], list(SPACING_MM[-dims:]))
    peer_of_crops = min(_seconds(partial(crops, n_workers)) for n_workers in (0, 2))
    peer_of_grids = _seconds(lambda: peer.logits_of_grids(grids[:n_peer]))

    def row(seconds: float, peer_seconds: float) -> dict[str, float]:
        return {"seconds": seconds, "cases/s": n_cases / seconds, "MONAI, cases/s": n_peer / peer_seconds}

    cases = f"{n_cases:,} {'volumes' if dims == 3 else 'slices'}"
    return {
        f"predict, {cases}": row(command_seconds, peer_of_crops),
        f"predict_proba, {cases}": row(call_seconds, peer_of_grids),
    }


def _train(pool: Pool, grids: NDArray, scratch: Path) -> "medssl.MNARClassifier":
    """Train a project and a classifier on the first cases, half of them labelled. Few steps make no faster a model."""
    truth = pool.truth[:N_TRAINED]
    labelled = np.arange(len(truth)) % 2 == 0
    np.save(scratch / "first.npy", pool.images[:N_TRAINED])
    first = pd.read_csv(scratch / "cases.csv", nrows=N_TRAINED)
    first.assign(label=np.where(labelled, np.array(CLASSES)[truth], "")).to_csv(scratch / "first.csv", index=False)
    for command in ("init project", "import project first.csv --images first.npy", f"train project --steps {STEPS}"):
        _run(command, scratch)
    return medssl.MNARClassifier(steps=STEPS).fit(grids[:N_TRAINED], np.where(labelled, truth, -1))


def _run(command: str, folder: Path) -> None:
    subprocess.run(
        [sys.executable, "-m", "medssl", *command.split()], cwd=folder, check=True, stdout=subprocess.DEVNULL
    )


def _seconds(call: Callable[[], object]) -> float:
    started = time.perf_counter()
    call()
    return time.perf_counter() - started


def main() -> None:
    """Print the accuracy on a folder of real nodules or, without one, the speed of prediction."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", help="The cubes or the lidc2d folder.")
    parser.add_argument("--slices", type=int, default=100_000, help="How many to predict, or 0.")
    parser.add_argument("--volumes", type=int, default=2_000, help="How many to predict, or 0.")
    options = parser.parse_args()
    if options.folder:
        print_accuracy(options.folder)
        return
    rows: dict[str, dict[str, float]] = {}
    for dims, n_cases in ((2, options.slices), (3, options.volumes)):
        if n_cases:
            with tempfile.TemporaryDirectory() as scratch:
                rows |= time_prediction(n_cases, dims, Path(scratch))
    print(pd.DataFrame(rows).T.round(1).to_string())


if __name__ == "__main__":
    main()

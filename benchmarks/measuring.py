"""The segmenter against the radiologists' outlines and diameters, and its speed on one core."""

import argparse
import time
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from medssl.imaging.crop import Crop
from medssl.workflows.benchmark.datasets import load_dataset
from medssl.workflows.cases.outlining import measure_crops

# An outline with less Dice than this has missed the nodule.
MISS = 0.3
SMALL_MM = 6
N_TIMED = 100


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


def main() -> None:
    """Print the figures of all the nodules, and of each kind."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="The cubes or the lidc2d folder.")
    torch.set_num_threads(1)
    table, crops = score(parser.parse_args().folder)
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


if __name__ == "__main__":
    main()

"""Scoring new cases with the published model."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import torch

from medssl.imaging.grid import network_grids
from medssl.learning.ensemble import Ensemble
from medssl.learning.loop import choose_device
from medssl.stats.calibration import Calibration
from medssl.store import cases
from medssl.store.project import Project
from medssl.store.standing import EXCLUDED
from medssl.workflows.reporting import require_published
from medssl.workflows.sources import LeftOut, Source
from medssl.workflows.tables import check_writable, read_table, write_table

CASES_AT_A_TIME = 256


@dataclass(frozen=True)
class Predicted:
    n_cases: int
    left_out: Sequence[LeftOut]


def predict(project: Project, path: Path, out: Path, *, images: Path | None = None) -> Predicted:
    """Write `case_id` and a calibrated `p_<class>` for each usable case of the table at `path`."""
    check_writable(out, path)
    result = require_published(project)
    weights, notes = result.folder.read_arrays("model")
    calibration = Calibration(weights.pop("slope").item(), weights.pop("offsets"))
    model = Ensemble.from_arrays(weights, notes, choose_device("auto"))
    with project.database.reading() as connection:
        source = Source(read_table(path), path.parent, images, cases.kind(connection))
    rows, remaining, classes = [], iter(source), result.report.classes
    while batch := list(islice(remaining, CASES_AT_A_TIME)):
        grids = network_grids((found.crop for _, found in batch), len(batch), model.blueprint.image_shape[-1])
        probabilities = calibration.probabilities(model.logits(torch.from_numpy(grids)))
        # The classes' chances are given that the case is a nodule. Any further column is the chance that it is not.
        probabilities[:, : len(classes)] /= probabilities[:, : len(classes)].sum(axis=1, keepdims=True)
        rows += [[row.text("case_id"), *p] for (row, _), p in zip(batch, probabilities.tolist(), strict=True)]
    if rows:
        write_table(
            out, ["case_id", *(f"p_{name}" for name in [*classes, EXCLUDED][: model.blueprint.n_classes])], rows
        )
    return Predicted(len(rows), source.left_out)

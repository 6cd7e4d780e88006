"""The scores of cases that a run did not hold, in the shape of its own."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from medssl.stats.calibration import Calibration, fit_shared_phi
from medssl.stats.given_scores import LogitMap
from medssl.stats.pool import UNLABELLED, Pool
from medssl.store.folder.results import ResultFolder
from medssl.store.metadata import history


def from_logits(
    own: dict[str, NDArray], pool: Pool, calibration: Calibration, numbers: Sequence[int], logits: NDArray
) -> dict[str, NDArray]:
    """Return new cases' arrays, with none marked as extrapolated. `own` and `pool` are the run's."""
    corrected = calibration.probabilities(logits)
    return {
        "numbers": np.array(numbers, own["numbers"].dtype),
        "labels": np.full(len(numbers), UNLABELLED),
        "corrected": pool.among_real(corrected),
        "uncorrected": pool.among_real(fit_shared_phi(own["logits"], pool).calibration.probabilities(logits)),
        # Nobody has passed these over yet, so having no label says nothing about them.
        "if_unlabelled": corrected,
        "excluded": corrected[:, pool.n_real_classes :],
        "extrapolated": np.zeros(len(numbers), bool),
    }


def from_columns(
    folder: ResultFolder, own: dict[str, NDArray], pool: Pool, columns: Sequence[str], numbers: Sequence[int]
) -> dict[str, NDArray]:
    """Apply the calibration of a run on columns of scores to those of these cases that have the scores today."""
    saved = folder.read_arrays("cases", ("slope", "offsets", "logit_map"))[0]
    metadata = folder.project.database.read(history.present)
    cells = {number: [metadata.get(number, {}).get(name) for name in columns] for number in numbers}
    rows = {number: row for number, row in cells.items() if all(isinstance(cell, int | float) for cell in row)}
    scores = np.array(list(rows.values()), float).reshape(-1, len(columns))
    logits = LogitMap(*saved["logit_map"].tolist()).logits(scores, pool.n_classes)
    return from_logits(own, pool, Calibration(saved["slope"].item(), saved["offsets"]), list(rows), logits)

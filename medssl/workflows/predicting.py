"""Scoring new cases with the published model."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from medssl.store.project import Project
from medssl.store.standing import EXCLUDED
from medssl.workflows.models import CASES_AT_A_TIME, Model
from medssl.workflows.reporting import require_published
from medssl.workflows.sources import LeftOut, Source
from medssl.workflows.tables import check_writable, write_table


@dataclass(frozen=True)
class Predicted:
    n_cases: int
    left_out: Sequence[LeftOut]


def predict(project: Project, path: Path | str, out: Path, *, images: Path | str | None = None) -> Predicted:
    """Write `case_id` and a calibrated `p_<class>` for each usable case at `path`, as an import reads it."""
    project.require("researcher")
    check_writable(out, Path(path))
    result = require_published(project)
    model = Model.load(result.folder)
    with Source.open(project, path, images, with_labels=False) as source:
        rows, remaining, classes = [], iter(source), result.report.classes
        while batch := list(islice(remaining, CASES_AT_A_TIME)):
            probabilities = model.calibration.probabilities(model.logits([found.crop for _, found in batch]))
            # The classes' chances are given that the case is a nodule. Any further column is the chance that it isn't.
            probabilities[:, : len(classes)] /= probabilities[:, : len(classes)].sum(axis=1, keepdims=True)
            rows += [[row.text("case_id"), *p] for (row, _), p in zip(batch, probabilities.tolist(), strict=True)]
    if rows:
        write_table(
            out,
            ["case_id", *(f"p_{name}" for name in [*classes, EXCLUDED][: model.ensemble.blueprint.n_classes])],
            rows,
        )
    return Predicted(len(rows), source.left_out)

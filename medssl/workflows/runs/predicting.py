"""Scoring new cases with the published model."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from medssl.store.consensus import EXCLUDED
from medssl.store.project import Project
from medssl.tables import Layout, check_writable, write_table
from medssl.workflows.runs.models import CASES_AT_A_TIME, Model
from medssl.workflows.runs.reporting import extrapolated_cells, require_published
from medssl.workflows.sources.source import RowNote, Source


@dataclass(frozen=True)
class Predicted:
    """How many cases were scored and extrapolated, and the rows that could not be used."""

    n_cases: int
    n_extrapolated: int
    left_out: Sequence[RowNote]


def predict(
    project: Project, path: Path | str, out: Path, *, images: Path | str | None = None, layout: Layout | None = None
) -> Predicted:
    """Write `case_id`, a calibrated `p_<class>` and `extrapolated` for each usable case at `path`."""
    project.require("researcher")
    check_writable(out, Path(path))
    result = require_published(project)
    model = Model.load(result.folder)
    classes = result.report.classes
    rows: list[list[object]] = []
    with Source.open(project, path, images, with_labels=False, layout=layout) as source:
        remaining = iter(source)
        while batch := list(islice(remaining, CASES_AT_A_TIME)):
            scores = model.score([found.crop for _, found in batch])
            probabilities = model.calibration.probabilities(scores.logits)
            # The classes' chances are given that the case is a nodule. Any further column is the chance that it isn't.
            probabilities[:, : len(classes)] = result.pool.among_real(probabilities)
            marks = extrapolated_cells(result.report, scores.extrapolated)
            for (row, _), p, mark in zip(batch, probabilities.tolist(), marks, strict=True):
                rows.append([row.text("case_id"), *p, mark])
    if rows:
        names = [*classes, EXCLUDED][: model.ensemble.spec.n_classes]
        write_table(out, ["case_id", *(f"p_{name}" for name in names), "extrapolated"], rows)
    return Predicted(len(rows), sum(row[-1] == 1 for row in rows), source.left_out)

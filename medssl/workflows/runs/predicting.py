"""Scoring new cases with a run's model: those in a user's files, and those that are locked or came after the run."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np

from medssl.imaging.crop import Crop
from medssl.learning.batches import map_batches
from medssl.learning.settings import RunSettings
from medssl.learning.tabular.inputs import SideInputs
from medssl.report.scores import require_network
from medssl.store import cases
from medssl.store.consensus import EXCLUDED
from medssl.store.locking import locks
from medssl.store.project import Project
from medssl.tables import Layout, check_writable, write_table
from medssl.workflows.cases.crops import load_crops
from medssl.workflows.runs import later_scores, reporting
from medssl.workflows.runs.inputs import side_inputs
from medssl.workflows.runs.models import CASES_AT_A_TIME, Model, Scores
from medssl.workflows.sources.point_check import IfMirrored, PointWarning
from medssl.workflows.sources.source import RowNote, Source

Key = TypeVar("Key")

# A few batches are held at once, so large crops go fewer to a batch.
BYTES_PER_BATCH = 2**25


@dataclass(frozen=True)
class Predicted:
    """How many cases were scored and extrapolated, the rows that could not be used, and what to check.

    Attributes:
        n_incomplete: Of the extrapolated cases, those that lack a feature's value or an embedding.
    """

    n_cases: int
    n_extrapolated: int
    left_out: Sequence[RowNote]
    remarks: Sequence[RowNote]
    point_warning: PointWarning | None
    n_incomplete: int


def predict(
    project: Project,
    path: Path | str,
    out: Path,
    *,
    images: Path | str | None = None,
    embeddings: Path | None = None,
    layout: Layout | None = None,
    if_mirrored: IfMirrored = "refuse",
    device: str = "auto",
) -> Predicted:
    """Write `case_id`, a calibrated `p_<class>` and `extrapolated` for each usable case at `path`."""
    project.require("researcher")
    check_writable(out, Path(path), embeddings)
    result = reporting.require_published(project)
    require_network(result.report)
    model = Model.load(result.folder, device)
    classes = result.report.classes
    rows: list[list[object]] = []
    n_incomplete = 0
    with Source.open(project, path, images, with_labels=False, layout=layout, if_mirrored=if_mirrored) as source:
        table_inputs = side_inputs.TableInputs.of(model.fusion, source.table, embeddings)

        crops = ((row, found.crop) for row, found in source)
        for table_rows, scores in _scored(model, crops, table_inputs.of_rows):
            n_incomplete += scores.n_incomplete
            probabilities = model.calibration.probabilities(scores.logits)
            # The classes' chances are given that the case is a nodule. Any further column is the chance that it isn't.
            probabilities[:, : len(classes)] = result.pool.among_real(probabilities)
            marks = reporting.extrapolated_cells(result.report, scores.extrapolated)
            for row, p, mark in zip(table_rows, probabilities.tolist(), marks, strict=True):
                rows.append([row.text("case_id"), *p, mark])
    if rows:
        names = [*classes, EXCLUDED][: model.ensemble.spec.n_classes]
        write_table(out, ["case_id", *(f"p_{name}" for name in names), "extrapolated"], rows)
    n_extrapolated = sum(row[-1] == 1 for row in rows)
    return Predicted(len(rows), n_extrapolated, source.left_out, source.remarks, source.point_warning, n_incomplete)


def score_new_cases(project: Project, run_id: int, device: str = "auto") -> None:
    """Add to a finished run's result the probabilities of the cases that it has yet to score."""
    result = reporting.result_of(project, reporting.finished_run(project, run_id))
    folder = result.folder
    own = result.own
    done = reporting.scored_up_to(project, result.run)
    with project.database.reading() as connection:
        last_case = cases.last_number(connection)
        held_out = locks.ever_locked(connection).difference(own["numbers"].tolist())
        after = cases.in_use(connection, after=done)
    new = [case for case in after if case.id > result.run.last_case or case.id in held_out]
    if done == last_case:
        return
    require_network(result.report)
    model = Model.load(folder, device)
    side = side_inputs.of_cases(project, RunSettings.from_json(result.run.settings), new)
    crops = enumerate(load_crops(project, new))
    parts = [scores for _, scores in _scored(model, crops, lambda rows: side.take(np.array(rows)))]
    logits = np.concatenate([own["logits"][:0], *(part.logits for part in parts)])
    scored = later_scores.from_logits(own, result.pool, model.calibration, [case.id for case in new], logits)
    scored["extrapolated"] = np.concatenate([np.zeros(0, bool), *(part.extrapolated for part in parts)])
    if folder.has_arrays(reporting.LATER):
        earlier = folder.read_arrays(reporting.LATER, reporting.PER_CASE)[0]
        # Another worker may have got further meanwhile.
        rows = earlier["numbers"] <= done
        scored = {name: np.concatenate([earlier[name][rows], values]) for name, values in scored.items()}
    if reporting.scored_up_to(project, result.run) < last_case:
        folder.write_arrays(reporting.LATER, scored, {"last_case": str(last_case)})


def _scored(
    model: Model, crops: Iterable[tuple[Key, Crop]], side_of: Callable[[list[Key]], SideInputs]
) -> Iterator[tuple[list[Key], Scores]]:
    """Yield the keys and the scores of one batch of crops after another. `side_of` gives the keys' other inputs."""

    def score(batch: list[tuple[Key, Crop]]) -> tuple[list[Key], Scores]:
        keys = [key for key, _ in batch]
        return keys, model.score([crop for _, crop in batch], side_of(keys))

    return map_batches(score, _in_batches(crops), model.ensemble.device)


def _in_batches(crops: Iterable[tuple[Key, Crop]]) -> Iterator[list[tuple[Key, Crop]]]:
    batch = []
    n_bytes = 0
    for key, crop in crops:
        batch.append((key, crop))
        n_bytes += crop.voxels.nbytes
        if len(batch) == CASES_AT_A_TIME or n_bytes >= BYTES_PER_BATCH:
            yield batch
            batch = []
            n_bytes = 0
    if batch:
        yield batch

"""The published predictions case by case: a list to sort and filter, one case in depth, and doubted labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import scipy
from numpy.typing import NDArray

from medssl.imaging.display import thumbnail
from medssl.imaging.measurement import Measurement
from medssl.jobs import client
from medssl.report.scores import require_network
from medssl.stats.merging import merged_label
from medssl.stats.pool import UNLABELLED
from medssl.store import cases, log, queue
from medssl.store.locking import locks
from medssl.store.project import Project
from medssl.workflows.cases.crops import load_crop, load_crops
from medssl.workflows.cases.measurements import measurements_of
from medssl.workflows.reading import progress
from medssl.workflows.runs import reporting
from medssl.workflows.runs.reporting import Published

Order = Literal["likely", "unlikely", "uncertain", "changed"]
Subset = Literal["all", "unlabelled", "labelled", "new", "extrapolated"]

BLIND = "(to be read blind)"
# A label is doubted where another class is this many times as probable.
DOUBT_ODDS = 5
PICTURE_SIDE = 320
HEAT_COLOUR = (255, 170, 0)


@dataclass(frozen=True)
class CaseFilter:
    """Which cases to list, and in what order. `name` is the class whose probability sorts and filters."""

    name: str
    order: Order = "likely"
    subset: Subset = "all"
    between: tuple[float, float] = (0, 1)
    search: str = ""


@dataclass(frozen=True)
class PredictedCase:
    """A case on the list. Probabilities are by class.

    Attributes:
        corrected: For a case that the run found unlabelled, given that it was.
        offsets: What that knowledge adds to the log-probabilities of any case with this image.
        measurement: None for a picture, and until the case is measured.
    """

    case: int
    case_id: str
    label: str
    thumbnail: NDArray
    corrected: NDArray
    uncorrected: NDArray
    offsets: NDArray
    extrapolated: bool
    measurement: Measurement | None


@dataclass(frozen=True)
class Explanation:
    """A closer look at a case. `held_out` is the fold that never saw its patient, or None if it came after the run."""

    picture: NDArray
    overlay: NDArray
    by_fold: NDArray
    held_out: int | None


def matching(project: Project, result: Published, wanted: CaseFilter) -> NDArray:
    """Return the numbers of the cases that pass a filter, in its order."""
    project.require("researcher")
    scores = result.scores
    k = result.report.classes.index(wanted.name)
    probabilities = reporting.applicable_probabilities(scores)
    numbers = scores["numbers"]
    p = probabilities[:, k]
    keep = (wanted.between[0] <= p) & (p <= wanted.between[1])
    with project.database.reading() as connection:
        if wanted.subset in ("unlabelled", "labelled"):
            keep &= np.isin(numbers, list(result.present_labels(connection)), invert=wanted.subset == "unlabelled")
        if wanted.search:
            keep &= np.isin(numbers, cases.numbers_matching(connection, wanted.search))
    if wanted.subset == "new":
        keep &= numbers > result.run.last_case
    if wanted.subset == "extrapolated":
        keep &= scores["extrapolated"]
    keys = {
        "likely": -p,
        "unlikely": p,
        "uncertain": probabilities.max(axis=1),
        "changed": -np.abs(p - scores["uncorrected"][:, k]),
    }
    return np.asarray(numbers[keep][np.argsort(keys[wanted.order][keep], kind="stable")])


def doubted(project: Project, result: Published) -> NDArray:
    """Return the numbers of the cases whose only answer the model strongly doubts, the most doubted first.

    The uncorrected probability is the one that applies to a case known to be labelled. No outcome is doubted.
    """
    project.require("researcher")
    if result.report.on_outcomes:
        return np.zeros(0, int)
    scores = result.scores
    classes = result.report.classes
    rows = np.flatnonzero((scores["labels"] != UNLABELLED) & (scores["labels"] < len(classes)))
    labels = scores["labels"][rows]
    p = scores["uncorrected"][rows]
    odds = p.max(axis=1) / (p[np.arange(len(rows)), labels] + 1e-12)
    order = np.argsort(-odds)[: (odds >= DOUBT_ODDS).sum()]
    answers = project.database.read(queue.read_once)
    read_once = {number: merged_label(result.report.merge, answer) for number, answer in answers.items()}
    found = zip(scores["numbers"][rows[order]].tolist(), labels[order].tolist(), strict=True)
    return np.array([number for number, label in found if read_once.get(number) == classes[label]], int)


def send_for_second_read(project: Project, numbers: Sequence[int]) -> None:
    """Put cases next in the queue of any other reader who has neither answered them nor seen their predictions."""
    project.require("researcher")
    with project.database.writing() as connection:
        queue.ask_for_second_reads(connection, numbers, project.actor.name)


def n_second_reads(project: Project) -> int:
    """Count the second reads that were asked for and are still to come."""
    project.require("researcher")
    return len(project.database.read(queue.in_doubt))


def predicted_cases(project: Project, result: Published, numbers: Sequence[int]) -> list[PredictedCase]:
    """Return cases to show with their predictions, and note in the log that this reader has seen those."""
    project.require("researcher")
    reporting.note_seen(project, project.actor.name, numbers)
    with project.database.reading() as connection:
        gone = {*cases.numbers_out_of_study(connection), *locks.numbers(connection)}
        found = [cases.get(connection, number) for number in numbers if number not in gone]
        on_outcomes = result.report.on_outcomes
        labels = result.present_labels(connection) if on_outcomes else queue.labels(connection, numbers)
        is_reading = on_outcomes and bool(log.current_answers(connection, reader=project.actor.name, limit=1))
    blind = progress.awaiting(project, project.actor.name, numbers).to_be_read_blind
    measured = measurements_of(project, numbers)
    scores = result.scores
    rows = np.searchsorted(scores["numbers"], [row.id for row in found])
    probabilities = reporting.applicable_probabilities({name: values[rows] for name, values in scores.items()})
    if on_outcomes:
        # A researcher who also reads must not learn even whether such a case has an outcome.
        hidden = blind if is_reading else set()
        is_hidden = np.array([row.id in hidden for row in found], bool)
        probabilities = np.where(is_hidden[:, None], scores["corrected"][rows], probabilities)
    else:
        hidden = blind & labels.keys()
    return [
        PredictedCase(
            case.id,
            case.case_id,
            BLIND if case.id in hidden else _with_merged_class(result, labels.get(case.id, "")),
            thumbnail(crop),
            corrected,
            scores["uncorrected"][row],
            np.log((corrected + 1e-300) / (scores["corrected"][row] + 1e-300)),
            bool(scores["extrapolated"][row]),
            measured.get(case.id),
        )
        for case, crop, row, corrected in zip(found, load_crops(project, found), rows, probabilities, strict=True)
    ]


def picture_of(project: Project, case: int) -> NDArray:
    """Return a case's picture at the size of its saliency map."""
    project.require("researcher")
    return thumbnail(load_crop(project, case), PICTURE_SIDE)


def explain(project: Project, result: Published, case: int, name: str) -> Explanation:
    """Return a case's saliency map and each fold's probabilities, from the worker, which has the networks."""
    project.require("researcher")
    require_network(result.report)
    reply = client.call(project, "explain", result.run.id, case, result.report.classes.index(name)).arrays
    picture = picture_of(project, case)
    heat = scipy.ndimage.zoom(
        reply["saliency"], PICTURE_SIDE / len(reply["saliency"]), order=1, grid_mode=True, mode="nearest"
    )
    overlay = picture + 0.8 * heat[..., None] * (np.array(HEAT_COLOUR) - picture)
    folds = result.own["folds"][result.own["numbers"] == case]
    return Explanation(picture, overlay.astype(np.uint8), reply["by_fold"], int(folds[0]) if len(folds) else None)


def _with_merged_class(result: Published, label: str) -> str:
    merged = merged_label(result.report.merge, label)
    return label if merged == label else f"{label} ({merged})"

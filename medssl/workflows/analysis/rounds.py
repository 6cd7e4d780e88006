"""Audits and learning rounds: planning one, starting it, and closing it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from medssl.errors import MedsslError
from medssl.stats.design import rounds as drawing
from medssl.stats.design.samples import MIN_ANSWERS
from medssl.stats.findings import ROUNDS
from medssl.store import cases, log, queue, rounds
from medssl.store.accounts import audit_log
from medssl.store.database.transactions import Connection
from medssl.store.project import Project
from medssl.tables import check_writable, csv_bytes, write_table
from medssl.workflows.runs.reporting import Published, require_published

MAX_READS = 10_000


@dataclass(frozen=True)
class AuditPlan:
    """What an audit would gain. `widths[n]` is how wide the widest prevalence's interval should be after n reads."""

    widths: NDArray

    @property
    def n_unlabelled(self) -> int:
        """Return how many cases could be drawn."""
        return len(self.widths) - 1

    def reads_for(self, width: float) -> int:
        """Return the fewest reads that should narrow the interval to this width.

        >>> AuditPlan(np.linspace(1, 0, 101)).reads_for(0.205)
        80
        """
        return min(max(int((self.widths > width).sum()), MIN_ANSWERS), self.n_unlabelled)

    def refusal(self, n_reads: int, unit: str = "reads") -> str:
        """Say why a round cannot have this many reads, or nothing if it can."""
        return _refusal(n_reads, self.n_unlabelled, unit)


def plan(project: Project, result: Published) -> AuditPlan | None:
    """Return what audits of each size would gain, or None if every case has a label."""
    project.require("researcher")
    return plan_among(project, result, project.database.read(queue.open_to_rounds))


def plan_among(project: Project, result: Published, waiting: Sequence[int]) -> AuditPlan | None:
    """Return what audits of the cases with these numbers would gain, or None if there are no such cases."""
    if not waiting:
        return None
    report = result.report
    predictions = _predictions(result, project.database.read(cases.last_number))[np.array(waiting) - 1]
    earlier = report.estimates.get(ROUNDS) if not (report.cases_since or report.n_unsampled) else None
    width = max(each.high - each.low for each in earlier.prevalence.values()) if earlier else None
    n_real = (report.n_cases + report.cases_since) * report.real_fraction
    return AuditPlan(drawing.expected_widths(predictions, n_real, len(report.classes), width))


def start(project: Project, kind: drawing.Kind, n_reads: int, *, seed: int | None = None) -> rounds.RoundProgress:
    """Freeze the unlabelled cases with the published predictions, and draw `n_reads` of them for the queue."""
    project.require("researcher")
    result = require_published(project, provisional=True)
    if kind == "learning" and result.report.on_outcomes:
        raise MedsslError(
            "A learning round has readers label what the model is unsure of, and the published model learns from "
            "outcomes. Train with `--target reads` first, or draw cases to follow up with `medssl follow-up`."
        )
    with project.database.writing() as connection:
        if not (waiting := queue.open_to_rounds(connection)):
            raise MedsslError("Every case has a label or is locked, so there is nothing to draw.")
        return draw_round(connection, project, result, kind, waiting, n_reads, np.random.default_rng(seed))


def draw_round(
    connection: Connection,
    project: Project,
    result: Published,
    kind: drawing.Kind,
    waiting: Sequence[int],
    n_draws: int,
    rng: np.random.Generator,
) -> rounds.RoundProgress:
    """Record a round that draws among the `waiting` cases, unless one of its sort is still going."""
    is_follow_up = kind == "follow-up"
    if going := (rounds.open_follow_up if is_follow_up else rounds.open_round)(connection):
        if not going.is_complete:
            raise MedsslError(f"{going.round.title} is still open. Finish it or close it first.")
        rounds.close(connection, going.round.id)
    unit = "cases" if is_follow_up else "reads"
    if refusal := _refusal(n_draws, len(waiting), unit):
        raise MedsslError(refusal)
    frozen = np.isin(np.arange(1, cases.last_number(connection) + 1), waiting)
    predictions = _predictions(result, len(frozen))
    chances = drawing.draw_chances(kind, predictions, frozen, n_draws)
    drawn = (drawing.draw(chances, predictions, frozen, rng) + 1).tolist()
    saved = rounds.FrozenPool(frozen, chances, predictions, list(result.report.members.values()))
    made = rounds.create(connection, project, kind, saved, drawn, log.last_number(connection))
    audit_log.record(connection, project.actor, "started a round", f"{kind} round {made.id}, {n_draws:,} {unit}")
    return rounds.progress(connection, made)


def current(project: Project) -> rounds.RoundProgress | None:
    """Return the open round, if there is one."""
    return project.database.read(rounds.open_round)


def describe(going: rounds.RoundProgress) -> str:
    """Say how far a round has come."""
    if going.round.kind == "follow-up":
        return f"{going.round.title}: {going.n_answered:,} of {going.n_drawn:,} cases have an outcome."
    skipped = f", and {going.n_skipped:,} skipped" if going.n_skipped else ""
    return f"{going.round.title}: {going.n_answered:,} of {going.n_drawn:,} cases answered{skipped}."


def close(project: Project, round_id: int) -> bool:
    """Stop serving a round's cases, and return whether it was open. The draws that it reached still count."""
    project.require("researcher")
    with project.database.writing() as connection:
        return rounds.close(connection, round_id)


def write_cases(project: Project, path: Path) -> int:
    """List the open round's cases for readers who answer outside medssl, and return how many there are."""
    project.require("researcher")
    none_open = "No round is open, so there are no cases to list. Start one with --reads N."
    return write_open_cases(project, current(project), path, none_open)


def write_open_cases(project: Project, going: rounds.RoundProgress | None, path: Path, none_open: str) -> int:
    """Write an open round's cases as a table to fill in, and return how many there are. With no round, say so."""
    project.require("researcher")
    check_writable(path)
    if not going:
        raise MedsslError(none_open)
    header, rows = listed_cases(project, going.round)
    write_table(path, header, rows)
    return len(rows)


def download_cases(project: Project, which: rounds.Round) -> bytes:
    """Return a round's cases as a CSV to fill in."""
    project.require("researcher")
    return csv_bytes(*listed_cases(project, which))


def listed_cases(project: Project, which: rounds.Round) -> tuple[list[str], list[list[str]]]:
    """Return the header and the rows of a table of a round's cases, which an import takes once it is filled in."""
    empty = ["outcome", "source", "date"] if which.kind == "follow-up" else ["label"]
    case_ids = project.database.read(rounds.case_ids, which)
    return ["case_id", *empty], [[case_id, *[""] * len(empty)] for case_id in case_ids]


def _refusal(n_reads: int, n_unlabelled: int, unit: str) -> str:
    """Say why a round cannot have this many reads, or nothing if it can."""
    least = min(MIN_ANSWERS, n_unlabelled)
    most = min(MAX_READS, n_unlabelled)
    return "" if least <= n_reads <= most else f"A round here can have {least:,} to {most:,} {unit}, not {n_reads:,}."


def _predictions(result: Published, last_case: int) -> NDArray:
    """Return a row for every case, with a last column for "not a nodule". A case with no score gets the mean."""
    own = result.scores["if_unlabelled"]
    own = np.pad(own, [(0, 0), (0, len(result.report.classes) + 1 - own.shape[1])]).astype(np.float32)
    predictions = np.tile(own.mean(axis=0), (last_case, 1))
    predictions[result.scores["numbers"] - 1] = own
    return predictions

"""Audits and learning rounds: planning one, starting it, and closing it."""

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
from medssl.store.project import Project
from medssl.tables import check_writable, write_table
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

    def refusal(self, n_reads: int) -> str:
        """Say why a round cannot have this many reads, or nothing if it can."""
        return _refusal(n_reads, self.n_unlabelled)


def plan(project: Project, result: Published) -> AuditPlan | None:
    """Return what audits of each size would gain, or None if every case has a label."""
    project.require("researcher")
    with project.database.reading() as connection:
        waiting = np.array(queue.unlabelled(connection), int)
        last_case = cases.last_number(connection)
    if not len(waiting):
        return None
    report = result.report
    predictions = _predictions(result, last_case)[waiting - 1]
    earlier = report.estimates.get(ROUNDS) if not (report.cases_since or report.n_unsampled) else None
    width = max(each.high - each.low for each in earlier.prevalence.values()) if earlier else None
    n_real = (report.n_cases + report.cases_since) * report.real_fraction
    return AuditPlan(drawing.expected_widths(predictions, n_real, len(report.classes), width))


def start(project: Project, kind: drawing.Kind, n_reads: int, *, seed: int | None = None) -> rounds.RoundProgress:
    """Freeze the unlabelled cases with the published predictions, and draw `n_reads` of them for the queue."""
    project.require("researcher")
    result = require_published(project, provisional=True)
    with project.database.writing() as connection:
        if going := rounds.open_round(connection):
            if not going.is_complete:
                raise MedsslError(f"{going.round.title} is still open. Finish it or close it first.")
            rounds.close(connection, going.round.id)
        frozen = np.isin(np.arange(1, cases.last_number(connection) + 1), queue.unlabelled(connection))
        if not frozen.any():
            raise MedsslError("Every case has a label, so there is nothing to draw.")
        if refusal := _refusal(n_reads, frozen.sum()):
            raise MedsslError(refusal)
        predictions = _predictions(result, len(frozen))
        chances = drawing.draw_chances(kind, predictions, frozen, n_reads)
        drawn = (drawing.draw(chances, predictions, frozen, np.random.default_rng(seed)) + 1).tolist()
        saved = rounds.FrozenPool(frozen, chances, predictions, list(result.report.members.values()))
        made = rounds.create(connection, project, kind, saved, drawn, log.last_number(connection))
        audit_log.record(connection, project.actor, "started a round", f"{kind} round {made.id}, {n_reads:,} reads")
        return rounds.progress(connection, made)


def current(project: Project) -> rounds.RoundProgress | None:
    """Return the open round, if there is one."""
    return project.database.read(rounds.open_round)


def describe(going: rounds.RoundProgress) -> str:
    """Say how far a round has come."""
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
    check_writable(path)
    with project.database.reading() as connection:
        if not (going := rounds.open_round(connection)):
            raise MedsslError("No round is open, so there are no cases to list. Start one with --reads N.")
        case_ids = rounds.case_ids(connection, going.round.id)
    write_table(path, ["case_id", "label"], [[case_id, ""] for case_id in case_ids])
    return len(case_ids)


def _refusal(n_reads: int, n_unlabelled: int) -> str:
    """Say why a round cannot have this many reads, or nothing if it can."""
    least = min(MIN_ANSWERS, n_unlabelled)
    most = min(MAX_READS, n_unlabelled)
    return "" if least <= n_reads <= most else f"A round here can have {least:,} to {most:,} reads, not {n_reads:,}."


def _predictions(result: Published, last_case: int) -> NDArray:
    """Return a row for every case, with a last column for "not a nodule". A case with no score gets the mean."""
    own = result.scores["if_unlabelled"]
    own = np.pad(own, [(0, 0), (0, len(result.report.classes) + 1 - own.shape[1])]).astype(np.float32)
    predictions = np.tile(own.mean(axis=0), (last_case, 1))
    predictions[result.scores["numbers"] - 1] = own
    return predictions

"""Follow-up audits: unverified cases drawn at random, whose outcomes an import then brings. No reader is shown them."""

from pathlib import Path

import numpy as np

from medssl.errors import MedsslError
from medssl.store import outcomes, queue, rounds
from medssl.store.database.transactions import Connection
from medssl.store.locking import locks
from medssl.store.project import Project
from medssl.workflows.analysis.rounds import AuditPlan, draw_round, plan_among, write_open_cases
from medssl.workflows.runs.reporting import Published, require_published


def plan(project: Project, result: Published) -> AuditPlan | None:
    """Return what follow-up audits of each size would gain, or None if every case has an outcome."""
    project.require("researcher")
    return plan_among(project, result, project.database.read(_unverified))


def start(project: Project, n_cases: int, *, seed: int | None = None) -> rounds.RoundProgress:
    """Freeze the unverified cases with the published predictions, and draw `n_cases` of them with equal chances."""
    project.require("researcher")
    result = require_published(project, provisional=True)
    with project.database.writing() as connection:
        if not (waiting := _unverified(connection)):
            raise MedsslError("Every case has an outcome or is locked, so there is nothing to follow up.")
        return draw_round(connection, project, result, "follow-up", waiting, n_cases, np.random.default_rng(seed))


def current(project: Project) -> rounds.RoundProgress | None:
    """Return the follow-up audit that is open, if there is one."""
    project.require("researcher")
    return project.database.read(rounds.open_follow_up)


def write_cases(project: Project, path: Path) -> int:
    """List the open audit's cases that have no outcome yet, and return how many there are."""
    project.require("researcher")
    none_open = "No follow-up audit is open, so there are no cases to list. Start one with --cases N."
    return write_open_cases(project, current(project), path, none_open)


def _unverified(connection: Connection) -> list[int]:
    in_study = {*queue.unlabelled(connection), *queue.labels(connection)}
    return sorted(in_study - outcomes.current(connection).keys() - locks.ever_locked(connection))

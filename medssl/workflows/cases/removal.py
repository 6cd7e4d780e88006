"""Removing a single case that should not be in the project, such as a second mark on one nodule.

It is erased as a withdrawn case is. Nothing is barred, so the nodule can be marked or imported again under a new id.
"""

import unicodedata
from dataclasses import dataclass
from typing import Literal

from medssl.errors import MedsslError
from medssl.store import cases, erasure, outcomes
from medssl.store.accounts import audit_log
from medssl.store.database.transactions import Connection
from medssl.store.project import Project
from medssl.workflows.cases import erasing


@dataclass(frozen=True)
class Removal:
    """What removing a case will do. `n_siblings` counts its patient's other cases, which stay."""

    number: int
    case_id: str
    n_answers: int
    n_siblings: int
    has_outcome: bool

    def facts(self) -> list[str]:
        """Return what the admin is told before confirming."""
        return [
            f"Case: {self.case_id}.",
            f"Readers' answers that go out of use with it: {self.n_answers:,}.",
            *["It has an outcome, which is erased with it."] * self.has_outcome,
            f"Other cases of its patient, which stay: {self.n_siblings:,}.",
            "Finished runs keep their models and figures until you retrain.",
        ]


def look_up(project: Project, case_id: str) -> Removal:
    """Return what removing the case with this id would do."""
    project.require("admin")
    with project.database.reading() as connection:
        in_use = {name: case for name, case in cases.identities(connection).items() if not case.withdrawn_at}
        if not (case := in_use.get(unicodedata.normalize("NFC", case_id.strip()))):
            raise MedsslError("The project has no case with this id. It may have been removed or withdrawn already.")
        n_siblings = sum(other.patient == case.patient for other in in_use.values()) - 1
        has_outcome = outcomes.has_one(connection, case.id)
        return Removal(case.id, case.case_id, erasure.count_answers(connection, case.id), n_siblings, has_outcome)


def state_of(project: Project, number: int) -> Literal["in use", "unerased", "erased"]:
    """Return how far a case's removal has come."""
    project.require("admin")
    case = project.database.read(cases.get, number)
    if not case.withdrawn_at:
        return "in use"
    return "unerased" if case.crop_file else "erased"


def remove(project: Project, number: int) -> None:
    """Erase the case with this number. Doing it again changes nothing."""
    project.require("admin")
    with project.database.writing() as connection:
        take_out(project, connection, number)
    erasing.finish(project)


def take_out(project: Project, connection: Connection, number: int) -> None:
    """Remove a case within the transaction of a workflow that has checked the actor's right to.

    Call `erasing.finish` after the commit. If that never happens, a worker does it.
    """
    if erasure.remove_case(connection, number):
        audit_log.record(connection, project.actor, "removed cases", "1 cases")

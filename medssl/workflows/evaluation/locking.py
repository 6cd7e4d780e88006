"""Locking patients into the test set, and describing it."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from medssl.errors import MedsslError
from medssl.store import cases
from medssl.store.database.transactions import Connection
from medssl.store.locking import locks, looks
from medssl.store.locking.locks import Lock, StudyCase
from medssl.store.locking.looks import Look, LookKind
from medssl.store.project import Project
from medssl.tables import KEY, Faults, Layout, Row, Table, TableError, parse_table
from medssl.wording import counted, first_few
from medssl.workflows.cases.case_names import CaseNames
from medssl.workflows.cases.recognising import patient_pseudonym

MAX_SEED = 2**32 - 1
TIME = "%Y-%m-%d %H:%M"


@dataclass(frozen=True)
class RandomPatients:
    """A fraction of all the study's patients, locked or not. So the same choice again locks nobody else."""

    fraction: float
    seed: int = 0


@dataclass(frozen=True)
class ListedPatients:
    """The patients of a table's `case_id` or, where it has none, its `patient_id`."""

    content: bytes
    layout: Layout


@dataclass(frozen=True)
class WholeImport:
    """The patients of one import."""

    number: int


LockChoice = RandomPatients | ListedPatients | WholeImport


@dataclass(frozen=True)
class LockPlan:
    """What a choice adds to the test set.

    Attributes:
        n_related: Of the `n_cases`, those that were not chosen, but share a patient or an image with one that was.
        n_seen: Of the `n_cases`, those that a run has used.
        n_left: The cases that can still be trained on.
    """

    n_cases: int
    n_patients: int
    n_related: int
    n_seen: int
    n_left: int

    def sentences(self, *, is_done: bool) -> list[str]:
        """Say what locking did, or would do."""
        if not self.n_cases:
            return ["All of these patients are locked already, so nothing changes."]
        opening = "Locked" if is_done else "This would lock"
        found = [f"{opening} {counted(self.n_cases, 'case')} of {counted(self.n_patients, 'patient')}, for good."]
        if self.n_related:
            found.append(f"That includes {self.n_related:,} with the patient or the image of a chosen case.")
        found.append(f"That leaves {counted(self.n_left, 'case')} to train on.")
        if self.n_seen:
            found.append(
                f"Earlier runs have used {self.n_seen:,} of the locked cases, so those runs cannot be tested on the "
                "set. A new run can."
            )
        return found


@dataclass(frozen=True)
class ImportCounts:
    """One import's cases in the study."""

    number: int
    at: datetime
    n_cases: int
    n_locked: int


@dataclass(frozen=True)
class LockedSet:
    """The test set as it stands.

    Attributes:
        n_seen: The cases that a run had used before they were locked.
        n_gone: Further cases that were locked, and have been withdrawn, removed or made practice cases.
    """

    n_cases: int
    n_patients: int
    n_seen: int
    n_gone: int
    locks: Sequence[Lock]
    looks: Sequence[Look]
    imports: Sequence[ImportCounts]

    def count_looks(self, kind: LookKind) -> int:
        """Count the evaluations, or the exports."""
        return sum(look.kind == kind for look in self.looks)

    def sentences(self) -> list[str]:
        """Say how large it is, how often it has been looked at, and what makes it less than clean."""
        if not self.locks:
            return ["No case is locked."]
        found = [f"The locked test set has {counted(self.n_cases, 'case')} of {counted(self.n_patients, 'patient')}."]
        n_times = self.count_looks("evaluation")
        found.append(f"Its log has {counted(n_times, 'evaluation')}." if n_times else "Its log has no evaluation.")
        if n_exports := self.count_looks("export"):
            found.append(f"Its predictions have been exported {counted(n_exports, 'time')}.")
        if self.looks and (n_later := sum(each.n_cases for each in self.locks if each.at > self.looks[0].at)):
            found.append(f"It has gained {counted(n_later, 'case')} since the first look.")
        if self.n_seen:
            found.append(
                f"Runs had used {self.n_seen:,} of its cases before they were locked, so whatever was chosen by "
                "those runs' results is not independent of it."
            )
        if self.n_gone:
            found.append(f"It leaves out {counted(self.n_gone, 'locked case')} that left the study.")
        return found

    def tables(self) -> dict[str, tuple[list[str], list[list[str]]]]:
        """Return the headings and rows of the imports, the locks and the looks, for those that have any rows."""
        imports = [
            [str(each.number), f"{each.at:{TIME}}", f"{each.n_cases:,}", f"{each.n_locked:,}"] for each in self.imports
        ]
        made = [[f"{each.at:{TIME}}", each.actor, f"{each.n_cases:,}", each.choice] for each in self.locks]
        looked = [
            [f"{each.at:{TIME}}", each.actor, each.kind, str(each.run or ""), f"{each.n_cases:,}", each.subject]
            for each in self.looks
        ]
        found = {
            "Imports": (["Import", "Time (UTC)", "Cases", "Locked"], imports),
            "Locks": (["Locked (UTC)", "By", "Cases", "Chosen as"], made),
            "Looks": (["Looked (UTC)", "By", "Kind", "Run", "Cases", "At"], looked),
        }
        return {title: table for title, table in found.items() if table[1]}


def describe(project: Project) -> LockedSet:
    """Return the test set's size and logs, and the imports that could be locked."""
    project.require("researcher")
    with project.database.reading() as connection:
        study = locks.study_cases(connection)
        locked = [case for case in study if case.is_locked]
        n_cases, n_locked = (Counter(case.import_id for case in each) for each in (study, locked))
        times = cases.import_times(connection)
        return LockedSet(
            n_cases=len(locked),
            n_patients=len({case.patient for case in locked}),
            n_seen=sum(case.was_seen for case in locked),
            n_gone=len(locks.ever_locked(connection)) - len(locked),
            locks=locks.every(connection),
            looks=looks.every(connection),
            imports=[ImportCounts(each, times[each], n_cases[each], n_locked[each]) for each in sorted(n_cases)],
        )


def preview(project: Project, choice: LockChoice) -> LockPlan:
    """Return what `lock` would do."""
    project.require("researcher")
    with project.database.reading() as connection:
        study = locks.study_cases(connection)
        chosen = _chosen(connection, project, study, choice)
        return _plan(study, chosen, locks.with_related(connection, chosen))


def lock(project: Project, choice: LockChoice, *, expected: LockPlan | None = None) -> LockPlan:
    """Lock the chosen patients for good.

    Args:
        expected: The preview that somebody agreed to. If the project has changed it since, nothing is locked.
    """
    project.require("researcher")
    with project.database.writing() as connection:
        study = locks.study_cases(connection)
        chosen = _chosen(connection, project, study, choice)
        plan = _plan(study, chosen, set(locks.add(connection, project.actor, chosen, _in_words(choice))))
        if expected and plan.n_cases and plan != expected:
            raise MedsslError("The project has changed since that preview, so nothing was locked. Check it again.")
        return plan


def _plan(study: Sequence[StudyCase], chosen: set[int], added: set[int]) -> LockPlan:
    new = [case for case in study if case.id in added]
    return LockPlan(
        n_cases=len(new),
        n_patients=len({case.patient for case in new}),
        n_related=sum(case.id not in chosen for case in new),
        n_seen=sum(case.was_seen for case in new),
        n_left=sum(not case.is_locked for case in study) - len(new),
    )


def _in_words(choice: LockChoice) -> str:
    if isinstance(choice, RandomPatients):
        return f"a random {100 * choice.fraction:.4g}% of the patients, with seed {choice.seed}"
    return f"import {choice.number}" if isinstance(choice, WholeImport) else "the patients of a table"


def _chosen(connection: Connection, project: Project, study: Sequence[StudyCase], choice: LockChoice) -> set[int]:
    if not study:
        raise MedsslError("The project has no cases yet. Import some first.")
    if isinstance(choice, RandomPatients):
        drawn = _drawn(study, choice)
        return {case.id for case in study if case.patient in drawn}
    if isinstance(choice, ListedPatients):
        return _listed(connection, project, study, choice)
    if not (own := {case.id for case in study if case.import_id == choice.number}):
        known = first_few(sorted({case.import_id for case in study}), 20)
        raise MedsslError(f"The study has no case from import {choice.number}. Its imports are {known}.")
    return own


def _drawn(study: Sequence[StudyCase], choice: RandomPatients) -> set[str]:
    """Order the patients by a hash of the seed and their first case's id, which no label or outcome can sway."""
    if not 0 < choice.fraction < 1:
        raise MedsslError(f"The fraction must be between 0 and 1, such as 0.2, not {choice.fraction:g}.")
    if not 0 <= choice.seed <= MAX_SEED:
        raise MedsslError(f"The seed must be from 0 to {MAX_SEED:,}.")
    first_ids = {case.patient: case.case_id for case in reversed(study)}
    n_drawn = round(choice.fraction * len(first_ids))
    if not 0 < n_drawn < len(first_ids):
        everyone = counted(len(first_ids), "patient")
        raise MedsslError(f"That fraction of {everyone} is {'all' if n_drawn else 'none'} of them. Choose another.")
    order = sorted(first_ids, key=lambda each: hashlib.sha256(f"{choice.seed}\n{first_ids[each]}".encode()).digest())
    return set(order[:n_drawn])


def _listed(connection: Connection, project: Project, study: Sequence[StudyCase], choice: ListedPatients) -> set[int]:
    """Return a table's cases, or refuse it whole: a misspelt id would leave its patient in training unnoticed."""
    faults = Faults()
    table, has_case_ids = _parse(choice, faults)
    names = CaseNames(project, connection)
    by_patient: dict[str, list[int]] = {}
    for case in study:
        by_patient.setdefault(case.patient, []).append(case.id)
    chosen: set[int] = set()

    def read(row: Row) -> None:
        if has_case_ids:
            case = names.case_of(row)
            if case.withdrawn_at:
                raise row.error("this case has been withdrawn or removed")
            chosen.add(case.id)
        elif own := by_patient.get(patient_pseudonym(project, row.text(KEY))):
            chosen.update(own)
        else:
            raise row.error("the study has no case with this patient_id. Import the cases first")

    faults.sift(table.rows, read)
    faults.refuse()
    if not chosen:
        raise MedsslError("The table lists nobody.")
    return chosen


def _parse(choice: ListedPatients, faults: Faults) -> tuple[Table, bool]:
    """Return the table, and whether its key is a case's id. Otherwise it is a patient's."""
    layout = choice.layout
    try:
        return parse_table(choice.content, layout, faults), True
    except TableError as error:
        if error.faults or KEY in layout.columns:
            raise
        refusal = TableError(f"{error} A list of patients needs the heading patient_id.", remedy=error.remedy)
    by_patient = replace(layout, columns={KEY: layout.columns.get("patient_id", "patient_id")})
    try:
        return parse_table(choice.content, by_patient, faults), False
    except TableError as error:
        if error.faults:
            raise
        raise refusal from None

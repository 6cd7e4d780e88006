"""Withdrawing a patient.

One transaction takes their cases out of use and empties what the database holds of them. The erasing from disk
follows, and can be repeated: if it is interrupted, the next withdrawal or a worker finishes it.
"""

import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timedelta

import sqlalchemy as sa

from medssl.errors import MedsslError
from medssl.store import activity, erasure, runs
from medssl.store.cases import known_only_as
from medssl.store.database import now
from medssl.store.project import Project
from medssl.store.results import ResultFolder
from medssl.store.schema.cases import cases
from medssl.store.schema.intake import import_jobs, scans_to_mark
from medssl.store.schema.runs import runs as runs_table
from medssl.workflows import erasing
from medssl.workflows.intake import marking, places, records
from medssl.workflows.pseudonyms import patient_pseudonym

WAYS = {"patient": "Patient id", "case": "Case id", "pseudonym": "Pseudonym"}
N_NAMED = 30


@dataclass(frozen=True)
class Withdrawal:
    """What withdrawing a patient will do, or has done.

    Attributes:
        patient: Their pseudonym.
        runs: Each run whose model learnt from them, with its status.
        alike: Other patients' cases with the same image, scan, file name or id in the header. They may be this one's.
        n_scans: Their scans that wait to be marked.
        n_other_scans: Other uploaded scans that wait to be marked. Every upload goes, since any may hold their files.
        n_imports: Imports in the app that have not ended.
        withdrawn: Whether they are out of use.
        erased: Whether they are gone from the disk too.
    """

    patient: str
    case_ids: list[str]
    runs: dict[int, str]
    alike: list[str]
    n_scans: int
    n_other_scans: int
    n_imports: int
    withdrawn: bool
    erased: bool

    def facts(self) -> list[str]:
        used = ", ".join(f"{run} ({status})" for run, status in self.runs.items())
        facts = [
            f"Cases: {_some(self.case_ids) or 'none'}.",
            f"Runs that used them: {used}. Their models and figures stay as they are, so retrain, and recall any "
            "export made from them."
            if used
            else "No run used them.",
            self.alike
            and f"Other patients' cases with the same image, scan, file name or DICOM patient id: {_some(self.alike)}. "
            "They stay. If they are this person's, withdraw them by case.",
            self.n_scans and f"Their scans waiting to be marked: {self.n_scans:,}.",
            self.n_other_scans and f"Other uploaded scans to mark, to be uploaded again: {self.n_other_scans:,}.",
            self.n_imports and f"Unfinished imports in the app, to be begun again: {self.n_imports:,}.",
        ]
        return [fact for fact in facts if isinstance(fact, str)]


def look_up(project: Project, identifier: str, by: str = "patient") -> Withdrawal:
    """Find a patient by the id that they were imported under, by one of their cases, or by their pseudonym."""
    project.require("admin")
    identifier = unicodedata.normalize("NFC", identifier.strip())
    with project.database.reading() as connection:
        if by == "case":
            patient = connection.scalar(sa.select(cases.c.patient).where(cases.c.case_id == identifier)) or ""
        else:
            patient = patient_pseudonym(project, identifier) if by == "patient" else identifier
            # A table may have given its own id to the patient that a DICOM header names.
            known = {case.patient for case in _known_as(connection, {patient})}
            if len(known) > 1 and patient not in known:
                raise MedsslError(
                    f"The DICOM headers of {len(known):,} of the project's patients have this id. "
                    "Find the patient by the table's id, or by one of their cases."
                )
            patient = known.pop() if len(known) == 1 else patient
        return _survey(project, connection, patient)


def withdraw(project: Project, patient: str) -> Withdrawal:
    """Erase the patient with this pseudonym. Runs that are training on them are cancelled."""
    project.require("admin")
    with project.database.writing() as connection:
        found = _survey(project, connection, patient)
        if not found.withdrawn:
            _take_out_of_use(project, connection, found)
        claimed = set(connection.scalars(sa.select(import_jobs.c.upload)))
    places.erase_unclaimed(project, claimed, older_than_s=-1)
    erasing.finish(project)
    statuses = {run: "cancelled" if status == "running" else status for run, status in found.runs.items()}
    return replace(found, runs=statuses, withdrawn=True, erased=True)


def finish(project: Project) -> None:
    """Erase whatever an interrupted withdrawal or removal has left on the disk."""
    project.require("admin")
    erasing.finish(project)


def count_unerased(project: Project) -> int:
    project.require("admin")
    with project.database.reading() as connection:
        return len(erasure.unerased(connection))


def is_interrupted(project: Project) -> bool:
    stale = sa.exists().where(erasure.UNERASED, cases.c.withdrawn_at < now() - timedelta(minutes=1))
    with project.database.reading() as connection:
        return bool(connection.scalar(sa.select(stale)))


def _take_out_of_use(project: Project, connection: sa.Connection, found: Withdrawal) -> None:
    marking.remove(connection, _scans_of(connection, found.patient), withdrawn=True)
    erasure.withdraw_cases(connection, found.patient)
    marking.remove(connection, _UPLOADED_AND_UNCUT)
    # Nothing says whose names are in an upload, a preview or a list of what was left out.
    records.close(connection, sa.true())
    for job in connection.execute(import_jobs.select().where(import_jobs.c.upload.is_not(None))).all():
        records.release_upload(project, connection, job)
    for run in found.runs:
        runs.update_if_active(connection, run, status="cancelled")
    activity.record(connection, project.actor, "withdrew a patient", f"{len(found.case_ids):,} cases")


_UNCUT = scans_to_mark.c.state.in_(records.UNCUT)
_UPLOADED_AND_UNCUT = _UNCUT & scans_to_mark.c.job.in_(
    sa.select(import_jobs.c.id).where(import_jobs.c.upload.is_not(None))
)


def _scans_of(connection: sa.Connection, patient: str) -> sa.ColumnElement[bool]:
    """A scan to mark has only its header's id, where a table may have given the patient's cases another."""
    keys = known_only_as(connection, cases.c.patient == patient) | {patient}
    scans = connection.execute(sa.select(*scans_to_mark.c["id", "patient", "fingerprint"]))
    return scans_to_mark.c.id.in_([scan.id for scan in scans if keys & {scan.patient, scan.fingerprint}])


def _survey(project: Project, connection: sa.Connection, patient: str) -> Withdrawal:
    def count(table: sa.Table, *conditions: sa.ColumnElement[bool]) -> int:
        return connection.scalar(sa.select(sa.func.count()).select_from(table).where(*conditions)) or 0

    own = connection.execute(cases.select().where(cases.c.patient == patient).order_by(cases.c.id)).all()
    their_scan = _scans_of(connection, patient)
    if not own and not count(scans_to_mark, their_scan):
        raise MedsslError(
            "The project has no such patient. Give the id exactly as the table or the DICOM header had it, "
            "or find the patient by one of their cases."
        )
    same_image = sa.select(cases.c.case_id).where(cases.c.crop_digest.in_([case.crop_digest for case in own]))
    alike = _known_as(connection, {patient, *(key for case in own for key in case.aliases or ())})
    alike += connection.execute(same_image.add_columns(cases.c.patient, cases.c.withdrawn_at))
    withdrawn = all(case.withdrawn_at and not case.removed for case in own)
    withdrawn &= not count(scans_to_mark, their_scan, scans_to_mark.c.state != "withdrawn")
    return Withdrawal(
        patient=patient,
        case_ids=[case.case_id for case in own],
        runs=_runs_that_used(project, connection, own),
        alike=sorted({case.case_id for case in alike if case.patient != patient and not case.withdrawn_at}),
        n_scans=count(scans_to_mark, their_scan, _UNCUT),
        n_other_scans=0 if withdrawn else count(scans_to_mark, ~their_scan, _UPLOADED_AND_UNCUT),
        n_imports=0 if withdrawn else count(import_jobs, import_jobs.c.status.not_in(records.ENDED)),
        withdrawn=withdrawn,
        erased=withdrawn and not any(case.crop_file for case in own),
    )


def _known_as(connection: sa.Connection, keys: set[str]) -> list[sa.Row]:
    """The cases that have one of `keys` as their patient, or among the hashes of their image, scan and header."""
    rows = connection.execute(sa.select(*cases.c["case_id", "patient", "aliases", "withdrawn_at"]).order_by(cases.c.id))
    return [case for case in rows if case.patient in keys or not keys.isdisjoint(case.aliases or ())]


def _runs_that_used(project: Project, connection: sa.Connection, own: Sequence[sa.Row]) -> dict[int, str]:
    """A result lists its cases. A run that is training, or whose list is lost, had all those in use when it began."""
    used = {}
    for run in connection.execute(runs_table.select().order_by(runs_table.c.id)):
        numbers = {
            case.id for case in own if case.id <= run.last_case and run.created_at < (case.withdrawn_at or now())
        }
        if numbers and run.result:
            with suppress(MedsslError):
                numbers &= set(ResultFolder(project, run.result).read_arrays("cases")[0]["numbers"].tolist())
        if numbers and (run.result or run.status == "running"):
            used[run.id] = run.status
    return used


def _some(case_ids: Sequence[str]) -> str:
    more = f" and {len(case_ids) - N_NAMED:,} more" if len(case_ids) > N_NAMED else ""
    return ", ".join(case_ids[:N_NAMED]) + more

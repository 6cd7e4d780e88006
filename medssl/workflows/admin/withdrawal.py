"""Withdrawing a patient.

One transaction takes their cases out of use and empties what the database holds of them. The erasing from disk
follows, and can be repeated: if it is interrupted, the next withdrawal or a worker finishes it.
"""

import unicodedata
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timedelta

import sqlalchemy as sa

from medssl.errors import MedsslError
from medssl.jobs import client
from medssl.store import erasure, import_jobs, runs
from medssl.store.accounts import audit_log
from medssl.store.database.transactions import now
from medssl.store.folder.results import ResultFolder
from medssl.store.project import Project
from medssl.store.schema.cases import cases
from medssl.store.schema.intake import scans_to_mark
from medssl.store.schema.runs import runs as runs_table
from medssl.workflows.cases import erasing, recognising
from medssl.workflows.cases.pseudonyms import patient_pseudonym
from medssl.workflows.importing import places, records
from medssl.workflows.reading import marking

WAYS = {"patient": "Patient id", "case": "Case id", "pseudonym": "Pseudonym"}
N_NAMED = 30
# For the worker to read one upload of the largest size.
SEARCH_S = 900

_UNCUT = scans_to_mark.c.state.in_(import_jobs.UNCUT)


@dataclass(frozen=True)
class Withdrawal:
    """What withdrawing a patient will do, or has done.

    Attributes:
        patient: Their pseudonym.
        runs: Each run whose model learnt from them, with its status.
        alike: Other patients' cases with the same image, scan, file name or id in the header. They may be this one's.
        n_scans: Their scans that wait to be marked.
        n_uploads: The uploads that will be searched for them.
        n_imports: Imports from the server's folders that have not ended.
        withdrawn: Whether they are out of use.
        erased: Whether they are gone from the disk too.
        n_uploads_deleted: The uploads that held them. `n_other_scans` of other patients waited in those to be marked.
    """

    patient: str
    case_ids: list[str]
    runs: dict[int, str]
    alike: list[str]
    n_scans: int
    n_uploads: int
    n_imports: int
    withdrawn: bool
    erased: bool
    n_uploads_deleted: int = 0
    n_other_scans: int = 0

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
            self.n_uploads and f"Uploads to be searched for them: {self.n_uploads:,}. Any that holds them goes whole.",
            self.n_uploads_deleted and f"Uploads deleted because they held this patient: {self.n_uploads_deleted:,}.",
            self.n_other_scans and f"Other scans to mark in those, to be uploaded again: {self.n_other_scans:,}.",
            self.n_imports and f"Unfinished imports from the server's folders, to be begun again: {self.n_imports:,}.",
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


def _search_by_worker(project: Project, upload: str, patient: str) -> bool:
    return "found" in client.call(project, "search_upload", upload, patient, wait_s=SEARCH_S).notes


def withdraw(
    project: Project, patient: str, *, search: Callable[[Project, str, str], bool] = _search_by_worker
) -> Withdrawal:
    """Erase the patient with this pseudonym. Runs that are training on them are cancelled.

    Args:
        search: Says whether an upload holds them. By default a worker looks, as the web process loads no decoder.
    """
    project.require("admin")
    with project.database.writing() as connection:
        recognising.remember_voxels(project, connection, _cases_of(connection, patient))
    holding = [upload for upload in _uploads(project) if search(project, upload, patient)]
    with project.database.writing() as connection:
        found = _survey(project, connection, patient)
        if not found.withdrawn:
            _take_out_of_use(project, connection, found)
        n_other_scans = _give_up_uploads(project, connection, holding)
    for upload in holding:
        places.erase_upload(project, upload)
    erasing.finish(project)
    return replace(
        found,
        runs={run: "cancelled" if status == "running" else status for run, status in found.runs.items()},
        n_uploads=0,
        withdrawn=True,
        erased=True,
        n_uploads_deleted=len(holding),
        n_other_scans=n_other_scans,
    )


def finish(project: Project) -> None:
    """Erase whatever an interrupted withdrawal or removal has left on the disk."""
    project.require("admin")
    records.tidy(project)
    erasing.finish(project)


def count_unerased(project: Project) -> int:
    project.require("admin")
    with project.database.reading() as connection:
        return len(erasure.unerased(connection))


def is_interrupted(project: Project) -> bool:
    stale = sa.exists().where(erasure.UNERASED, cases.c.withdrawn_at < now() - timedelta(minutes=1))
    with project.database.reading() as connection:
        return bool(connection.scalar(sa.select(stale)))


def _uploads(project: Project) -> list[str]:
    """Return the name of every upload on the disk, even one that a killed server left without its import."""
    return [folder.name for folder in (project.folder / places.UPLOADS).glob("*")]


def _take_out_of_use(project: Project, connection: sa.Connection, found: Withdrawal) -> None:
    marking.remove(connection, erasure.scans_of(connection, found.patient), withdrawn=True)
    erasure.withdraw_cases(connection, found.patient)
    records.forget_unsearchable(project, connection)
    for run in found.runs:
        runs.update_if_active(connection, run, status="cancelled")
    audit_log.record(connection, project.actor, "withdrew a patient", f"{len(found.case_ids):,} cases")


def _give_up_uploads(project: Project, connection: sa.Connection, uploads: Collection[str]) -> int:
    """Close these uploads' imports, and return how many scans to mark go with them."""
    jobs = [job for job in import_jobs.with_uploads(connection) if job.upload in uploads]
    waiting = _UNCUT & scans_to_mark.c.job.in_([job.id for job in jobs])
    n_scans = _count(connection, scans_to_mark, waiting)
    marking.remove(connection, waiting)
    records.give_up(project, connection, jobs)
    return n_scans


def _survey(project: Project, connection: sa.Connection, patient: str) -> Withdrawal:
    own = _cases_of(connection, patient)
    their_scan = erasure.scans_of(connection, patient)
    if not own and not _count(connection, scans_to_mark, their_scan):
        raise MedsslError(
            "The project has no such patient. Give the id exactly as the table or the DICOM header had it, "
            "or find the patient by one of their cases."
        )
    same_image = sa.select(cases.c.case_id).where(cases.c.crop_digest.in_([case.crop_digest for case in own]))
    alike = _known_as(connection, {patient, *(key for case in own for key in case.aliases or ())})
    alike += connection.execute(same_image.add_columns(cases.c.patient, cases.c.withdrawn_at))
    withdrawn = all(case.withdrawn_at and not case.removed for case in own)
    withdrawn &= not _count(connection, scans_to_mark, their_scan & (scans_to_mark.c.state != "withdrawn"))
    return Withdrawal(
        patient=patient,
        case_ids=[case.case_id for case in own],
        runs=_runs_that_used(project, connection, own),
        alike=sorted({case.case_id for case in alike if case.patient != patient and not case.withdrawn_at}),
        n_scans=_count(connection, scans_to_mark, their_scan & _UNCUT),
        n_uploads=0 if withdrawn else len(_uploads(project)),
        n_imports=0 if withdrawn else import_jobs.count_unended_without_upload(connection),
        withdrawn=withdrawn,
        erased=withdrawn and not any(case.crop_file for case in own),
    )


def _cases_of(connection: sa.Connection, patient: str) -> Sequence[sa.Row]:
    return connection.execute(cases.select().where(cases.c.patient == patient).order_by(cases.c.id)).all()


def _count(connection: sa.Connection, table: sa.Table, which: sa.ColumnElement[bool]) -> int:
    return connection.scalar(sa.select(sa.func.count()).select_from(table).where(which)) or 0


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

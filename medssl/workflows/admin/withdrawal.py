"""Withdrawing a patient.

One transaction takes their cases out of use and empties what the database holds of them. The erasing from disk
follows, and can be repeated: if it is interrupted, the next withdrawal or a worker finishes it.
"""

import unicodedata
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timedelta

from medssl.errors import MedsslError
from medssl.jobs import client
from medssl.store import cases, erasure, import_jobs, marks, runs
from medssl.store.accounts import audit_log
from medssl.store.database.transactions import Connection, now
from medssl.store.folder.results import ResultFolder
from medssl.store.project import Project
from medssl.wording import first_few
from medssl.workflows.cases import erasing, recognising
from medssl.workflows.importing import places, records

WAYS = {"patient": "Patient id", "case": "Case id", "pseudonym": "Pseudonym"}
N_NAMED = 30
# For the worker to read one upload of the largest size.
SEARCH_S = 900
TIME_TO_ERASE = timedelta(minutes=1)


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
        """Return what the admin is told, before confirming and after."""
        used = ", ".join(f"{run} ({status})" for run, status in self.runs.items())
        facts = [
            f"Cases: {first_few(self.case_ids, N_NAMED) or 'none'}.",
            f"Runs that used them: {used}. Their models and figures stay as they are, so retrain, and recall any "
            "export made from them."
            if used
            else "No run used them.",
            self.alike
            and "Other patients' cases with the same image, scan, file name or DICOM patient id: "
            f"{first_few(self.alike, N_NAMED)}. "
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
            patient = found.patient if (found := cases.identities(connection).get(identifier)) else ""
        else:
            patient = recognising.patient_pseudonym(project, identifier) if by == "patient" else identifier
            # A table may have given its own id to the patient that a DICOM header names.
            known = {case.patient for case in cases.known_as(connection, {patient})}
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
        recognising.remember_voxels(project, connection, cases.of_patient(connection, patient))
    # The search comes first because nothing records that it is owed. Were it to fail once the cases are out of use,
    # a worker would finish the erasing and leave the patient in an upload.
    holding = [upload for upload in _uploads(project) if search(project, upload, patient)]
    with project.database.writing() as connection:
        found = _survey(project, connection, patient)
        if not found.withdrawn:
            erasure.withdraw(connection, patient)
            records.forget_unsearchable(project, connection)
            for run in found.runs:
                runs.update_if_active(connection, run, status="cancelled")
            audit_log.record(connection, project.actor, "withdrew a patient", f"{len(found.case_ids):,} cases")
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
    """Count the cases that are out of use, but may still be on the disk."""
    project.require("admin")
    with project.database.reading() as connection:
        return len(erasure.unerased(connection))


def is_interrupted(project: Project) -> bool:
    """Return whether a case has been out of use for longer than its erasing should have taken."""
    unerased = project.database.read(erasure.unerased)
    return any(case.withdrawn_at and now() - case.withdrawn_at > TIME_TO_ERASE for case in unerased)


def _uploads(project: Project) -> list[str]:
    """Return the name of every upload on the disk, even one that a killed server left without its import."""
    return [folder.name for folder in (project.folder / places.UPLOADS).glob("*")]


def _give_up_uploads(project: Project, connection: Connection, uploads: Collection[str]) -> int:
    """Close these uploads' imports, and return how many scans to mark go with them."""
    jobs = {job.id: job for job in import_jobs.with_uploads(connection) if job.upload in uploads}
    scan_ids = [scan.id for scan in marks.find(connection, import_jobs.UNCUT) if scan.job in jobs]
    marks.remove(connection, scan_ids)
    records.give_up(project, connection, jobs.values())
    return len(scan_ids)


def _survey(project: Project, connection: Connection, patient: str) -> Withdrawal:
    own = cases.of_patient(connection, patient)
    scans = erasure.scans_of(connection, patient)
    if not own and not scans:
        raise MedsslError(
            "The project has no such patient. Give the id exactly as the table or the DICOM header had it, "
            "or find the patient by one of their cases."
        )
    keys = {key for case in own for key in (case.crop_digest, *(case.aliases or ()))}
    alike = cases.known_as(connection, {patient, *keys})
    withdrawn = all(case.withdrawn_at and not case.removed for case in own)
    withdrawn &= all(scan.state == "withdrawn" for scan in scans)
    return Withdrawal(
        patient=patient,
        case_ids=[case.case_id for case in own],
        runs=_runs_that_used(project, connection, own),
        alike=sorted(case.case_id for case in alike if case.patient != patient and not case.withdrawn_at),
        n_scans=sum(scan.state in import_jobs.UNCUT for scan in scans),
        n_uploads=0 if withdrawn else len(_uploads(project)),
        n_imports=0 if withdrawn else import_jobs.count_unended_without_upload(connection),
        withdrawn=withdrawn,
        erased=withdrawn and not any(case.crop_file for case in own),
    )


def _runs_that_used(project: Project, connection: Connection, own: Sequence[cases.Case]) -> dict[int, str]:
    """A result lists its cases. A run that is training, or whose list is lost, had all those in use when it began."""
    used: dict[int, str] = {}
    for run in reversed(runs.recent(connection)):
        numbers = {
            case.id for case in own if case.id <= run.last_case and run.created_at < (case.withdrawn_at or now())
        }
        if numbers and run.result:
            with suppress(MedsslError):
                numbers &= set(ResultFolder(project, run.result).read_arrays("cases")[0]["numbers"].tolist())
        if numbers and (run.result or run.status == "running"):
            used[run.id] = run.status
    return used

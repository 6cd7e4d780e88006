"""Which of a source's cases a project takes, and under what id and patient."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np

from medssl.errors import MedsslError
from medssl.store import cases, runs
from medssl.store.accounts import audit_log
from medssl.store.bulk.staging import OvertakenError, StagedChange
from medssl.store.database.transactions import Connection
from medssl.store.project import Project
from medssl.tables import KEY, Row
from medssl.workflows.cases.crops import load_crops, point_of
from medssl.workflows.cases.near_points import NEAR_MM, SAME_NODULE_MM, NearPoints
from medssl.workflows.cases.recognising import name_alias, patient_pseudonym
from medssl.workflows.cases.shared_ids import SHARED_ID_NOTE, SharedIds
from medssl.workflows.importing.candidates import Candidate, Candidates, Incoming
from medssl.workflows.importing.metadata import Metadata
from medssl.workflows.sources.listing import printable
from medssl.workflows.sources.source import Source

WITHDRAWN = "this case or its patient was withdrawn"
REMOVED = "this case was removed. To bring it back, give it another case_id"
OTHER_IMAGE = "the project has another image under this case_id"
OTHER_PATIENT = "the project has this case under another patient. Only the `medssl import` command can move it"


def check_no_withdrawal(connection: Connection, hashes_before: Collection[str]) -> None:
    """Refuse an import whose cases were screened before the latest withdrawal."""
    if cases.withdrawn_hashes(connection) != hashes_before:
        raise OvertakenError("A patient was withdrawn while this import ran. Nothing was added: run it again.")


class Screening:
    """A screening yields a source's cases, but none that would clash with the project or are a withdrawn patient's.

    Attributes:
        withdrawn_hashes: What withdrawn patients were known by when the import began.
        corrections: The new pseudonym of each stored case that the table gives another patient, by its number.
        made_ids: Where the source has no ids, or the project has a case under another: its name there, and its id.
        n_same: The cases that the project, or an earlier row, has under another id. They are given that id.
    """

    def __init__(
        self,
        project: Project,
        source: Source,
        keep: Sequence[str] = (),
        *,
        use_file_names: bool = False,
        correct_patients: bool = False,
    ) -> None:
        self._project = project
        self._source = source
        self._use_file_names = use_file_names
        self._correct_patients = correct_patients
        self.metadata = Metadata(source.table, keep)
        with project.database.reading() as connection:
            self.withdrawn_hashes = cases.withdrawn_hashes(connection)
            self._present = cases.identities(connection)
            self._aliases = cases.by_case_id(connection, "aliases")
        self._holders = {
            key: name
            for name, stored in self._present.items()
            if not stored.removed
            for key in self._aliases[name] or ()
        }
        # A stored case is one row's nodule at most, and the table's own ids are believed.
        self._unclaimed = self._present.keys() - {row.cells[KEY] for row in source.table.rows}
        self._near_points = NearPoints(project)
        self._shared_ids = SharedIds(project)
        self._candidates = Candidates(project, source.table, self._shared_ids, use_file_names)
        self._new_aliases: dict[int, set[str]] = defaultdict(set)
        self._new_studies: dict[int, str | None] = {}
        self.n_same = 0
        self.corrections: dict[int, str] = {}
        self.made_ids: list[tuple[str, str]] = []

    def __iter__(self) -> Iterator[tuple[Row, Incoming]]:
        names_taken = set()
        ids_taken = set()
        for row, found in self._source:
            candidate = self._candidates.of(row, found, self.metadata.of(row))
            name = candidate.case.case_id
            case = replace(candidate.case, case_id=held) if (held := self._held_as(candidate)) else candidate.case
            if name in names_taken and self._use_file_names:
                self._source.leave_out(row, "another file has the same name but for its suffix")
                continue
            if cause := self._objection(candidate, case.case_id):
                self._source.leave_out(row, cause)
                continue
            if stored := self._present.get(case.case_id):
                self._learn(stored, candidate)
            elif case.case_id not in ids_taken:
                self._flag_if_near(row, candidate)
            if candidate.duplicate_key:
                self._holders.setdefault(candidate.duplicate_key, case.case_id)
            if case.case_id != name or not self._source.table.has_ids:
                self.made_ids.append((row.cells[KEY], case.case_id))
            if candidate.keys and candidate.keys.is_shared and not candidate.patient_in_table:
                self._note_shared_id()
            if self._use_file_names:
                names_taken.add(name)
            ids_taken.add(case.case_id)
            self._unclaimed.discard(case.case_id)
            self.n_same += case.case_id != name
            if stored:
                self.metadata.assign(row, stored.id)
            yield row, case

    @property
    def unused(self) -> tuple[str, ...]:
        """Return the table's columns that are neither read nor kept."""
        used = (KEY, "patient_id", "label", *self.metadata.columns)
        return () if self._source.table.listed else tuple(printable(c) for c in self._source.unread if c not in used)

    def prepare(self, stage: StagedChange) -> None:
        """Refuse an import that a withdrawal has overtaken, or else stage the metadata of stored cases."""
        stage.database.read(check_no_withdrawal, self.withdrawn_hashes)
        self.metadata.stage(stage)

    def finish(self, connection: Connection) -> None:
        """Store what the source has shown about stored cases and patients. Call it once the new cases are added."""
        if self.corrections:
            # A run's folds are by patient, and one that is resumed reads its cases again.
            if runs.under_way(connection):
                raise MedsslError("Patients cannot be corrected while a run is queued or running. Nothing was changed.")
            cases.set_patients(connection, self.corrections)
            audit_log.record(connection, self._project.actor, "corrected patients", f"{len(self.corrections):,} cases")
        if self._source.white:
            cases.set_picture_white(connection, self._source.white)
        cases.add_aliases(connection, self._new_aliases)
        cases.set_studies(connection, self._new_studies)
        if self._shared_ids.split(connection, last_case_before=len(self._present)):
            self._note_shared_id()

    def _note_shared_id(self) -> None:
        if SHARED_ID_NOTE not in self._source.notes:
            self._source.notes.append(SHARED_ID_NOTE)

    def _held_as(self, candidate: Candidate) -> str | None:
        """Return the other id under which the project, or an earlier row, has this case."""
        case = candidate.case
        if (stored := self._present.get(case.case_id)) and not stored.removed:
            return None
        if candidate.duplicate_key in self._holders:
            return self._holders[candidate.duplicate_key]
        if not (candidate.keys and case.scan):
            return None
        same = self._near_points.nearest(
            [candidate.keys.scan], point_of(case.geometry), SAME_NODULE_MM, self._unclaimed
        )
        return same.case_id if same else None

    def _flag_if_near(self, row: Row, candidate: Candidate) -> None:
        if not (candidate.keys and candidate.case.scan):
            return
        # By its slices too, so that a copy of the scan in another format counts.
        of_scan = [candidate.keys.scan, *candidate.keys.slices]
        point_mm = point_of(candidate.case.geometry)
        if near := self._near_points.nearest(of_scan, point_mm, NEAR_MM):
            self._source.remark(
                row,
                f"its point is {near.distance_mm:.1f} mm from that of case {near.case_id} in the same scan. "
                "If they are one nodule, remove one of them",
            )
        self._near_points.add(of_scan, point_mm, candidate.case.case_id)

    def _learn(self, stored: cases.Identity, candidate: Candidate) -> None:
        """Note what a case that comes again adds: another id, or the hashes that format 2 did not keep."""
        case = candidate.case
        keys = candidate.keys
        known = set(self._aliases[stored.case_id] or ())
        aliases = {candidate.crop_alias, *(keys.slices if keys else ())}
        if case.case_id != stored.case_id:
            names = [case.case_id] if self._source.table.has_ids else []
            aliases = {*case.aliases, *(name_alias(self._project, name) for name in names)}
        if aliases - known:
            self._new_aliases[stored.id] |= aliases
        if candidate.patient_in_table:
            if stored.study:
                self._new_studies[stored.id] = None
        elif keys and stored.patient == keys.header_patient and known.isdisjoint({candidate.crop_alias, *keys.slices}):
            self._new_studies[stored.id] = keys.study

    def _objection(self, candidate: Candidate, case_id: str) -> str | None:
        """Return why the case cannot be taken under `case_id`, which is its own or the one that it is held as."""
        case = candidate.case
        stored = self._present.get(case_id)
        if not stored and self._is_another_cases_id(candidate, case_id):
            return OTHER_IMAGE
        if not (stored or self.withdrawn_hashes):
            return None
        patient = patient_pseudonym(self._project, case.patient_id, case_id)
        if not stored:
            return WITHDRAWN if self.withdrawn_hashes & {patient, *candidate.telling} else None
        if stored.withdrawn_at:
            return REMOVED if stored.removed else WITHDRAWN
        if case_id == case.case_id and stored.crop_digest != case.crop_digest and self._differs(stored.id, case):
            return OTHER_IMAGE
        # Only a table moves a case: a header is often the very thing that a table corrected.
        if candidate.patient_in_table and patient != stored.patient:
            if patient in self.withdrawn_hashes:
                return "the table gives this stored case to a withdrawn patient. If that is right, withdraw it too"
            if not self._correct_patients:
                return OTHER_PATIENT
            self.corrections[stored.id] = patient
        return None

    def _is_another_cases_id(self, candidate: Candidate, case_id: str) -> bool:
        """Tell whether an earlier table gave this id to a point that the project holds under another."""
        is_point = self._source.table.has_ids and candidate.case.scan
        return bool(is_point) and name_alias(self._project, case_id) in self._holders

    def _differs(self, number: int, case: Incoming) -> bool:
        """The same image from another format, or another reader of it, differs in the geometry's last digits."""
        with self._project.database.reading() as connection:
            stored = next(load_crops(self._project, [cases.get(connection, number)]))
        return not (
            np.array_equal(stored.voxels, case.crop.voxels)
            and np.allclose(stored.affine, case.crop.affine, rtol=0, atol=1e-3)
            and np.allclose(stored.centre, case.crop.centre, rtol=0, atol=1e-2)
        )

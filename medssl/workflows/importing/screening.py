"""Which of a source's cases a project takes, and under what id and patient."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import sqlalchemy as sa

from medssl.errors import MedsslError
from medssl.imaging.crop import Crop
from medssl.imaging.index import stem
from medssl.store import cases
from medssl.store.folder.crops import digest
from medssl.store.project import Project
from medssl.tables import KEY, Row, Table, column_name, read_each, to_number
from medssl.workflows.cases.crops import geometry_of, load_crops, point_of
from medssl.workflows.cases.near_points import NEAR_MM, SAME_NODULE_MM, NearPoints
from medssl.workflows.cases.pseudonyms import patient_pseudonym
from medssl.workflows.cases.recognising import ScanKeys, crop_alias
from medssl.workflows.cases.shared_ids import SHARED_ID_NOTE, SharedIds, is_placeholder
from medssl.workflows.sources.listing import printable
from medssl.workflows.sources.locating import CaseImage, Scan
from medssl.workflows.sources.source import Source

NEVER_KEPT = ("patient_id", "path", "series_uid")
WITHDRAWN = "this case or its patient was withdrawn"
REMOVED = "this case was removed. To bring it back, give it another case_id"
OTHER_IMAGE = "the project has another image under this case_id"
OTHER_PATIENT = "the project has this case under another patient. Only the `medssl import` command can move it"
_UID = r"\d+(?:\.\d+){4,}"


@dataclass(frozen=True)
class Incoming:
    """A case on its way in.

    Attributes:
        aliases: Keyed hashes of what else the case is known by.
        study: Where the patient is the header's: the pseudonym to take if that id turns out to be shared.
    """

    case_id: str
    patient_id: str | None
    crop: Crop
    label: str | None = None
    kept: dict[str, Any] = field(default_factory=dict)
    scan: Scan | None = None
    synthetic_truth: str | None = None
    aliases: tuple[str, ...] = ()
    study: str | None = None

    @cached_property
    def geometry(self) -> dict[str, Any]:
        return geometry_of(self.crop)

    @cached_property
    def crop_digest(self) -> str:
        return digest(self.crop.voxels, self.geometry)


@dataclass(frozen=True)
class _Candidate:
    """A row's case under the row's own id, and what it is compared with the project by.

    Attributes:
        keys: Of the whole image that it was cut from, if there is one.
        crop_alias: Of its voxels.
        sameness: See `_sameness`.
        patient_in_table: Whether its patient is the table's, and not the header's.
    """

    case: Incoming
    keys: ScanKeys | None
    crop_alias: str
    sameness: str
    patient_in_table: bool

    @property
    def telling(self) -> set[str]:
        """The keys that show it to be a withdrawn patient's, under any id."""
        return {self.case.crop_digest, self.crop_alias, *(self.keys.telling if self.keys else ())}


class Screening:
    """Goes through a source, and leaves out what would clash with the project or bring back a withdrawn patient.

    Attributes:
        barred: What withdrawn patients were known by when the import began.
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
        self._project, self._source = project, source
        self._use_file_names, self._correct_patients = use_file_names, correct_patients
        self._labels = {row.line: row.label(project.answers) for row in source.table.rows}
        self._keep = [column_name(name) for name in keep]
        self._kept = _kept_columns(source.table, self._keep)
        with project.database.reading() as connection:
            self._present, self.barred = cases.identities(connection), cases.barred(connection)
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
        self._new_aliases: dict[int, set[str]] = defaultdict(set)
        self._new_studies: dict[int, str | None] = {}
        self.n_same = 0
        self.corrections: dict[int, str] = {}
        self.made_ids: list[tuple[str, str]] = []

    def __iter__(self) -> Iterator[tuple[Row, Incoming]]:
        taken, admitted = set(), set()
        for row, found in self._source:
            candidate = self._candidate(row, found)
            name = candidate.case.case_id
            case = replace(candidate.case, case_id=held) if (held := self._held_as(candidate)) else candidate.case
            if name in taken and self._use_file_names:
                self._source.leave_out(row, "another file has the same name but for its suffix")
                continue
            if cause := self._objection(candidate, case.case_id):
                self._source.leave_out(row, cause)
                continue
            if stored := self._present.get(case.case_id):
                self._learn(stored, candidate)
            elif case.case_id not in admitted:
                self._flag_if_near(row, candidate)
            if candidate.sameness:
                self._holders.setdefault(candidate.sameness, case.case_id)
            if case.case_id != name or not self._source.table.has_ids:
                self.made_ids.append((row.cells[KEY], case.case_id))
            if candidate.keys and candidate.keys.is_shared and not candidate.patient_in_table:
                self._note_shared_id()
            taken.add(name)
            admitted.add(case.case_id)
            self._unclaimed.discard(case.case_id)
            self.n_same += case.case_id != name
            yield row, case

    @property
    def unused(self) -> tuple[str, ...]:
        """The table's columns that are neither read nor kept."""
        used = (KEY, "patient_id", "label", *self._keep)
        return () if self._source.table.listed else tuple(printable(c) for c in self._source.unread if c not in used)

    def finish(self, connection: sa.Connection) -> None:
        """Store what the source has shown about stored cases and patients. Call it once the new cases are added."""
        cases.add_aliases(connection, self._new_aliases)
        cases.set_studies(connection, self._new_studies)
        if self._shared_ids.split(connection, last_case_before=len(self._present)):
            self._note_shared_id()

    def _note_shared_id(self) -> None:
        if SHARED_ID_NOTE not in self._source.notes:
            self._source.notes.append(SHARED_ID_NOTE)

    def _candidate(self, row: Row, found: CaseImage) -> _Candidate:
        project, table = self._project, self._source.table
        keys = ScanKeys.of(project, found.provenance, self._shared_ids) if found.provenance else None
        content = digest(found.crop.voxels, {}) if keys or found.file or table.listed else ""
        sameness = _sameness(found, content)
        sameness = sameness and project.pseudonym(f"same {sameness}")
        of_crop = crop_alias(project, found.crop.voxels)
        aliases = {of_crop, sameness, *([keys.scan, keys.header_patient, *keys.slices] if keys else ())}
        if not table.has_ids:
            name = row.text(KEY)
            aliases |= {name_alias(project, each) for each in {name, posixpath.basename(name)}}
        in_table = row.optional("patient_id")
        # A table that was filled from the headers has their placeholder.
        if in_table and is_placeholder(in_table):
            in_table = None
        in_header = found.provenance.study_id if found.provenance and keys and keys.is_shared else found.patient_id
        case = Incoming(
            case_id=row.text(KEY) if table.has_ids else self._made_id(row, content),
            patient_id=in_table or in_header,
            crop=found.crop,
            label=self._labels[row.line],
            kept=found.metadata | self._kept.get(row.line, {}),
            scan=found.scan,
            aliases=tuple(sorted(filter(None, aliases))),
            study=keys.study if keys and not in_table else None,
        )
        return _Candidate(case, keys, of_crop, sameness, bool(in_table))

    def _made_id(self, row: Row, content: str) -> str:
        """A file's name may be a patient's, so the id is a keyed hash. It is the same wherever the file is moved."""
        project, name = self._project, row.text(KEY)
        if self._use_file_names:
            # A UID leads to the patient in the PACS, and often names a series' folder or file.
            uids = "|".join(filter(None, [re.escape(row.cells["series_uid"]), _UID]))
            return re.sub(uids, lambda uid: f"uid-{project.pseudonym(f'uid {uid[0]}')[:12]}", stem(name))
        if self._source.table.listed or name == row.cells.get("path"):
            name = f"{row.cells['series_uid'] or stem(posixpath.basename(name))} {content}"
        return f"case-{project.pseudonym(f'id {name}')[:16]}"

    def _held_as(self, candidate: _Candidate) -> str | None:
        """Return the other id under which the project, or an earlier row, has this case."""
        case, keys = candidate.case, candidate.keys
        if (stored := self._present.get(case.case_id)) and not stored.removed:
            return None
        if candidate.sameness in self._holders:
            return self._holders[candidate.sameness]
        if not (keys and case.scan):
            return None
        same = self._near_points.nearest([keys.scan], point_of(case.geometry), SAME_NODULE_MM, self._unclaimed)
        return same.case_id if same else None

    def _flag_if_near(self, row: Row, candidate: _Candidate) -> None:
        case, keys = candidate.case, candidate.keys
        if not (keys and case.scan):
            return
        # By its slices too, so that a copy of the scan in another format counts.
        of_scan, point_mm = [keys.scan, *keys.slices], point_of(case.geometry)
        if near := self._near_points.nearest(of_scan, point_mm, NEAR_MM):
            self._source.remark(
                row,
                f"its point is {near.distance_mm:.1f} mm from that of case {near.case_id} in the same scan. "
                "If they are one nodule, remove one of them",
            )
        self._near_points.add(of_scan, point_mm, case.case_id)

    def _learn(self, stored: sa.Row, candidate: _Candidate) -> None:
        """Note what a case that comes again adds: another id, or the hashes that format 2 did not keep."""
        case, keys = candidate.case, candidate.keys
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

    def _objection(self, candidate: _Candidate, case_id: str) -> str | None:
        """Return why the case cannot be taken under `case_id`, which is its own or the one that it is held as."""
        case, stored = candidate.case, self._present.get(case_id)
        if not stored and self._is_another_cases_id(candidate, case_id):
            return OTHER_IMAGE
        if not (stored or self.barred):
            return None
        patient = patient_pseudonym(self._project, case.patient_id, case_id)
        if not stored:
            return WITHDRAWN if self.barred & {patient, *candidate.telling} else None
        if stored.withdrawn_at:
            return REMOVED if stored.removed else WITHDRAWN
        if case_id == case.case_id and stored.crop_digest != case.crop_digest and self._differs(stored.id, case):
            return OTHER_IMAGE
        # Only a table moves a case: a header is often the very thing that a table corrected.
        if candidate.patient_in_table and patient != stored.patient:
            if patient in self.barred:
                return "the table gives this stored case to a withdrawn patient. If that is right, withdraw it too"
            if not self._correct_patients:
                return OTHER_PATIENT
            self.corrections[stored.id] = patient
        return None

    def _is_another_cases_id(self, candidate: _Candidate, case_id: str) -> bool:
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


def _sameness(found: CaseImage, content: str) -> str:
    """What makes one case under any id: a scan and a voxel of it, or a file's name and image. An array has neither."""
    crop = found.crop
    if found.provenance:
        # Adding 0 makes -0.0 read as 0.0.
        place = (crop.affine.round(2) + 0).tolist(), (np.rint(crop.centre) + 0).tolist()
        return f"{found.provenance.fingerprint} {content} {place}"
    name = found.file and stem(found.file.replace("\\", "/").rpartition("/")[2])
    return f"{name} {content}" if name else ""


def name_alias(project: Project, name: str) -> str:
    """Lets a table of labels name a case by its file, though the project does not hold that name."""
    path = stem(name.replace("\\", "/"))
    return project.pseudonym(f"name {path}")


def _kept_columns(table: Table, columns: Sequence[str]) -> dict[int, dict[str, Any]]:
    """Each line's values. A column of numbers is kept as numbers, unless leading zeros show it to be codes."""
    table.require(*columns)
    for column in columns:
        if column in NEVER_KEPT or (column == KEY and not table.has_ids):
            raise MedsslError(f"{column} cannot be kept: it may identify a patient, so it is never stored as it is.")
    kept: dict[int, dict[str, Any]] = {}
    for column in columns:
        cells = read_each(table.rows, partial(Row.optional, column=column))
        values = {row.line: value for row, value in zip(table.rows, cells, strict=True) if value}
        numeric = all(to_number(text) is not None and not re.match(r"0\d", text) for text in values.values())
        for line, text in values.items():
            kept.setdefault(line, {})[column] = to_number(text) if numeric else text
    return kept

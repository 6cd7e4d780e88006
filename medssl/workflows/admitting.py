"""Which of a source's cases a project takes, and under what id and patient."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from medssl.errors import MedsslError
from medssl.imaging.catalogue import stem
from medssl.imaging.crop import Crop
from medssl.store import cases
from medssl.store.crops import digest
from medssl.store.project import Project
from medssl.workflows.crops import geometry_of, load_crops
from medssl.workflows.listing import printable
from medssl.workflows.pseudonyms import patient_pseudonym, scan_alias
from medssl.workflows.sources import Found, Scan, Source
from medssl.workflows.tables import KEY, Row, Table, column_name, to_number

NEVER_KEPT = ("patient_id", "path", "series_uid")
WITHDRAWN = "this case or its patient was withdrawn"
OTHER_PATIENT = "the project has this case under another patient. Only the `medssl import` command can move it"
_UID = r"\d+(?:\.\d+){4,}"


@dataclass(frozen=True)
class Incoming:
    """`aliases` are keyed hashes of what else the case is known by."""

    case_id: str
    patient_id: str | None
    crop: Crop
    label: str | None = None
    kept: dict[str, Any] = field(default_factory=dict)
    scan: Scan | None = None
    synthetic_truth: str | None = None
    aliases: tuple[str, ...] = ()

    @cached_property
    def geometry(self) -> dict[str, Any]:
        return geometry_of(self.crop)

    @cached_property
    def crop_digest(self) -> str:
        return digest(self.crop.voxels, self.geometry)


class Admission:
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
            aliases = cases.by_case_id(connection, "aliases")
        self._holders = {key: name for name, keys in aliases.items() for key in keys or ()}
        self.n_same = 0
        self.corrections: dict[int, str] = {}
        self.made_ids: list[tuple[str, str]] = []

    def __iter__(self) -> Iterator[tuple[Row, Incoming]]:
        taken = set()
        for row, found in self._source:
            case, marks, sameness = self._incoming(row, found)
            name = case.case_id
            if sameness in self._holders and name not in self._present:
                case = replace(case, case_id=self._holders[sameness])
            if name in taken and self._use_file_names:
                self._source.leave_out(row, "another file has the same name but for its suffix")
            elif cause := self._objection(row, case, marks, renamed=case.case_id != name):
                self._source.leave_out(row, cause)
            else:
                taken.add(name)
                self.n_same += case.case_id != name
                if sameness:
                    self._holders.setdefault(sameness, case.case_id)
                if case.case_id != name or not self._source.table.has_ids:
                    self.made_ids.append((row.cells[KEY], case.case_id))
                yield row, case

    @property
    def unused(self) -> tuple[str, ...]:
        """The table's columns that are neither read nor kept."""
        used = (KEY, "patient_id", "label", *self._keep)
        return () if self._source.table.listed else tuple(printable(c) for c in self._source.unread if c not in used)

    def _incoming(self, row: Row, found: Found) -> tuple[Incoming, set[str], str]:
        """The case; the marks of its scan and its header's patient, which show a withdrawn one; and `_sameness`."""
        project, table = self._project, self._source.table
        name = lasting = row.text(KEY)
        marks = {scan_alias(project, found.fingerprint)} if found.fingerprint else set()
        marks |= {patient_pseudonym(project, found.patient_id, name)} if found.patient_id else set()
        content = digest(found.crop.voxels, {}) if found.fingerprint or found.file or table.listed else ""
        sameness = _sameness(found, content)
        sameness = sameness and project.pseudonym(f"same {sameness}")
        aliases = marks | {sameness} - {""}
        if not table.has_ids:
            file = posixpath.basename(name)
            aliases |= {name_alias(project, each) for each in {name, file}}
            # A file's name may be a patient's, so the id is a keyed hash. It is the same wherever the file is moved.
            if table.listed:
                lasting = f"{row.cells['series_uid'] or stem(file)} {content}"
            if self._use_file_names:
                # A UID leads to the patient in the PACS, and often names a series' folder or file.
                uids = "|".join(filter(None, [re.escape(row.cells["series_uid"]), _UID]))
                name = re.sub(uids, lambda uid: f"uid-{project.pseudonym(f'uid {uid[0]}')[:12]}", stem(name))
            else:
                name = f"case-{project.pseudonym(f'id {lasting}')[:16]}"
        patient_id, kept = row.optional("patient_id") or found.patient_id, found.facts | self._kept.get(row.line, {})
        label, hashes = self._labels[row.line], tuple(sorted(aliases))
        return Incoming(name, patient_id, found.crop, label, kept, found.scan, aliases=hashes), marks, sameness

    def _objection(self, row: Row, case: Incoming, marks: set[str], *, renamed: bool) -> str | None:
        stored = self._present.get(case.case_id)
        if not (stored or self.barred):
            return None
        patient = patient_pseudonym(self._project, case.patient_id, case.case_id)
        if not stored:
            return WITHDRAWN if self.barred & {patient, case.crop_digest, *marks} else None
        if stored.withdrawn_at:
            return WITHDRAWN
        if not renamed and stored.crop_digest != case.crop_digest and self._differs(stored.id, case):
            return "the project has another image under this case_id"
        # Only a table moves a case: a header is often the very thing that a table corrected.
        if row.optional("patient_id") and patient != stored.patient:
            if patient in self.barred:
                return "the table gives this stored case to a withdrawn patient. If that is right, withdraw it too"
            if not self._correct_patients:
                return OTHER_PATIENT
            self.corrections[stored.id] = patient
        return None

    def _differs(self, number: int, case: Incoming) -> bool:
        """The same image from another format, or another reader of it, differs in the geometry's last digits."""
        with self._project.database.reading() as connection:
            stored = next(load_crops(self._project, [cases.get(connection, number)]))
        return not (
            np.array_equal(stored.voxels, case.crop.voxels)
            and np.allclose(stored.affine, case.crop.affine, rtol=0, atol=1e-3)
            and np.allclose(stored.centre, case.crop.centre, rtol=0, atol=1e-2)
        )


def _sameness(found: Found, content: str) -> str:
    """What makes one case under any id: a scan and a voxel of it, or a file's name and image. An array has neither."""
    crop = found.crop
    if found.fingerprint:
        # Adding 0 makes -0.0 read as 0.0.
        place = (crop.affine.round(2) + 0).tolist(), (np.rint(crop.centre) + 0).tolist()
        return f"{found.fingerprint} {content} {place}"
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
        values = {row.line: value for row in table.rows if (value := row.optional(column))}
        numeric = all(to_number(text) is not None and not re.match(r"0\d", text) for text in values.values())
        for line, text in values.items():
            kept.setdefault(line, {})[column] = to_number(text) if numeric else text
    return kept

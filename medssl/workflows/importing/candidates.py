"""From a row and its image to a case: its id, its patient, and the keyed hashes that it is known by."""

import posixpath
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from medssl.imaging.crop import Crop
from medssl.imaging.scan import WholeImage
from medssl.imaging.suffixes import stem
from medssl.store.folder.crops import digest
from medssl.store.project import Project
from medssl.tables import KEY, Row, Table
from medssl.workflows.cases.crops import geometry_of
from medssl.workflows.cases.recognising import ScanKeys, crop_alias, name_alias
from medssl.workflows.cases.shared_ids import SharedIds, is_placeholder
from medssl.workflows.sources.locating import CaseImage, Scan

_UID = r"\d+(?:\.\d+){4,}"


@dataclass(frozen=True)
class Incoming:
    """This is a case on its way into a project.

    Attributes:
        aliases: Keyed hashes of what else the case is known by.
        study: Where the patient is the header's: the pseudonym to take if that id turns out to be shared.
        open_whole: Gives the image of `scan`.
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
    open_whole: Callable[[], WholeImage] | None = None

    @cached_property
    def geometry(self) -> dict[str, Any]:
        """Return where the crop lies, as it is stored."""
        return geometry_of(self.crop)

    @cached_property
    def crop_digest(self) -> str:
        """Return the digest of the crop's voxels and geometry."""
        return digest(self.crop.voxels, self.geometry)


@dataclass(frozen=True)
class Candidate:
    """A candidate is a row's case under the row's own id, with what it is compared with the project by.

    Attributes:
        keys: Of the whole image that it was cut from, if there is one.
        crop_alias: Of its voxels.
        duplicate_key: The same for this case under any id, or empty for an image of an array.
        patient_in_table: Whether its patient is the table's, and not the header's.
    """

    case: Incoming
    keys: ScanKeys | None
    crop_alias: str
    duplicate_key: str
    patient_in_table: bool

    @property
    def telling(self) -> set[str]:
        """Return the keys that show it to be a withdrawn patient's, under any id."""
        return {self.case.crop_digest, self.crop_alias, *(self.keys.telling if self.keys else ())}


@dataclass(frozen=True)
class Candidates:
    """This makes a candidate of each row of one table."""

    project: Project
    table: Table
    shared_ids: SharedIds
    use_file_names: bool

    def of(self, row: Row, found: CaseImage, metadata: dict[str, Any]) -> Candidate:
        """Return a row's case. The table's patient and `metadata` come before the header's."""
        keys = ScanKeys.of(self.project, found.provenance, self.shared_ids.notice) if found.provenance else None
        content = digest(found.crop.voxels, {}) if keys or found.file or self.table.listed else ""
        duplicate_key = _duplicate_key(self.project, found, content)
        of_crop = crop_alias(self.project, found.crop.voxels)
        aliases = {of_crop, duplicate_key, *([keys.scan, keys.header_patient, *keys.slices] if keys else ())}
        if not self.table.has_ids:
            name = row.text(KEY)
            aliases |= {name_alias(self.project, each) for each in {name, posixpath.basename(name)}}
        in_table = row.optional("patient_id")
        # A table that was filled from the headers has their placeholder.
        if in_table and is_placeholder(in_table):
            in_table = None
        in_header = found.provenance.study_id if found.provenance and keys and keys.is_shared else found.patient_id
        case = Incoming(
            case_id=row.text(KEY) if self.table.has_ids else self._made_id(row, content),
            patient_id=in_table or in_header,
            crop=found.crop,
            label=row.label(self.project.answers),
            kept=found.metadata | metadata,
            scan=found.scan,
            aliases=tuple(sorted(filter(None, aliases))),
            study=keys.study if keys and not in_table else None,
            open_whole=found.open_whole,
        )
        return Candidate(case, keys, of_crop, duplicate_key, bool(in_table))

    def _made_id(self, row: Row, content: str) -> str:
        """A file's name may be a patient's, so the id is a keyed hash. It is the same wherever the file is moved."""
        name = row.text(KEY)
        if self.use_file_names:
            # A UID leads to the patient in the PACS, and often names a series' folder or file.
            uids = "|".join(filter(None, [re.escape(row.cells["series_uid"]), _UID]))
            return re.sub(uids, lambda uid: f"uid-{self.project.pseudonym(f'uid {uid[0]}')[:12]}", stem(name))
        if self.table.listed or name == row.cells.get("path"):
            name = f"{row.cells['series_uid'] or stem(posixpath.basename(name))} {content}"
        return f"case-{self.project.pseudonym(f'id {name}')[:16]}"


def _duplicate_key(project: Project, found: CaseImage, content: str) -> str:
    """Hash what makes one case under any id: a scan and a voxel, or a file's name and image. An array has neither."""
    crop = found.crop
    if found.provenance:
        # Adding 0 makes -0.0 read as 0.0.
        place = (crop.affine.round(2) + 0).tolist(), (np.rint(crop.centre) + 0).tolist()
        return project.pseudonym(f"same {found.provenance.fingerprint} {content} {place}")
    name = found.file and stem(found.file.replace("\\", "/").rpartition("/")[2])
    return project.pseudonym(f"same {name} {content}") if name else ""

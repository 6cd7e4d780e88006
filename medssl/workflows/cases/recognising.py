"""The keyed hashes by which a scan, a crop or their patient is known when it comes again."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from numpy.typing import NDArray

from medssl.errors import MedsslError
from medssl.imaging.scan import Provenance, voxel_digest
from medssl.imaging.suffixes import stem
from medssl.store import cases
from medssl.store.database.transactions import Connection
from medssl.store.folder.crops import stored_voxels
from medssl.store.project import Project


@dataclass(frozen=True)
class ScanKeys:
    """What a project knows a whole image by.

    Attributes:
        scan: Of its series UID, or of its file's values.
        slices: Of the voxels of some of its slices.
        header_patient: Of its header's Patient ID, if it has one.
        study: What its patient's pseudonym is if that id is shared.
        is_shared: Whether that id is known to name nobody.
    """

    scan: str
    slices: frozenset[str]
    header_patient: str | None
    study: str | None
    is_shared: bool

    @classmethod
    def of(cls, project: Project, provenance: Provenance, is_shared: Callable[[str], bool]) -> "ScanKeys":
        """Return the keys of an image with this provenance. `is_shared` tells whether a Patient ID names nobody."""
        header_id = provenance.patient_id
        return cls(
            scan=scan_alias(project, provenance.fingerprint),
            slices=frozenset(_voxel_alias(project, digest) for digest in provenance.slice_digests),
            header_patient=patient_pseudonym(project, header_id) if header_id else None,
            study=patient_pseudonym(project, provenance.study_id) if header_id else None,
            is_shared=bool(header_id and is_shared(header_id)),
        )

    @property
    def patient(self) -> str | None:
        """Return the pseudonym of its patient, unless a table says otherwise."""
        return self.study if self.is_shared else self.header_patient

    @property
    def telling(self) -> set[str]:
        """Return the keys that show it to be a withdrawn patient's, if one is among the withdrawn hashes."""
        return {self.scan, *self.slices, *filter(None, [self.patient])}


def patient_pseudonym(project: Project, patient_id: str | None, case_id: str = "") -> str:
    """Return a patient's keyed hash. A case with no patient is its own, and the prefixes keep it from joining one."""
    return project.pseudonym(f"patient {patient_id}" if patient_id else f"case {case_id}")


def scan_alias(project: Project, fingerprint: str) -> str:
    """Return the keyed hash of a scan's fingerprint."""
    return project.pseudonym(f"image {fingerprint}")


def name_alias(project: Project, name: str) -> str:
    """Return the hash by which a table of labels can name a case by its file, whose name the project lacks."""
    path = stem(name.replace("\\", "/"))
    return project.pseudonym(f"name {path}")


def _voxel_alias(project: Project, digest: str) -> str:
    """Return the keyed hash of the digest of a crop's or a slice's voxels."""
    return project.pseudonym(f"voxels {digest}")


def crop_alias(project: Project, voxels: NDArray) -> str:
    """Return the keyed hash of a crop's voxels."""
    return _voxel_alias(project, voxel_digest(voxels))


def remember_voxels(project: Project, connection: Connection, theirs: Sequence[cases.Case]) -> None:
    """Give cases that format 2 imported the hash of their voxels, before a withdrawal erases those.

    A damaged crop must not stand in the way of the withdrawal, and is passed over.
    """
    for case in theirs:
        if case.withdrawn_at:
            continue
        with suppress(MedsslError):
            (voxels,) = stored_voxels(project, [case])
            cases.add_aliases(connection, {case.id: {crop_alias(project, voxels)}})


def remember_scan(connection: Connection, keys: ScanKeys) -> None:
    """Give the cases that format 2 cut from this scan the hashes of its slices and, by their header, its study."""
    older = [case for case in cases.with_aliases(connection, [keys.scan]) if keys.slices.isdisjoint(case.aliases or ())]
    cases.add_aliases(connection, {case.id: keys.slices for case in older})
    cases.set_studies(connection, {case.id: keys.study for case in older if case.patient == keys.header_patient})

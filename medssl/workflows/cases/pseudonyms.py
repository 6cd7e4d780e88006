"""The keyed hashes by which importing, marking and withdrawal all know a patient or a scan."""

from medssl.store.project import Project


def patient_pseudonym(project: Project, patient_id: str | None, case_id: str = "") -> str:
    """Return a patient's keyed hash. A case with no patient is its own, and the prefixes keep it from joining one."""
    return project.pseudonym(f"patient {patient_id}" if patient_id else f"case {case_id}")


def scan_alias(project: Project, fingerprint: str) -> str:
    """Return the keyed hash of a scan's fingerprint."""
    return project.pseudonym(f"image {fingerprint}")


def voxel_alias(project: Project, digest: str) -> str:
    """Return the keyed hash of the digest of a crop's or a slice's voxels."""
    return project.pseudonym(f"voxels {digest}")

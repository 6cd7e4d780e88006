"""The DICOM Patient IDs that many people's studies share, and the parting of those studies."""

from collections.abc import Collection

import sqlalchemy as sa

from medssl.store.database.transactions import insert_if_new
from medssl.store.schema import cases, scans_to_mark, shared_patient_ids

# A withdrawn row keeps its patient, which is what bars them.
_MOVABLE_CASE = cases.c.study.is_not(None) & (cases.c.withdrawn_at.is_(None) | cases.c.removed)
_MOVABLE_SCAN = scans_to_mark.c.study.is_not(None) & (scans_to_mark.c.state != "withdrawn")


def shared_ids(connection: sa.Connection) -> set[str]:
    """Return the pseudonyms of the Patient IDs that are known to be shared."""
    return set(connection.scalars(sa.select(shared_patient_ids.c.pseudonym)))


def with_more_studies_than(connection: sa.Connection, limit: int) -> set[str]:
    """Return the patients, of those named by a header, whose cases and scans to mark come from that many studies."""
    studies = sa.union(
        sa.select(cases.c.patient, cases.c.study).where(_MOVABLE_CASE),
        sa.select(scans_to_mark.c.patient, scans_to_mark.c.study).where(_MOVABLE_SCAN),
    ).subquery()
    query = sa.select(studies.c.patient).group_by(studies.c.patient).having(sa.func.count() > limit)
    return set(connection.scalars(query))


def split_by_study(connection: sa.Connection, pseudonyms: Collection[str]) -> list[int]:
    """Record these ids as shared, make each study under a shared id a patient, and return the cases that moved."""
    if pseudonyms:
        connection.execute(insert_if_new(shared_patient_ids), [{"pseudonym": each} for each in pseudonyms])
    shared = sa.select(shared_patient_ids.c.pseudonym)
    scans = scans_to_mark.update().where(_MOVABLE_SCAN, scans_to_mark.c.patient.in_(shared))
    connection.execute(scans.values(patient=scans_to_mark.c.study))
    moving = cases.update().where(_MOVABLE_CASE, cases.c.patient.in_(shared))
    return list(connection.scalars(moving.values(patient=cases.c.study).returning(cases.c.id)))

"""Every change to the metadata of stored cases. `Case.kept` is the present, and a version's number names a past."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import sqlalchemy as sa

from medssl.store.bulk.staging import StagedChange
from medssl.store.cases import IN_USE, Case
from medssl.store.schema import cases, earlier_metadata, metadata_versions

Values = dict[str, Any]


def version(connection: sa.Connection) -> int:
    """Return the number of the last change, or zero if every case still has what it was imported with."""
    return connection.scalar(sa.select(sa.func.max(metadata_versions.c.version))) or 0


def present(connection: sa.Connection) -> dict[int, Values]:
    """Return the metadata of each case in use, by its number."""
    return {row.id: row.kept for row in connection.execute(sa.select(cases.c.id, cases.c.kept).where(IN_USE))}


def change(stage: StagedChange, before: Mapping[int, Values], after: Mapping[int, Values]) -> None:
    """Stage the metadata in `after` as one new version, unless none differs from `before`.

    Only a stage makes a version, so `before` holds for as long as the stage that it was read in.
    """
    numbers = sorted(number for number, values in after.items() if values != before[number])
    if not numbers:
        return
    new = stage.database.read(version) + 1
    first_cases: dict[str, int] = {}
    for number in numbers:
        for name, _ in before[number].items() ^ after[number].items():
            first_cases.setdefault(name, number)
    stage.insert(metadata_versions, ("version", "name", "first_case"), ((new, *each) for each in first_cases.items()))
    stage.insert(earlier_metadata, ("version", "case", "kept"), ((new, n, json.dumps(before[n])) for n in numbers))
    stage.update(cases, ("id", "kept"), ((number, json.dumps(after[number])) for number in numbers))


def as_of(connection: sa.Connection, found: Sequence[Case], past: int) -> list[Case]:
    """Return the cases with the metadata that they had at a version."""
    later = sa.select(*earlier_metadata.c["case", "kept"]).where(earlier_metadata.c.version > past)
    # A case's first change after that version comes last, and so stays.
    earlier = {row.case: row.kept for row in connection.execute(later.order_by(earlier_metadata.c.version.desc()))}
    return [replace(case, kept=earlier[case.id]) if case.id in earlier else case for case in found]


def changed_since(connection: sa.Connection, past: int, last_case: int) -> list[str]:
    """Return the columns that have changed after a version, for any case up to this number."""
    which = (metadata_versions.c.version > past) & (metadata_versions.c.first_case <= last_case)
    return sorted(connection.scalars(sa.select(metadata_versions.c.name).where(which).distinct()))


def forget(connection: sa.Connection, names: Collection[str]) -> set[str]:
    """Take columns out of every past version, and return those that were in any."""
    found: set[str] = set()
    rewritten = []
    for row in connection.execute(earlier_metadata.select()):
        if held := row.kept.keys() & names:
            found |= held
            kept = {name: value for name, value in row.kept.items() if name not in held}
            rewritten.append({"of_version": row.version, "of_case": row.case, "kept": kept})
    if rewritten:
        update = earlier_metadata.update().filter_by(version=sa.bindparam("of_version"), case=sa.bindparam("of_case"))
        connection.execute(update, rewritten)
    return found

"""What a project's tables say that its folder should hold."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from medssl.store import erasure, scan_copies
from medssl.store.cases import last_number, withdrawn_numbers
from medssl.store.folder import embeddings, keys
from medssl.store.folder.scan_files import SCANS
from medssl.store.schema import cases, events, rounds, runs


@dataclass(frozen=True)
class StoredCrop:
    """What a case's voxels are checked against."""

    digest: str
    geometry: dict[str, Any]


@dataclass(frozen=True)
class Inventory:
    """The files that a project should hold, named by their paths within its folder.

    Attributes:
        crops: The digest and geometry of each case in use, by its file.
        scans: The digest of each whole scan that is kept, by its file. Temporary copies are not among them.
        unerased: The file of each case that is out of use but not yet erased.
        results: The folders of the finished runs' results.
        models: Those of them that hold a model. A run on given scores has none.
        embeddings: The files that the finished runs learnt from.
        withdrawn: The numbers of the cases that are out of use.
        key_fingerprint: That of the project's key, if the database holds it.
        sealed: Any one text that was sealed with the key, if there is one.
        n_withdrawn: The cases that are out of use. Files are only ever added while this number stays the same.
    """

    crops: dict[str, list[StoredCrop]]
    scans: dict[str, str]
    unerased: list[str]
    results: list[str]
    models: list[str]
    rounds: list[str]
    embeddings: list[str]
    withdrawn: list[int]
    key_fingerprint: str | None
    sealed: str | None
    n_cases: int
    n_withdrawn: int
    n_events: int

    @classmethod
    def take(cls, connection: sa.Connection) -> "Inventory":
        """Read the inventory from the tables."""
        crops = defaultdict(list)
        in_use = sa.select(*cases.c["crop_file", "crop_digest", "geometry"]).filter_by(withdrawn_at=None)
        for file, digest, geometry in connection.execute(in_use):
            crops[f"crops/{file}"].append(StoredCrop(digest, geometry))
        finished = connection.execute(sa.select(*runs.c["result", "settings"]).filter_by(status="finished"))
        settings = {f"runs/{result}": each for result, each in finished}
        named = {each.get("embeddings") for each in settings.values()}
        withdrawn = list(withdrawn_numbers(connection))
        return cls(
            crops=dict(crops),
            scans={f"{SCANS}/{copy.file}": copy.digest for copy in scan_copies.lasting(connection)},
            results=list(settings),
            models=[folder for folder, each in settings.items() if not each.get("scores")],
            unerased=[f"crops/{case.crop_file}" for case in erasure.unerased(connection)],
            rounds=list(connection.scalars(sa.select(rounds.c.file))),
            embeddings=sorted(embeddings.file_of(name) for name in named if name),
            withdrawn=withdrawn,
            key_fingerprint=keys.marked_owner(connection),
            sealed=connection.scalar(sa.select(cases.c.scan).where(cases.c.scan.is_not(None)).limit(1)),
            n_cases=last_number(connection),
            n_withdrawn=len(withdrawn),
            n_events=connection.execute(sa.select(sa.func.count(events.c.id))).scalar_one(),
        )


def tables_are_sound(connection: sa.Connection) -> bool:
    """Have SQLite check its own pages and indexes. PostgreSQL's are its administrator's to check."""
    if connection.dialect.name != "sqlite":
        return True
    return connection.exec_driver_sql("PRAGMA integrity_check(1)").scalar() == "ok"

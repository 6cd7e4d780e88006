"""Whether a project's files are as medssl wrote them, in its folder or in a backup."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from cryptography.fernet import InvalidToken
from pydantic import ValidationError
from safetensors import SafetensorError
from safetensors.numpy import load

from medssl.errors import MedsslError
from medssl.report.schema import Report
from medssl.store import scan_copies
from medssl.store.cases import withdrawn_numbers
from medssl.store.database.location import DATABASE_FILE
from medssl.store.database.transactions import Connection
from medssl.store.folder import arrays, crops, embeddings, keys, scan_files
from medssl.store.folder.inventory import Inventory, StoredCrop, tables_are_sound
from medssl.store.folder.results import REPORT_FILE
from medssl.store.project import Project
from medssl.workflows.runs.reporting import LATER, PER_CASE, RUN_ARRAYS

# Returns what is wrong with a file's bytes, if anything is.
Inspector = Callable[[bytes], str | None]


@dataclass(frozen=True)
class Damage:
    """What is wrong with one file."""

    name: str
    cause: str

    def __str__(self) -> str:
        return f"{self.name} {self.cause}"


@dataclass(frozen=True)
class CheckResult:
    """What a check found. `n_cases` counts those in use, and `n_unerased` those whose erasing is unfinished."""

    damage: list[Damage]
    n_cases: int
    n_runs: int
    n_unerased: int


def check(project: Project) -> CheckResult:
    """Read every file that the project's tables name. People can go on reading meanwhile."""
    project.require("admin")

    def read(name: str) -> bytes | None:
        try:
            return (project.folder / name).read_bytes()
        except FileNotFoundError:
            return None

    while True:
        with project.database.reading() as connection:
            inventory = Inventory.take(connection)
            damage = damage_to_tables(project, connection, inventory)
        damage += damage_to_files(project, inventory, read)
        if not (damage and is_outdated(project, inventory)):
            n_cases = inventory.n_cases - inventory.n_withdrawn
            return CheckResult(damage, n_cases, len(inventory.results), len(inventory.unerased))


def is_outdated(project: Project, inventory: Inventory) -> bool:
    """Return whether a withdrawal, a removal or a better copy of a scan may have changed the inventory's files."""
    with project.database.reading() as connection:
        scans = {f"{scan_files.SCANS}/{name}" for name in scan_copies.files(connection)}
        return len(withdrawn_numbers(connection)) != inventory.n_withdrawn or not scans.issuperset(inventory.scans)


def damage_to_tables(project: Project, connection: Connection, inventory: Inventory) -> list[Damage]:
    """Return what is wrong with the database."""
    if not tables_are_sound(connection):
        return [Damage(DATABASE_FILE, "fails SQLite's own check")]
    if not inventory.n_cases and crops.any_finished_file(project):
        return [Damage(DATABASE_FILE, "has no cases, although crops/ holds images")]
    return []


def damage_to_files(project: Project, inventory: Inventory, read: Callable[[str], bytes | None]) -> list[Damage]:
    """Return what is wrong with the files. `read` gives one's bytes by its name, or None if it is not there."""
    found = []
    for name, inspect, needed in _expected_files(inventory):
        content = read(name)
        if content is None and needed:
            found.append(Damage(name, "is missing"))
        elif content is not None and (cause := inspect(project.unwritten.get(name, content))):
            found.append(Damage(name, cause))
    return found


def _expected_files(inventory: Inventory) -> Iterator[tuple[str, Inspector, bool]]:
    """Yield each file's name, how to inspect it, and whether it must be there."""
    yield keys.KEY_FILE, partial(_inspect_key, inventory), True
    for name, cases in inventory.crops.items():
        yield name, partial(_inspect_crops, cases), True
    for name, digest in inventory.scans.items():
        yield name, partial(_inspect_scan, digest), True
    for folder in inventory.results:
        yield f"{folder}/{REPORT_FILE}", _inspect_report, True
        yield f"{folder}/cases.safetensors", partial(_inspect_arrays, needed=RUN_ARRAYS), True
        yield f"{folder}/model.safetensors", _inspect_arrays, folder in inventory.models
        yield f"{folder}/{LATER}.safetensors", partial(_inspect_arrays, needed=PER_CASE), False
    for name in inventory.embeddings:
        yield name, partial(_inspect_arrays, needed=embeddings.ARRAYS), True
    for name in inventory.rounds:
        yield name, _inspect_arrays, True


def _inspect_key(inventory: Inventory, key: bytes) -> str | None:
    wrong = "is damaged, or is another project's"
    if not keys.is_sound(key, inventory.key_fingerprint):
        return wrong
    try:
        if inventory.sealed:
            keys.cipher(key).decrypt(inventory.sealed)
    except InvalidToken:
        return wrong
    return None


def _inspect_crops(cases: Sequence[StoredCrop], content: bytes) -> str | None:
    try:
        stored = load(content)
    except SafetensorError:
        return f"is damaged, and none of its {len(cases):,} crops can be read"
    n_sound = sum(
        each.digest in stored and crops.digest(stored[each.digest], each.geometry) == each.digest for each in cases
    )
    if n_sound < len(cases):
        return f"is damaged: {len(cases) - n_sound:,} of its {len(cases):,} crops differ from their digests"
    return None


def _inspect_scan(digest: str, content: bytes) -> str | None:
    return None if scan_files.digest_of(content) == digest else "is damaged: it differs from its digest"


def _inspect_arrays(content: bytes, needed: Sequence[str] = ()) -> str | None:
    try:
        arrays.parse_arrays(content, "", needed)
    except MedsslError:
        return "is damaged"
    return None


def _inspect_report(content: bytes) -> str | None:
    try:
        Report.model_validate_json(content)
    except ValidationError:
        return "is damaged"
    return None

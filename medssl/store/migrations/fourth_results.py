"""The files' half of the migration to format 4, which gives older results all that a new one has.

It only changes a file that is still in an old form, and replaces it whole, so it can be killed and repeated. A result
stays listed in `outdated_results` until its files are done. A backup takes that list along, and so is finished once
restored.
"""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from medssl.atomic_write import write_whole
from medssl.store.database.transactions import Database, DiskError

NEW_SETTINGS: dict[str, Any] = {
    "chosen_by": [],
    "all_labelled": [],
    "left_out": None,
    "merge": {},
    "target": "auto",
}
NEW_SETTINGS |= {"scores": [], "features": [], "embeddings": None}
_NEW_KEYS = {
    "best": "mm",
    "readers_chose": True,
    "rounds": [],
    "n_unsampled": 0,
    "n_equal_images": 0,
    "regions": [],
    "sensitivity": {},
    "narrowing": {},
}
_DIGESTS = "medssl.digests"
# A CT model of format 3 describes its cases by a rough size, five measures of appearance and the noise.
_N_MEASURES_WITH_SIZE = 7
_OUTDATED = sa.table("outdated_results", sa.column("result"))
_DECISIONS = sa.text(
    """SELECT "case", action, reader, route, reason, at FROM events, (SELECT last_event FROM runs WHERE id = :run) run
    WHERE id <= last_event AND action IN ('labelled', 'excluded', 'skipped')
    AND id NOT IN (SELECT undoes FROM events WHERE undoes IS NOT NULL AND id <= last_event) ORDER BY id"""
).columns(at=sa.DateTime)


def upgrade_results(database: Database, folder: Path) -> dict[str, bytes]:
    """Upgrade the listed results' files, and return by name the contents of any that the disk would not take."""
    with database.reading() as connection:
        outdated = connection.scalars(_OUTDATED.select()).all()
    unwritten: dict[str, bytes] = {}
    for result in outdated:
        try:
            # The lock makes a second process wait, and then find nothing to add.
            with database.writing() as connection:
                files, is_whole = _upgraded(connection, folder, result)
                for name, content in files.items():
                    write_whole(folder / name, content)
                if is_whole:
                    connection.execute(_OUTDATED.delete().filter_by(result=result))
        except (DiskError, OSError):
            with database.reading() as connection:
                unwritten |= _upgraded(connection, folder, result)[0]
    return unwritten


def _upgraded(connection: sa.Connection, folder: Path, result: str) -> tuple[dict[str, bytes], bool]:
    """Return the files that change, and whether all could be read. A lost one may yet come back from a backup."""
    files = {}
    is_whole = True
    upgrades: dict[str, Callable[[Path], bytes | None]] = {
        "report.json": partial(_report, connection),
        "cases.safetensors": _arrays,
        "later.safetensors": _arrays,
    }
    if "/provisional" not in result:
        upgrades["model.safetensors"] = _model
    for file, upgrade in upgrades.items():
        name = f"runs/{result}/{file}"
        try:
            if content := upgrade(folder / name):
                files[name] = content
        except FileNotFoundError:
            is_whole &= file == "later.safetensors"
        except (OSError, SafetensorError, ValueError, KeyError, TypeError):
            is_whole = False
    return files, is_whole


def _arrays(path: Path) -> bytes | None:
    with safe_open(path, "numpy") as file:
        keys = file.keys()
        if "extrapolated" in keys:
            return None
        arrays = {key: file.get_tensor(key) for key in keys}
        notes = file.metadata() or {}
    labels = arrays["labels"]
    arrays["extrapolated"] = np.zeros(len(labels), bool)
    if path.stem == "cases":
        arrays["imputed"] = arrays["if_unlabelled"].copy()
        one_hot = 1.0 * (labels[:, None] == np.arange(arrays["logits"].shape[1]))
        totals = np.where(labels[:, None] >= 0, one_hot, arrays["imputed"]).sum(axis=0)
        arrays.setdefault("weights", one_hot @ (totals / one_hot.sum(axis=0)))
        arrays.setdefault("patients", np.arange(len(labels)))
    digests = {key: _digest(array) for key, array in arrays.items()}
    # The digests that the file had are kept, so that damage from before still shows.
    return save(arrays, notes | {_DIGESTS: json.dumps(digests | json.loads(notes.get(_DIGESTS, "{}")))})


def _model(path: Path) -> bytes | None:
    """Drop the rough size from the measures by which a model judges new cases, since nothing computes it any more."""
    with safe_open(path, "numpy") as file:
        keys = file.keys()
        if "measures" not in keys or file.get_slice("measures").get_shape()[1] != _N_MEASURES_WITH_SIZE:
            return None
        arrays = {key: file.get_tensor(key) for key in keys}
        notes = file.metadata()
    digests = json.loads(notes[_DIGESTS])
    if digests["measures"] != _digest(arrays["measures"]):
        raise ValueError("A new digest would hide the damage.")
    arrays["measures"] = arrays["measures"][:, 1:].copy()
    digests["measures"] = _digest(arrays["measures"])
    return save(arrays, notes | {_DIGESTS: json.dumps(digests)})


def _digest(array: NDArray) -> str:
    return hashlib.sha256(array.tobytes()).hexdigest()[:32]


def _report(connection: sa.Connection, path: Path) -> bytes | None:
    saved = json.loads(path.read_bytes())
    report = _NEW_KEYS | saved | {"settings": NEW_SETTINGS | saved["settings"]}
    if "pattern" not in saved:
        labelled = saved["labelled"]
        report["network"] = saved["settings"]["network"]
        report["phi_response"] = {name: {"base": 0, "slope": saved["n_cases"] / n} for name, n in labelled.items()}
        # Kish's effective size, where each label is weighted by its class's prevalence over its class's count.
        report["effective_size"] = 1 / sum(
            saved["prevalence"][name]["estimate"] ** 2 / n for name, n in labelled.items()
        )
        report["pattern"] = _pattern(connection.execute(_DECISIONS, {"run": saved["run"]}).all(), saved["n_cases"])
    return None if report == saved else json.dumps(report, indent=2).encode()


def _pattern(events: Any, n_cases: int) -> dict[str, Any]:
    """Count what the log says of a run of format 1. No reader, period or property is compared."""
    skips = [event for event in events if event.action == "skipped"]
    first_routes = {event.case: event.route for event in reversed(events) if event.action != "skipped"}
    n_skipped = len({event.case for event in skips} - set(first_routes))
    by_reader = defaultdict(list)
    for event in events:
        if event.route in ("queue", "browse", "import"):
            by_reader[event.reader].append(event)
    return {
        "n_skipped": n_skipped,
        "n_never_shown": n_cases - len(first_routes) - n_skipped,
        "routes": Counter(first_routes.values()),
        "skip_reasons": Counter(event.reason for event in skips if event.reason),
        "readers": [_reader(name, own) for name, own in by_reader.items()],
        "periods": [],
        "labelling_rates": {},
    }


def _reader(name: str, events: list[Any]) -> dict[str, Any]:
    first_routes = {event.case: event.route for event in reversed(events)}
    answered = {event.case for event in events if event.action != "skipped"}
    return {
        "name": name,
        "n_answered": len(answered),
        "n_skipped": len(first_routes) - len(answered),
        "n_picked": sum(first_routes[case] != "queue" for case in answered),
        "first_at": events[0].at.isoformat(),
        "last_at": events[-1].at.isoformat(),
    }

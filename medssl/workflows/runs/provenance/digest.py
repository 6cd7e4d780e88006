"""One SHA-256 digest of all that a run learns from. No path, time or database enters it, so a restore keeps it."""

import hashlib
import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from medssl.stats.design.samples import Design
from medssl.workflows.runs.snapshot import Snapshot


def data_digest(snapshot: Snapshot, design: Design, embeddings: NDArray | None, weights: str | None) -> str:
    """Return the digest in hexadecimal.

    Args:
        weights: The file that the networks start from, if any.
    """
    digest = hashlib.sha256()
    for name, part in _parts(snapshot, design, embeddings, weights):
        if isinstance(part, np.ndarray):
            # One type and byte order, whatever the platform's integers are.
            content = np.ascontiguousarray(part, "<f4" if part.dtype.kind == "f" else "<i8").tobytes()
        else:
            content = json.dumps(part, sort_keys=True).encode()
        digest.update(f"{name} {len(content)}\n".encode())
        digest.update(content)
    return digest.hexdigest()


def _parts(
    snapshot: Snapshot, design: Design, embeddings: NDArray | None, weights: str | None
) -> Iterator[tuple[str, object]]:
    pool = snapshot.pool
    # A crop is checked against this digest whenever it is read.
    yield "images", [case.crop_digest for case in snapshot.cases]
    yield "patients", pool.patients
    yield "classes", [snapshot.classes, pool.n_set_aside]
    yield "labels", pool.labels
    yield "reads", snapshot.reads and [snapshot.reads.answers, snapshot.reads.scale]
    yield "metadata", [case.kept for case in snapshot.cases]
    yield "imports", [case.import_id for case in snapshot.cases]
    yield "strata", design.strata
    yield "from a round", design.from_round
    for number, sample in enumerate([design.queue, *design.rounds]):
        for name, values in vars(sample).items() if sample else ():
            yield f"sample {number} {name}", values
    yield "embeddings", embeddings
    if weights:
        with Path(weights).open("rb") as file:
            yield "weights", hashlib.file_digest(file, "sha256").hexdigest()

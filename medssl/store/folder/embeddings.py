"""The embeddings that runs learn from, by case number. Only an erasure ever rewrites a file."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from medssl.atomic_write import DRAFT_SUFFIX, write_whole
from medssl.errors import MedsslError
from medssl.store import cases
from medssl.store.folder.arrays import array_bytes, read_arrays, write_arrays
from medssl.store.project import Project

EMBEDDINGS = "embeddings"
ARRAYS = ("numbers", "vectors")


@dataclass(frozen=True)
class StoredEmbeddings:
    """One file, which is named by the digest of what it first held."""

    name: str
    n_cases: int
    n_dimensions: int


def file_of(name: str) -> str:
    """Return a file's path within the project's folder."""
    return f"{EMBEDDINGS}/{name}.safetensors"


def store(project: Project, numbers: NDArray, vectors: NDArray) -> str:
    """Keep the cases' vectors, and return their name. The same ones always get the same name."""
    # The write lock keeps a withdrawal from coming between the look and the writing.
    with project.database.writing() as connection:
        kept = ~np.isin(numbers, cases.withdrawn_numbers(connection))
        arrays = {"numbers": numbers[kept], "vectors": vectors[kept]}
        digest = hashlib.sha256(arrays["numbers"].data)
        digest.update(arrays["vectors"].data)
        name = digest.hexdigest()[:12]
        write_arrays(project.folder, file_of(name), arrays)
    return name


def read(project: Project, name: str, numbers: Sequence[int]) -> NDArray:
    """Return these cases' vectors, shape (n_cases, n_dimensions), with NaN for a case that the file lacks."""
    stored = read_arrays(project.folder, file_of(name), ARRAYS)[0]
    rows = {number: row for row, number in enumerate(stored["numbers"].tolist())}
    return picked(stored["vectors"], [rows.get(number, -1) for number in numbers])


def picked(vectors: NDArray, rows: Sequence[int]) -> NDArray:
    """Return these rows of `vectors`, with NaN for row -1."""
    places = np.array(rows, int)
    found = np.full((len(places), vectors.shape[1]), np.nan, np.float32)
    found[places >= 0] = vectors[places[places >= 0]]
    return found


def listed(project: Project) -> list[StoredEmbeddings]:
    """Return the files that can be read, by name."""
    found = []
    for path in _paths(project):
        with suppress(FileNotFoundError, SafetensorError), safe_open(path, "numpy") as file:
            found.append(StoredEmbeddings(path.stem, *file.get_slice("vectors").get_shape()))
    return found


def without(folder: Path, file: str, gone: Sequence[int]) -> bytes | None:
    """Return a file's contents without these cases, or None if it has none of them."""
    kept = ~np.isin(read_arrays(folder, file, ["numbers"])[0]["numbers"], gone)
    if kept.all():
        return None
    return array_bytes({key: array[kept] for key, array in read_arrays(folder, file, ARRAYS)[0].items()})


def erase(project: Project) -> None:
    """Take every case that is out of use out of every file."""
    if not (project.folder / EMBEDDINGS).is_dir():
        return
    with project.database.writing() as connection:
        gone = cases.withdrawn_numbers(connection)
        for draft in (project.folder / EMBEDDINGS).glob(f".*{DRAFT_SUFFIX}"):
            draft.unlink(missing_ok=True)
        for path in _paths(project):
            try:
                content = without(project.folder, file_of(path.stem), gone)
            except MedsslError:
                raise MedsslError(f"The file {file_of(path.stem)} is damaged. Restore it, or delete it.") from None
            if content:
                write_whole(path, content)


def _paths(project: Project) -> list[Path]:
    return sorted((project.folder / EMBEDDINGS).glob("*.safetensors"))

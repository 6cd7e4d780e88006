"""Crops on disk: a few hundred to a safetensors file, each under the digest of its contents."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import groupby
from typing import Any

from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from medssl.atomic_write import damaged_file, write_whole
from medssl.errors import MedsslError
from medssl.store import cases
from medssl.store.folder import batches
from medssl.store.project import Project

CROPS_PER_FILE = 256
BYTES_PER_FILE = 16 * 2**20


def digest(voxels: NDArray, geometry: dict[str, Any]) -> str:
    """Return the hash of a crop's voxels and geometry, under which it is stored."""
    described = json.dumps([voxels.shape, geometry]).encode()
    return hashlib.sha256(described + voxels.tobytes()).hexdigest()[:32]


class CropWriter:
    """A writer of one import's crops, which must be named in the database before the block ends.

    If the block fails, it takes away the files that no case names. If its process is killed, the next writer does.
    """

    def __init__(self, project: Project) -> None:
        self.folder = project.folder / "crops"
        self.batch = batches.Batch(self.folder, partial(project.database.read, cases.crop_files))
        self.names: list[str] = []
        self.waiting: dict[str, NDArray] = {}
        self.n_bytes = 0

    def add(self, key: str, voxels: NDArray) -> str:
        """Take a crop, and return the name of the file that it will be in."""
        if len(self.waiting) == CROPS_PER_FILE or self.n_bytes > BYTES_PER_FILE:
            self.flush()
        if not self.waiting:
            self.names.append(f"{self.batch.prefix}{len(self.names)}.safetensors")
        # safetensors writes an array's memory as it lies, so that must be in C order.
        self.waiting[key] = voxels.copy(order="C")
        self.n_bytes += voxels.nbytes
        return self.names[-1]

    def flush(self) -> None:
        """Write the crops that are waiting."""
        if self.waiting:
            write_whole(self.folder / self.names[-1], save(self.waiting))
        self.waiting = {}
        self.n_bytes = 0

    def __enter__(self) -> "CropWriter":
        self.batch.__enter__()
        return self

    def __exit__(self, *error: object) -> None:
        self.batch.__exit__(*error)


def sweep(project: Project) -> None:
    """Erase the crops that an import wrote but did not live to name."""
    batches.sweep(project.folder / "crops", partial(project.database.read, cases.crop_files))


def any_finished_file(project: Project) -> bool:
    """Return whether the folder holds crops, apart from those of an import that is under way or was killed."""
    files = (project.folder / "crops").glob("*.safetensors")
    return any(not path.with_name(f"{path.name.partition('-')[0]}.pending").exists() for path in files)


def stored_voxels(project: Project, rows: Iterable[cases.Case]) -> Iterator[NDArray]:
    """Yield each case's voxels, once they and its geometry have been checked against its digest."""
    for name, group in groupby(rows, key=lambda case: case.crop_file):
        wanted = list(group)
        try:
            with safe_open(project.folder / "crops" / name, "numpy") as file:
                for case in wanted:
                    voxels = file.get_tensor(case.crop_digest)
                    if digest(voxels, case.geometry) != case.crop_digest:
                        raise _unreadable(project, wanted)
                    yield voxels
        except (FileNotFoundError, SafetensorError) as error:
            raise _unreadable(project, wanted) from error


def _unreadable(project: Project, wanted: list[cases.Case]) -> MedsslError:
    with project.database.reading() as connection:
        if any(cases.get(connection, case.id).withdrawn_at for case in wanted):
            return MedsslError("A case was withdrawn or removed while its image was being read. Try again.")
    return damaged_file(f"crops/{wanted[0].crop_file}")

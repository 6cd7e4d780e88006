"""The arrays of an `.npy` or `.npz` file, read a few images at a time.

A memory map would do without this, but it cannot look into an `.npz`, and every page that it has read stays resident.
"""

import errno
import math
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from medssl.errors import MedsslError

MAX_UNPACKED_BYTES = 8 * 2**30
# Small enough to stay in the processor's cache between its reading and its use.
BLOCK_BYTES = 2**19


@dataclass(frozen=True)
class StoredArray:
    """An array of which only the header has been read.

    Attributes:
        member: Its name within the zip, if the file is an `.npz`.
    """

    path: Path
    member: str | None
    shape: tuple[int, ...]
    dtype: np.dtype
    is_fortran: bool

    def read(self) -> NDArray:
        """Return the whole array."""
        with _opened(self.path, self.member) as file:
            return np.asarray(npy.read_array(file))

    def blocks(self) -> Iterator[NDArray]:
        """Yield the array in consecutive parts along its first axis. One in Fortran's order has to be read whole."""
        item_bytes = math.prod(self.shape[1:]) * self.dtype.itemsize
        step = max(BLOCK_BYTES // item_bytes, 1)
        starts = range(0, self.shape[0], step)
        if self.is_fortran:
            yield from np.split(self.read(), starts[1:])
            return
        with _opened(self.path, self.member) as file:
            _header(file)
            for start in starts:
                n_items = min(step, self.shape[0] - start)
                yield np.frombuffer(file.read(n_items * item_bytes), self.dtype).reshape(n_items, *self.shape[1:])


def list_arrays(path: Path) -> dict[str, StoredArray]:
    """Return every array of an `.npz` by name, or an `.npy` under the name `images`."""
    with _opened(path, None) as file:
        if _is_npy(file):
            return {"images": _described(file, path, None, path.stat().st_size)}
        with zipfile.ZipFile(file) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise MedsslError(
                    f"The image file unpacks to over {MAX_UNPACKED_BYTES >> 30} GB. Split it, or use .npy."
                )
            found = {}
            for member in archive.infolist():
                with archive.open(member) as inner:
                    if _is_npy(inner):
                        name = member.filename
                        found[name.removesuffix(".npy")] = _described(inner, path, name, member.file_size)
            return found


def _is_npy(file: IO[bytes]) -> bool:
    start = file.read(len(npy.MAGIC_PREFIX))
    file.seek(0)
    return start == npy.MAGIC_PREFIX


def _header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype]:
    major, _ = npy.read_magic(file)
    return npy.read_array_header_1_0(file) if major == 1 else npy.read_array_header_2_0(file)


def _described(file: IO[bytes], path: Path, member: str | None, n_bytes: int) -> StoredArray:
    shape, is_fortran, dtype = _header(file)
    if dtype.hasobject or min(shape, default=0) < 0 or file.tell() + math.prod(shape) * dtype.itemsize > n_bytes:
        raise ValueError("The array holds objects, or is cut short.")
    return StoredArray(path, member, shape, dtype, is_fortran)


@contextmanager
def _opened(path: Path, member: str | None) -> Iterator[IO[bytes]]:
    """Open a file, or a member of a zip, and explain whatever goes wrong in reading it."""
    try:
        with ExitStack() as opened:
            file: IO[bytes] = opened.enter_context(path.open("rb"))
            if member:
                file = opened.enter_context(opened.enter_context(zipfile.ZipFile(file)).open(member))
            yield file
    except (OSError, ValueError, MemoryError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        if isinstance(error, MemoryError) or (isinstance(error, OSError) and error.errno == errno.ENOMEM):
            raise MedsslError("There is not enough memory to read the image file. Split it.") from error
        raise MedsslError("The image file is damaged, or holds something other than arrays of numbers.") from error

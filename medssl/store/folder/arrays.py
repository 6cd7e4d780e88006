"""Named arrays in a file of the project, each with a digest that is checked when it is read."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path

from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load, save

from medssl.atomic_write import damaged_file, write_whole

Arrays = dict[str, NDArray]
Notes = dict[str, str]

# The note that holds them. The models and rounds of formats 1 and 2 have none.
_DIGESTS = "medssl.digests"
# A safetensors file begins with the length of its JSON header.
_LENGTH_BYTES = 8
_FAULTS = (FileNotFoundError, SafetensorError, KeyError, ValueError)


def write_arrays(folder: Path, name: str, arrays: Arrays, notes: Notes | None = None) -> None:
    """Write arrays, their digests and any notes to the file `name` within a project's folder."""
    (folder / name).parent.mkdir(exist_ok=True)
    write_whole(folder / name, array_bytes(arrays, notes))


def array_bytes(arrays: Arrays, notes: Notes | None = None) -> bytes:
    """Return the contents of a file of these arrays, their digests and any notes."""
    # safetensors writes an array's memory as it lies, so that must be in C order.
    ordered = {key: array.copy(order="C") for key, array in arrays.items()}
    digests = json.dumps({key: _digest(array) for key, array in ordered.items()})
    return save(ordered, {**(notes or {}), _DIGESTS: digests})


def read_arrays(folder: Path, name: str, keys: Sequence[str] = ()) -> tuple[Arrays, Notes]:
    """Return the arrays named in `keys`, or else all, and the file's notes."""
    try:
        with safe_open(folder / name, "numpy") as file:
            return _checked({key: file.get_tensor(key) for key in keys or file.keys()}, file.metadata() or {})
    except _FAULTS as error:
        raise damaged_file(name) from error


def parse_arrays(content: bytes, name: str, keys: Sequence[str] = ()) -> tuple[Arrays, Notes]:
    """Return what `read_arrays` would of a file with this content."""
    try:
        arrays = load(content)
        return _checked({key: arrays[key] for key in keys or arrays}, notes_of(content))
    except _FAULTS as error:
        raise damaged_file(name) from error


def notes_of(content: bytes) -> Notes:
    """Return the metadata of a safetensors file with this content."""
    length = int.from_bytes(content[:_LENGTH_BYTES], "little")
    return json.loads(content[_LENGTH_BYTES : _LENGTH_BYTES + length]).get("__metadata__") or {}


def _checked(arrays: Arrays, notes: Notes) -> tuple[Arrays, Notes]:
    if _DIGESTS in notes:
        written = json.loads(notes.pop(_DIGESTS))
        if any(written[key] != _digest(array) for key, array in arrays.items()):
            raise ValueError("An array differs from its digest.")
    return arrays, notes


def _digest(array: NDArray) -> str:
    return hashlib.sha256(array.tobytes()).hexdigest()[:32]

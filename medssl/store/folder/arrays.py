"""Named arrays in a file of the project, each with a digest that is checked when it is read."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from pathlib import Path

from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load, save

from medssl.atomic_write import damaged_file, write_whole

# The note that holds them. Files of formats 1 and 2 have none.
_DIGESTS = "medssl.digests"
# A safetensors file begins with the length of its JSON header.
_LENGTH_BYTES = 8


def write_arrays(folder: Path, name: str, arrays: dict[str, NDArray], notes: dict[str, str] | None = None) -> None:
    (folder / name).parent.mkdir(exist_ok=True)
    # safetensors writes an array's memory as it lies, so that must be in C order.
    ordered = {key: array.copy(order="C") for key, array in arrays.items()}
    digests = json.dumps({key: _digest(array) for key, array in ordered.items()})
    write_whole(folder / name, save(ordered, {**(notes or {}), _DIGESTS: digests}))


def read_arrays(folder: Path, name: str, keys: Sequence[str] = ()) -> tuple[dict[str, NDArray], dict[str, str]]:
    """Return the arrays named in `keys`, or else all, and the file's notes."""
    try:
        with safe_open(folder / name, "numpy") as file:
            arrays = {key: file.get_tensor(key) for key in keys or file.keys()}
            notes = file.metadata() or {}
    except (FileNotFoundError, SafetensorError) as error:
        raise damaged_file(name) from error
    if not _match(arrays, notes.pop(_DIGESTS, None)):
        raise damaged_file(name)
    return arrays, notes


def is_sound(content: bytes) -> bool:
    """Return whether these are the bytes of a whole file, whose arrays are as they were written."""
    try:
        arrays = load(content)
    except SafetensorError:
        return False
    length = int.from_bytes(content[:_LENGTH_BYTES], "little")
    notes = json.loads(content[_LENGTH_BYTES : _LENGTH_BYTES + length]).get("__metadata__") or {}
    return _match(arrays, notes.get(_DIGESTS))


def _match(arrays: Mapping[str, NDArray], digests: str | None) -> bool:
    if digests is None:
        return True
    try:
        written = json.loads(digests)
    except ValueError:
        return False
    return all(written.get(key) == _digest(array) for key, array in arrays.items())


def _digest(array: NDArray) -> str:
    return hashlib.sha256(array.tobytes()).hexdigest()[:32]

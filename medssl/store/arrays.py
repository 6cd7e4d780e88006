"""Named arrays in a file of the project."""

from collections.abc import Sequence
from pathlib import Path

from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from medssl.errors import MedsslError
from medssl.store.files import write_whole


def write_arrays(folder: Path, name: str, arrays: dict[str, NDArray], notes: dict[str, str] | None = None) -> None:
    (folder / name).parent.mkdir(exist_ok=True)
    # safetensors writes an array's memory as it lies, so that must be in C order.
    write_whole(folder / name, save({key: array.copy(order="C") for key, array in arrays.items()}, notes))


def read_arrays(folder: Path, name: str, keys: Sequence[str] = ()) -> tuple[dict[str, NDArray], dict[str, str]]:
    """The arrays named in `keys`, or else all, and the file's notes."""
    try:
        with safe_open(folder / name, "numpy") as file:
            return {key: file.get_tensor(key) for key in keys or file.keys()}, file.metadata() or {}
    except (OSError, SafetensorError) as error:
        raise MedsslError(f"The project's file {name} is missing or damaged. Restore it from a backup.") from error

"""A user's file of embeddings. Errors name a row by its place, never by its id, which may identify a patient."""

import json
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import IO

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load

from medssl.errors import MedsslError, about, parsing
from medssl.learning.tabular.inputs import checked_embeddings
from medssl.store.folder.arrays import notes_of
from medssl.store.folder.embeddings import picked
from medssl.tables import KEY, Faults, Layout, one_spelling, parse_table, read_each, table_bytes

SUFFIXES = (".npz", ".safetensors", ".csv", ".tsv", ".txt", ".xlsx")
MAX_BYTES = 2**30
# Columns that a table of cases often has, and that are no dimensions.
NOT_DIMENSIONS = ("patient_id", "path", "label", "outcome", "diagnosis")
_TOO_LARGE = f"it holds over {MAX_BYTES >> 30} GB. Keep fewer dimensions, such as the principal components"


@dataclass(frozen=True)
class EmbeddingFile:
    """A vector for each case id. `rows` gives an id's row of `vectors`."""

    rows: Mapping[str, int]
    vectors: NDArray

    @classmethod
    def read(cls, file: Path | IO[bytes]) -> "EmbeddingFile":
        """Read a file or an upload, whose name says what kind it is."""
        with about("The file of embeddings"):
            if isinstance(file, Path):
                if not file.is_file():
                    raise MedsslError("there is no file at the path given")
                with file.open("rb") as opened:
                    return cls._parse(opened)
            file.seek(0)
            return cls._parse(file)

    @classmethod
    def _parse(cls, file: IO[bytes]) -> "EmbeddingFile":
        suffix = Path(file.name).suffix.lower()
        if suffix not in SUFFIXES:
            raise MedsslError(f"its name must end in one of {', '.join(SUFFIXES)}. A pickle is never read")
        if suffix in (".npz", ".safetensors"):
            if len(content := file.read(MAX_BYTES + 1)) > MAX_BYTES:
                raise MedsslError(_TOO_LARGE)
            ids, vectors = _ids_and_vectors(_npz(content) if suffix == ".npz" else _safetensors(content))
        else:
            ids, vectors = _table(table_bytes(file))
        rows: dict[str, int] = {}
        for row, case_id in enumerate(ids):
            if (first := rows.setdefault(one_spelling(case_id.strip()), row)) != row:
                raise MedsslError(f"embeddings {first + 1:,} and {row + 1:,} have the same case id")
        return cls(rows, checked_embeddings(vectors))

    def of(self, case_ids: Sequence[str]) -> NDArray:
        """Return these cases' vectors, with NaN for a case that the file lacks."""
        return picked(self.vectors, [self.rows.get(case_id, -1) for case_id in case_ids])


def _npz(content: bytes) -> dict[str, NDArray]:
    with parsing("it is damaged, or holds Python objects. Save the ids as text, with np.array(ids, str)"):
        with zipfile.ZipFile(BytesIO(content)) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise MedsslError(_TOO_LARGE)
        with np.load(BytesIO(content), allow_pickle=False) as arrays:
            return {name: np.asarray(array) for name, array in arrays.items()}


def _safetensors(content: bytes) -> dict[str, NDArray]:
    with parsing("it is damaged, or holds numbers of a kind such as bfloat16. Save them as float32"):
        arrays = load(content)
        notes = notes_of(content)
    if KEY in notes:
        with parsing(f"the {KEY} of its metadata must be a JSON list"):
            arrays[KEY] = np.array(json.loads(notes[KEY]))
    return arrays


def _ids_and_vectors(arrays: dict[str, NDArray]) -> tuple[list[str], NDArray]:
    """Take a matrix beside its ids, or else a vector under each id."""
    if (ids := arrays.pop(KEY, None)) is None:
        shapes = {array.shape for array in arrays.values()}
        if len(shapes) != 1 or len(shapes.pop()) != 1:
            raise MedsslError(f"it must hold {KEY} and a matrix, or else vectors of one length named by their case ids")
        return list(arrays), np.stack(list(arrays.values()))
    if ids.ndim != 1 or ids.dtype.kind not in "USiu":
        raise MedsslError(f"{KEY} must be a list of text or of whole numbers")
    matrices = [array for array in arrays.values() if array.ndim == 2]
    if len(matrices) != 1 or len(matrices[0]) != len(ids):
        shapes_found = ", ".join(str(array.shape) for array in list(arrays.values())[:5]) or "none"
        raise MedsslError(
            f"beside its {len(ids):,} ids, it must hold one matrix of shape ({len(ids)}, dimensions). "
            f"The shapes that it has are: {shapes_found}"
        )
    texts = [each.decode(errors="replace") if isinstance(each, bytes) else str(each) for each in ids.tolist()]
    return texts, matrices[0]


def _table(content: bytes) -> tuple[list[str], NDArray]:
    faults = Faults()
    table = parse_table(content, Layout(), faults)
    faults.refuse()
    if not table.has_ids:
        raise MedsslError(f"it has no {KEY} column")
    if others := [name for name in table.columns if name in NOT_DIMENSIONS]:
        raise MedsslError(f"every column but {KEY} is taken for a dimension, so delete {' and '.join(others)}")
    names = [name for name in table.columns if name != KEY]
    vectors = read_each(table.rows, lambda row: np.array([row.number(name) for name in names]))
    return read_each(table.rows, lambda row: row.text(KEY)), np.array(vectors)

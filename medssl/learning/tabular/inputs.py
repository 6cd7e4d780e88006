"""The columns and the embedding of each of some cases."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from medssl.errors import MedsslError
from medssl.stats.pool import is_missing

# A cell of a column. None is a value that was not recorded.
Value = str | float | None
MAX_COLUMNS = 100
MAX_DIMENSIONS = 4096


@dataclass(frozen=True)
class SideInputs:
    """What is known of some cases beside their images.

    Attributes:
        embeddings: Shape (n_cases, n_dimensions). The row of a case that has none is NaN.
    """

    n_cases: int
    columns: Mapping[str, Sequence[Value]] = field(default_factory=dict)
    embeddings: NDArray | None = None

    def __bool__(self) -> bool:
        return bool(self.columns) or self.embeddings is not None

    def values(self, name: str) -> Sequence[Value]:
        """Return a column, which is empty throughout if these cases lack it."""
        return self.columns.get(name, [None] * self.n_cases)

    def take(self, rows: NDArray | slice) -> "SideInputs":
        """Return the inputs of the cases that `rows` numbers or marks."""
        numbers = np.arange(self.n_cases)[rows]
        columns = {name: [values[row] for row in numbers] for name, values in self.columns.items()}
        return SideInputs(len(numbers), columns, None if self.embeddings is None else self.embeddings[numbers])


def columns_of(table: Any, n_cases: int) -> dict[str, list[Value]]:
    """Return the columns of a DataFrame, a dict of columns, a named Series or an array. An array's are x0, x1 and on.

    >>> columns_of({"age": [61, np.nan], "sex": ["F", None]}, 2)
    {'age': [61.0, None], 'sex': ['F', None]}
    """
    if hasattr(table, "to_frame") and table.name is not None:
        table = table.to_frame()
    if isinstance(table, Mapping) or hasattr(table, "columns"):
        named = [(str(name), np.asarray(column, object)) for name, column in table.items()]
    else:
        named = [(f"x{place}", column) for place, column in enumerate(np.atleast_2d(np.asarray(table, object).T))]
    if not 0 < len(dict(named)) == len(named) or any(column.shape != (n_cases,) for _, column in named):
        raise MedsslError(f"covariates must have a row for each of the {n_cases} images, and columns of unlike names.")
    if len(named) > MAX_COLUMNS:
        raise MedsslError(f"covariates has {len(named):,} columns. Pass more than {MAX_COLUMNS} as embeddings.")
    return {name: [_value(name, cell) for cell in column] for name, column in named}


def _value(name: str, cell: object) -> Value:
    if is_missing(cell):
        return None
    if not isinstance(cell, Real):
        return str(cell)
    if not abs(float(cell)) < np.finfo(np.float32).max:
        raise MedsslError(f"The column '{name}' holds an infinite value.")
    return float(cell)


def checked_embeddings(given: ArrayLike) -> NDArray:
    """Return embeddings as float32, shape (n_cases, n_dimensions), or refuse them."""
    vectors = np.asarray(given)
    if vectors.ndim != 2 or vectors.dtype.kind not in "biuf" or not 1 <= vectors.shape[1] <= MAX_DIMENSIONS:
        raise MedsslError(
            f"Embeddings must be numbers, in 1 to {MAX_DIMENSIONS:,} dimensions. These have shape {vectors.shape} "
            f"and type {vectors.dtype.name}."
        )
    with np.errstate(over="ignore"):
        vectors = np.ascontiguousarray(vectors, np.float32)
    if (bad := ~np.isfinite(vectors).all(axis=1)).any():
        raise MedsslError(
            f"Embedding {bad.argmax() + 1:,} of {len(bad):,} holds NaN or infinity. In all, {bad.sum():,} do."
        )
    return vectors


def is_recorded(values: Sequence[Value]) -> NDArray:
    """Mark the cells that hold a value."""
    return np.array([value is not None for value in values], bool)


def is_text(values: Sequence[Value]) -> bool:
    """Say whether a column holds categories, and not numbers."""
    return any(isinstance(value, str) for value in values)


def as_text(value: Value) -> str | None:
    """Return a cell as a category, which is the same however a table spelt it.

    >>> as_text("Solid"), as_text(2.0), as_text(None)
    ('solid', '2', None)
    """
    if value is None:
        return None
    return value.casefold() if isinstance(value, str) else f"{value:.15g}"

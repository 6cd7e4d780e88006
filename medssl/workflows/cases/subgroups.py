"""Which subgroup each case is in: by its size, by its scanner, or by any metadata column."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from medssl.errors import MedsslError
from medssl.wording import first_few
from medssl.workflows.cases.measurements import MEAN_DIAMETER

SIZE = "size"
SCANNER = "scanner"
# An import takes these from each DICOM header.
SCANNER_COLUMNS = ("manufacturer", "scanner_model")
MISSING = "not recorded"
POOLED = "rarer values"
# A value that fewer cases share says little, and could point to one person.
MIN_CASES = 10
MAX_LEVELS = 10
N_BANDS = 5
# Lung-RADS draws its lines for solid nodules at these diameters.
SIZE_EDGES_MM = (4, 6, 8, 15)
_SIZE_COLUMN = re.compile(r"(.*_)?(diameter|size)_\(?mm\)?")

Value = str | float | None


@dataclass(frozen=True)
class Subgroups:
    """A division of some cases. No group is empty, but one may be too small to report on.

    Attributes:
        names: The groups, in the order to show them. The cases with no value come last.
        codes: Each case's place in `names`, shape (n_cases,).
    """

    names: tuple[str, ...]
    codes: NDArray

    @classmethod
    def of(cls, names: Sequence[str], codes: NDArray) -> "Subgroups":
        """Leave out the empty groups. A code of `len(names)` means that the case has no value."""
        used, codes = np.unique(codes, return_inverse=True)
        return cls(tuple([*names, MISSING][code] for code in used), codes)


def choices(columns: Collection[str], *, has_sizes: bool) -> list[str]:
    """Return what a project with these metadata columns can be divided by.

    >>> choices(["age", "manufacturer"], has_sizes=True)
    ['size', 'scanner', 'age', 'manufacturer']
    """
    size = [MEAN_DIAMETER if SIZE in columns else SIZE] * has_sizes
    scanner = [SCANNER] * any(name in columns for name in (SCANNER, *SCANNER_COLUMNS))
    return list(dict.fromkeys([*size, *scanner, *sorted(columns)]))


def subgroups(
    by: str,
    metadata: Sequence[Mapping[str, Any]],
    diameters_mm: NDArray | None = None,
    patients: NDArray | None = None,
) -> Subgroups:
    """Divide cases by a column. Where no column has the name, `size` and `scanner` are what medssl found itself.

    Args:
        metadata: Each case's.
        diameters_mm: The measured ones, with NaN for a case that has none.
        patients: Each case's, as a number. With them, a value is named only if enough patients share it.
    """
    values = [each.get(by) for each in metadata]
    if any(value is not None for value in values):
        is_size = _SIZE_COLUMN.fullmatch(by) and not any(isinstance(value, str) for value in values)
        return by_size(np.array(values, float)) if is_size else by_values(values, patients)
    has_sizes = diameters_mm is not None and not np.isnan(diameters_mm).all()
    if by in (SIZE, MEAN_DIAMETER) and has_sizes:
        return by_size(np.asarray(diameters_mm))
    if by == SCANNER and any(scanners := [_scanner(each) for each in metadata]):
        return by_values(scanners, patients)
    offered = choices({name for each in metadata for name in each}, has_sizes=has_sizes)
    advice = f"Choose from {first_few(offered, 20)}, or add" if offered else "Add"
    raise MedsslError(f"No case has a value of '{by}'. {advice} a column with `medssl import-columns`.")


def by_size(diameters_mm: NDArray) -> Subgroups:
    """Divide cases into the clinical bands of diameter. NaN is a missing value.

    >>> by_size(np.array([5.0, 20.0, np.nan])).names
    ('4 to under 6', '15 and over', 'not recorded')
    """
    return _banded(diameters_mm, SIZE_EDGES_MM)


def by_values(values: Sequence[Value], patients: NDArray | None = None) -> Subgroups:
    """Divide cases by one column: numbers into fifths, and text or a few numbers by value. None is a missing value.

    >>> by_values(["GE"] * 12 + ["Canon", "Philips", None]).names
    ('GE', 'rarer values', 'not recorded')
    >>> by_values(range(40, 90)).names
    ('under 50', '50 to under 60', '60 to under 69', '69 to under 79', '79 and over')
    """
    distinct = set(values) - {None}
    is_numeric = not any(isinstance(value, str) for value in distinct)
    if is_numeric and len(distinct) > MAX_LEVELS:
        numbers = np.array(values, float)
        return _banded(numbers, _round_quantiles(numbers[~np.isnan(numbers)]))
    words = {value: value if isinstance(value, str) else f"{value:.10g}" for value in distinct}
    levels = sorted(set(words.values()) - {MISSING}, key=float if is_numeric else str)
    places = {level: place for place, level in enumerate([*levels, MISSING])}
    codes = np.array([places[words.get(value, MISSING)] for value in values], int)
    sharing = codes if patients is None else np.unique(np.column_stack([codes, patients]), axis=0)[:, 0]
    counts = np.bincount(sharing, minlength=len(places))[:-1]
    commonest = np.argsort(-counts, kind="stable")[:MAX_LEVELS]
    named = [place for place in sorted(commonest) if counts[place] >= MIN_CASES and levels[place] != POOLED]
    recoded = np.r_[np.full(len(levels), len(named)), len(named) + 1]
    recoded[named] = np.arange(len(named))
    return Subgroups.of([*(levels[place] for place in named), POOLED], recoded[codes])


def _scanner(metadata: Mapping[str, Any]) -> str | None:
    return " ".join(str(metadata[name]) for name in SCANNER_COLUMNS if name in metadata) or None


def _round_quantiles(numbers: NDArray) -> list[float]:
    """Return the edges between the bands, rounded so that they read well."""
    quantiles = np.quantile(numbers, np.arange(1, N_BANDS) / N_BANDS)
    # The whole range would let one outlier round every edge to the same number.
    spread = np.ptp(np.quantile(numbers, [0.05, 0.95])) or np.ptp(numbers)
    digits = 1 - int(np.floor(np.log10(spread))) + bool((numbers % 1).any())
    edges = set(quantiles.round(digits).tolist())
    # Where most cases have the lowest value, as with years of smoking, they are a band of their own.
    lowest = numbers.min()
    return sorted({edge if edge > lowest else numbers[numbers > lowest].min() for edge in edges})


def _banded(numbers: NDArray, edges: Sequence[float]) -> Subgroups:
    words = [f"{edge:.10g}" for edge in edges]
    middle = (f"{low} to under {high}" for low, high in pairwise(words))
    names = [f"under {words[0]}", *middle, f"{words[-1]} and over"]
    return Subgroups.of(names, np.where(np.isnan(numbers), len(names), np.searchsorted(edges, numbers, side="right")))

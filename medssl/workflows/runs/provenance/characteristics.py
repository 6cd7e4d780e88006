"""The labelled against the unlabelled cases, by their diameter and by each metadata column."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from medssl.report.paper.schema import Characteristic, Characteristics, Quartiles
from medssl.stats.balance import standardised_difference
from medssl.stats.pool import Pool
from medssl.workflows.cases.subgroups import MIN_CASES, MISSING, Value, by_values

DIAMETER = "Measured diameter (mm)"
# Numbers with no more values than this are codes or grades, and are counted by value.
MAX_CODES = 5
# A quartile is often one patient's own value, so it keeps too few digits to be a date or a record number.
SIGNIFICANT_DIGITS = 4
LEAST_IDENTIFIER = 1000


def characteristics_of(
    pool: Pool, metadata: Sequence[Mapping[str, Any]], diameters_mm: NDArray | None
) -> Characteristics:
    """Compare the two groups. Cases that readers excluded are in neither."""
    groups = _TwoGroups(pool.labelled & pool.maybe_real, ~pool.labelled, pool.patients)
    rows = [] if diameters_mm is None else groups.by_number(DIAMETER, diameters_mm.round(1))
    for name in sorted(set().union(*metadata)):
        values = [each.get(name) for each in metadata]
        if _is_quantity(values, pool.patients):
            rows += groups.by_number(name, np.array(values, float))
        else:
            rows += groups.by_level(name, values)
    return Characteristics(
        n_cases=(groups.labelled.sum(), groups.unlabelled.sum()),
        n_patients=(groups.n_patients(groups.labelled), groups.n_patients(groups.unlabelled)),
        rows=rows,
    )


@dataclass(frozen=True)
class _TwoGroups:
    labelled: NDArray
    unlabelled: NDArray
    patients: NDArray

    def n_patients(self, among: NDArray) -> int:
        return len(np.unique(self.patients[among]))

    def by_number(self, name: str, numbers: NDArray) -> list[Characteristic]:
        recorded = np.isfinite(numbers)
        first = self.labelled & recorded
        second = self.unlabelled & recorded
        quartiles = (self._quartiles(numbers, first), self._quartiles(numbers, second))
        difference = standardised_difference(numbers[first], numbers[second]) if all(quartiles) else None
        row = Characteristic(name=name, quartiles=quartiles, difference=difference)
        return [row] if recorded.all() else [row, self._counted(name, MISSING, ~recorded)]

    def by_level(self, name: str, values: Sequence[Value]) -> list[Characteristic]:
        # As text, since many numbers would be put into bands, whose edges are values.
        texts = [f"{value:.10g}" if isinstance(value, (int, float)) else value for value in values]
        levels = by_values(texts, self.patients)
        return [self._counted(name, level, levels.codes == code) for code, level in enumerate(levels.names)]

    def _counted(self, name: str, level: str, has_it: NDArray) -> Characteristic:
        first = has_it[self.labelled]
        second = has_it[self.unlabelled]
        difference = standardised_difference(first, second)
        return Characteristic(name=name, level=level, counts=(first.sum(), second.sum()), difference=difference)

    def _quartiles(self, numbers: NDArray, among: NDArray) -> Quartiles | None:
        if self.n_patients(among) < MIN_CASES:
            return None
        exact = np.quantile(numbers[among], [0.25, 0.5, 0.75])
        low, median, high = (float(f"{each:.{SIGNIFICANT_DIGITS}g}") for each in exact)
        return low, median, high


def _is_quantity(values: Sequence[Value], patients: NDArray) -> bool:
    """Return whether a column has a median. Large whole numbers that no two patients share are record numbers."""
    distinct = set(values) - {None}
    if len(distinct) <= MAX_CODES or any(isinstance(value, str) for value in distinct):
        return False
    numbers = np.array(values, float)
    recorded = ~np.isnan(numbers)
    if numbers[recorded].min() < LEAST_IDENTIFIER or (numbers[recorded] % 1).any():
        return True
    return len(set(zip(numbers[recorded], patients[recorded], strict=True))) > len(distinct)

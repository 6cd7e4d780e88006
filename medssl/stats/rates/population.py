"""Population rates: what a site knows, or the literature says, about how common each class is."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from medssl.errors import MedsslError
from medssl.stats.pool import Pool

# Rates rounded to whole per cents may miss 1 by this much.
SUM_TOLERANCE = 0.0101
_NUMBER = r"\s*(\d+\.?\d*|\.\d+)\s*(%?)\s*"


@dataclass(frozen=True)
class Rates:
    """A range for each class; a single rate has `low == high`.

    Attributes:
        sample_size: How many were counted to get the rates, where that is known.
    """

    low: tuple[float, ...]
    high: tuple[float, ...]
    source: str = "Given by the researcher"
    population: str = "This site"
    unit: str = "case"
    sample_size: int | None = None

    @classmethod
    def of(cls, given: Mapping[str, float | tuple[float, float]], classes: Sequence[str]) -> "Rates":
        """Check rates given by class name. One class may be left out, and takes the remainder.

        >>> Rates.of({"Malignant": 0.25}, ["benign", "malignant"]).middle.tolist()
        [0.75, 0.25]
        """
        known = {name.casefold(): k for k, name in enumerate(classes)}
        ranges = np.full((len(classes), 2), np.nan)
        for name, rate in given.items():
            if name.casefold() not in known:
                raise MedsslError(f"The rates name '{name}', but the classes are {', '.join(classes)}.")
            ranges[known[name.casefold()]] = low, high = np.broadcast_to(rate, 2)
            if not (0 <= low <= high <= 1):
                raise MedsslError(
                    f"The rate of '{name}' must lie between 0 and 1 (write 10% as 0.1 or 10%), low end first."
                )
        missing = np.isnan(ranges[:, 0])
        if missing.sum() > 1:
            names = ", ".join(np.array(classes)[missing])
            raise MedsslError(f"The rates leave out {names}. Give a rate for every class, or all but one.")
        ranges[missing] = np.maximum(1 - np.nansum(ranges, axis=0)[::-1], 0)
        least, most = ranges.sum(axis=0)
        if least > 1 + SUM_TOLERANCE or most < 1 - SUM_TOLERANCE:
            raise MedsslError(f"The rates add up to {least if least > 1 else most:.1%}. They must add up to 100%.")
        return cls(tuple(ranges[:, 0].tolist()), tuple(ranges[:, 1].tolist()))

    @classmethod
    def parse(cls, text: str, classes: Sequence[str]) -> "Rates":
        """Read `benign=0.9,malignant=0.1`, with per cents (`10%`) and ranges (`5-15%`) allowed.

        >>> Rates.parse("malignant=5-15%", ["benign", "malignant"]).low
        (0.85, 0.05)
        """
        given: dict[str, float | tuple[float, float]] = {}
        for part in filter(str.strip, text.split(",")):
            found = re.fullmatch(rf"([^=]+)={_NUMBER}(?:[-–]{_NUMBER})?", part)
            if not found:
                raise MedsslError(
                    f"Cannot read the rate '{part.strip()}'. Write rates with a decimal point, as in "
                    f"{classes[-1]}=0.1, {classes[-1]}=10% or {classes[-1]}=5-15%."
                )
            name, low, high = found[1].strip().casefold(), found[2], found[4] or found[2]
            if name in given:
                raise MedsslError(f"The rates name '{name}' twice.")
            whole = 100 if found[3] or found[5] else 1
            given[name] = (float(low) / whole, float(high) / whole)
        return cls.of(given, classes)

    @property
    def middle(self) -> NDArray:
        """The shares that add up to one at the same fraction of the way through every range."""
        low, width = np.array(self.low), np.subtract(self.high, self.low)
        shares = low + width * np.clip((1 - low.sum()) / max(width.sum(), 1e-12), 0, 1)
        return np.asarray(shares / shares.sum())

    @property
    def is_range(self) -> bool:
        return not np.allclose(self.low, self.high)

    def overlaps(self, intervals: NDArray) -> bool:
        """Whether every class's range meets its interval, shape (K, 2)."""
        return bool((intervals[:, 0] - 1e-9 <= self.high).all() and (self.low <= intervals[:, 1] + 1e-9).all())

    def within(self, intervals: NDArray) -> "Rates":
        """The part of each range that lies in its interval."""
        low, high = np.clip([self.low, self.high], *intervals.T).tolist()
        return replace(self, low=tuple(low), high=tuple(high))

    def feasible_for(self, pool: Pool, classes: Sequence[object]) -> "Rates":
        """Refuse rates that need more labelled cases of a class than it has cases, and trim such a range."""
        lowest = pool.counts / pool.n_cases
        for name, count, floor, high in zip(classes, pool.counts, lowest, self.high, strict=True):
            if high < floor - 1e-9:
                raise MedsslError(
                    f"A rate of {high:.1%} for '{name}' is impossible here: {count} of the {pool.n_cases} cases "
                    f"already have that label. The lowest feasible rate is {math.ceil(floor * 1000) / 1000:.1%}."
                )
        return self.within(np.column_stack([lowest, lowest + 1 - lowest.sum()]))

    def draw_counts(self, n_cases: int, n_draws: int, rng: np.random.Generator, *, evenly: bool = False) -> NDArray:
        """Class counts, shape (n_draws, K), of pools of `n_cases` sampled from this population.

        Args:
            evenly: Spread the draws over each range. Otherwise half lie on its ends, so that an interval holds them.
        """
        where = rng.random((n_draws, len(self.low)))
        if not evenly:
            where = (2 * where - 0.5).clip(0, 1)
        shares = self.low + where * np.subtract(self.high, self.low) + 1e-12
        # The widest range takes the remainder. Scaling them all would move a rate that was given exactly.
        widest = np.subtract(self.high, self.low).argmax()
        remainder = shares[:, widest] + 1 - shares.sum(axis=1)
        shares[:, widest] = remainder.clip(self.low[widest], self.high[widest]) + 1e-12
        if self.sample_size:
            shares = rng.gamma(shares * self.sample_size)
        return rng.multinomial(n_cases, shares / shares.sum(axis=1, keepdims=True))

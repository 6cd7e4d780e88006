"""Population rates: what a site knows, or the literature says, about how common each class is."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from medssl.errors import MedsslError
from medssl.stats.pool import Pool

# Rates rounded to whole per cents may miss 1 by this much.
SUM_TOLERANCE = 0.0101
_NUMBER = r"\d+\.?\d*|\.\d+"
_RATE = rf"([^=]+)=\s*(?P<low>{_NUMBER})\s*%?\s*(?:[-–]\s*(?P<high>{_NUMBER})\s*%?\s*)?"


@dataclass(frozen=True)
class Rates:
    """A range of prevalence for each class. A single rate has `low == high`.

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
    def exactly(cls, rates: Iterable[float]) -> "Rates":
        """Return one rate for each class, in class order, with no range."""
        ends = tuple(rates)
        return cls(ends, ends)

    @classmethod
    def parse(cls, text: str, classes: Sequence[str]) -> "Rates":
        """Read `benign=0.9,malignant=0.1`, with per cents (`10%`) and ranges (`5-15%`) allowed.

        >>> Rates.parse("malignant=5-15%", ["benign", "malignant"]).low
        (0.85, 0.05)
        """
        given: dict[str, float | tuple[float, float]] = {}
        for part in filter(str.strip, text.split(",")):
            found = re.fullmatch(_RATE, part)
            if not found:
                raise MedsslError(
                    f"Cannot read the rate '{part.strip()}'. Write rates with a decimal point, as in "
                    f"{classes[-1]}=0.1, {classes[-1]}=10% or {classes[-1]}=5-15%."
                )
            name = found[1].strip().casefold()
            if name in given:
                raise MedsslError(f"The rates name '{name}' twice.")
            whole = 100 if "%" in part.partition("=")[2] else 1
            given[name] = (float(found["low"]) / whole, float(found["high"] or found["low"]) / whole)
        return cls.of(given, classes)

    @property
    def middle(self) -> NDArray:
        """Return the prevalences that add up to one at the same fraction of the way through every range."""
        width = np.subtract(self.high, self.low)
        prevalence = self.low + width * np.clip((1 - np.sum(self.low)) / max(width.sum(), 1e-12), 0, 1)
        return prevalence / prevalence.sum()

    @property
    def is_range(self) -> bool:
        """Say whether any class has a range, and not a single rate."""
        return not np.allclose(self.low, self.high)

    def overlaps(self, intervals: NDArray) -> bool:
        """Say whether every class's range meets its interval, shape (K, 2)."""
        return bool((intervals[:, 0] - 1e-9 <= self.high).all() and (self.low <= intervals[:, 1] + 1e-9).all())

    def feasible_for(self, pool: Pool, classes: Sequence[object]) -> "Rates":
        """Refuse rates that need more labelled cases of a class than it has cases, and trim such a range."""
        if len(self.high) != len(classes):
            raise MedsslError(f"The rates are for {len(self.high)} classes, and there are now {len(classes)}.")
        lowest = pool.counts / pool.n_cases
        for name, count, floor, high in zip(classes, pool.counts, lowest, self.high, strict=True):
            if high < floor - 1e-9:
                raise MedsslError(
                    f"A rate of {high:.1%} for '{name}' is impossible here: {count} of the {pool.n_cases} cases "
                    f"already have that label. The lowest feasible rate is {math.ceil(floor * 1000) / 1000:.1%}."
                )
        lows, highs = np.clip([self.low, self.high], lowest, lowest + 1 - lowest.sum()).tolist()
        return replace(self, low=tuple(lows), high=tuple(highs))

    def draw_counts(self, n_cases: int, n_draws: int, rng: np.random.Generator, *, evenly: bool = False) -> NDArray:
        """Draw the class counts, shape (n_draws, K), of pools of `n_cases` from this population.

        Args:
            evenly: Spread the draws over each range. Otherwise half lie on its ends, so that an interval holds them.
        """
        where = rng.random((n_draws, len(self.low)))
        if not evenly:
            where = (2 * where - 0.5).clip(0, 1)
        prevalence = self.low + where * np.subtract(self.high, self.low) + 1e-12
        # The widest range takes the remainder. Scaling them all would move a rate that was given exactly.
        widest = np.subtract(self.high, self.low).argmax()
        remainder = prevalence[:, widest] + 1 - prevalence.sum(axis=1)
        prevalence[:, widest] = remainder.clip(self.low[widest], self.high[widest]) + 1e-12
        if self.sample_size:
            prevalence = rng.gamma(prevalence * self.sample_size)
        return rng.multinomial(n_cases, prevalence / prevalence.sum(axis=1, keepdims=True))

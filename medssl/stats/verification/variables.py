"""Scores and covariates, as the terms of a regression. Only their order is used, so no unit or outlier matters."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
import scipy
from numpy.typing import NDArray

from medssl.stats.pool import is_missing

# A number with at most this many values, such as a rating, gets a term for each value. Others get a spline.
MAX_LEVELS = 12
# Of a text with more values than this, the rarest are taken together.
MAX_CATEGORIES = 30
KNOTS = (-1.2, -0.4, 0.4, 1.2)
# Only this many variables, the first, get terms for their interactions.
MAX_INTERACTING = 4

# Prior standard deviations on the log-odds. With few cases they leave a line, and with many they leave any shape.
INTERCEPT_SD = 10.0
SLOPE_SD = 2.5
BEND_SD = 0.7
LEVEL_SD = 1.0
STEP_SD = 1.5
INTERACTION_SD = 0.25


@dataclass(frozen=True)
class IndexTest:
    """A score whose accuracy is in question. A case is positive if its score is at least the threshold.

    Attributes:
        values: Shape (n_cases,), and NaN where a case has no score.
    """

    values: NDArray
    threshold: float

    @cached_property
    def present(self) -> NDArray:
        """Mark the cases that have a score."""
        return np.asarray(~np.isnan(self.values))

    @cached_property
    def ranks(self) -> NDArray:
        """Number each case's score among the distinct scores, from the lowest. Missing scores come last."""
        return np.unique(self.values, return_inverse=True)[1]


@dataclass(frozen=True)
class Variable:
    """One thing that is known of the cases.

    Attributes:
        codes: The number of each case's value, from zero. Numbers keep their order.
        present: False where a number is missing. Those cases have the last code.
        positive: For a score, the cases that reach its threshold.
    """

    codes: NDArray
    present: NDArray
    is_ordered: bool
    positive: NDArray | None = None

    @classmethod
    def of_score(cls, score: IndexTest) -> "Variable":
        """Return the variable of a score."""
        return cls(score.ranks, score.present, is_ordered=True, positive=score.values >= score.threshold)

    @classmethod
    def of(cls, values: NDArray) -> "Variable":
        """Return the variable of numbers or of text. Missing text is a category of its own.

        >>> Variable.of(np.array(["solid", None, "", "solid"], dtype=object)).codes.tolist()
        [1, 0, 0, 1]
        """
        if values.dtype.kind in "biuf":
            return cls(np.unique(values, return_inverse=True)[1], ~np.isnan(values), is_ordered=True)
        texts = list(map(str, values.tolist()))
        names = {text: "" if is_missing(text) else text for text in set(texts)}
        numbers = {name: number for number, name in enumerate(sorted(set(names.values())))}
        codes = np.array([numbers[names[text]] for text in texts])
        counts = np.bincount(codes)
        if len(counts) > MAX_CATEGORIES:
            is_rare = counts <= np.sort(counts)[-MAX_CATEGORIES]
            codes = np.unique(np.where(is_rare[codes], -1, codes), return_inverse=True)[1]
        return cls(codes, np.ones(len(codes), bool), is_ordered=False)

    @cached_property
    def n_values(self) -> int:
        """Return the number of distinct values, where all the missing ones count as one."""
        return int(self.codes.max()) + 1

    @property
    def is_discrete(self) -> bool:
        """Say whether each value gets a term of its own."""
        return not self.is_ordered or self.n_values <= MAX_LEVELS

    @cached_property
    def normal_scores(self) -> NDArray:
        """Return the standard normal quantile of each case's mid-rank, or zero where its value is missing."""
        counts = np.bincount(self.codes, self.present)
        quantiles = scipy.special.ndtri((counts.cumsum() - (counts - 1) / 2) / (counts.sum() + 1))
        return np.where(self.present, quantiles[self.codes], 0)

    def terms(self, rows: NDArray) -> list[tuple[NDArray, float]]:
        """Return each term's values on those rows, with the prior standard deviation of its coefficient."""
        terms = []
        if self.is_ordered:
            z = self.normal_scores[rows]
            terms.append((z, SLOPE_SD))
            if not self.is_discrete:
                terms += [(np.maximum(np.sign(knot) * (z - knot), 0), BEND_SD) for knot in KNOTS]
            if not self.present.all():
                terms.append((~self.present[rows], SLOPE_SD))
        if self.is_discrete:
            terms += [(self.codes[rows] == code, LEVEL_SD) for code in range(self.n_values)]
        if self.positive is not None:
            terms.append((self.positive[rows], STEP_SD))
        return terms


@dataclass(frozen=True)
class Regressors:
    """The terms of several variables.

    Attributes:
        matrix: Shape (n_terms, n_rows). The first term is the intercept.
        precisions: Of each coefficient's prior, which is normal about zero.
        owners: The number of the variable that each term comes from, or -1 for the intercept and the interactions.
    """

    matrix: NDArray
    precisions: NDArray
    owners: NDArray

    @classmethod
    def of(cls, variables: Sequence[Variable], rows: NDArray, *, interacting: bool) -> "Regressors":
        """Return the terms of the variables on those rows."""
        terms = [(np.ones(len(rows)), INTERCEPT_SD, -1)]
        terms += [(*term, number) for number, each in enumerate(variables) for term in each.terms(rows)]
        if interacting:
            ordered = [each.normal_scores[rows] for each in variables if each.is_ordered][:MAX_INTERACTING]
            terms += [(first * second, INTERACTION_SD, -1) for first, second in combinations(ordered, 2)]
        values, sds, owners = zip(*terms, strict=True)
        return cls(np.array(values, dtype=float), np.array(sds) ** -2, np.array(owners))

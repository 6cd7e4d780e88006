"""The readers' answers in a run on outcomes, where they describe a case and are not its label."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from medssl.stats.selection.covariates import Covariate
from medssl.store.consensus import EXCLUSIONS

# The name by which a statement says that the reads decided what was verified.
READS = "reads"
NOT_READ = "not read"
# An answer that fewer cases got has too little to fit a term of its own.
MIN_CASES = 10


@dataclass(frozen=True)
class Reads:
    """Each case's consensus, or None where nobody has answered.

    Attributes:
        scale: The readers' classes from low to high, or none if they have no order.
    """

    answers: Sequence[str | None]
    scale: Sequence[str] = ()

    @property
    def is_read(self) -> NDArray:
        """Mark the cases that have a consensus."""
        return np.array([answer is not None for answer in self.answers])

    @property
    def n_excluded(self) -> int:
        """Return how many were read as unreadable or not a nodule."""
        return sum(answer in EXCLUSIONS for answer in self.answers)

    def covariates(self) -> list[Covariate]:
        """Return an indicator of each common answer and of having none, and on a scale the answer's rank.

        The rank lets a rare rating borrow from its neighbours. The indicators let verification jump at any rating.

        >>> [each.name for each in Reads(["1"] * 20 + ["3"] * 10 + ["2", None], "123").covariates()]
        ["the read's rank", 'a read of 1', 'a read of 3']
        """
        found = []
        places = {name: place for place, name in enumerate(self.scale, 1)}
        ranks = np.array([places.get(answer or "", np.nan) for answer in self.answers])
        if len(np.unique(ranks[~np.isnan(ranks)])) > 2:
            found.append(Covariate("the read's rank", np.nan_to_num(ranks, nan=np.nanmedian(ranks)), READS))
        for answer, count in Counter(self.answers).most_common():
            if min(count, len(self.answers) - count) >= MIN_CASES:
                values = np.array([each == answer for each in self.answers], float)
                found.append(Covariate(f"a read of {answer}" if answer else "no read", values, READS, True))
        return found

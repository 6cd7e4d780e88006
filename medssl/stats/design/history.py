"""From the order in which things happened to the design: strata, the queue's random sample, and the rounds'."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from medssl.stats.design.samples import MIN_ANSWERS, Design, Sample


@dataclass(frozen=True)
class History:
    """When each thing happened to every case. Times are in any one unit, and infinite for what has not happened.

    Attributes:
        places: In the queue's random order.
        queued_at: When the queue showed the case, if that was the first that anyone saw of it.
        labelled_at: When it got the first of its answers that still stand.
        decided_at: When a reader first answered or skipped it in the queue or in Browse.
        from_round, skipped_in_round: Whether a round got it its label, and whether it was passed over in one.
    """

    imported_at: NDArray
    places: NDArray
    queued_at: NDArray
    labelled_at: NDArray
    decided_at: NDArray
    from_round: NDArray
    skipped_in_round: NDArray

    def design(self, rounds: Sequence[Sample] = ()) -> Design:
        """Return the strata and the random samples that the history implies.

        The queue works through the places in order. So the cases up to the furthest place that it has shown since
        their import are a random sample of that import, whoever labelled them.
        """
        order = np.argsort(self.queued_at)[: np.isfinite(self.queued_at).sum()]
        since = np.searchsorted(self.queued_at[order], self.imported_at)
        frontier = np.r_[np.maximum.accumulate(self.places[order][::-1])[::-1], -1][since]
        frozen = self.labelled_at >= np.r_[self.queued_at[order], np.inf][since]
        # A case that is open on someone's screen has not been passed over.
        acted_at = np.minimum(self.labelled_at, self.decided_at)
        within = self.places <= frontier
        reached = within & (np.isfinite(acted_at) | self.skipped_in_round)
        by_choice = np.isfinite(np.where(self.from_round, self.decided_at, acted_at))
        strata = 2 * self._import_groups(acted_at) + (within & by_choice)

        groups = np.unique(frontier, return_inverse=True)[1]
        n_frozen, n_drawn = (np.bincount(groups, each)[groups] for each in (frozen, frozen & reached))
        covered = n_drawn >= np.minimum(n_frozen, MIN_ANSWERS)
        frozen &= covered
        queue = Sample(covered, frozen, n_drawn / np.maximum(n_frozen, 1), frozen & reached, np.empty(0))
        return Design(strata, self.from_round, queue if queue.drawn.any() else None, tuple(rounds))

    def _import_groups(self, acted_at: NDArray) -> NDArray:
        """Number the imports. Those with no labelling between them are one.

        So are an import that came with every label and the next, because to split cases into a labelled and an
        unlabelled table is itself a choice.
        """
        imports = np.unique(self.imported_at, return_inverse=True)[1]
        came_labelled = (self.labelled_at < self.decided_at) & ~self.from_round
        is_partial = np.bincount(imports, ~came_labelled)[imports] > 0
        return np.searchsorted(np.sort(acted_at[is_partial]), self.imported_at)


def reached_part(order: NDArray, shown: NDArray, answered: NDArray) -> NDArray:
    """Return the draws of a round that count: up to the last shown, and on while they have answers anyway.

    Their order is random, so the rest may be taken as never drawn, and stopping early costs only precision.

    Args:
        shown, answered: For each draw of `order`.

    >>> reached_part(np.array([7, 3, 9, 5]), np.array([0, 1, 0, 0], bool), np.array([0, 0, 1, 0], bool)).tolist()
    [7, 3, 9]
    """
    end = np.flatnonzero(shown).max(initial=-1) + 1
    return order[: end + np.logical_and.accumulate(answered[end:]).sum()]

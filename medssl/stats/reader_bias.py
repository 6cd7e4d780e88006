"""Whether one reader, or one period, labelled more of some class."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from medssl.stats.design.propensity import Offers, Propensity
from medssl.stats.estimate import interval, span
from medssl.stats.mechanism import Mechanism
from medssl.stats.selection.significance import informative_p


@dataclass(frozen=True)
class Preference:
    """How one reader's chance of labelling differs between the classes.

    `ratio[j, k]` is how many times as likely class j was to be labelled as class k, and `interval` adds its ends.
    """

    p: float
    ratio: NDArray
    interval: NDArray


def preferences(groups: Sequence[Sequence[Offers]], mechanism: Mechanism, *, seed: int = 0) -> list[Preference | None]:
    """Return each group's preference, with p-values adjusted by Holm's method, or None where images cannot tell.

    Args:
        groups: For each, one or more scenarios of what it could have labelled. Where the log leaves open whether
            the cases that others labelled were still on offer, a preference must show under both scenarios.
    """
    evidence = mechanism.evidence
    rng = np.random.default_rng(seed)
    pool = evidence.pool
    moments = mechanism.imputer.moments
    probabilities = mechanism.uncorrected.probabilities(evidence.logits)
    membership = pool.filled_with(probabilities)

    def judge(offers: Offers) -> Preference:
        propensity = Propensity.of(offers, pool, membership, moments, rng)

        def ratios(hidden: NDArray) -> NDArray:
            phi = propensity.draws(hidden, rng)[:, : pool.n_real_classes] + 1e-12
            return phi[:, :, None] / phi[:, None]

        # The median stays finite for a reader who never gave some class.
        middle = np.median(ratios(np.broadcast_to(mechanism.hidden.estimate, propensity.error.shape)), axis=0)
        ends = span([interval(ratios(scenario), middle) for scenario in mechanism.hidden.draws])
        return Preference(informative_p(probabilities, offers, pool, rng), middle, ends)

    found: list[Preference | None] = []
    for scenarios in groups:
        if not mechanism.determined and any(len(offers.free.cases) for offers in scenarios):
            found.append(None)
            continue
        each = [judge(offers) for offers in scenarios]
        weakest = max(each, key=lambda one: one.p)
        found.append(Preference(weakest.p, weakest.ratio, span([one.interval for one in each])))
    adjusted = holm(np.array([each.p if each else 1.0 for each in found]))
    return [each and Preference(float(p), each.ratio, each.interval) for each, p in zip(found, adjusted, strict=True)]


def holm(p_values: NDArray) -> NDArray:
    """Return the p-values adjusted for their number, by Holm's step-down method.

    >>> holm(np.array([0.04, 0.01, 0.5])).round(2).tolist()
    [0.08, 0.03, 0.5]
    """
    order = p_values.argsort()
    adjusted = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)[order.argsort()]


def clearest_pair(ratio_interval: NDArray) -> tuple[int, int]:
    """Return the two classes whose ratio has the highest lower limit, the more labelled first. Later ones win ties."""
    classes = range(len(ratio_interval))
    pairs = [(more, less) for more in reversed(classes) for less in classes if more != less]
    return max(pairs, key=lambda pair: ratio_interval[pair][0])

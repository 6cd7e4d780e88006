"""Which figure leads: the data's own estimate, or an assumption that has been checked against it."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from medssl.stats.estimate import Estimate, from_draws
from medssl.stats.mechanism import Mechanism
from medssl.stats.moments import N_DRAWS, feasible
from medssl.stats.pool import Pool
from medssl.stats.rates import Rates

MOMENTS = "mm"
RATES = "rates"


@dataclass(frozen=True)
class Findings:
    """Every estimate that a run made, under its estimator's name. `mm` is always among them.

    Attributes:
        conflicts: The estimators whose shares lie outside the interval of `mm`.
    """

    mechanism: Mechanism
    estimates: dict[str, Estimate]
    leader: str
    conflicts: tuple[str, ...]

    @property
    def lead(self) -> Estimate:
        return self.estimates[self.leader]


def weigh_evidence(
    mechanism: Mechanism,
    logits: NDArray,
    pool: Pool,
    *,
    rates: Rates | None = None,
    chosen: tuple[str, NDArray] | None = None,
    seed: int = 0,
) -> Findings:
    """Population rates lead only where the data agree with them. An estimator chosen by name always leads.

    Args:
        chosen: The name of an estimator other than `mm` and `rates`, and the real classes' shares by it.
    """
    rng = np.random.default_rng(seed)
    estimates: dict[str, Estimate] = {MOMENTS: mechanism}
    leader, conflicts = MOMENTS, []

    def assume(rates: Rates) -> Estimate:
        # Rates describe real cases. How many cases are not real is known only from the data.
        extra = mechanism.shares[pool.n_real_classes :] * pool.n_cases
        n_real = pool.n_cases - extra.sum()
        real = np.vstack([rates.middle * n_real, rates.draw_counts(round(n_real), N_DRAWS, rng)])
        hidden = feasible(np.hstack([real, np.tile(extra, (len(real), 1))]) - pool.counts, pool)
        shares = (pool.counts + hidden[0]) / pool.n_cases
        return from_draws(shares, hidden[1:], mechanism.calibration, logits=logits, pool=pool, rng=rng)

    if rates:
        if rates.overlaps(mechanism.prevalence_interval):
            leader, rates = RATES, rates.within(mechanism.prevalence_interval)
        else:
            conflicts.append(RATES)
        estimates[RATES] = assume(rates)
    if chosen:
        leader, shares = chosen
        point = Rates(tuple(shares), tuple(shares))
        # These estimators have no sampling theory of their own, so they may claim no more than the data do.
        estimates[leader] = assume(point).spanning(mechanism)
        if leader == "mcar":
            estimates[leader] = replace(estimates[leader], calibration=mechanism.uncorrected)
        if not point.overlaps(mechanism.prevalence_interval):
            conflicts.append(leader)
    return Findings(mechanism, estimates, leader, tuple(conflicts))

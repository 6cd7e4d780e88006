"""Each subgroup's prevalence, from a completed pool and the subgroup's own labels.

The pool's model may know nothing of the subgroup. So each subgroup's imputed probabilities are tilted until they
agree with its own weighted labels, which is the targeting step of a doubly robust estimate. Its interval joins four
doubts: that of the whole pool's prevalence, that of this tilt, that readers favoured a class more in this subgroup
than in the others, and the chance in the unlabelled cases themselves.
"""

from dataclasses import dataclass, replace

import numpy as np
import scipy
from numpy.typing import NDArray
from scipy.special import log_softmax

from medssl.stats.calibration import tilted
from medssl.stats.completion import Completion, hidden_offsets
from medssl.stats.metrics import Evaluation
from medssl.stats.pool import design_effect
from medssl.stats.selection.sensitivity import Curve

Z = 1.96
# The prior's standard deviation for a subgroup's own effect on the log-odds of a class, given the pool's model.
TILT_SD = 2.0
# The labels cannot show whether a class was favoured more in one subgroup. Intervals allow for this odds ratio.
OWN_PREFERENCE = 2.0


@dataclass(frozen=True)
class Subgroup:
    """One subgroup of a pool.

    Attributes:
        rows: Its cases' rows in the pool.
        prevalence: Of each real class among its real cases.
        evaluation: Its own completion, with the intervals of `prevalence`.
    """

    rows: NDArray
    prevalence: NDArray
    evaluation: Evaluation


def in_subgroups(whole: Evaluation, codes: NDArray, extrapolated: NDArray, *, by_choice: bool) -> list[Subgroup]:
    """Estimate the prevalences in each subgroup. Weighted by their sizes, they give the whole pool's.

    Args:
        codes: Each case's subgroup, numbered from zero without gaps.
        extrapolated: Marks the cases that are like none of the labelled ones. They may be of any class.
        by_choice: Whether a case's class may have had a say in its being labelled.
    """
    pool = whole.completion.pool
    members = [np.flatnonzero(codes == code) for code in range(codes.max() + 1)]
    if not pool.n_unlabelled:
        return [_fully_labelled(whole.completion, rows) for rows in members]
    completion, variances = _targeted(whole.completion, members)
    shared = np.array(
        [
            Curve.of(k, whole.completion.imputed, pool).log_odds_ratio_for(ends)
            for k, ends in enumerate(whole.prevalence_interval)
        ]
    )
    doubts = completion.imputed * (1 - completion.imputed) * ~pool.labelled[:, None]
    found = []
    for rows, variance in zip(members, variances, strict=True):
        if pool.labelled[rows].all():
            found.append(_fully_labelled(completion, rows))
            continue
        # A subgroup that is nearly the whole pool cannot differ from it.
        rest = (1 - doubts[rows].sum(axis=0) / (doubts.sum(axis=0) + 1e-12)).clip(0)
        sampling = Z * np.sqrt(rest * variance)[: len(shared), None]
        preference = by_choice * np.log(OWN_PREFERENCE) * np.sqrt(rest)[: len(shared), None]
        # The pool's interval is mostly a range of assumptions, at either end of which the sampling error remains.
        reach = np.hypot(np.abs(shared) + sampling, preference) * (1, -1)
        part = completion.take(rows)
        prevalence = part.pool.among_real(part.memberships.sum(axis=0))
        intervals = [
            _interval(part, k, prevalence[k], reach[k], rest[k] * doubts[rows, k].sum(), extrapolated[rows])
            for k in range(pool.n_real_classes)
        ]
        found.append(Subgroup(rows, prevalence, Evaluation(part, np.array(intervals))))
    return found


def _fully_labelled(completion: Completion, rows: NDArray) -> Subgroup:
    part = replace(completion.take(rows), weights=np.ones(len(rows)))
    prevalence = part.pool.among_real(part.pool.counts)
    return Subgroup(rows, prevalence, Evaluation(part, np.column_stack([prevalence, prevalence])))


def _targeted(completion: Completion, members: list[NDArray]) -> tuple[Completion, list[NDArray]]:
    """Return the completion that agrees with each subgroup's labels, and the variances of each one's log-odds."""
    pool = completion.pool
    imputed = completion.imputed.copy()
    variances = []
    for rows in members:
        offsets, variance = _tilt(completion.take(rows[pool.labelled[rows]]))
        imputed[rows] = tilted(imputed[rows], offsets)
        variances.append(variance)
    shift = hidden_offsets(completion.memberships.mean(axis=0), imputed, pool)
    odds = pool.labelled * (completion.weights - 1) * (pool.one_hot @ np.exp(shift)) / (imputed @ np.exp(shift))
    # A subgroup may have been labelled more often than its looks explain. Its labels stand for its own cases alone.
    for rows in members:
        odds[rows] *= (~pool.labelled[rows]).sum() / (odds[rows].sum() + 1e-12)
    return Completion(pool, tilted(imputed, shift), pool.labelled * (1 + odds)), variances


def _tilt(labelled: Completion) -> tuple[NDArray, NDArray]:
    """Return the offsets that fit some labelled cases, and the variance of each class's log-odds against the rest."""
    pool = labelled.pool
    odds = labelled.weights - 1
    spreads = 1 - (labelled.imputed**2).sum(axis=1)
    # Unequal weights count for as many labels as they are worth.
    worth = odds * (odds @ spreads) / (odds**2 @ spreads + 1e-12)
    log_imputed = np.log(labelled.imputed + 1e-300)
    precision = 2 / TILT_SD**2

    def cost(offsets: NDArray) -> tuple[float, NDArray]:
        log_p = log_softmax(log_imputed + offsets, axis=1)
        value = precision * (offsets @ offsets) / 2 - worth @ (pool.one_hot * log_p).sum(axis=1)
        return value, precision * offsets + worth @ (np.exp(log_p) - pool.one_hot)

    offsets = scipy.optimize.minimize(cost, np.zeros(pool.n_classes), jac=True, method="L-BFGS-B").x
    p = tilted(labelled.imputed, offsets)
    residuals = worth[:, None] * (pool.one_hot - p)
    information = worth @ (p * (1 - p)) + TILT_SD**-2
    noise = np.maximum((residuals**2).sum(axis=0) + TILT_SD**-2, information)
    return offsets, noise * design_effect(residuals, pool.patients) / information**2


def _interval(
    part: Completion, k: int, estimate: float, log_odds_ratios: NDArray, coin_variance: float, extrapolated: NDArray
) -> NDArray:
    """Return the two ends for class `k`, which stay within what the subgroup's labels allow."""
    pool = part.pool
    curve = Curve.of(k, part.imputed, pool)
    n_real = part.memberships[:, : pool.n_real_classes].sum() + 1e-12
    reach = np.hypot(curve.at(log_odds_ratios) - curve.at(0.0), Z * np.sqrt(coin_variance) / n_real)
    unknown = part.imputed[extrapolated & ~pool.labelled, k]
    reach += np.array([unknown.sum(), (1 - unknown).sum()]) / n_real
    n_labels = pool.counts[: pool.n_real_classes].sum()
    bounds = np.array([pool.counts[k], pool.counts[k] + pool.n_unlabelled]) / (n_labels + pool.n_unlabelled)
    return (estimate + reach * (-1, 1)).clip(min(bounds[0], estimate), max(bounds[1], estimate))

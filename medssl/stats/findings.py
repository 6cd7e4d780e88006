"""Which figure leads: the images' estimate, a random sample's, or an assumption that the data agree with."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from medssl.stats.calibration import Calibration, fit_shared_phi, if_unlabelled
from medssl.stats.estimate import Estimate
from medssl.stats.mechanism import Mechanism, mechanism_of
from medssl.stats.moments import N_DRAWS, feasible
from medssl.stats.pool import MIN_LABELS_PER_CLASS, Pool, moment_propensity
from medssl.stats.rates import Rates
from medssl.stats.samples import Design, Sample, count_classes

MOMENTS, QUEUE, ROUNDS, RATES = "mm", "queue", "rounds", "rates"


@dataclass(frozen=True)
class Findings:
    """Every estimate that a run made, under its estimator's name. `mm` is always among them.

    Attributes:
        best: The best of the estimates that rest on the data alone: `mm`, `queue` or `rounds`.
        conflicts: The estimators that `best` contradicts.
        uncorrected: The calibration that takes all the labels for a random sample.
    """

    mechanism: Mechanism
    estimates: dict[str, Estimate]
    leader: str
    best: str
    conflicts: tuple[str, ...]
    uncorrected: Calibration

    @property
    def lead(self) -> Estimate:
        return self.estimates[self.leader]

    @property
    def informative_p(self) -> float:
        """The test on the images and, once rounds lead, theirs too, by Bonferroni's rule. NaN if there is none."""
        tests = [self.mechanism.informative_p]
        if self.best == ROUNDS:
            tests.append(self.estimates[ROUNDS].equal_phi_p)
        tests = [p for p in tests if not math.isnan(p)]
        return min(min(tests) * len(tests), 1.0) if tests else math.nan

    def labelled_fraction(self, estimator: str | None = None) -> NDArray:
        """Of each class, by readers' choice. Weights need this: unlike φ, it includes the imports' head starts."""
        pool = self.mechanism.evidence.pool
        return moment_propensity(pool.counts, self.estimates[estimator or self.leader].shares, n_cases=pool.n_cases)


def weigh_evidence(
    logits: NDArray,
    pool: Pool,
    features: NDArray,
    *,
    design: Design | None = None,
    rates: Rates | None = None,
    chosen: tuple[str, NDArray] | None = None,
    seed: int = 0,
) -> Findings:
    """A random sample leads where its interval is the narrower, or it contradicts the images. Population rates
    lead only where the data agree with them. An estimator chosen by name always leads.

    Args:
        chosen: The name of an estimator other than `mm` and `rates`, and the real classes' shares by it.
    """
    # Once every case has a label, it no longer matters how each came by it.
    rng, design = np.random.default_rng(seed), design if design and pool.n_unlabelled else Design.unknown(pool)
    by_choice = design.chosen(pool, keep_below=MIN_LABELS_PER_CLASS)
    mechanism = mechanism_of(logits, by_choice, features, seed=seed, design=design)
    uncorrected = mechanism.uncorrected if by_choice is pool else fit_shared_phi(logits, pool).calibration
    estimates: dict[str, Estimate] = {MOMENTS: mechanism}
    best, conflicts = MOMENTS, list[str]()
    queue = [_with_predictions(design.queue, mechanism, pool)] if design.queue else []
    for name, samples in ((QUEUE, queue), (ROUNDS, design.rounds)):
        if found := _from_samples(samples, mechanism, pool, uncorrected, rng, is_queue=name == QUEUE):
            estimates[name] = found
            if found.contradicts(estimates[best]):
                best, conflicts = name, [*conflicts, best]
            elif found.width < estimates[best].width:
                best = name
    leader, data = best, estimates[best]

    def assume(rates: Rates) -> Estimate:
        # Rates describe real cases. How many cases are not real is known only from the data.
        extra = data.shares[pool.n_real_classes :] * pool.n_cases
        n_real = pool.n_cases - extra.sum()
        real = np.vstack([rates.middle * n_real, rates.draw_counts(round(n_real), N_DRAWS, rng)])
        counts = _possible(np.hstack([real, np.tile(extra, (len(real), 1))]), pool) - by_choice.counts
        return mechanism.evidence.estimate(counts[0], counts[1:], data.calibration, rng)

    if rates:
        agree = rates.overlaps(data.prevalence_interval)
        estimates[RATES] = assume(rates.within(data.prevalence_interval) if agree else rates)
        if not agree:
            conflicts.append(RATES)
        elif best != ROUNDS or estimates[RATES].width < data.width:
            leader = RATES
    if chosen:
        leader, shares = chosen
        point = Rates(tuple(shares), tuple(shares))
        # These estimators have no sampling theory of their own, so they may claim no more than the data do.
        estimates[leader] = assume(point).spanning(data)
        if leader == "mcar":
            estimates[leader] = replace(estimates[leader], calibration=uncorrected)
        if not point.overlaps(data.prevalence_interval):
            conflicts.append(leader)
    return Findings(mechanism, estimates, leader, best, tuple(conflicts), uncorrected)


def _from_samples(
    samples: Sequence[Sample],
    mechanism: Mechanism,
    pool: Pool,
    calibration: Calibration,
    rng: np.random.Generator,
    *,
    is_queue: bool,
) -> Estimate | None:
    """Cases that the samples do not settle are estimated from their images, or else bounded by the worst case.

    Args:
        is_queue: The images then stand in for skipped cases too. A round must not rest on that.
    """
    evidence, membership = mechanism.evidence, _membership(mechanism, pool)
    if not samples or not (counted := count_classes(samples, pool, membership, rng)):
        return None
    counts, draws = counted.known, counted.known + counted.errors
    bounded = counted.unanswered + counted.uncovered
    if mechanism.basis == "self-masked" and evidence.moments:
        imputed = counted.uncovered + is_queue * counted.unanswered
        hidden = evidence.moments.hidden(imputed[~evidence.pool.labelled], rng)
        counts, draws, bounded = counts + hidden.estimate, draws + hidden.draws, bounded - imputed
        if is_queue:
            # Both errors come from the same labels. They are added as if fully correlated, which bounds their sum.
            spreads = [float(np.linalg.norm(each.std(axis=0))) for each in (counted.errors, hidden.draws)]
            draws = counts + (draws - counts) * sum(spreads) / (math.hypot(*spreads) + 1e-12)
    worst = np.unique(bounded.sum() * np.eye(pool.n_classes), axis=0)[:, None]
    counts, draws = (
        _possible(each, pool) - evidence.pool.counts for each in (counts + bounded @ membership, draws + worst)
    )
    return evidence.estimate(counts, draws, calibration, rng)


def _with_predictions(queue: Sample, mechanism: Mechanism, pool: Pool) -> Sample:
    """The queue froze no predictions, so it takes the out-of-fold ones, calibrated to its own cases."""
    logits, shares = mechanism.evidence.logits, _membership(mechanism, pool)[queue.drawn].sum(axis=0) + 0.5
    calibration = mechanism.uncorrected.shifted_to(shares / shares.sum(), logits[queue.drawn])
    return replace(queue, predictions=calibration.probabilities(logits))


def _membership(mechanism: Mechanism, pool: Pool) -> NDArray:
    evidence = mechanism.evidence
    fraction = moment_propensity(evidence.pool.counts, mechanism.shares, n_cases=pool.n_cases)
    return pool.filled_with(if_unlabelled(mechanism.calibration.probabilities(evidence.logits), fraction))


def _possible(counts: NDArray, pool: Pool) -> NDArray:
    """The nearest class counts that the labels allow."""
    return np.asarray(pool.counts + feasible(counts - pool.counts, pool.n_unlabelled))

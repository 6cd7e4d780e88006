"""Which estimate is the primary one: the images', a random sample's, or an assumption that the data agree with."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from medssl.stats.calibration import Calibration, fit_shared_phi
from medssl.stats.completion import Completion, PoolFit, hidden_offsets
from medssl.stats.design.from_samples import from_samples, with_predictions
from medssl.stats.design.samples import Design
from medssl.stats.estimate import Estimate
from medssl.stats.mechanism import Mechanism, mechanism_of
from medssl.stats.pool import MIN_LABELS_PER_CLASS, Pool, moment_propensity
from medssl.stats.rates.from_rates import AssumedRates
from medssl.stats.rates.population import Rates
from medssl.stats.selection.covariates import Covariates
from medssl.stats.selection.statements import Statement

IMAGES = "images"
MOMENTS = "mm"
BY_APPEARANCE = "by-appearance"
QUEUE = "queue"
ROUNDS = "rounds"
STATED = "stated"
RATES = "rates"
COMBINED = "combined"
# Rates and data are combined only where that leaves at most this much of the data's width.
WORTHWHILE = 0.9


@dataclass(frozen=True)
class Findings:
    """Every estimate that a run made, under its name. `images`, `mm` and `by-appearance` are always among them.

    Attributes:
        primary_name: That of the primary estimate.
        best: The best of the estimates that rest on the data alone: `images`, `queue` or `rounds`.
        conflicts: The estimates that `best` contradicts.
        n_unsampled: The unlabelled cases that `best` can count only from their images.
        uncorrected: The calibration that takes all the labels for a random sample.
        fit: Of all the labels, the rounds' too.
        completion: The pool as the primary estimate has it.
    """

    mechanism: Mechanism
    estimates: dict[str, Estimate]
    primary_name: str
    best: str
    conflicts: tuple[str, ...]
    n_unsampled: int
    uncorrected: Calibration
    fit: PoolFit
    completion: Completion

    @property
    def primary(self) -> Estimate:
        """Return the primary estimate."""
        return self.estimates[self.primary_name]

    @property
    def informative_p(self) -> float:
        """Return the p-value of the test that labels are informative, or NaN if there is none.

        Where the rounds are the best estimate, their test joins that of the images by Bonferroni's rule.
        """
        tests = [self.mechanism.informative_p]
        if self.best == ROUNDS:
            tests.append(self.estimates[ROUNDS].equal_phi_p)
        tests = [p for p in tests if not math.isnan(p)]
        return min(min(tests) * len(tests), 1.0) if tests else math.nan

    def labelled_fraction(self, estimator: str | None = None) -> NDArray:
        """Return the fraction of each class that readers chose to label, by that estimator or the primary one.

        Weights need this: unlike φ, it includes the imports' head starts.
        """
        pool = self.mechanism.evidence.pool
        return moment_propensity(
            pool.counts, self.estimates[estimator or self.primary_name].pool_prevalence, n_cases=pool.n_cases
        )

    def if_unlabelled(self) -> NDArray:
        """Return each case's probabilities from its image, given that it has no label."""
        logits = self.mechanism.evidence.logits
        calibration = self.primary.calibration
        if (pool := self.fit.pool).n_unlabelled:
            shift = hidden_offsets(self.primary.pool_prevalence, calibration.probabilities(logits), pool)
            calibration = replace(calibration, offsets=calibration.offsets + shift)
        return calibration.probabilities(logits)


def weigh_evidence(
    logits: NDArray,
    pool: Pool,
    covariates: Covariates,
    *,
    design: Design | None = None,
    statement: Statement | None = None,
    rates: Rates | None = None,
    chosen: tuple[str, NDArray | None] | None = None,
    seed: int = 0,
) -> Findings:
    """Make every estimate that the data and the researcher's knowledge allow, and pick the primary one.

    A random sample is primary where its interval is the narrower, or it contradicts the images. A statement or
    population rates are primary only where the data agree with them, and they narrow the interval. An estimator that
    is chosen by name always is.

    Args:
        chosen: The name of such an estimator, and each class's prevalence by it. `mm` needs no prevalences.
    """
    rng = np.random.default_rng(seed)
    logits = logits.astype(float)
    # Once every case has a label, it no longer matters how each came by it.
    design = design if design and pool.n_unlabelled else Design.unknown(pool)
    by_choice = design.chosen(pool, keep_below=MIN_LABELS_PER_CLASS)
    mechanism = mechanism_of(logits, by_choice, covariates, seed=seed, design=design)
    uncorrected = mechanism.uncorrected
    fit = mechanism.fit
    if by_choice is not pool:
        uncorrected = fit_shared_phi(logits, pool).calibration
        fit = PoolFit.of(logits, pool, covariates, rng)
    estimates = {IMAGES: mechanism, MOMENTS: mechanism.self_masked, BY_APPEARANCE: mechanism.by_appearance}
    conflicts: list[str] = []

    best = IMAGES
    n_unsampled = pool.n_unlabelled
    queue = [with_predictions(design.queue, mechanism, fit)] if design.queue else []
    for name, samples in ((QUEUE, queue), (ROUNDS, design.rounds)):
        if sampled := from_samples(samples, mechanism, fit, rng, is_queue=name == QUEUE):
            estimates[name] = sampled.estimate
            if overrules := sampled.estimate.contradicts(estimates[best]):
                conflicts.append(best)
            if overrules or sampled.estimate.width < estimates[best].width:
                best = name
                n_unsampled = sampled.n_unsampled
    primary_name = best
    data = estimates[best]

    if statement and pool.n_unlabelled:
        estimates[STATED] = statement.estimate(mechanism, covariates, rng)
        is_refuted = best != IMAGES and data.contradicts(estimates[STATED])
        if is_refuted or statement.conflicts_with(data, mechanism, covariates):
            conflicts.append(STATED)
        elif estimates[STATED].width < data.width:
            primary_name = STATED

    assumptions = AssumedRates(mechanism, pool, estimates[primary_name], rng)
    if rates:
        estimates[RATES] = assumptions.estimate(rates)
        if not rates.overlaps(data.prevalence_interval):
            conflicts.append(RATES)
        elif rates.overlaps(estimates[primary_name].prevalence_interval):
            both = assumptions.combined(rates) if rates.is_range else None
            if both and both.width < WORTHWHILE * estimates[primary_name].width:
                estimates[COMBINED] = both
                primary_name = COMBINED
            elif estimates[RATES].width < estimates[primary_name].width:
                primary_name = RATES

    if chosen:
        primary_name, prevalence = chosen
        prevalence = mechanism.self_masked.prevalence if prevalence is None else pool.among_real(prevalence)
        point = Rates.exactly(prevalence)
        if primary_name != MOMENTS:
            # These estimators have no sampling theory of their own, so they may claim no more than the data do.
            estimates[primary_name] = assumptions.estimate(point).spanning(data)
        if not point.overlaps(data.prevalence_interval):
            conflicts.append(primary_name)
    completion = fit.completed_to(estimates[primary_name].pool_prevalence)
    calibration = uncorrected if primary_name == "mcar" else Calibration.fitted_to(completion.memberships, logits)
    estimates[primary_name] = replace(estimates[primary_name], calibration=calibration)
    return Findings(
        mechanism, estimates, primary_name, best, tuple(conflicts), n_unsampled, uncorrected, fit, completion
    )

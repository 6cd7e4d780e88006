"""From any model's out-of-fold logits to the selection mechanism, whether the class or the looks drove it."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import scipy
from numpy.typing import ArrayLike, NDArray

from medssl.errors import MedsslError
from medssl.stats.calibration import Calibration, fit_free_phi, fit_shared_phi, fit_unbiased, if_unlabelled
from medssl.stats.completion import PoolFit
from medssl.stats.design.propensity import Offers, Propensity
from medssl.stats.design.samples import Design
from medssl.stats.estimate import Estimate, Evidence
from medssl.stats.moments import HiddenCounts, feasible, set_up_moments
from medssl.stats.pool import Pool
from medssl.stats.selection import significance
from medssl.stats.selection.covariates import Covariates
from medssl.stats.selection.imputation import Imputer, any_class

SIGNIFICANCE = 0.05
# A classifier that does not beat chance at this level narrows no interval. Near it, the moments hardly do either.
USEFUL_CLASSIFIER_P = 0.01
# How far the point estimate may lie outside the range from "only the class" to "only the looks".
MAX_OVERSHOOT = 0.025

Basis = Literal["span", "undetermined", "fully-labelled"]


@dataclass(frozen=True)
class Mechanism(Estimate):
    """The estimate that holds however the cases were chosen, with the narrower ones that each assume a way.

    Attributes:
        basis: `span` as a rule: the intervals hold whether the class, the looks or both decided what was labelled.
            `undetermined` when the classifier cannot tell the classes apart: the intervals hold all that is
            possible. `fully-labelled` when nothing is left to estimate.
        uncorrected: The calibration that takes the labelled cases for a random sample.
        self_masked: If only the class mattered, which is the paper's method of moments.
        by_appearance: If only the looks mattered.
        informative_p: Tests that every class has the same φ. NaN where it cannot be tested.
        self_masked_p: Tests that only the class affects labelling. NaN where it cannot be tested. It misses most
            selection by size, and no estimate depends on it.
    """

    basis: Basis
    uncorrected: Calibration
    converged: bool
    self_masked: Estimate
    by_appearance: Estimate
    evidence: Evidence = field(repr=False)
    fit: PoolFit = field(repr=False)
    imputer: Imputer = field(repr=False)
    hidden: HiddenCounts = field(repr=False)
    informative_p: float
    self_masked_p: float

    @property
    def determined(self) -> bool:
        """Say whether the images tell the classes apart well enough to narrow the intervals."""
        return self.basis != "undetermined"

    @property
    def extrapolated(self) -> NDArray:
        """Mark the cases of a kind that almost nobody labelled."""
        return self.fit.extrapolated


def estimate_mechanism(
    logits: ArrayLike,
    y: ArrayLike,
    groups: ArrayLike | None = None,
    *,
    features: ArrayLike | None = None,
    seed: int = 0,
) -> Mechanism:
    """Estimate each class's chance of being labelled, and its prevalence in the pool.

    Args:
        logits: Shape (n_cases, n_classes). Each row must come from a model that never saw that patient.
        y: Classes from 0, or -1 where a case is unlabelled.
        groups: Each case's patient.
        features: Numbers that describe each case, shape (n_cases, n_features). Give whatever readers
            may have chosen by, above all size. Without them, the logits are all that is known of a case's looks.
        seed: Of the resampling.
    """
    scores = _matrix(logits, "logits", y)
    if scores.shape[1] < 2:
        raise MedsslError("logits needs a column for each class. For one log-odds z, pass the columns 0 and z.")
    pool = Pool.of(y, groups, scores.shape[1])
    pool.require_labels(range(pool.n_classes))
    described = np.empty((pool.n_cases, 0)) if features is None else _matrix(features, "features", y)
    return mechanism_of(scores, pool, Covariates.of(described), seed=seed)


def mechanism_of(
    logits: NDArray, pool: Pool, covariates: Covariates, *, seed: int, design: Design | None = None
) -> Mechanism:
    """Estimate the mechanism from logits and covariates that have been checked.

    Args:
        design: What the log knows. By default, every case had the same opportunity to be labelled.
    """
    rng = np.random.default_rng(seed)
    logits = logits.astype(float)
    design = design or Design.unknown(pool)
    offers = Offers(np.arange(pool.n_cases), design.strata, pool.labelled & ~design.from_round)
    fit = PoolFit.of(logits, pool, covariates, rng)
    shared = fit_shared_phi(logits, pool)
    free = fit_free_phi(logits, pool, shared) if pool.n_unlabelled else shared
    probabilities = free.calibration.probabilities(logits)
    # With φ_k near 1, g_k would vanish and take its equation with it.
    g = if_unlabelled(probabilities, np.minimum(free.phi, 1 - 0.1 * (1 - free.phi.min())))
    by_likelihood = feasible(probabilities.sum(axis=0) - pool.counts, pool.n_unlabelled)
    is_useful = pool.n_unlabelled and _beats_chance(logits, pool, shared.calibration)
    moments = set_up_moments(g, probabilities, pool, rng) if is_useful else None
    evidence = Evidence(logits, pool, Propensity.of(offers, pool, fit.memberships, moments, rng))

    best_guess = fit.hidden
    if moments:
        by_class = HiddenCounts(_reconcile(by_likelihood, moments.all_hidden, pool), moments.all_hidden.draws)
        best_guess = _near(best_guess, by_class.estimate, fit.looks.hidden.estimate, pool)
    else:
        by_class = HiddenCounts(by_likelihood, any_class(pool.n_unlabelled, pool))
    imputer = Imputer(fit.predictors, pool, moments, fit.extrapolated)
    hidden = HiddenCounts(best_guess, imputer.scenarios(1.0 * ~pool.labelled, rng, fit.looks))
    primary = evidence.estimate(hidden, Calibration.fitted_to(fit.memberships, logits), rng)

    informative_p = 1.0 if pool.n_unlabelled and not len(offers.free.cases) else float("nan")
    self_masked_p = float("nan")
    if moments:
        unbiased = fit_unbiased(logits, pool, shared)
        is_plain = not np.ptp(offers.strata) and np.array_equal(offers.taken, pool.labelled)
        ratio = 2 * (free.log_likelihood - unbiased.log_likelihood) if is_plain else None
        if_unbiased = unbiased.calibration.probabilities(logits)
        informative_p = significance.informative_p(if_unbiased, offers, pool, rng, ratio)
        self_masked_p = significance.self_masked_p(g, covariates.matrix, offers, pool, rng)
    return Mechanism(
        **vars(primary),
        basis="span" if moments else "undetermined" if pool.n_unlabelled else "fully-labelled",
        uncorrected=shared.calibration,
        converged=shared.converged and free.converged,
        self_masked=evidence.estimate(by_class, free.calibration, rng),
        by_appearance=evidence.estimate(fit.looks.hidden, shared.calibration, rng),
        evidence=evidence,
        fit=fit,
        imputer=imputer,
        hidden=hidden,
        informative_p=informative_p,
        self_masked_p=self_masked_p,
    )


def _matrix(values: ArrayLike, name: str, y: ArrayLike) -> NDArray:
    # A torch tensor may carry a gradient or lie on a GPU, and this package must not import torch to ask.
    matrix = np.asarray(values.tolist() if hasattr(values, "detach") else values, dtype=float)  # type: ignore[union-attr]
    if matrix.ndim != 2 or len(matrix) != np.size(y):
        raise MedsslError(f"{name} has shape {matrix.shape}; it needs a row for each of the {np.size(y)} cases.")
    if not np.isfinite(matrix).all():
        raise MedsslError(f"Row {np.argwhere(~np.isfinite(matrix))[0, 0]} of {name} is not finite.")
    return matrix


def _beats_chance(logits: NDArray, pool: Pool, calibration: Calibration) -> bool:
    """Test one-sidedly for a slope above zero, by the likelihood ratio on the labelled cases."""
    truth = pool.one_hot[pool.labelled]
    fitted = np.log((calibration.probabilities(logits[pool.labelled]) * truth).sum(axis=1) + 1e-300).sum()
    chance = pool.counts @ np.log(pool.counts / pool.counts.sum())
    return bool(scipy.stats.chi2.sf(2 * (fitted - chance), 1) / 2 < USEFUL_CLASSIFIER_P)


def _near(guess: NDArray, by_class: NDArray, by_looks: NDArray, pool: Pool) -> NDArray:
    """Keep the joint model's counts close to the range between the other two, since its shape may be wrong."""
    margin = MAX_OVERSHOOT * pool.n_cases
    kept = guess.clip(np.minimum(by_class, by_looks) - margin, np.maximum(by_class, by_looks) + margin)
    return feasible(kept, pool.n_unlabelled)


def _reconcile(by_likelihood: NDArray, moments: HiddenCounts, pool: Pool) -> NDArray:
    """Return the likelihood's counts, kept within one standard error of the moments' counts.

    The likelihood is the less noisy with few labels, but a calibration of the wrong shape biases it. The
    moments have no such bias, so as labels accumulate they take over.
    """
    step = by_likelihood - moments.estimate
    distance = np.abs(step / (moments.draws.std(axis=0) + 1e-9)).max()
    return feasible(moments.estimate + step / max(1.0, distance), pool.n_unlabelled)

"""From any model's out-of-fold logits to the selection mechanism, safe where its assumption fails."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import scipy
from numpy.typing import ArrayLike, NDArray

from medssl.errors import MedsslError
from medssl.stats import selection_tests
from medssl.stats.calibration import (
    Calibration,
    LikelihoodFit,
    fit_free_phi,
    fit_shared_phi,
    fit_unbiased,
    if_unlabelled,
)
from medssl.stats.choices import Chances, Offers
from medssl.stats.estimate import Estimate, Evidence
from medssl.stats.moments import N_DRAWS, HiddenCounts, feasible, set_up_moments
from medssl.stats.pool import Pool
from medssl.stats.samples import Design

SIGNIFICANCE = 0.05
# φ is estimated only from a classifier that beats chance at this level.
USEFUL_CLASSIFIER_P = 0.001

Basis = Literal["self-masked", "span", "undetermined", "fully-labelled"]


@dataclass(frozen=True)
class Mechanism(Estimate):
    """The estimate that the data support, and the tests behind it.

    Attributes:
        basis: `self-masked` as a rule. `span` when the test rejects self-masked selection: the intervals
            then hold both `self_masked` and `by_appearance`, and the estimate lies midway. `undetermined`
            when the classifier cannot tell the classes apart: the intervals hold all that is possible, and
            nothing is corrected. `fully-labelled` when nothing is left to estimate.
        informative_p: Tests that every class has the same φ. NaN where it cannot be tested.
        self_masked_p: Tests that only the class affects labelling. NaN where it cannot be tested.
        uncorrected: The calibration that takes the labelled cases for a random sample.
    """

    basis: Basis
    uncorrected: Calibration
    converged: bool
    evidence: Evidence = field(repr=False)
    informative_p: float = float("nan")
    self_masked_p: float = float("nan")
    self_masked: Estimate | None = None
    by_appearance: Estimate | None = None

    @property
    def determined(self) -> bool:
        return self.basis != "undetermined"


def estimate_mechanism(
    logits: ArrayLike,
    y: ArrayLike,
    groups: ArrayLike | None = None,
    *,
    features: ArrayLike | None = None,
    seed: int = 0,
) -> Mechanism:
    """Estimate each class's chance of being labelled and its share of the pool.

    Args:
        logits: Shape (n_cases, n_classes). Each row must come from a model that never saw that patient.
        y: Classes from 0, or -1 where a case is unlabelled.
        groups: Each case's patient.
        features: Numbers that describe each case, shape (n_cases, n_features). Without them, self-masked
            selection is assumed and not tested.
        seed: Of the resampling.
    """
    scores = _matrix(logits, "logits", y)
    if scores.shape[1] < 2:
        raise MedsslError("logits needs a column for each class. For one log-odds z, pass the columns 0 and z.")
    pool = Pool.of(y, groups, scores.shape[1])
    pool.require_labels(range(pool.n_classes))
    described = np.empty((pool.n_cases, 0)) if features is None else _matrix(features, "features", y)
    return mechanism_of(scores, pool, described, seed=seed)


def mechanism_of(
    scores: NDArray, pool: Pool, described: NDArray, *, seed: int, design: Design | None = None
) -> Mechanism:
    """`estimate_mechanism`, on logits and features that have been checked.

    Args:
        design: What the log knows. By default, every case had the same opportunity to be labelled.
    """
    rng, scores, offers = (
        np.random.default_rng(seed),
        scores.astype(float),
        Offers.of(pool, design or Design.unknown(pool)),
    )
    shared = fit_shared_phi(scores, pool)
    if pool.n_unlabelled == 0 or not _beats_chance(scores, pool, shared.calibration):
        return _without_correction(scores, pool, offers, shared, rng)

    free = fit_free_phi(scores, pool, shared)
    probabilities = free.calibration.probabilities(scores)
    # With φ_k near 1, g_k would vanish and take its equation with it.
    g = if_unlabelled(probabilities, np.minimum(free.phi, 1 - 0.1 * (1 - free.phi.min())))
    system = set_up_moments(g, probabilities, pool, rng)
    moments = system.all_hidden
    hidden = _reconcile(probabilities.sum(axis=0) - pool.counts, moments, pool)
    evidence = Evidence(scores, pool, Chances.of(offers, pool, pool.filled_with(g), system, rng), system)

    def estimate(counts: NDArray, calibration: Calibration, *, shift: NDArray | float = 0.0) -> Estimate:
        return evidence.estimate(counts, feasible(moments.draws + shift, pool.n_unlabelled), calibration, rng)

    self_masked = lead = estimate(hidden, free.calibration)
    by_appearance = None
    self_masked_p = selection_tests.self_masked_p(g, described, offers, pool, rng)
    if self_masked_p < SIGNIFICANCE:
        # Selection on appearance alone errs the other way. It borrows the moments' spread, the wider one.
        seen = shared.calibration.probabilities(scores)[~pool.labelled].sum(axis=0)
        by_appearance = estimate(seen, shared.calibration, shift=seen - moments.estimate)
        lead = estimate((hidden + seen) / 2, shared.calibration).spanning(self_masked, by_appearance)
    unbiased = fit_unbiased(scores, pool, shared)
    is_plain = not np.ptp(offers.strata) and np.array_equal(offers.taken, pool.labelled)
    ratio = 2 * (free.log_likelihood - unbiased.log_likelihood) if is_plain else None
    return Mechanism(
        **vars(lead),
        basis="span" if by_appearance else "self-masked",
        uncorrected=shared.calibration,
        converged=shared.converged and free.converged,
        evidence=evidence,
        informative_p=selection_tests.informative_p(
            unbiased.calibration.probabilities(scores), offers, pool, rng, ratio
        ),
        self_masked_p=self_masked_p,
        self_masked=self_masked,
        by_appearance=by_appearance,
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
    """One-sided likelihood-ratio test, on the labelled cases, of a slope above zero."""
    truth = pool.one_hot[pool.labelled]
    fitted = np.log((calibration.probabilities(logits[pool.labelled]) * truth).sum(axis=1) + 1e-300).sum()
    chance = pool.counts @ np.log(pool.counts / pool.counts.sum())
    return bool(scipy.stats.chi2.sf(2 * (fitted - chance), 1) / 2 < USEFUL_CLASSIFIER_P)


def _reconcile(by_likelihood: NDArray, moments: HiddenCounts, pool: Pool) -> NDArray:
    """The likelihood's counts, kept within one standard error of the moments' counts.

    The likelihood is the less noisy with few labels, but a calibration of the wrong shape biases it. The
    moments have no such bias, so as labels accumulate they take over.
    """
    step = by_likelihood - moments.estimate
    distance = np.abs(step / (moments.draws.std(axis=0) + 1e-9)).max()
    return feasible(moments.estimate + step / max(1.0, distance), pool.n_unlabelled)


def _without_correction(
    logits: NDArray, pool: Pool, offers: Offers, shared: LikelihoodFit, rng: np.random.Generator
) -> Mechanism:
    """The labelled shares, with intervals that allow every unlabelled case to be of any one class."""
    shares = pool.counts / pool.counts.sum()
    evidence = Evidence(logits, pool, Chances.of(offers, pool, pool.filled_with(shares), None, rng), None)
    extremes = np.unique(pool.n_unlabelled * np.eye(pool.n_classes), axis=0)[:, None].repeat(N_DRAWS, axis=1)
    return Mechanism(
        **vars(evidence.estimate(shares * pool.n_unlabelled, extremes, shared.calibration, rng)),
        basis="undetermined" if pool.n_unlabelled else "fully-labelled",
        uncorrected=shared.calibration,
        converged=shared.converged,
        evidence=evidence,
        informative_p=1.0 if pool.n_unlabelled and not len(offers.free.cases) else float("nan"),
    )

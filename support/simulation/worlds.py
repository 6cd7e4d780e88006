"""Simulated pools of out-of-fold logits, labelled by class, by looks or by both."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy import stats
from scipy.special import expit, logit

from medssl.stats.mechanism import Mechanism, estimate_mechanism
from medssl.stats.pool import MIN_LABELS_PER_CLASS, UNLABELLED


@dataclass(frozen=True)
class World:
    """A pool to simulate. With two classes, the default separation gives an AUC of 0.90.

    Attributes:
        appearance: How strongly a feature that is unrelated to the class acts on labelling.
        looks: One of `LOOKS`, which multiplies each case's odds of a label.
        size_error: The error of the size that the estimator is given, in standard deviations of the true size.
    """

    shares: tuple[float, ...] = (0.68, 0.32)
    phi: tuple[float, ...] = (0.1, 0.5)
    n_cases: int = 900
    separation: float = 1.8
    skewed: bool = False
    cases_per_patient: int = 1
    appearance: float = 0.0
    looks: str | None = None
    size_error: float = 0.0

    def at_random(self) -> "World":
        """The same pool and number of labels, with one φ for all classes."""
        return replace(self, phi=(float(np.dot(self.shares, self.phi)),) * len(self.phi), looks=None)


# Log-odds of a label from a case's size and its score, both standardised. The estimator assumes none of the shapes.
LOOKS: dict[str, Callable[[NDArray, NDArray], NDArray]] = {
    "step": lambda size, score: np.where(size > 0.25, 1.0, -1.2),
    "middle": lambda size, score: np.where(np.abs(size - 0.3) < 0.7, 0.8, -1.0),
    "sure": lambda size, score: 1.2 * np.minimum(np.abs(score), 1.5) - 1,
    "large and suspicious": lambda size, score: 2.0 * ((size > 0) & (score > 0)) - 0.8,
    "rising": lambda size, score: 1.2 * np.tanh(size),
    "falling": lambda size, score: -0.7 * np.tanh(size),
}
FIVE = World(shares=(0.35, 0.25, 0.2, 0.12, 0.08), phi=(0.1, 0.15, 0.2, 0.35, 0.5), n_cases=1500, separation=2.6)
EVEN = World().at_random()

BY_CLASS = {
    "plain": World(),
    "skewed scores": World(skewed=True),
    "60 labels": World(phi=(0.03, 0.15)),
    "15 labels": World(phi=(0.01, 0.025)),
    "mostly labelled": World(phi=(0.8, 0.95)),
    "5% prevalence": World(shares=(0.95, 0.05)),
    "five classes": FIVE,
    "clustered by patient": World(cases_per_patient=4),
}
BY_LOOKS = {
    "a step in size": replace(EVEN, looks="step"),
    "middling sizes": replace(EVEN, looks="middle"),
    "sure cases": replace(EVEN, looks="sure"),
    "large and suspicious": replace(EVEN, looks="large and suspicious"),
    "a step, skewed scores": replace(EVEN, looks="step", skewed=True),
    "a step, clustered": replace(EVEN, looks="step", cases_per_patient=4),
    "a step, five classes": replace(FIVE.at_random(), looks="step"),
    "sure cases, five classes": replace(FIVE.at_random(), looks="sure"),
}
BY_BOTH = {
    "a badly measured size": replace(EVEN, looks="step", size_error=0.8),
    "size and class": World(phi=(0.15, 0.35), looks="rising", size_error=0.5),
    "size against class": World(phi=(0.12, 0.45), looks="falling", size_error=0.5),
    "size and class, five classes": replace(FIVE, looks="rising", size_error=0.5),
    "size against class, five classes": replace(FIVE, looks="falling", size_error=0.5),
}
WORLDS = BY_CLASS | BY_LOOKS | BY_BOTH


@dataclass(frozen=True)
class SimulatedPool:
    """`chances` are each case's own chance of a label."""

    logits: NDArray
    truth: NDArray
    y: NDArray
    patients: NDArray
    features: NDArray
    chances: NDArray

    def estimate(self) -> Mechanism:
        """Return the mechanism that medssl finds in this pool."""
        return estimate_mechanism(self.logits, self.y, self.patients, features=self.features)


def simulate(world: World, rng: np.random.Generator) -> SimulatedPool:
    """One pool with enough labels to train on. A patient's cases are alike in class, looks and labelling."""
    n = world.n_cases
    k = len(world.shares)
    patients = np.arange(n) // world.cases_per_patient

    def normal(columns: int, *, shared: float) -> NDArray:
        own, family = rng.normal(size=(2, n, columns))
        return np.asarray(np.sqrt(1 - shared) * own + np.sqrt(shared) * family[patients])

    truth = np.searchsorted(np.cumsum(world.shares)[:-1], stats.norm.cdf(normal(1, shared=0.5)[:, 0]))
    logits = normal(k, shared=0.5) + world.separation / np.sqrt(2) * np.eye(k)[truth]
    if world.skewed:
        logits = np.column_stack([np.zeros(n), np.exp((logits[:, 1] - logits[:, 0]) / 2)])
    features = normal(4, shared=0.5) + 0.3 * (logits[:, -1:] - logits[:, :1]) + 0.3 * truth[:, None]
    reluctance = normal(1, shared=0.95)[:, 0] - world.appearance * stats.zscore(features[:, 0] - features[:, 1])
    chances = np.array(world.phi)[truth]
    if world.looks:
        score = stats.zscore(stats.rankdata(logits[:, -1] - logits[:, 0]))
        size = stats.zscore(0.7 * score + 0.4 * stats.zscore(truth) + 0.6 * normal(1, shared=0.5)[:, 0])
        features[:, 0] = size + world.size_error * rng.normal(size=n)
        chances = expit(logit(chances) + LOOKS[world.looks](size, score))
    labelled = stats.norm.cdf(reluctance) < chances
    if np.bincount(truth[labelled], minlength=k).min() < MIN_LABELS_PER_CLASS:
        return simulate(world, rng)
    return SimulatedPool(logits, truth, np.where(labelled, truth, UNLABELLED), patients, features, chances)

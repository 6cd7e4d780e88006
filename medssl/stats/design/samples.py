"""Class counts from cases that were drawn with known chances. They assume nothing about how readers choose."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from medssl.stats.moments import N_DRAWS, normal_draws, t_factors
from medssl.stats.pool import UNLABELLED, Pool

# Fewer answers than this say too little about their own spread.
MIN_ANSWERS = 10
# A small sample can miss the rare large errors, so the variance that the predictions foresee counts as this many.
FORESEEN_WEIGHT = 20


@dataclass(frozen=True)
class Sample:
    """A round, or the part of the queue that has been reached. Each array has a row for every case of the pool.

    Attributes:
        covered: The cases that it speaks for: those that were in the project when it began.
        frozen: Those of them that had no label then.
        chances: Each covered case's chance of being drawn, had it been frozen.
        drawn: The frozen cases that were drawn.
        predictions: Shape (n_cases, K), fixed before the draw. Good ones narrow the interval; bad ones bias nothing.
    """

    covered: NDArray
    frozen: NDArray
    chances: NDArray
    drawn: NDArray
    predictions: NDArray


@dataclass(frozen=True)
class Design:
    """What the reading log knows about how the labels came to be.

    Attributes:
        strata: Cases with the same number had the same opportunity to be labelled.
        from_round: The cases that have a label because a round asked for one.
    """

    strata: NDArray
    from_round: NDArray
    queue: Sample | None = None
    rounds: tuple[Sample, ...] = ()

    @classmethod
    def unknown(cls, pool: Pool) -> "Design":
        """Return the design in which every label was a reader's choice, and every case had one opportunity."""
        return cls(np.zeros(pool.n_cases, int), np.zeros(pool.n_cases, bool))

    def chosen(self, pool: Pool, *, keep_below: int = 0) -> Pool:
        """Return the pool with only the labels that readers chose to give.

        Args:
            keep_below: A class with fewer such labels keeps the others too.
        """
        counts = np.bincount(pool.labels[pool.labelled & ~self.from_round], minlength=pool.n_classes)
        hidden = self.from_round & (counts >= keep_below)[pool.labels]
        return replace(pool, labels=np.where(hidden, UNLABELLED, pool.labels)) if hidden.any() else pool

    @property
    def round_chances(self) -> NDArray:
        """Return π, each case's chance of being drawn by some round if no reader chose it."""
        missed = np.ones(len(self.strata))
        for sample in self.rounds:
            missed *= 1 - sample.chances * sample.covered
        return 1 - missed


@dataclass(frozen=True)
class Counted:
    """The pool's class counts are `known`, plus the classes of the cases below, each times its weight.

    Attributes:
        errors: Draws of the sampling error in `known`, shape (N_DRAWS, K).
        unanswered: A weight for each case that a sample needs and that has no label.
        uncovered: One for each unlabelled case that no sample speaks for.
    """

    known: NDArray
    errors: NDArray
    unanswered: NDArray
    uncovered: NDArray


def count_classes(
    samples: Sequence[Sample], pool: Pool, membership: NDArray, rng: np.random.Generator
) -> Counted | None:
    """Count the classes, or return None if the samples have too few answers.

    The counts are the known labels, plus the predictions over the frozen cases, plus Σ (y − prediction) / π over the
    drawn.

    A label that a frozen case got without being drawn was somebody's choice, and is not used. Each sample is
    unbiased given all that came before it, so their errors are uncorrelated, and a mean of them is unbiased as
    long as its weights do not depend on the answers.

    Args:
        membership: Labels, one-hot, or probabilities where there is none. The probabilities only size the variance.
    """
    samples = [each for each in samples if each.drawn.any()]
    if sum((each.drawn & pool.labelled).sum() for each in samples) < MIN_ANSWERS:
        return None
    precisions = np.stack([each.covered / _relative_variance(each, pool) for each in samples])
    covered = precisions.any(axis=0)
    weights = np.zeros(pool.n_cases)
    known = np.zeros(pool.n_classes)
    errors = np.zeros((N_DRAWS, pool.n_classes))
    for sample, part in zip(samples, precisions / np.where(covered, precisions.sum(axis=0), 1), strict=True):
        sampling_weights = np.where(sample.frozen, sample.drawn / np.where(sample.drawn, sample.chances, 1), 1)
        weights += part * sampling_weights
        known += (part * (1 - sampling_weights)) @ sample.predictions
        errors += _errors(sample, part, membership, rng)
    known += (weights + ~covered) @ pool.one_hot
    return Counted(known, errors, weights * ~pool.labelled, (~covered & ~pool.labelled).astype(float))


def _relative_variance(sample: Sample, pool: Pool) -> float:
    """Return the sample's variance in units of one residual's, from its design and unanswered draws alone."""
    unanswered = (1 / sample.chances[sample.drawn & ~pool.labelled]).sum()
    return float((1 / sample.chances[sample.frozen] - 1).sum() + unanswered**2 / 2 + 1e-9)


def _errors(sample: Sample, part: NDArray, membership: NDArray, rng: np.random.Generator) -> NDArray:
    """Draw the sample's errors, from Hájek's variance for a sample of fixed size, with t tails."""
    chances = sample.chances[sample.drawn]
    answers = membership[sample.drawn]
    n_drawn = sample.drawn.sum()
    scale = part[sample.drawn] / chances
    unseen = 1 - chances
    residuals = scale[:, None] * (answers - sample.predictions[sample.drawn])
    residuals -= unseen @ residuals / max(unseen.sum(), 1e-12)
    seen = (residuals.T * unseen) @ residuals + coin_variance(answers, unseen * scale**2)
    frozen = sample.frozen
    foreseen = coin_variance(sample.predictions[frozen], part[frozen] ** 2 * (1 / sample.chances[frozen] - 1))
    covariance = (n_drawn * seen + FORESEEN_WEIGHT * foreseen) / (n_drawn - 1 + FORESEEN_WEIGHT)
    normal = normal_draws(covariance, rng)
    # Jeffreys's half a case of each class, which the predictions missed. For a rare class the error is that skewed.
    # It hides best where the chance of a draw is lowest.
    surprises = rng.gamma(0.5, size=normal.shape) * (part[frozen] * (1 / sample.chances[frozen] - 1)).max()
    surprises -= surprises.sum(axis=1, keepdims=True) * sample.predictions[frozen].mean(axis=0)
    return normal * t_factors(residuals, rng) + surprises


def coin_variance(probabilities: NDArray, weights: NDArray) -> NDArray:
    """Return the weighted sum, shape (K, K), of the covariances of one-hot labels with these probabilities."""
    return np.diag(weights @ probabilities) - (probabilities.T * weights) @ probabilities

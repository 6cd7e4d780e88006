"""Pools in which readers' ratings decide what is verified, and know more of the outcome than the image's score does."""

from dataclasses import dataclass

import numpy as np

from medssl.stats.mechanism import Mechanism, mechanism_of
from medssl.stats.pool import UNLABELLED, Pool
from medssl.stats.selection.covariates import Covariates
from medssl.workflows.runs.reads import Reads

SCALE = "12345"
CHANCES = np.array([0.04, 0.06, 0.2, 0.7, 0.9])
PREVALENCE = 0.2


@dataclass(frozen=True)
class Trial:
    """One pool's true prevalence, and its estimates with and without the reads as covariates."""

    truth: float
    with_reads: Mechanism
    without: Mechanism


def trial(seed: int, n_cases: int = 1500, unread: float = 0.0) -> Trial:
    """Simulate a pool. A fraction `unread` of it has no rating on record, although ratings chose there too."""
    rng = np.random.default_rng(seed)
    y = (rng.random(n_cases) < PREVALENCE).astype(int)
    shared, own, noise = rng.normal(size=(3, n_cases))
    score = 1.3 * y + 0.6 * shared + 0.8 * noise
    ratings = np.digitize(1.8 * y + 0.6 * shared + 0.8 * own, [-0.5, 0.3, 1.0, 1.8])
    verified = rng.random(n_cases) < CHANCES[ratings]
    pool = Pool.of(np.where(verified, y, UNLABELLED), None, 2)
    logits = np.column_stack([np.zeros(n_cases), score])
    answers = [None if luck < unread else SCALE[k] for k, luck in zip(ratings, rng.random(n_cases), strict=True)]
    both = (Reads(answers, SCALE).covariates(), [])
    return Trial(y.mean(), *(mechanism_of(logits, pool, Covariates(n_cases, each), seed=seed) for each in both))

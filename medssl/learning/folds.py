"""The split of a pool into folds by patient, and the checks that a pool can be trained on at all."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from medssl.errors import MedsslError
from medssl.learning.settings import RunSettings
from medssl.stats.pool import Pool
from medssl.stats.rates.population import Rates

N_FOLDS = 5


def check_trainable(pool: Pool, classes: Sequence[object]) -> None:
    """Refuse a pool that cannot be trained on, before any time is spent."""
    pool.require_labels(classes)
    joined = "Cases with the same image count as one patient's."
    for k, name in enumerate(classes):
        if len(np.unique(pool.patients[pool.labels == k])) < 2:
            raise MedsslError(f"Every case labelled '{name}' is from one patient. Label some from others too. {joined}")
    if (n_patients := len(np.unique(pool.patients[pool.labelled]))) < N_FOLDS:
        raise MedsslError(f"The labels come from {n_patients} patients. Label cases of at least {N_FOLDS}. {joined}")


def feasible_rates(pool: Pool, classes: Sequence[object], settings: RunSettings) -> Rates | None:
    """Return the part of the rates that the labels allow. Refuse rates, or equal classes, that they rule out."""
    pool = pool.real()
    classes = classes[: pool.n_classes]
    if settings.phi == "balanced":
        Rates.exactly([1 / pool.n_classes] * pool.n_classes).feasible_for(pool, classes)
    return settings.rates and settings.rates.feasible_for(pool, classes)


def assign_folds(pool: Pool, rng: np.random.Generator) -> NDArray:
    """Return each case's fold.

    Patients are dealt in order of their rarest label, which spreads every class evenly.
    """
    rarity = np.r_[pool.counts.argsort().argsort(), pool.n_classes][pool.labels]
    rarest = np.full(pool.patients.max() + 1, pool.n_classes)
    np.minimum.at(rarest, pool.patients, rarity)
    order = np.lexsort((rng.random(len(rarest)), rarest))
    return order.argsort()[pool.patients] % N_FOLDS

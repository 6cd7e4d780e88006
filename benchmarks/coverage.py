"""Coverage of the intervals and false alarms of the tests, by seeded simulation."""

import argparse
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from medssl.stats.mechanism import SIGNIFICANCE, Mechanism, estimate_mechanism
from medssl.stats.pool import MIN_LABELS_PER_CLASS, UNLABELLED


@dataclass(frozen=True)
class World:
    """A pool to simulate. With two classes, the default separation gives an AUC of 0.90."""

    shares: tuple[float, ...] = (0.68, 0.32)
    phi: tuple[float, ...] = (0.1, 0.5)
    n_cases: int = 900
    separation: float = 1.8
    skewed: bool = False
    cases_per_patient: int = 1
    appearance: float = 0.0

    def at_random(self) -> "World":
        """The same pool and number of labels, with one φ for all classes."""
        return replace(self, phi=(float(np.dot(self.shares, self.phi)),) * len(self.phi))


WORLDS = {
    "plain": World(),
    "skewed scores": World(skewed=True),
    "60 labels": World(phi=(0.03, 0.15)),
    "15 labels": World(phi=(0.01, 0.025)),
    "mostly labelled": World(phi=(0.8, 0.95)),
    "5% prevalence": World(shares=(0.95, 0.05)),
    "five classes": World(
        shares=(0.35, 0.25, 0.2, 0.12, 0.08), phi=(0.1, 0.15, 0.2, 0.35, 0.5), n_cases=1500, separation=2.6
    ),
    "clustered by patient": World(cases_per_patient=4),
}


@dataclass(frozen=True)
class Sample:
    logits: NDArray
    truth: NDArray
    y: NDArray
    patients: NDArray
    features: NDArray

    def estimate(self) -> Mechanism:
        return estimate_mechanism(self.logits, self.y, self.patients, features=self.features)


def simulate(world: World, rng: np.random.Generator) -> Sample:
    """One pool with enough labels to train on. A patient's cases are alike in class, looks and labelling."""
    n, k = world.n_cases, len(world.shares)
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
    labelled = stats.norm.cdf(reluctance) < np.array(world.phi)[truth]
    if np.bincount(truth[labelled], minlength=k).min() < MIN_LABELS_PER_CLASS:
        return simulate(world, rng)
    return Sample(logits, truth, np.where(labelled, truth, UNLABELLED), patients, features)


def measure(world: World, n_simulations: int, seed: int = 0) -> dict[str, float]:
    """Coverage, averaged over the classes, and each test's false alarms where its null hypothesis holds."""
    rng = np.random.default_rng(seed)
    phi = np.array(world.phi)
    rows = []

    def covers(interval: NDArray, truth: NDArray) -> float:
        return float(np.mean((interval[..., 0] <= truth) & (truth <= interval[..., 1])))

    for _ in range(n_simulations):
        sample, unbiased = simulate(world, rng), simulate(world.at_random(), rng)
        found = sample.estimate()
        shares = np.bincount(sample.truth, minlength=len(phi)) / world.n_cases
        rows.append(
            {
                "share": covers(found.prevalence_interval, shares),
                "φ": covers(found.phi_interval, phi),
                "ratio": covers(found.ratio_interval[1:, 0], phi[1:] / phi[0]),
                "informative": estimate_mechanism(unbiased.logits, unbiased.y, unbiased.patients).informative_p
                < SIGNIFICANCE,
                "self-masked": found.self_masked_p < SIGNIFICANCE,
                "undetermined": not found.determined,
                "share error": np.abs(found.prevalence - shares).sum() / 2,
            }
        )
    return {name: float(np.mean([row[name] for row in rows])) for name in rows[0]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--simulations", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    for name, world in WORLDS.items():
        figures = measure(world, options.simulations, options.seed)
        print(f"{name:22}", *(f"{key} {value:.3f}" for key, value in figures.items()), sep="  ", flush=True)


if __name__ == "__main__":
    main()

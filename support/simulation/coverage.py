"""How often the intervals hold the truth, and the tests reject, over many simulations."""

import numpy as np
from numpy.typing import NDArray

from medssl.stats.estimate import Estimate
from medssl.stats.findings import IMAGES
from medssl.stats.mechanism import SIGNIFICANCE
from medssl.stats.metrics import Evaluation, scores
from medssl.stats.pool import MIN_LABELS_PER_CLASS
from support.simulation.histories import Story
from support.simulation.worlds import SimulatedPool, World, simulate


def measure_world(world: World, n_simulations: int, seed: int = 0, *, with_quality: bool = False) -> dict[str, float]:
    """Return each interval's coverage, averaged over the classes, and how often each test rejects."""
    rng = np.random.default_rng(seed)
    rows = [_outcomes(simulate(world, rng), with_quality=with_quality) for _ in range(n_simulations)]
    return {name: float(np.mean([row[name] for row in rows])) for name in rows[0]}


def _outcomes(sample: SimulatedPool, *, with_quality: bool) -> dict[str, float]:
    found = sample.estimate()
    counts = np.bincount(sample.truth)
    shares = counts / counts.sum()
    phi = np.bincount(sample.truth, sample.chances) / counts

    def covers(interval: NDArray, truth: NDArray) -> float:
        return float(np.mean((interval[..., 0] <= truth) & (truth <= interval[..., 1])))

    def holds(estimate: Estimate) -> float:
        return covers(estimate.prevalence_interval, shares)

    outcomes = {
        "prevalence": holds(found),
        "φ": covers(found.phi_interval, phi),
        "ratio": covers(found.ratio_interval[1:, 0], phi[1:] / phi[0]),
        "class alone": holds(found.self_masked),
        "looks alone": holds(found.by_appearance),
        "width": float(np.ptp(found.prevalence_interval, axis=1).mean()),
        "error": float(np.abs(found.prevalence - shares).sum() / 2),
        "informative": found.informative_p < SIGNIFICANCE,
        "not self-masked": found.self_masked_p < SIGNIFICANCE,
        "extrapolated": bool(found.extrapolated.any()),
    }
    if with_quality:
        probabilities = found.calibration.probabilities(sample.logits)
        figures = Evaluation(found.fit.completed_to(found.pool_prevalence), found.prevalence_interval).quality(
            probabilities
        )
        true = scores(probabilities, np.eye(len(counts))[None, sample.truth])
        outcomes |= {name: covers(figures[name][1:], true[name]) for name in ("auc", "sensitivity", "specificity")}
    return outcomes


def measure_story(story: Story, n_simulations: int, seed: int = 0) -> dict[str, float]:
    """Of the figure that leads, and the error of the images' own estimate and the plain share of the labels."""
    rng = np.random.default_rng(seed)
    rows = list[dict[str, float]]()
    while len(rows) < n_simulations:
        reading = story(rng)
        if reading.pool.counts.min() < MIN_LABELS_PER_CLASS:
            continue
        found = reading.findings()
        share = reading.shares()[1]
        low, high = found.primary.prevalence_interval[1]
        rows.append(
            {
                "covered": low <= share <= high,
                "width": high - low,
                "error": (found.primary.prevalence[1] - share) ** 2,
                "images' error": (found.mechanism.prevalence[1] - share) ** 2,
                "labels' error": (reading.pool.among_real(reading.pool.counts)[1] - share) ** 2,
                "sample leads": found.primary_name != IMAGES,
                "informative": found.informative_p < SIGNIFICANCE,
                "not self-masked": found.mechanism.self_masked_p < SIGNIFICANCE,
                "ratio holds 1": found.primary.ratio_interval[1, 0, 0]
                <= 1 + 1e-9
                <= found.primary.ratio_interval[1, 0, 1] + 2e-9,
            }
        )
    means = {name: float(np.mean([row[name] for row in rows])) for name in rows[0]}
    return {name: value**0.5 if "error" in name else value for name, value in means.items()}

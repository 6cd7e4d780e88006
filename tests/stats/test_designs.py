import numpy as np
import pytest

from medssl.stats.design import rounds
from medssl.stats.design.samples import Sample, count_classes
from medssl.stats.pool import Pool
from support.simulation.coverage import measure_story
from support.simulation.histories import BIASED, UNBIASED
from support.simulation.worlds import World, simulate


@pytest.mark.parametrize("kind", ["audit", "learning"])
def test_a_round_has_its_size_and_draws_each_case_with_its_stated_chance(kind):
    rng = np.random.default_rng(0)
    predictions = rng.dirichlet([0.3, 0.3, 0.3], 40)
    frozen = np.arange(40) % 4 > 0
    chances = rounds.draw_chances(kind, predictions, frozen, 20)
    draws = np.array([rounds.draw(chances, predictions, frozen, rng) for _ in range(3000)])
    assert draws.shape == (3000, 20)
    assert np.bincount(draws.ravel(), minlength=40) / 3000 == pytest.approx(chances * frozen, abs=0.035)
    assert np.bincount(draws[:, :5].ravel(), minlength=40) / 3000 == pytest.approx(chances * frozen / 4, abs=0.03)


@pytest.mark.simulations
@pytest.mark.parametrize("kind", ["audit", "learning"])
@pytest.mark.parametrize("shares", [(0.68, 0.32), (0.96, 0.04)])
def test_a_rounds_count_is_unbiased_and_covers_even_with_badly_calibrated_predictions(kind, shares):
    rng = np.random.default_rng(1)
    found = simulate(World(shares=shares, appearance=1.0), rng)
    frozen = found.y < 0
    p = 1 / (1 + np.exp(2 * (found.logits[:, 0] - found.logits[:, 1]) + 4))
    predictions = np.column_stack([1 - p, p])
    errors = []
    covered = []
    chances = rounds.draw_chances(kind, predictions, frozen, 100)
    for _ in range(400):
        drawn = np.isin(np.arange(900), rounds.draw(chances, predictions, frozen, rng))
        pool = Pool(np.where(drawn, found.truth, found.y), found.patients, 2)
        counted = count_classes(
            [Sample(np.ones(900, bool), frozen, chances, drawn, predictions)], pool, pool.one_hot, rng
        )
        errors.append(counted.known[1] - found.truth.sum())
        low, high = np.quantile(errors[-1] + counted.errors[:, 1], [0.025, 0.975])
        covered.append(low <= 0 <= high)
    assert abs(np.mean(errors)) < 3 * np.std(errors) / 20
    assert np.mean(covered) >= 0.92


@pytest.mark.simulations
@pytest.mark.parametrize(
    "name", ["60 from the queue", "random skips, a second import", "skips by class", "two audits amid free labelling"]
)
def test_the_primary_estimate_covers_and_fair_readers_are_not_accused(name):
    # Of 50 simulations, so each bound is three standard errors from its nominal level.
    found = measure_story((UNBIASED | BIASED)[name], 50, seed=1)
    assert found["covered"] >= 0.86
    assert found["informative"] <= 0.14 if name in UNBIASED else found["informative"] >= 0.9
    assert found["error"] < found["labels' error"]

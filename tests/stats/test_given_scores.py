import numpy as np
import pytest
from scipy.special import expit

from medssl.stats.findings import weigh_evidence
from medssl.stats.given_scores import as_logits, look_in_sample
from medssl.stats.pool import Pool
from medssl.stats.selection.covariates import Covariates


def simulated(seed, labelled_gap, unlabelled_gap):
    """Malignant cases are labelled four times as often. A gap is how far apart the classes' scores are."""
    rng = np.random.default_rng(seed)
    truth = rng.random(800) < 0.25
    seen = rng.random(800) < np.where(truth, 0.48, 0.12)
    score = rng.normal(size=800) + np.where(seen, labelled_gap, unlabelled_gap) * (truth - 0.5)
    return score[:, None], Pool.of(np.where(seen, truth, -1), None, 2), truth


def test_a_logit_a_probability_and_a_percentage_are_the_same_score():
    score, pool, _ = simulated(0, 2, 2)
    for same in (expit(score), 100 * expit(score)):
        np.testing.assert_allclose(as_logits(same, pool), as_logits(score, pool), atol=1e-6)


@pytest.mark.parametrize(
    "values", [[0, 1, 0, 1], [0, 0.5, 1, 0.2], [1, 5, 2, 4], [0, 9e4, 30, 7], [-1e9, 4e3, -9e3, 7]]
)
def test_any_scale_keeps_its_order_and_stays_finite(values):
    values = np.tile(values, 30).astype(float)
    logits = as_logits(values[:, None], Pool.of(np.zeros(120), None, 2))
    assert np.isfinite(logits).all()
    ranks = np.unique(np.diff(logits).ravel(), return_inverse=True)[1]
    assert ranks.tolist() == np.unique(values, return_inverse=True)[1].tolist()


def test_scores_look_in_sample_only_where_the_labelled_ones_alone_are_near_perfect():
    def n_warned(*gaps):
        draws = (simulated(seed, *gaps) for seed in range(10))
        return sum(look_in_sample(as_logits(score, pool), pool) for score, pool, _ in draws)

    assert (n_warned(6, 2), n_warned(2, 2), n_warned(3, 3), n_warned(6, 6)) == (10, 0, 0, 0)


def test_the_prevalence_is_still_covered_where_some_cases_are_no_nodule():
    score, pool, truth = simulated(1, 2, 2)
    is_junk = np.arange(800) % 10 == 0
    pool = Pool(np.where(is_junk & pool.labelled, 2, pool.labels), pool.patients, 3, has_extra_class=True)
    low, high = weigh_evidence(as_logits(score, pool), pool, Covariates(800)).primary.prevalence_interval[1]
    assert low < truth[~is_junk].mean() < high

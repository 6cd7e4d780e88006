import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import cohen_kappa_score

from medssl.stats.kappa import pairwise_kappas, repeat_kappas

WEIGHTS = {"quadratic": "quadratic", "linear": "linear", "plain": None}


def ratings(rng, n_patients, per_patient=2, n_readers=2):
    """A patient's nodules are alike, and a reader errs alike on them, so cases are far from independent."""
    patients = np.repeat(np.arange(n_patients), per_patient)
    truth = rng.normal(size=(n_patients, 1))[patients] + 0.3 * rng.normal(size=(len(patients), 1))
    errors = 0.5 * rng.normal(size=(n_patients, n_readers))[patients]
    errors += 0.3 * rng.normal(size=(len(patients), n_readers))
    return np.digitize(truth + errors, [-1.2, -0.3, 0.7, 1.5]), patients


@given(st.integers(0, 10_000), st.integers(2, 5))
def test_kappa_matches_scikit_learn_where_a_class_is_unused_and_answers_are_missing(seed, n_readers):
    rng = np.random.default_rng(seed)
    answers, patients = ratings(rng, 25, n_readers=n_readers)
    answers = np.where(rng.random(answers.shape) < 0.3, -1, answers + (answers > 1))
    found = pairwise_kappas(answers, patients, 6, list(WEIGHTS))
    assert len(found) == n_readers * (n_readers - 1) // 2
    for pair, kappa in found.items():
        shared = answers[:, pair][(answers[:, pair] >= 0).all(axis=1)]
        assert kappa.n_cases == len(shared)
        for name, weights in WEIGHTS.items():
            expected = cohen_kappa_score(*shared.T, labels=range(6), weights=weights)
            assert kappa.by_weighting[name][0] == pytest.approx(expected)


def test_what_the_answers_cannot_give_is_left_out():
    def plain(answers, patients):
        return pairwise_kappas(np.array(answers), np.array(patients), 2, ["plain"])[0, 1].by_weighting["plain"]

    assert not pairwise_kappas(np.array([[0, -1], [-1, 1]]), np.arange(2), 2, ["plain"])
    assert np.isnan(plain([[1, 1]] * 40, range(40))).all()
    np.testing.assert_equal(plain([[0, 0], [1, 1]] * 20, range(40)), [1, np.nan, np.nan])
    assert np.isnan(plain([[0, 0], [1, 1], [0, 1], [1, 1]] * 10, np.arange(40) // 4)).tolist() == [False, True, True]


def test_each_reader_is_compared_only_with_themselves():
    answers = np.array([[0, 0], [1, 1], [0, 1], [1, 0], [1, -1]])
    found = repeat_kappas(np.array([0, 0, 2, 2, 2]), answers, np.arange(5), 2, ["plain"])
    assert {k: (each.n_cases, each.by_weighting["plain"][0]) for k, each in found.items()} == {0: (2, 1), 2: (2, -1)}


@pytest.mark.simulations
@pytest.mark.parametrize("n_patients", [15, 30, 100])
def test_kappas_interval_covers(n_patients):
    rng = np.random.default_rng(0)
    truth = pairwise_kappas(*ratings(rng, 200_000), 5, list(WEIGHTS))[0, 1].by_weighting
    studies = [pairwise_kappas(*ratings(rng, n_patients), 5, list(WEIGHTS))[0, 1].by_weighting for _ in range(1000)]
    for name in WEIGHTS:
        held = np.mean([study[name][1] <= truth[name][0] <= study[name][2] for study in studies])
        assert 0.93 <= held <= 0.98

import krippendorff
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from medssl.stats.agreement import measure_agreement


def readers(rng, n_cases, n_readers, careful=0.7, absent=0.3):
    """Each gives the true class with chance `careful`, and otherwise guesses. Their α is `careful` squared."""
    shape = (n_cases, n_readers)
    answers = np.where(rng.random(shape) < careful, rng.integers(3, size=(n_cases, 1)), rng.integers(3, size=shape))
    return np.where(rng.random(shape) < absent, -1, answers)


@given(st.integers(0, 10_000), st.integers(2, 6))
def test_alpha_matches_the_library(seed, n_readers):
    answers = readers(np.random.default_rng(seed), 60, n_readers)
    found = measure_agreement(answers, np.arange(60), 3)
    for level, ours in (("nominal", found.alpha), ("ordinal", found.ordinal_alpha)):
        assert ours[0] == pytest.approx(
            krippendorff.alpha(np.where(answers < 0, np.nan, answers).T, level_of_measurement=level)
        )


def test_pairs_and_each_reader_against_the_rest():
    found = measure_agreement(np.array([[0, 0, 1], [1, 1, -1], [0, -1, -1]]), np.arange(3), 2)
    assert found.pairs.tolist() == [[1, 2], [2, 1]]
    assert found.with_rest[:, 0] == pytest.approx([2 / 3, 2 / 3, 0])
    assert (found.n_cases, found.n_shared.tolist()) == (2, [2, 2, 1])


@pytest.mark.simulations
def test_alphas_interval_covers():
    rng = np.random.default_rng(0)
    found = np.array([measure_agreement(readers(rng, 120, 3), np.arange(120) // 2, 3).alpha for _ in range(300)])
    assert 0.91 <= np.mean((found[:, 1] <= 0.49) & (found[:, 2] >= 0.49)) <= 0.98

import numpy as np
import pytest

from medssl.stats.completion import Completion
from medssl.stats.metrics import Evaluation
from medssl.stats.pool import Pool
from medssl.stats.selection.subgroups import in_subgroups
from support.simulation.subgroups import SELECTIONS, is_covered, one_pool


def test_the_intervals_cover_where_each_subgroup_is_labelled_at_its_own_rate():
    selection = SELECTIONS["by the class, at a rate for each subgroup"]
    results = np.array([one_pool(selection, seed, n_cases=1200) for seed in range(10)])
    assert is_covered(results).mean() >= 0.9
    assert np.abs((results[..., 1] - results[..., 0]).mean(axis=0)).max() < 0.05


def test_subgroups_add_up_to_the_pool_and_keep_within_what_their_labels_allow():
    labels = np.r_[[0, 0, 0, 1] * 5, [0, 1] * 5, [-1] * 50]
    pool = Pool.of(labels, None, 2)
    completion = Completion(pool, np.tile([0.8, 0.2], (80, 1)), pool.labelled * 80 / 30)
    whole = Evaluation(completion, np.array([[0.6, 0.85], [0.15, 0.4]]))
    codes = np.repeat([0, 1, 2], [20, 40, 20])
    full, mixed, unseen = in_subgroups(whole, codes, codes == 2, by_choice=True)
    assert full.evaluation.prevalence_interval[1] == pytest.approx([0.25, 0.25])
    assert 5 / 40 <= mixed.evaluation.prevalence_interval[1, 0] < mixed.evaluation.prevalence_interval[1, 1] <= 35 / 40
    assert unseen.evaluation.prevalence_interval[1] == pytest.approx([0, 1])
    assert sum(len(each.rows) * each.prevalence[1] for each in (full, mixed, unseen)) == pytest.approx(20, abs=1e-3)

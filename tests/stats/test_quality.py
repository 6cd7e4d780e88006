import numpy as np
import pytest
from scipy.special import expit
from sklearn import metrics

from medssl.stats import quality
from medssl.stats.pool import Pool


def biased_pool(rng, n):
    """True probabilities, and labels that favour class 1 fivefold."""
    p = expit(rng.normal(-1.2, 2, n))
    truth = (rng.random(n) < p).astype(int)
    pool = Pool.of(np.where(rng.random(n) < np.array([0.1, 0.5])[truth], truth, -1), None, 2)
    return np.column_stack([1 - p, p]), truth, pool


@pytest.mark.parametrize("n_classes", [2, 4])
def test_weighted_scores_match_scikit_learn(n_classes):
    rng = np.random.default_rng(0)
    p = rng.dirichlet(np.ones(n_classes), 30)[rng.integers(30, size=300)]
    y, weights = rng.integers(n_classes, size=300), rng.random(300)
    found = {name: values[0] for name, values in quality.scores(p, y, weights[None]).items()}
    score, average = (p[:, 1], "binary") if n_classes == 2 else (p, "macro")
    assert found == pytest.approx(
        {
            "auc": metrics.roc_auc_score(y, score, sample_weight=weights, multi_class="ovr"),
            "log_loss": metrics.log_loss(y, p, sample_weight=weights),
            "brier": metrics.brier_score_loss(y, score, sample_weight=weights),
            "accuracy": metrics.accuracy_score(y, p.argmax(1), sample_weight=weights),
            "sensitivity": metrics.recall_score(y, p.argmax(1), sample_weight=weights, average=average),
            "ppv": metrics.precision_score(y, p.argmax(1), sample_weight=weights, average=average),
        }
    )


def test_quality_describes_the_pool_and_not_the_labelled_cases():
    p, truth, pool = biased_pool(np.random.default_rng(0), 40_000)
    whole = quality.scores(p, truth, np.ones((1, len(p))))
    for name, (estimate, low, high) in quality.pool_quality(
        p, pool, quality.label_weights(pool, np.ones(2), np.bincount(truth) / len(p))
    ).items():
        assert estimate == pytest.approx(whole[name][0], abs=0.02)
        assert low < estimate < high
    assert metrics.precision_score(truth[pool.labelled], p[pool.labelled].argmax(1)) > whole["ppv"][0] + 0.1


def test_true_probabilities_lie_within_the_reliability_intervals():
    rng, held = np.random.default_rng(0), []
    for _ in range(60):
        p, _, pool = biased_pool(rng, 2000)
        bins = quality.reliability(p[:, 1], 1, pool, 1 / np.array([0.1, 0.5])[pool.labels])
        held += [each.low <= each.predicted <= each.high for each in bins]
    assert 0.91 <= np.mean(held) <= 0.99

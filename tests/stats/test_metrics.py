import numpy as np
import pytest
import sklearn.metrics
from scipy.special import expit

from medssl.stats import metrics
from medssl.stats.pool import Pool
from support.simulation.worlds import BY_CLASS, BY_LOOKS, World, simulate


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
    y = rng.integers(n_classes, size=300)
    weights = rng.random(300)
    found = {
        name: values[0] for name, values in metrics.scores(p, (np.eye(n_classes)[y] * weights[:, None])[None]).items()
    }
    score, average = (p[:, 1], "binary") if n_classes == 2 else (p, "macro")
    assert found == pytest.approx(
        {
            "auc": sklearn.metrics.roc_auc_score(y, score, sample_weight=weights, multi_class="ovr"),
            "log_loss": sklearn.metrics.log_loss(y, p, sample_weight=weights),
            "brier": sklearn.metrics.brier_score_loss(y, score, sample_weight=weights),
            "accuracy": sklearn.metrics.accuracy_score(y, p.argmax(1), sample_weight=weights),
            "sensitivity": sklearn.metrics.recall_score(y, p.argmax(1), sample_weight=weights, average=average),
            "specificity": np.mean(
                [
                    sklearn.metrics.recall_score(y != k, p.argmax(1) != k, sample_weight=weights)
                    for k in range(n_classes == 2, n_classes)
                ]
            ),
            "ppv": sklearn.metrics.precision_score(y, p.argmax(1), sample_weight=weights, average=average),
        }
    )


def evaluated(sample):
    found = sample.estimate()
    evaluation = metrics.Evaluation(found.fit.completed_to(found.pool_prevalence), found.prevalence_interval)
    return evaluation, found.calibration.probabilities(sample.logits)


@pytest.mark.simulations
@pytest.mark.parametrize("world", [BY_CLASS["plain"], BY_LOOKS["large and suspicious"]])
def test_quality_and_threshold_intervals_hold_the_pools_own_figures(world):
    # Where the labels are thinnest just where the model errs, the log-loss is covered about nine times in ten.
    rng = np.random.default_rng(0)
    held = []
    for sample in (simulate(world, rng) for _ in range(40)):
        evaluation, p = evaluated(sample)
        truth = np.eye(2)[None, sample.truth]
        called = p[:, 1] > 0.3
        pairs = (
            (evaluation.quality(p), metrics.scores(p, truth)),
            (evaluation.at_threshold(1, called), metrics.rates(called, truth[..., 1], truth.sum(axis=2))),
        )
        held.append([shown[name][1] <= true[name][0] <= shown[name][2] for shown, true in pairs for name in true])
    assert np.mean(held, axis=0).min() >= 0.75
    assert np.mean(held) >= 0.88


def test_the_auc_and_the_roc_curve_are_the_pools_and_not_the_labelled_cases():
    sample = simulate(World(phi=(0.25, 0.25), n_cases=12_000, looks="large and suspicious"), np.random.default_rng(0))
    evaluation, p = evaluated(sample)
    true = sklearn.metrics.roc_auc_score(sample.truth, p[:, 1])
    seen = sample.y >= 0
    shown = evaluation.quality(p)
    specificity = sklearn.metrics.recall_score(1 - sample.truth, p[:, 1] < 0.5)
    of_the_labelled = sklearn.metrics.recall_score(1 - sample.y[seen], p[seen, 1] < 0.5)
    assert abs(shown["specificity"][0] - specificity) < abs(of_the_labelled - specificity) / 2
    assert shown["auc"][0] == pytest.approx(true, abs=0.02)
    false_alarms, sensitivity, _ = evaluation.roc(1, p[:, 1]).T
    assert np.trapezoid(sensitivity, false_alarms) == pytest.approx(shown["auc"][0], abs=0.003)


@pytest.mark.parametrize("phi", [(0.05, 0.2), (1, 1)])
def test_a_model_without_one_error_on_its_labels_claims_no_certainty(phi):
    evaluation, p = evaluated(simulate(World(phi=phi, separation=12, n_cases=300), np.random.default_rng(0)))
    for figures in (evaluation.quality(p), evaluation.at_threshold(1, p[:, 1] > 0.5)):
        assert min(high - low for _, low, high in figures.values()) > 0.002


def test_true_probabilities_lie_within_the_reliability_intervals():
    rng = np.random.default_rng(0)
    held = []
    for _ in range(60):
        p, _, pool = biased_pool(rng, 2000)
        bins = metrics.reliability(p[:, 1], 1, pool, 1 / np.array([0.1, 0.5])[pool.labels])
        held += [each.low <= each.predicted <= each.high for each in bins]
    assert 0.91 <= np.mean(held) <= 0.99

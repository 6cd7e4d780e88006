from dataclasses import replace

import numpy as np
import pytest
from scipy import optimize
from scipy.special import expit, softmax

from benchmarks.coverage import WORLDS, World, measure, simulate
from medssl import MedsslError, estimate_mechanism
from medssl.stats.calibration import fit_free_phi, fit_shared_phi
from medssl.stats.estimate import labelled_share_interval
from medssl.stats.pool import Pool


def samples(world, count):
    rng = np.random.default_rng(7)
    return [simulate(world, rng) for _ in range(count)]


@pytest.mark.parametrize("name", WORLDS)
def test_intervals_cover_and_tests_keep_their_level(name):
    # Of 100 simulations, so each bound is three standard errors from its nominal level.
    found = measure(WORLDS[name], 100, seed=1)
    assert min(found["share"], found["φ"], found["ratio"]) >= 0.885
    assert max(found["informative"], found["self-masked"]) <= 0.115


def test_biased_labels_are_detected_and_corrected_with_a_useful_interval():
    for sample in samples(World(), 10):
        found = sample.estimate()
        assert found.informative_p < 0.001
        assert abs(found.prevalence[1] - sample.truth.mean()) < 0.12 < sample.y[sample.y >= 0].mean() - 0.32
        assert np.ptp(found.prevalence_interval[1]) < 0.3


def test_the_fit_is_the_maximum_of_the_observed_likelihood_and_obeys_the_moment_formula():
    sample = samples(World(), 1)[0]
    pool, seen = Pool.of(sample.y, None, 2), sample.y >= 0

    def cost(theta):
        p, phi = softmax(theta[0] * sample.logits + [0, theta[1]], axis=1), expit(theta[2:])
        return -np.log((p * phi)[seen, sample.y[seen]]).sum() - np.log(p[~seen] @ (1 - phi)).sum()

    plain = optimize.minimize(cost, [1, 0, -1, -1], method="Nelder-Mead", options={"xatol": 1e-6})
    fit = fit_free_phi(sample.logits, pool, fit_shared_phi(sample.logits, pool))
    assert fit.phi == pytest.approx(expit(plain.x[2:]), abs=1e-3)
    assert fit.phi == pytest.approx(pool.counts / fit.calibration.probabilities(sample.logits).sum(0), abs=1e-4)


def test_the_calibrated_predictions_average_to_the_shares_shown():
    for sample in samples(World(skewed=True), 2) + samples(World(appearance=1.0), 2):
        found = sample.estimate()
        assert found.calibration.probabilities(sample.logits).mean(0) == pytest.approx(found.prevalence, abs=1e-5)


def test_the_scale_of_the_logits_does_not_matter():
    sample = samples(World(), 1)[0]
    rescaled = replace(sample, logits=sample.logits * 300 + [40, -900])
    assert rescaled.estimate().phi == pytest.approx(sample.estimate().phi, abs=1e-4)


@pytest.mark.parametrize("constant", [False, True])
def test_a_useless_classifier_leaves_phi_undetermined(constant):
    for sample in samples(World(separation=0), 20):
        found = estimate_mechanism(sample.logits * (not constant), sample.y)
        n_malignant, n_unlabelled = (sample.y == 1).sum(), (sample.y < 0).sum()
        assert not found.determined
        assert np.isnan(found.informative_p)
        assert found.prevalence_interval[1] * 900 == pytest.approx([n_malignant, n_malignant + n_unlabelled])


def test_a_weaker_classifier_gives_a_wider_interval():
    widths = [
        np.mean([np.ptp(each.estimate().prevalence_interval[1]) for each in samples(World(separation=gap), 8)])
        for gap in (0.6, 1.2, 3.0)
    ]
    assert widths[0] > 1.5 * widths[1] > 3 * widths[2]


def test_a_perfect_classifier_gives_the_true_shares():
    sample = samples(World(separation=20), 1)[0]
    assert sample.estimate().prevalence[1] == pytest.approx(sample.truth.mean(), abs=0.003)


def test_the_interval_closes_when_every_case_is_labelled():
    sample = samples(World(phi=(1, 1)), 1)[0]
    found = sample.estimate()
    assert found.basis == "fully-labelled"
    assert found.phi == pytest.approx([1, 1])
    assert found.prevalence_interval[1] == pytest.approx([sample.truth.mean()] * 2)


def test_selection_on_appearance_is_caught_and_the_span_is_shown():
    for sample in samples(World(appearance=0.8), 10):
        found = sample.estimate()
        assert found.basis == "span"
        ends = found.self_masked.prevalence, found.by_appearance.prevalence
        assert found.prevalence == pytest.approx(np.mean(ends, axis=0))
        assert found.prevalence_interval[1, 0] < min(ends[0][1], ends[1][1])
        assert found.prevalence_interval[1, 1] > max(ends[0][1], ends[1][1])


def test_the_labelled_shares_interval_covers_when_patients_are_labelled_at_random():
    held = []
    for sample in samples(World(cases_per_patient=4).at_random(), 400):
        low, high = labelled_share_interval(Pool.of(sample.y, sample.patients, 2))[1]
        held.append(low <= sample.truth.mean() <= high)
    assert 0.92 <= np.mean(held) <= 0.98


@pytest.mark.parametrize(
    ("logits", "y", "message"),
    [
        (np.zeros((10, 2)), [0] * 10, "No case is labelled '1' yet"),
        (np.zeros((10, 2)), [0] * 9 + [2], "from 0 to 1, or -1"),
        (np.zeros(10), [0] * 10, "needs a row for each"),
        (np.zeros((10, 1)), [0] * 10, "a column for each class"),
        (np.full((10, 2), np.nan), [0, 1] * 5, "Row 0 of logits is not finite"),
    ],
)
def test_bad_input_is_named(logits, y, message):
    with pytest.raises(MedsslError, match=message):
        estimate_mechanism(logits, y)

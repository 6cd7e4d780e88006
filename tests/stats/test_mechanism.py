from dataclasses import replace

import numpy as np
import pytest
from scipy import optimize
from scipy.special import expit, softmax

from medssl import MedsslError, estimate_mechanism
from medssl.stats.calibration import fit_free_phi, fit_shared_phi
from medssl.stats.estimate import labelled_share_interval
from medssl.stats.pool import Pool
from support.simulation.coverage import measure_world
from support.simulation.worlds import BY_BOTH, BY_CLASS, BY_LOOKS, World, simulate


def samples(world, count):
    rng = np.random.default_rng(7)
    return [simulate(world, rng) for _ in range(count)]


# Each bound below is about three standard errors from its nominal level.
@pytest.mark.simulations
@pytest.mark.parametrize("name", BY_CLASS)
def test_intervals_cover_when_only_the_class_matters(name):
    found = measure_world(BY_CLASS[name], 50, seed=1)
    assert min(found[each] for each in ("prevalence", "φ", "ratio", "class alone")) >= 0.86
    assert found["not self-masked"] <= 0.14
    assert found["extrapolated"] <= 0.1


@pytest.mark.simulations
@pytest.mark.parametrize("name", ["plain", "clustered by patient"])
def test_labels_given_at_random_are_seldom_called_informative(name):
    assert measure_world(BY_CLASS[name].at_random(), 60, seed=1)["informative"] <= 0.14


@pytest.mark.simulations
@pytest.mark.parametrize("name", ["a step in size", "sure cases", "large and suspicious", "a step, five classes"])
def test_intervals_cover_when_only_looks_matter_though_the_papers_does_not(name):
    found = measure_world(BY_LOOKS[name], 40, seed=1)
    assert min(found[each] for each in ("prevalence", "φ", "ratio", "looks alone")) >= 0.85
    assert found["class alone"] < 0.75


@pytest.mark.simulations
@pytest.mark.parametrize("name", ["a badly measured size", "size and class", "size against class, five classes"])
def test_the_interval_covers_when_both_matter_though_neither_named_one_does(name):
    found = measure_world(BY_BOTH[name], 30, seed=1)
    assert found["prevalence"] >= 0.85
    assert min(found["class alone"], found["looks alone"]) < 0.6


def test_biased_labels_are_detected_and_corrected_with_a_useful_interval():
    for sample in samples(World(), 10):
        found = sample.estimate()
        assert found.informative_p < 0.001
        assert abs(found.prevalence[1] - sample.truth.mean()) < 0.12 < sample.y[sample.y >= 0].mean() - 0.32
        assert np.ptp(found.self_masked.prevalence_interval[1]) < 0.3


def test_the_fit_is_the_maximum_of_the_observed_likelihood_and_obeys_the_moment_formula():
    sample = samples(World(), 1)[0]
    pool = Pool.of(sample.y, None, 2)
    seen = sample.y >= 0

    def cost(theta):
        p = softmax(theta[0] * sample.logits + [0, theta[1]], axis=1)
        phi = expit(theta[2:])
        return -np.log((p * phi)[seen, sample.y[seen]]).sum() - np.log(p[~seen] @ (1 - phi)).sum()

    plain = optimize.minimize(cost, [1, 0, -1, -1], method="Nelder-Mead", options={"xatol": 1e-6})
    fit = fit_free_phi(sample.logits, pool, fit_shared_phi(sample.logits, pool))
    assert fit.phi == pytest.approx(expit(plain.x[2:]), abs=1e-3)
    assert fit.phi == pytest.approx(pool.counts / fit.calibration.probabilities(sample.logits).sum(0), abs=1e-4)


def test_the_calibrated_predictions_average_to_the_prevalences_shown():
    for sample in samples(World(skewed=True), 2) + samples(World(appearance=1.0), 2):
        found = sample.estimate()
        assert found.calibration.probabilities(sample.logits).mean(0) == pytest.approx(found.prevalence, abs=1e-5)


def test_the_scale_of_the_logits_does_not_matter():
    sample = samples(World(), 1)[0]
    rescaled = replace(sample, logits=sample.logits * 300 + [40, -900])
    assert rescaled.estimate().phi == pytest.approx(sample.estimate().phi, abs=1e-4)


@pytest.mark.simulations
@pytest.mark.parametrize("constant", [False, True])
def test_a_useless_classifier_leaves_phi_undetermined(constant):
    for sample in samples(World(separation=0), 20):
        found = estimate_mechanism(sample.logits * (not constant), sample.y)
        n_malignant = (sample.y == 1).sum()
        n_unlabelled = (sample.y < 0).sum()
        assert not found.determined
        assert np.isnan(found.informative_p)
        assert found.prevalence_interval[1] * 900 == pytest.approx([n_malignant, n_malignant + n_unlabelled])


@pytest.mark.simulations
def test_a_weaker_classifier_gives_a_wider_interval():
    widths = [np.mean([each.estimate().width for each in samples(World(separation=gap), 8)]) for gap in (0.6, 1.2, 3.0)]
    assert widths[0] > 1.3 * widths[1] > 3 * widths[2]


def test_a_perfect_classifier_gives_the_true_prevalences():
    sample = samples(World(separation=20), 1)[0]
    assert sample.estimate().prevalence[1] == pytest.approx(sample.truth.mean(), abs=0.003)


def test_the_interval_closes_when_every_case_is_labelled():
    sample = samples(World(phi=(1, 1)), 1)[0]
    found = sample.estimate()
    assert found.basis == "fully-labelled"
    assert found.phi == pytest.approx([1, 1])
    assert found.prevalence_interval[1] == pytest.approx([sample.truth.mean()] * 2)


def test_the_primary_interval_holds_both_named_estimates_without_waiting_for_a_test():
    found = [each.estimate() for each in samples(BY_BOTH["size and class"], 10)]
    assert any(each.self_masked_p > 0.05 for each in found)
    for each in found:
        low, high = each.prevalence_interval[1]
        assert low < each.self_masked.prevalence[1] < each.by_appearance.prevalence[1] < high


@pytest.mark.simulations
def test_with_few_labels_the_correction_fades_and_does_not_fall_back_on_the_labelled_share():
    errors = {True: [], False: []}
    for sample in samples(World(phi=(0.01, 0.1), separation=1.3), 40):
        found = sample.estimate()
        errors[found.determined].append(abs(found.prevalence[1] - sample.truth.mean()))
    # The labelled share is off by 0.5.
    assert min(map(len, errors.values())) >= 8
    assert max(map(np.mean, errors.values())) < 0.17


def test_an_impossible_solution_of_the_moments_does_not_look_certain():
    sample = samples(World(), 1)[0]
    logits = sample.logits + np.outer(sample.y < 0, [0, 6])
    found = estimate_mechanism(logits, sample.y)
    assert min(found.width, found.self_masked.width) > 0.01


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

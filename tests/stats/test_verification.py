from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from scipy.stats import binomtest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import confusion_matrix, precision_score, recall_score, roc_auc_score, roc_curve

from medssl import MedsslError, corrected_accuracy
from medssl.stats.verification.accuracy import assess, by_subgroup, roc
from medssl.stats.verification.cohort import Cohort
from medssl.stats.verification.comparison import compare
from medssl.stats.verification.odds_ratios import over_odds_ratios
from medssl.stats.verification.public import FIGURES as ALL_FIGURES
from medssl.stats.verification.reliability import calibration_of
from medssl.stats.verification.variables import IndexTest
from support.simulation.verification import (
    FIGURES,
    LIVER_OUTCOMES,
    LIVER_SCANS,
    WORKUPS,
    Workup,
    measure_workup,
    simulate,
    truth,
)

pytestmark = pytest.mark.filterwarnings("error")


def study_of(name="score and size", n_cases=None):
    return simulate(WORKUPS[name], np.random.default_rng(1), n_cases)


def cohort_of(study):
    score = IndexTest(study.score, 0.5)
    return Cohort.of(study.y, study.patients, {"score": score}, {"size": study.size}), score


def figures(found):
    return [getattr(found, name) for name in ALL_FIGURES]


def begg_greenes(scores, y, cells, threshold):
    risk = pd.Series(np.where(y < 0, np.nan, y)).groupby(cells).transform("mean").to_numpy()
    positive = scores >= threshold
    auc = roc_auc_score(np.repeat([1, 0], len(y)), np.tile(scores, 2), sample_weight=np.r_[risk, 1 - risk])
    return [risk @ positive / risk.sum(), (1 - risk) @ ~positive / (1 - risk).sum(), auc]


def test_the_liver_scans_give_the_published_figures():
    found = corrected_accuracy(LIVER_SCANS, LIVER_OUTCOMES)
    assert (found.sensitivity, found.specificity) == pytest.approx((0.836, 0.738), abs=5e-4)
    assert (found.naive.sensitivity, found.naive.specificity) == pytest.approx((0.895, 0.628), abs=5e-4)
    assert (found.ppv, found.npv) == pytest.approx((231 / 263, 54 / 81))
    # Begg and Greenes's variance of the sensitivity.
    variance = (0.8365 * 0.1635) ** 2 * (650 / (429 * 221) + 32 / (231 * 263) + 54 / (27 * 81))
    assert np.ptp(found.sensitivity_interval) == pytest.approx(2 * 1.96 * np.sqrt(variance), rel=0.03)


@pytest.mark.parametrize(("n_levels", "with_covariate"), [(2, True), (5, False), (5, True), (25, False)])
def test_discrete_data_give_the_figures_of_begg_and_greenes(n_levels, with_covariate):
    study = study_of(n_cases=5000)
    scores = pd.qcut(study.score, n_levels, labels=False)
    large = study.size > 9
    found = corrected_accuracy(scores, study.y, large if with_covariate else None, threshold=n_levels // 2)
    expected = begg_greenes(scores, study.y, scores * 2 + large * with_covariate, n_levels // 2)
    assert [found.sensitivity, found.specificity, found.auc] == pytest.approx(expected, abs=1e-9)


def test_with_everyone_verified_the_figures_are_scikit_learns():
    study = study_of(n_cases=400)
    scores = study.score.round(1)
    called = scores >= 0.5
    found = corrected_accuracy(scores, study.diseased, study.size)
    recalls, precisions = (of(study.diseased, called, average=None) for of in (recall_score, precision_score))
    expected = [*recalls[::-1], *precisions[::-1], roc_auc_score(study.diseased, scores), study.diseased.mean()]
    assert figures(found) == pytest.approx(expected)
    assert figures(found.naive) == pytest.approx(expected)
    wilson = binomtest(called[study.diseased].sum(), study.diseased.sum()).proportion_ci(method="wilson")
    assert found.sensitivity_interval == pytest.approx(np.array(wilson), abs=0.01)


def test_the_naive_table_curve_and_calibration_are_those_of_the_verified_cases():
    study = study_of(n_cases=400)
    cohort, score = cohort_of(study)
    y, scores = study.y[study.y >= 0], study.score[study.y >= 0]
    table = list(asdict(assess(cohort, score).naive.confusion).values())
    assert table == confusion_matrix(y, scores >= 0.5).T.ravel()[::-1].tolist()
    assert roc(cohort, score, naive=True) == pytest.approx(np.array(roc_curve(y, scores, drop_intermediate=False)).T)
    slope = LogisticRegression(C=1e9, tol=1e-9).fit(logit(scores)[:, None], y).coef_[0, 0]
    assert calibration_of(cohort, score, naive=True).slope.estimate == pytest.approx(slope, abs=1e-3)


def test_neither_the_scale_nor_the_container_nor_the_order_matters():
    study = study_of(n_cases=400)
    site = np.where(study.patients % 3, "north", None)
    size = np.where(study.patients % 7, study.size, np.nan)
    expected = corrected_accuracy(study.score, study.y, {"size": size, "site": site})
    table = pd.DataFrame({"score": logit(study.score) * 1e6, "y": study.y, "size": size**3, "site": site})[::-1]
    table = table.convert_dtypes().astype({"site": "category"})
    names = [f"patient {number}" for number in study.patients]
    for found in (
        corrected_accuracy(table.score, table.y, table[["size", "site"]], threshold=0),
        corrected_accuracy(study.score.tolist(), study.y.tolist(), list(zip(size, site, strict=True)), names),
    ):
        assert figures(found) == pytest.approx(figures(expected), abs=1e-6)
        assert found.auc_interval == pytest.approx(expected.auc_interval, abs=1e-5)


def test_a_score_equal_to_the_threshold_is_positive_in_single_precision_too():
    assert corrected_accuracy(np.float32([0.7, 0.1]), [1, 0], threshold=0.7).sensitivity == 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"y": [1, 0]}, "scores has 3 cases, but y has 2"),
        ({"y": [1, 0, 2]}, "Row 2 of y is 2"),
        ({"y": [1, 0, None]}, "Row 2 of y is missing or infinite. Write -1"),
        ({"y": [1, 1, -1]}, "No verified case is healthy"),
        ({"y": [-1, 0, -1]}, "No verified case is diseased"),
        ({"y": ["a", "b", "c"]}, "y must hold numbers"),
        ({"scores": [0.1, np.nan, 0.3]}, "Row 1 of scores is missing"),
        ({"scores": np.ones((3, 2))}, r"scores has shape \(3, 2\)"),
        ({"scores": []}, r"scores has shape \(0,\)"),
        ({"covariates": [1, 2]}, r"covariates has shape \(2,\)"),
        ({"covariates": {"age": [1, 2]}}, "Covariate 'age' has shape"),
        ({"covariates": np.ones((3, 101))}, "at most 100"),
        ({"groups": ["a", "b"]}, "groups has shape"),
        ({"groups": ["a", "b", None]}, "groups has an empty value"),
        ({"threshold": np.nan}, "threshold must be a finite number"),
    ],
)
def test_bad_input_is_refused_with_its_cause(change, message):
    with pytest.raises(MedsslError, match=message):
        corrected_accuracy(**{"scores": [0.9, 0.1, 0.3], "y": [1, 0, -1]} | change)


def test_tiny_studies_give_figures_in_range_inside_their_intervals():
    rng = np.random.default_rng(0)
    for _ in range(150):
        n = rng.integers(2, 40)
        y = np.r_[0, 1, rng.choice([-1, 0, 1], n - 2, p=rng.dirichlet([1, 1, 1]))]
        scores = rng.random(n).round(rng.integers(3))
        groups = rng.integers(rng.integers(1, 40), size=n)
        found = corrected_accuracy(scores, y, rng.random((n, rng.integers(3))), groups, threshold=rng.random() * 1.1)
        for each in (found, found.naive, found.at_odds_ratio(8)):
            for name in ALL_FIGURES:
                low, high = getattr(each, f"{name}_interval")
                is_undefined = name in ("ppv", "npv") and np.isnan(getattr(each, name))
                assert is_undefined or (0 <= low <= getattr(each, name) <= high <= 1 and low < high)


def test_a_perfect_score_on_few_cases_is_not_certain():
    found = corrected_accuracy(np.linspace(0, 1, 20), [0] * 10 + [1] * 10)
    assert (found.sensitivity, found.auc) == (1, 1)
    assert 0.65 < found.sensitivity_interval[0] < 0.85
    assert 0.7 < found.auc_interval[0] < 0.97


def test_copies_of_a_patients_nodule_add_no_certainty():
    once = corrected_accuracy(LIVER_SCANS, LIVER_OUTCOMES)
    copied = corrected_accuracy(np.tile(LIVER_SCANS, 4), np.tile(LIVER_OUTCOMES, 4), groups=np.tile(range(650), 4))
    assert copied.specificity_interval == pytest.approx(once.specificity_interval, abs=0.003)


@pytest.mark.parametrize("unverified", ["negative", "lowest scores", "small", "low and small"])
def test_cases_like_no_verified_one_are_counted_and_may_be_anything(unverified):
    study = study_of()
    hidden = {
        "negative": study.score < 0.5,
        "lowest scores": study.score < 0.2,
        "small": study.size < 6,
        "low and small": (study.score < 0.4) & (study.size < 9),
    }[unverified]
    y = np.where(hidden, -1, study.diseased)
    found = corrected_accuracy(study.score, y, study.size)
    assert 0.7 * hidden.sum() <= found.n_extrapolated <= hidden.sum()
    if unverified != "low and small":
        worst = corrected_accuracy(study.score, np.where(hidden, study.score < 0.5, y))
        assert found.sensitivity_interval[0] < worst.sensitivity
    assert found.sensitivity_interval[0] < truth(WORKUPS["score and size"])["sensitivity"] - 0.1


def test_irrelevant_candidates_leave_the_liver_scans_exact_and_can_still_be_assessed():
    rng = np.random.default_rng(0)
    scores = {"scan": IndexTest(LIVER_SCANS, 1), "diameter": IndexTest(rng.lognormal(2, size=650), 8)}
    covariates = {"scanner": rng.choice(list("abc"), 650), "age": rng.normal(size=650), "blank": np.full(650, np.nan)}
    cohort = Cohort.of(LIVER_OUTCOMES, None, scores, covariates, select=True)
    assert cohort.used == ("scan",)
    exact = corrected_accuracy(LIVER_SCANS, LIVER_OUTCOMES).sensitivity
    assert assess(cohort, scores["scan"]).corrected.sensitivity.estimate == pytest.approx(exact)
    useless = assess(cohort, scores["diameter"]).corrected.auc
    assert useless.low < 0.5 < useless.high
    assert compare(cohort, *scores.values()).auc.p < 1e-6


def test_one_of_two_equal_covariates_is_kept():
    study = study_of()
    cohort = Cohort.of(study.y, None, {}, {"mm": study.size, "cm": study.size / 10}, select=True)
    assert len(cohort.used) == 1


def test_a_score_is_judged_on_the_cases_that_have_it():
    study = study_of(n_cases=6000)
    model = IndexTest(study.score, 0.5)
    reader = IndexTest(np.where(study.patients % 2, study.rival, np.nan), 0.5)
    absent = IndexTest(np.full(6000, np.nan), 0.5)
    cohort = Cohort.of(study.y, None, {"model": model, "reader": reader, "absent": absent}, {"size": study.size})
    found = assess(cohort, reader)
    assert found.n_cases == compare(cohort, model, reader).n_cases == 3000
    assert found.corrected.auc.low < truth(WORKUPS["score and size"])["auc"] < found.corrected.auc.high
    assert assess(cohort, absent).corrected.auc is None
    assert [roc(cohort, absent), calibration_of(cohort, absent), compare(cohort, model, absent)] == [None] * 3


def test_the_corrected_curve_rises_through_the_figures_and_the_table_holds_every_case():
    cohort, score = cohort_of(study_of())
    found = assess(cohort, score).corrected
    curve = roc(cohort, score)
    assert curve[[0, -1], :2].tolist() == [[0, 0], [1, 1]]
    assert (np.diff(curve[:, :2], axis=0) >= 0).all()
    at_threshold = curve[curve[:, 2] >= 0.5][-1, :2]
    assert at_threshold == pytest.approx([1 - found.specificity.estimate, found.sensitivity.estimate])
    assert np.diff(curve[:, 0]) @ (curve[1:, 1] + curve[:-1, 1]) / 2 == pytest.approx(found.auc.estimate, abs=0.01)
    assert sum(asdict(found.confusion).values()) == pytest.approx(2000)


def test_true_probabilities_are_calibrated_once_corrected():
    study = study_of(n_cases=20_000)
    cohort, _ = cohort_of(study)
    risk = IndexTest(expit(1.5 * logit(study.score) + logit(0.25)), 0.5)
    found = calibration_of(cohort, risk)
    assert found.slope.low < 1 < found.slope.high
    assert found.intercept.low < 0 < found.intercept.high < calibration_of(cohort, risk, naive=True).intercept.low
    assert [each.observed for each in found.bins] == pytest.approx([each.predicted for each in found.bins], abs=0.04)
    assert calibration_of(cohort, IndexTest(study.size, 8)) is None
    assert calibration_of(cohort, IndexTest(study.score.round(), 1)) is None


def test_a_subgroup_withholds_only_the_figures_that_have_too_few_cases():
    study = study_of()
    cohort, score = cohort_of(study)
    few = (study.y != 1) | ((study.y == 1).cumsum() <= 4)
    found = by_subgroup(cohort, score, {"few": few, "none": np.zeros(2000, bool), "all": np.ones(2000, bool)})
    assert (found["few"].n_diseased, found["few"].corrected.sensitivity, found["few"].corrected.auc) == (4, None, None)
    assert found["few"].corrected.specificity.estimate > 0.5
    assert (found["none"].n_cases, found["none"].corrected.prevalence) == (0, None)
    assert found["all"] == assess(cohort, score)


def test_a_score_does_not_differ_from_itself():
    cohort, score = cohort_of(study_of())
    same = compare(cohort, score, score).sensitivity
    assert (same.estimate, same.p) == (0, 1)
    assert same.low < 0 < same.high


def test_the_sensitivity_analysis_divides_the_unverified_odds_by_the_ratio():
    score = IndexTest(LIVER_SCANS, 1)
    cohort = Cohort.of(LIVER_OUTCOMES, None, {"scan": score})
    curve = {each.odds_ratio: each.accuracy for each in over_odds_ratios(cohort, score)}
    assert curve[1] == assess(cohort, score).corrected
    found = 231 + 166 * 231 / (231 + 4 * 32)
    missed = 27 + 140 * 27 / (27 + 4 * 54)
    assert curve[4].sensitivity.estimate == pytest.approx(found / (found + missed), abs=1e-4)
    with pytest.raises(MedsslError, match="odds_ratio must be a number"):
        corrected_accuracy(LIVER_SCANS, LIVER_OUTCOMES).at_odds_ratio(0)


@pytest.mark.parametrize(
    ("workup", "prefix"),
    [
        (Workup(1000, base=-1.5, by_step=3.0), ""),
        (Workup(1000, by_score=0.6, by_size=0.7, nodules_per_patient=4), ""),
        (Workup(1000, by_score=0.8, odds_ratio=4.0), "tilted "),
    ],
    ids=["a step", "size, with several nodules", "the outcome"],
)
@pytest.mark.simulations
def test_simulated_studies_are_corrected_and_their_intervals_hold_the_truth(workup, prefix):
    means = measure_workup(workup, 200, seed=0)
    assert means["naive specificity bias"] < -0.1
    assert [means[f"{prefix}{name} bias"] for name in FIGURES] == pytest.approx([0, 0, 0], abs=0.015)
    assert 0.92 <= np.mean([means[f"{prefix}{name} held"] for name in FIGURES]) <= 0.98


def test_equally_good_scores_are_seldom_told_apart_and_chosen_covariates_keep_the_coverage():
    means = measure_workup(Workup(600, by_score=0.6, by_size=0.5, n_irrelevant=2), 100, seed=0, in_full=True)
    assert 0.01 <= np.mean([means[f"{name} rejected"] for name in FIGURES]) <= 0.08
    held = [*FIGURES, "slope", "intercept", *(f"subgroup {name}" for name in FIGURES)]
    assert 0.92 <= np.mean([means[f"{name} held"] for name in held]) <= 0.98

from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from medssl.errors import MedsslError
from medssl.store import log
from medssl.store.project import Project
from medssl.workflows.evaluation.evaluating import evaluate, read_study
from medssl.workflows.evaluation.lineup import EvaluationRequest
from medssl.workflows.runs import reporting
from support.commands import ROOT, medssl, table
from support.evaluated import add_bare_cases, add_diameters, add_outcomes, add_reads, evaluated
from support.simulation.verification import LIVER_OUTCOMES, LIVER_SCANS


def holds(found, truth):
    return found["low"] <= truth <= found["high"]


def rates(figures):
    return [round(figures[name]["estimate"], 3) for name in ("sensitivity", "specificity")]


@pytest.mark.parametrize("option", [("--score", "Liver Scan"), ("--reader", "radiologist"), ()])
def test_the_liver_scans_give_the_published_figures(tmp_path, database, option):
    project = Project.create(tmp_path / "project", ["normal", "abnormal"], database=database)
    rows = [f"{n},{scan:.0f},{project.classes[int(scan)]},radiologist" for n, scan in enumerate(LIVER_SCANS)]
    scans = table(tmp_path, "\n".join(["case_id,liver_scan,read,by", *rows]))
    np.save(tmp_path / "images.npy", np.random.default_rng(0).integers(255, size=(len(rows), 16, 16), dtype=np.uint8))
    medssl("import", project.folder, scans, "--images", tmp_path / "images.npy", "--keep", "liver_scan")
    if "--score" not in option:
        medssl("import-labels", project.folder, scans, "--map", "label=read,reader=by")
    add_outcomes(project, LIVER_OUTCOMES)
    found = evaluated(project, *option)
    assert rates(found["naive"]) == [0.895, 0.628]
    assert rates(found["corrected"]) == [0.836, 0.738]
    assert list(found["naive"]["confusion"].values()) == [231, 32, 27, 54]
    assert found["curves"]["corrected"]["calibration"] is None
    assert "no diameter to compare with" in found["diameter_note"]
    assert "finds 84% (" in medssl("evaluate", project.folder, *option).stdout.splitlines()[0]


def test_a_study_too_small_to_show_that_its_score_matters_is_corrected_all_the_same(empty):
    # Six of the ten positive cases are verified, and three of the ten negative ones.
    add_bare_cases(empty, {"age": [60] * 20})
    add_reads(empty, "ann", ["malignant"] * 10 + ["benign"] * 10)
    add_outcomes(empty, np.array([1, 1, 1, 1, 0, 0, *[-1] * 4, 1, 0, 0, *[-1] * 7]))
    found = evaluated(empty, "--reader", "ann")
    assert rates(found["naive"]) == [0.8, 0.5]
    assert rates(found["corrected"]) == pytest.approx([2 / 3, 2 / 3], abs=0.03)


def test_a_readers_corrected_figures_hold_the_truth_that_the_naive_ones_miss(screening):
    found = evaluated(screening.project, "--reader", "ann", "--given", "Smoker")
    called = screening.ann >= 3
    truth = {"sensitivity": called[screening.diseased].mean(), "specificity": (~called[~screening.diseased]).mean()}
    assert found["predictors"][0]["positive_when"] == "4A or above"
    assert {"reader Ann", "column smoker"} <= set(found["covariates"])
    for name, value in truth.items():
        assert holds(found["corrected"][name], value)
        assert not holds(found["naive"][name], value)
    assert holds(found["corrected_prevalence"], screening.diseased.mean())
    [at_one] = [each for each in found["odds_ratios"] if each["odds_ratio"] == 1]
    assert at_one["sensitivity"] == pytest.approx(found["corrected"]["sensitivity"])


def test_following_up_a_random_sample_narrows_the_interval_and_keeps_the_truth(screening):
    before = evaluated(screening.project, "--reader", "Ann", "--given", "smoker")["corrected"]["sensitivity"]
    drawn = ~screening.verified & (np.random.default_rng(1).random(len(screening.ann)) < 0.3)
    add_outcomes(screening.project, np.where(drawn, screening.diseased, -1))
    after = evaluated(screening.project, "--reader", "Ann", "--given", "smoker")["corrected"]["sensitivity"]
    assert holds(after, (screening.ann >= 3)[screening.diseased].mean())
    assert after["high"] - after["low"] < before["high"] - before["low"]


def test_every_reader_is_judged_on_their_own_cases_and_against_the_diameter(screening):
    found = evaluated(screening.project, "--threshold", "3")
    assert [(each["name"], each["n_cases"], each["threshold"]) for each in found["predictors"]] == [
        ("consensus", 3000, "3"),
        ("Ann", 3000, "3"),
        ("Bob", 1500, "3"),
        ("mean_diameter_mm", 3000, 8),
    ]
    assert [(each["second"], each["n_cases"]) for each in found["comparisons"]] == [
        ("the measured diameter", n_cases) for n_cases in (3000, 3000, 1500)
    ]
    assert found["comparisons"][2]["corrected"]["auc"]["high"] < 0
    assert "judged on the cases that they gave a class" in medssl("evaluate", screening.project.folder).stdout


def test_a_true_probability_is_calibrated_only_once_it_is_corrected(screening):
    found = evaluated(screening.project, "--score", "risk", "--threshold", "30%", "--given", "smoker")
    assert found["predictors"][0]["threshold"] == 0.3
    assert holds(found["corrected"]["auc"], roc_auc_score(screening.diseased, screening.risk))
    assert holds(found["curves"]["corrected"]["calibration"]["intercept"], 0)
    assert holds(found["curves"]["corrected"]["calibration"]["slope"], 1)
    assert found["curves"]["naive"]["calibration"]["intercept"]["low"] > 0


def test_another_number_is_cut_at_its_median_and_says_so(screening):
    primary = evaluated(screening.project, "--score", "density")["predictors"][0]
    assert primary["threshold"] == pytest.approx(np.median(screening.columns["density"]), abs=1)
    assert "its median over all cases" in primary["score_note"]


def test_a_score_of_verified_cases_alone_is_not_passed_off_as_corrected(screening):
    found = evaluated(screening.project, "--score", "ki67")
    assert found["naive"]["auc"]["low"] > 0.8
    assert found["corrected"]["auc"] is None
    assert "column ki67" not in found["covariates"]
    text = medssl("evaluate", screening.project.folder, "--score", "ki67").stdout
    assert text.startswith("Among the verified cases, ")
    assert "cannot be corrected" in text


def test_a_small_subgroup_has_counts_and_no_accuracy_and_changes_no_other_figure(screening):
    found = evaluated(screening.project, "--reader", "Ann", "--by", "site")
    annex, main = found["subgroups"]
    assert (annex["n_cases"], annex["n_verified"]) == (12, screening.verified[:12].sum())
    assert annex["accuracy"]["reader Ann"]["corrected"]["auc"] is None
    assert main["verification_rate"]["estimate"] == pytest.approx(screening.verified[12:].mean())
    assert main["accuracy"]["reader Ann"]["corrected"]["auc"]["low"] > 0.7
    assert found["corrected"] == evaluated(screening.project, "--reader", "Ann")["corrected"]
    assert "4 to under 6 mm" in medssl("evaluate", screening.project.folder, "--by", "size").stdout


def test_a_wrong_request_is_refused_with_its_cause(screening):
    study = read_study(screening.project)
    for options, cause in (
        ({"score": "brock"}, "No case has a value of 'brock'. The columns are density, ki67"),
        ({"score": "smoker"}, "holds text"),
        ({"score": "model"}, "No run has finished"),
        ({"score": "risk", "reader": "Ann"}, "not both"),
        ({"score": "risk", "threshold": "30"}, "a probability, such as 0.3 or 30%"),
        ({"score": "density", "threshold": "nan"}, "is a number"),
        ({"reader": "Cy"}, "Choose from consensus, Ann, Bob"),
        ({"reader": "Ann", "threshold": "1"}, "one of 2, 3, 4A, 4B, 4X"),
        ({"given": ["ki67"]}, "cannot have depended on 'ki67'"),
        ({"by": "ward"}, "No case has a value of 'ward'"),
    ):
        with pytest.raises(MedsslError, match=cause):
            evaluate(screening.project, EvaluationRequest(**options), study)


def test_each_empty_state_says_what_to_do_next(empty):
    add_bare_cases(empty, {"age": list(range(40, 60))})
    for step, advice in (
        (lambda: None, "medssl import-outcomes"),
        (lambda: add_outcomes(empty, [1] * 5), "Every outcome so far is malignant"),
        (lambda: add_outcomes(empty, [1] * 5 + [0] * 5), "Choose a column with --score: age"),
    ):
        step()
        with pytest.raises(MedsslError, match=advice):
            evaluate(empty, EvaluationRequest())
    assert "No case has been measured yet" in evaluated(empty, "--score", "age")["diameter_note"]
    add_diameters(empty, np.arange(3.0, 18))
    assert "leaves out 5 cases" in evaluated(empty)["diameter_note"]


def test_a_readers_score_is_their_last_answer_that_stands(empty):
    add_bare_cases(empty, {"age": [50] * 4})
    add_reads(empty, "Ann", ["benign"] * 4)
    add_reads(empty, "Ann", ["malignant", "unreadable", "malignant"])
    with empty.database.writing() as connection:
        undo = {"action": "retracted", "undoes": log.last_number(connection), "route": "history"}
        repeat = {"action": "repeated", "label": "malignant", "route": "repeat"}
        log.append(
            connection, [log.Event(operation=str(n), case=n, reader="Ann", **e) for n, e in ((3, undo), (4, repeat))]
        )
    assert read_study(empty).answers["Ann"].tolist() == [2, -1, 0, 0]


def test_the_model_is_judged_out_of_fold_and_says_when_it_is_old(trained):
    own = reporting.require_published(trained).own
    rng = np.random.default_rng(0)
    y = np.where(rng.random(len(own["numbers"])) < 0.7, rng.random(len(own["numbers"])) < own["corrected"][:, 2], -1)
    add_outcomes(trained, y)
    add_reads(trained, "late", ["benign"])
    found = evaluated(trained)
    assert found["predictors"][0]["kind"] == "model"
    assert found["naive"]["auc"]["estimate"] == pytest.approx(roc_auc_score(y[y >= 0], own["corrected"][y >= 0, 2]))
    assert found["comparisons"][0]["second"] == "the measured diameter"
    assert found["out_of_date"].startswith("The model is out of date: 1 answer")


def test_a_model_of_a_scale_is_judged_by_its_expected_class(trained):
    study = read_study(trained)
    result = study.result
    renamed = result.report.model_copy(update={"classes": ["1", "2", "3"]})
    expected = result.own["corrected"] @ [0, 1, 2]
    y = (np.random.default_rng(0).normal(expected) > 1).astype(int)
    study = replace(
        study,
        classes=("1", "2", "3"),
        is_ordered=True,
        outcome_classes=("benign", "malignant"),
        outcomes=y,
        result=replace(result, report=renamed),
    )
    found = evaluate(trained, EvaluationRequest(score="model", threshold="2"), study).primary
    assert (found.scale, found.positive_when) == ("class", "2 or above")
    assert found.naive.auc.estimate == pytest.approx(roc_auc_score(y, expected))
    assert found.naive.confusion.true_positive == (y & (expected >= 0.5)).sum()


def test_the_manual_names_every_key_of_the_json(screening):
    def keys(value):
        if isinstance(value, list):
            return set().union(*map(keys, value))
        return set(value).union(*map(keys, value.values())) if isinstance(value, dict) else set()

    manual = (ROOT / "docs" / "evaluation.md").read_text("utf-8")
    found = keys(evaluated(screening.project, "--score", "risk", "--by", "site")) - {"column risk"}
    assert {key for key in found if f"`{key}`" not in manual} == set()

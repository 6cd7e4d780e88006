import json

import numpy as np
import pytest

from medssl.errors import MedsslError
from medssl.learning.settings import RunSettings
from medssl.stats.merging import Merge
from medssl.store.runs import Position
from medssl.ui import html_report
from medssl.workflows.analysis import by_subgroup, case_predictions, rounds
from medssl.workflows.importing.column_import import import_columns
from medssl.workflows.runs import reporting, retraining
from medssl.workflows.runs.inputs.metadata import covariates_of
from medssl.workflows.runs.snapshot import Snapshot
from support.commands import ARRAYS, CLASSES, exported, medssl, report_of, rows_of, table
from support.importing import import_array, stored
from support.scores import TWO_CLASSES, add_scores


@pytest.fixture
def scored(labelled):
    add_scores(labelled)
    return labelled


def train(project, *options):
    return medssl("train", project.folder, "--merge", TWO_CLASSES, "--score", "risk", *options).stdout


def test_a_column_of_scores_gives_the_whole_report_and_its_subgroups(scored):
    assert "The scores are those of the column risk, and no network was trained." in train(scored)
    report = report_of(scored.folder)
    truth = np.mean([row["label"] == "malignant" for row in rows_of(ARRAYS / "truth.csv")])
    assert report["prevalence"]["malignant"]["low"] < truth < report["prevalence"]["malignant"]["high"]
    assert not report["scores_look_in_sample"]
    risks = [case.kept["risk"] for case in stored(scored)]
    chances = [float(row["p_malignant"]) for row in exported(scored, "predictions")]
    assert np.argsort(chances, kind="stable").tolist() == np.argsort(risks, kind="stable").tolist()
    result = reporting.require_published(scored)
    page = html_report.render(scored, result).decode()
    assert "column risk" in page
    assert "networks that never saw" not in page
    assert "five folds" not in page

    assert by_subgroup.choices(scored) == ["size", "risk", "site"]
    north, south, rare = json.loads(medssl("report", scored.folder, "--by", "Site", "--json").stdout)["subgroups"]
    assert (north["n_cases"], south["n_cases"]) == (59, 30)
    assert 0.5 < north["quality"]["auc"]["low"] < north["quality"]["auc"]["estimate"]
    assert rare == {
        "name": "rarer values",
        "n_cases": None,
        "labelling_rate": None,
        "prevalence": None,
        "quality": None,
    }
    mean = np.average([each["prevalence"]["malignant"]["estimate"] for each in (north, south)], weights=[59, 30])
    assert mean == pytest.approx(report["prevalence"]["malignant"]["estimate"], abs=0.015)
    assert "Too few to say" in medssl("report", scored.folder, "--by", "size").stdout
    with pytest.raises(MedsslError, match=r"No case has a value of 'scanner'\. Choose from .*risk, site"):
        by_subgroup.subgroup_report(scored, result, "scanner")


def test_a_project_with_such_a_run_lacks_no_model_and_can_be_backed_up(scored, tmp_path):
    train(scored)
    medssl("check", scored.folder)
    medssl("backup", scored.folder, tmp_path / "backup.zip")
    medssl("restore", tmp_path / "backup.zip", tmp_path / "restored")
    assert report_of(tmp_path / "restored") == report_of(scored.folder)


def test_whatever_needs_a_network_says_so_and_new_cases_are_not_waited_for(scored, tmp_path):
    train(scored)
    no_network = "Run 1 took its scores from the column risk, so it has no network"
    with pytest.raises(MedsslError, match=no_network):
        medssl("predict", scored.folder, ARRAYS / "images.npz", "--out", tmp_path / "p.csv")
    with pytest.raises(MedsslError, match=no_network):
        medssl("export", scored.folder, "--bundle", tmp_path / "bundle")
    with pytest.raises(MedsslError, match=no_network):
        case_predictions.explain(scored, reporting.require_published(scored), 1, "malignant")

    images = np.random.default_rng(0).integers(-900, 0, (1, 64, 64), np.int16)
    import_array(scored, images, "case_id,pixel_spacing_mm\nnew,0.75\n")
    assert retraining.run_behind_on_scoring(scored) is None
    assert len(exported(scored, "predictions")) == 90
    with pytest.raises(MedsslError, match="There is no risk for 1 case of 91"):
        retraining.retrain(scored)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--score", "risk"], "a column for each of benign, indeterminate, malignant, in that order. Or merge"),
        (["--merge", TWO_CLASSES, "--score", "riks"], "No case has a value of 'riks'. The columns are risk, safety"),
        (["--merge", TWO_CLASSES, "--score", "site"], "The column site holds text"),
        (["--merge", TWO_CLASSES, "--score", "safety"], "A higher safety must mean 'malignant'"),
        (["--merge", TWO_CLASSES, "--score", "risk", "--steps", "50"], "trains no network. Leave out steps"),
    ],
)
def test_scores_that_cannot_stand_for_a_model_start_no_run(scored, tmp_path, options, cause):
    text = "case_id,safety\n" + "".join(f"{case.case_id},{-case.kept['risk']}\n" for case in stored(scored))
    import_columns(scored, table(tmp_path, text), keep=["safety"])
    with pytest.raises(MedsslError, match=cause):
        medssl("train", scored.folder, *options)
    assert reporting.published(scored) is None


def test_the_score_is_a_covariate_of_selection_only_if_that_is_stated(scored):
    with scored.database.reading() as connection:
        snapshot = Snapshot.take(connection, Merge.of({}, scored.classes), Position.now(connection))

    def columns(**settings):
        chosen = RunSettings(scores=("risk",), **settings)
        return {each.column for each in covariates_of(snapshot, chosen.chosen_by, leave_out=chosen.scores).members}

    assert columns() == {"site"}
    assert columns(chosen_by=("risk",)) == {"risk", "site"}


def test_three_columns_score_three_classes_and_an_audit_counts_in_the_next_run(labelled, tmp_path):
    truth = {row["case_id"]: row["label"] for row in rows_of(ARRAYS / "truth.csv")}
    rng = np.random.default_rng(0)
    rows = [[case_id, *(rng.normal(2 * (name == label)) for name in CLASSES)] for case_id, label in truth.items()]
    text = "\n".join(",".join(map(str, row)) for row in [["case_id", *CLASSES], *rows])
    import_columns(labelled, table(tmp_path, text), keep=CLASSES)
    medssl("train", labelled.folder, "--score", ",".join(CLASSES))
    rounds.start(labelled, "audit", 20, seed=0)
    medssl("round", labelled.folder, "--out", tmp_path / "audit.csv")
    answers = "".join(f"{row['case_id']},{truth[row['case_id']]}\n" for row in rows_of(tmp_path / "audit.csv"))
    medssl("import-labels", labelled.folder, table(tmp_path, f"case_id,label\n{answers}"))
    medssl("train", labelled.folder, "--score", ",".join(CLASSES))
    report = report_of(labelled.folder)
    assert "rounds" in report["estimates"]
    assert report["quality"]["corrected"]["figures"]["auc"]["estimate"] > 0.85

import shutil
from dataclasses import replace

import numpy as np
import pytest
from pandas.testing import assert_frame_equal

from medssl import MedsslError
from medssl.learning.settings import RunSettings
from medssl.report import comparison, tables
from medssl.stats.rates.population import Rates
from medssl.store import runs
from medssl.store.project import Project
from medssl.store.runs import Position
from medssl.store.settings import write_settings
from medssl.workflows.analysis import case_predictions, rounds
from medssl.workflows.analysis.next_steps import next_step
from medssl.workflows.importing import label_import
from medssl.workflows.runs import reporting, retraining, run_history, training
from medssl.workflows.runs.snapshot import Snapshot
from medssl.workflows.runs.timeline import Timeline
from support.bundles import predicted_both_ways
from support.commands import ARRAYS, CLASSES, exported, medssl, report_of, rows_of, table

MERGE = {"other": ("benign", "indeterminate")}
MERGED = ("other", "malignant")


def in_merged_classes(text):
    return text.replace("benign", "other").replace("indeterminate", "other")


def with_classes(project, classes):
    write_settings(project.folder, {"classes": list(classes), "definitions": {}})
    return Project.open(project.folder)


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    """A project with a merged run, and a copy from before it had labels, which has the same patients' pseudonyms."""
    root = tmp_path_factory.mktemp("merged")
    Project.create(root / "merged", CLASSES, double_read=0)
    medssl("import", root / "merged", ARRAYS / "cases.csv", "--images", ARRAYS / "images.npz")
    shutil.copytree(root / "merged", root / "unread")
    medssl("import-labels", root / "merged", ARRAYS / "labels.csv")
    medssl("train", root / "merged", "--merge", "Malignant", "--merge", "rest=other", "--steps", 5)
    return root


@pytest.fixture
def merged(folders, tmp_path):
    return Project.open(shutil.copytree(folders / "merged", tmp_path / "merged"))


def test_a_merged_run_equals_a_run_on_labels_given_in_the_merged_classes(merged, folders, tmp_path):
    twin = with_classes(Project.open(shutil.copytree(folders / "unread", tmp_path / "twin")), MERGED)
    label_import.import_labels(twin, table(tmp_path, in_merged_classes((ARRAYS / "labels.csv").read_text())))
    medssl("train", twin.folder, "--steps", 5)
    ours, theirs = report_of(merged.folder), report_of(twin.folder)
    assert ours["settings"]["merge"] == {"other": ["benign", "indeterminate"]}
    for key in ("classes", "labelled", "estimates", "quality", "sensitivity", "informative_p", "self_masked_p"):
        assert ours[key] == theirs[key]
    assert ours["pattern"]["readers"][0]["ratio"] == theirs["pattern"]["readers"][0]["ratio"]
    assert exported(merged, "predictions") == exported(twin, "predictions")


def test_reports_name_the_merge_and_no_label_changes(merged, tmp_path):
    said = "This run counts benign and indeterminate as other."
    assert said in medssl("report", merged.folder).stdout
    medssl("report", merged.folder, "--html", tmp_path / "report.html")
    assert said in (page := (tmp_path / "report.html").read_text("utf-8"))
    assert "--merge benign+indeterminate=other" in page.replace("&#39;", "")
    assert {row["label"] for row in exported(merged, "labels")} == set(CLASSES)
    assert reporting.prediction_of(merged, 1).startswith("other (benign+indeterminate) ")


def test_new_cases_are_scored_in_the_merged_classes_by_medssl_and_by_the_bundle(merged, tmp_path):
    own, bundled = predicted_both_ways(merged.folder, tmp_path)
    assert list(own) == ["case_id", "p_other", "p_malignant"]
    assert_frame_equal(bundled, own, rtol=0, atol=1e-4)


def test_a_label_within_a_merged_class_can_be_doubted(merged):
    result = reporting.published(merged)
    result.scores["uncorrected"][:] = [0.01, 0.99]
    numbers = case_predictions.doubted(merged, result).tolist()
    assert len(numbers) == result.report.labelled["other"]
    shown = {each.label for each in case_predictions.predicted_cases(merged, result, numbers)}
    assert shown <= {"benign (other)", "indeterminate (other)", case_predictions.BLIND}


def test_retraining_and_rerunning_keep_the_merge(merged):
    first = reporting.finished_run(merged, 1)
    for run in (retraining.retrain(merged), run_history.rerun(merged, first, seed=3)):
        assert RunSettings.from_json(run.settings).merge == MERGE


def test_an_automatic_run_that_falls_back_on_the_defaults_keeps_the_merge(merged, monkeypatch):
    unusable = RunSettings(merge=MERGE, chosen_by=("no_such_column",))
    monkeypatch.setattr(retraining, "reused_settings", lambda _: unusable)
    retraining.set_retrain_every(merged, 5)
    label_import.import_labels(merged, ARRAYS / "truth.csv")
    retraining.retrain_if_due(merged)
    settings = RunSettings.from_json(training.latest_run(merged).settings)
    assert (settings.merge, settings.chosen_by) == (MERGE, ())


@pytest.mark.parametrize(
    ("classes", "text"), [(CLASSES, ""), (CLASSES, "indeterminate+malignant"), ((*CLASSES, "new"), "")]
)
def test_an_audit_counts_in_a_run_with_other_classes_than_it_froze(merged, classes, text):
    rounds.start(merged, "audit", 12, seed=0)
    rounds.write_cases(merged, drawn := merged.folder.parent / "drawn.csv")
    answers = "".join(f"{row['case_id']},benign\n" for row in rows_of(drawn))
    label_import.import_labels(merged, table(merged.folder.parent, f"case_id,label\n{answers}"))
    frozen = reporting.published(merged).scores["if_unlabelled"]
    project = with_classes(merged, classes)
    with project.database.reading() as connection:
        snapshot = Snapshot.take(connection, project.parse_merge(text), Position.now(connection))
        (sample,) = Timeline.read(connection, project, snapshot, 10**6).design.rounds
    assert sample.drawn.sum() == 12
    assert sample.predictions.shape == (90, len(snapshot.classes))
    assert sample.predictions.sum(axis=1) == pytest.approx(1)
    assert sample.predictions[:, 0] == pytest.approx(frozen[:, 0] / 2 / (1.25 if "new" in classes else 1), abs=1e-5)


def test_a_rare_class_is_refused_with_a_merge_that_trains(unread, tmp_path):
    project = with_classes(unread, ("2", "3", "4A", "4X"))
    labels = ["4X"] * 2 + ["4A"] * 8 + ["3"] * 30 + ["2"] * 50
    rows = "".join(
        f"{row['case_id']},{label}\n" for row, label in zip(rows_of(ARRAYS / "cases.csv"), labels, strict=True)
    )
    label_import.import_labels(project, table(tmp_path, f"case_id,label\n{rows}"))
    with pytest.raises(MedsslError, match=r"Only 2 cases are labelled '4X'.*--merge 4A\+4X"):
        medssl("train", project.folder)
    assert next_step(project, None).page == "train"
    assert training.launch(project, RunSettings(merge=project.parse_merge("4A+4X").groups)).id == 1


def test_no_merge_is_suggested_where_none_would_help(unread):
    with pytest.raises(MedsslError, match=r"then retrain\.$"):
        training.check_ready(unread)


def test_a_wrong_merge_starts_no_run(labelled):
    with pytest.raises(MedsslError, match="no class 'maligant'"):
        medssl("train", labelled.folder, "--merge", "benign+maligant")
    assert not labelled.database.read(runs.recent)


def test_the_truth_of_synthetic_cases_is_merged_too(merged):
    with merged.database.reading() as connection:
        snapshot = Snapshot.take(connection, merged.parse_merge("benign+malignant"), Position.now(connection))
    synthetic = [replace(case, synthetic_truth=CLASSES[k % 3]) for k, case in enumerate(snapshot.cases)]
    assert replace(snapshot, cases=synthetic).true_prevalence() == pytest.approx(np.array([2, 1]) / 3)


def test_classes_that_only_share_a_name_are_not_compared(merged):
    first = reporting.published(merged).report
    regrouped = {"merge": {"other": ["benign"], "malignant": ["indeterminate", "malignant"]}}
    second = first.model_copy(update={"run": 2, "settings": first.settings | regrouped})
    rows = comparison.side_by_side([first, second]).set_index("Figure")
    assert rows.loc["Prevalence of malignant", "Run 2"] == ""
    assert rows.loc["Prevalence of malignant (indeterminate+malignant)", "Run 1"] == ""
    assert tables.METRIC_NAMES["auc"] not in rows.index
    assert tables.METRIC_NAMES["auc"] in comparison.side_by_side([first, first]).Figure.tolist()


def test_rates_from_before_a_class_was_added_are_refused(labelled):
    with pytest.raises(MedsslError, match="for 2 classes, and there are now 3"):
        training.launch(labelled, RunSettings(rates=Rates.exactly([0.5, 0.5])))

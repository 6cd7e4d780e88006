import subprocess
import sys
from datetime import timedelta

import numpy as np
import pytest

from medssl import MedsslError
from medssl.learning.settings import RunSettings
from medssl.store import runs
from medssl.store.project import Project
from medssl.workflows.importing import case_import, label_import
from medssl.workflows.runs import reporting, runner, training
from support.commands import ARRAYS, CLASSES, SAMPLES, exported, medssl, report_of, rows_of, table

QUICK = RunSettings(steps=5)


def test_the_report_has_the_public_keys_and_its_figures_agree(trained):
    report, n_labels = report_of(trained.folder), len(rows_of(ARRAYS / "labels.csv"))
    assert (report["classes"], report["n_cases"], report["n_labelled"]) == (list(CLASSES), 90, n_labels)
    assert 0 < report["informative_p"] <= 1
    assert 0 < report["self_masked_p"] <= 1
    assert "torch" in report["versions"]
    predictions = exported(trained, "predictions")
    assert sum(int(row["r"]) for row in predictions) == n_labels
    for name in CLASSES:
        share, phi = report["prevalence"][name], report["phi"][name]
        assert 0 < share["low"] < share["estimate"] < share["high"] < 1
        assert phi["estimate"] == pytest.approx(report["labelled"][name] / 90 / share["estimate"])
        assert np.mean([float(row[f"p_{name}"]) for row in predictions]) == pytest.approx(share["estimate"], abs=1e-4)


def test_predict_scores_new_cases_in_the_tables_order(trained, tmp_path):
    medssl(
        "predict", trained.folder, ARRAYS / "cases.csv", "--images", ARRAYS / "images.npz", "--out", tmp_path / "p.csv"
    )
    rows, truth = rows_of(tmp_path / "p.csv"), rows_of(ARRAYS / "truth.csv")
    assert list(rows[0]) == ["case_id", "p_benign", "p_indeterminate", "p_malignant", "extrapolated"]
    assert [row["case_id"] for row in rows] == [row["case_id"] for row in truth]
    assert np.mean([float(row[f"p_{true['label']}"]) for row, true in zip(rows, truth, strict=True)]) > 0.55
    result = medssl("predict", trained.folder, SAMPLES / "nifti/cases.csv", "--out", tmp_path / "q.csv", exit_code=1)
    assert "must be a CT slice" in result.stderr
    assert not (tmp_path / "q.csv").exists()


def test_a_run_keeps_to_its_snapshot(labelled):
    run = training.begin_here(labelled, QUICK)
    n_later = label_import.import_labels(labelled, ARRAYS / "truth.csv").n_labels
    runner.execute(labelled, run.id)
    report = reporting.published(labelled).report
    assert (report.n_labelled, report.labels_since) == (len(rows_of(ARRAYS / "labels.csv")), n_later)


def test_the_provisional_result_shows_while_a_run_goes_and_a_cancel_brings_the_last_one_back(trained):
    run, seen = training.begin_here(trained, QUICK), []

    def cancel(_):
        seen.extend(reporting.published(trained, provisional=flag).report for flag in (True, False))
        training.cancel(trained, run.id)

    with pytest.raises(MedsslError, match="cancelled"):
        runner.execute(trained, run.id, cancel)
    assert [(report.run, report.provisional) for report in seen] == [(2, True), (1, False)]
    assert training.latest_run(trained).status == "cancelled"
    assert reporting.published(trained).report.run == 1


def test_a_failed_run_records_why_and_leaves_the_last_result(trained):
    with pytest.raises(MedsslError, match="Cannot read the weights"):
        medssl("train", trained.folder, "--weights", "absent.safetensors")
    assert "Cannot read the weights" in training.latest_run(trained).error
    assert reporting.published(trained).report.run == 1


@pytest.mark.parametrize("device", ["banana", "cuda:99"])
def test_a_wrong_device_is_refused_before_anything_is_begun(labelled, tmp_path, device):
    for command in (["train", labelled.folder], ["demo", tmp_path / "demo", "--no-serve"]):
        with pytest.raises(MedsslError, match=f"There is no device '{device}'"):
            medssl(*command, "--device", device)
    assert training.latest_run(labelled) is None
    assert not (tmp_path / "demo").exists()


def test_a_double_click_launches_one_run_but_a_dead_run_blocks_nothing(labelled, monkeypatch):
    assert training.launch(labelled, QUICK).id == training.launch(labelled, QUICK).id == 1
    with labelled.database.writing() as connection:
        runs.update_if_active(connection, 1, status="running")
    monkeypatch.setattr(runs, "SILENCE_LIMIT", timedelta(0))
    assert training.launch(labelled, QUICK).id == 2


@pytest.mark.heavy
def test_conflicting_rates_are_said_first(trained):
    # All but three cases labelled, so that the data are sure of themselves.
    lines = (ARRAYS / "truth.csv").read_text().splitlines(keepends=True)
    label_import.import_labels(trained, table(trained.folder.parent, "".join(lines[:75])))
    counts = [row["label"] for row in exported(trained, "labels")]
    rates = ",".join(f"{name}={counts.count(name) / 90 + 1e-4:.5f}" for name in CLASSES[:2])
    assert medssl("train", trained.folder, "--phi", "rates", "--rates", rates).stdout.startswith(
        "The population rates conflict"
    )
    report = report_of(trained.folder)
    by_images, by_rates = (report["estimates"][name]["prevalence"] for name in ("images", "rates"))
    assert report["prevalence"] == by_images != by_rates


def test_a_fully_labelled_project_reports_its_exact_shares(unread):
    label_import.import_labels(unread, ARRAYS / "truth.csv")
    assert "Every case is labelled" in medssl("train", unread.folder, "--steps", 5).stdout
    report = report_of(unread.folder)
    assert report["informative_p"] is None
    assert list(report["prevalence"]["benign"].values()) == pytest.approx([report["labelled"]["benign"] / 90] * 3)


def test_images_that_say_nothing_leave_phi_undetermined(tmp_path):
    project = Project.create(tmp_path / "noise", ["a", "b"])
    np.save(tmp_path / "noise.npy", np.random.default_rng(0).normal(-800, 50, (80, 16, 16)))
    text = "case_id,pixel_spacing_mm,label\n" + "".join(f"{n},1,{['a', 'b', ''][n % 3]}\n" for n in range(80))
    case_import.import_cases(project, table(tmp_path, text), images=tmp_path / "noise.npy")
    assert "(φ) cannot be determined" in medssl("train", project.folder, "--steps", 10).stdout


@pytest.mark.parametrize(
    ("state", "arguments", "message"),
    [
        ("empty", ["train"], "has no cases yet"),
        ("unread", ["train"], "No case is labelled 'benign' yet"),
        ("labelled", ["train", "--rates", "benign=0.9,malignant=0.05"], "lowest feasible rate"),
        ("labelled", ["train", "--phi", "rates"], "needs population rates"),
        ("labelled", ["report", "--json"], "No run has finished yet"),
        ("labelled", ["import-labels", "absent.csv"], "There is no file"),
        ("labelled", ["import", str(ARRAYS / "cases.csv"), "--images", "absent.npz"], "does not exist"),
        ("labelled", ["export", "--labels", "no/such/folder.csv"], "a folder that exists"),
    ],
)
@pytest.mark.processes
def test_a_command_that_cannot_work_prints_one_plain_line(request, state, arguments, message):
    project = request.getfixturevalue(state)
    command = [sys.executable, "-m", "medssl", arguments[0], project.folder, *arguments[1:]]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 1
    assert message in result.stderr
    assert result.stderr.count("\n") == 1
    assert training.latest_run(project) is None


def test_an_output_never_replaces_an_input_or_a_file_of_the_project(trained, tmp_path):
    cases = table(tmp_path, "case_id\na\n")
    for arguments in (["predict", cases, "--out", cases], ["export", "--labels", trained.folder / "medssl.toml"]):
        with pytest.raises(MedsslError, match="Will not write over"):
            medssl(arguments[0], trained.folder, *arguments[1:])


@pytest.mark.parametrize("n_junk", [2, 8])
@pytest.mark.heavy
def test_excluded_cases_are_modelled_once_there_are_enough(labelled, tmp_path, n_junk):
    images = np.random.default_rng(0).normal(-850, 30, (12, 49, 49))
    np.save(tmp_path / "junk.npy", images)
    rows = "".join(f"junk-{n},0.75,{['not a nodule', 'unreadable'][n % 2] * (n < n_junk)}\n" for n in range(12))
    source = [table(tmp_path, f"case_id,pixel_spacing_mm,label\n{rows}"), "--images", tmp_path / "junk.npy"]
    medssl("import", labelled.folder, *source)
    assert f"{n_junk} were found unreadable or not a nodule" in medssl("train", labelled.folder).stdout
    report, scored = report_of(labelled.folder), exported(labelled, "predictions")
    assert (report["n_cases"], report["n_excluded"], list(report["phi"])) == (102, n_junk, list(CLASSES))
    assert sum(share["estimate"] for share in report["prevalence"].values()) == pytest.approx(1)
    medssl("predict", labelled.folder, *source, "--out", tmp_path / "p.csv")
    new = rows_of(tmp_path / "p.csv")[-1]
    assert sum(float(new[f"p_{name}"]) for name in CLASSES) == pytest.approx(1)
    if n_junk == 2:
        assert (report["excluded_share"], len(scored), scored[90]["case_id"]) == (None, 100, "junk-2")
    else:
        assert report["excluded_share"]["low"] < 12 / 102 < report["excluded_share"]["high"]
        assert min(float(new["p_excluded"]), float(scored[-1]["p_excluded"])) > 0.5

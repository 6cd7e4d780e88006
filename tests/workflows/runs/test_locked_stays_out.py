"""Whatever the locked cases are, the model is the same."""

import shutil

import numpy as np
import pytest

from medssl.learning.settings import RunSettings
from medssl.report.sentences import out_of_date
from medssl.store import cases, outcomes, runs
from medssl.store import rounds as stored_rounds
from medssl.store.locking import locks, looks
from medssl.store.outcomes import Outcome
from medssl.store.project import Project
from medssl.workflows.analysis import case_predictions, follow_up, rounds
from medssl.workflows.evaluation import locking
from medssl.workflows.importing import case_import
from medssl.workflows.runs import reporting, retraining, runner, targets, training
from medssl.workflows.runs.training_data import TrainingData
from support.commands import ARRAYS, CLASSES, exported, medssl, rows_of, table
from support.practice import log_read

TRUTH = [row["label"] for row in rows_of(ARRAYS / "truth.csv")]
PATIENTS = [row["patient_id"] for row in rows_of(ARRAYS / "cases.csv")]
# Among them are the first case and the last, since arrays are indexed by the cases' numbers.
LOCKED_PATIENTS = sorted({PATIENTS[row] for row in (0, 20, 40, 60, 89)})
LOCKED = [number for number, patient in enumerate(PATIENTS, 1) if patient in LOCKED_PATIENTS]


def build(empty, folder, *, relabel=(), repaint=()):
    """Copy an empty project, and give it the samples, with other answers or images for some cases."""
    project = Project.open(shutil.copytree(empty.folder, folder / "project"))
    with np.load(ARRAYS / "images.npz") as file:
        images = file["images"]
    for number in repaint:
        images[number - 1] = images[number - 1].T + 40
    np.savez(folder / "images.npz", images=images)
    cases.queue_generator = np.random.default_rng(0)
    case_import.import_cases(project, ARRAYS / "cases.csv", images=folder / "images.npz")
    medssl("lock", project.folder, table(folder, "\n".join(["patient_id", *LOCKED_PATIENTS])))
    known = {}
    for number, truth in enumerate(TRUTH, 1):
        if number in relabel or number % 3:
            label = CLASSES[CLASSES.index(truth) - (number in relabel)]
            log_read(project, "ann", number, "browse", label)
            # An outcome that only a locked case has must not become a class.
            known[number] = Outcome(label if number in relabel or label == "malignant" else "benign")
    with project.database.writing() as connection:
        outcomes.add(connection, "ann", known)
    return project


def model_of(project, target):
    """Train, and return the weights with the calibration."""
    runner.execute(project, training.begin_here(project, RunSettings(steps=5, seed=0, target=target)).id)
    weights = reporting.published(project).folder.read_arrays("model")[0]
    assert {"slope", "offsets"} < weights.keys()
    return {name: values.tobytes() for name, values in weights.items()}


@pytest.fixture(scope="module")
def blank(tmp_path_factory):
    return Project.create(tmp_path_factory.mktemp("blank") / "project", CLASSES, double_read=0)


@pytest.fixture(scope="module")
def original(blank, tmp_path_factory):
    project = build(blank, tmp_path_factory.mktemp("original"))
    return project, {target: model_of(project, target) for target in ("outcomes", "reads")}


@pytest.fixture
def project(original, tmp_path):
    return Project.open(shutil.copytree(original[0].folder, tmp_path / "copy"))


def test_other_labels_outcomes_and_images_of_locked_cases_give_the_very_same_models(blank, original, tmp_path):
    changed = build(blank, tmp_path, relabel=LOCKED, repaint=LOCKED)
    assert targets.target_for(changed, "auto") == targets.target_for(original[0], "auto")
    assert {target: model_of(changed, target) for target in original[1]} == original[1]


@pytest.mark.parametrize("change", ["relabel", "repaint"])
def test_one_other_label_or_image_of_an_unlocked_case_gives_another_model(blank, original, tmp_path, change):
    number = next(number for number in range(1, 91) if number not in LOCKED and number % 3)
    assert model_of(build(blank, tmp_path, **{change: [number]}), "reads") != original[1]["reads"]


def test_answers_to_locked_cases_neither_outdate_a_result_nor_start_a_run(project):
    retraining.set_retrain_every(project, 5)
    newest = project.database.read(runs.newest)
    for number in LOCKED:
        log_read(project, "bob", number, "queue", "benign")
    with project.database.writing() as connection:
        outcomes.add(connection, "bob", dict.fromkeys(LOCKED, Outcome("malignant")))
    retraining.retrain_if_due(project)
    assert project.database.read(runs.newest).id == newest.id
    for run in project.database.read(runs.recent):
        report = reporting.result_of(project, run).report
        assert (report.n_cases, report.n_locked, out_of_date(report)) == (90 - len(LOCKED), len(LOCKED), "")


def test_no_audit_draws_a_locked_case(project):
    n_waiting = sum(number not in LOCKED for number in range(3, 91, 3))
    assert rounds.plan(project, reporting.published(project)).n_unlabelled == n_waiting < 30
    for going in (rounds.start(project, "audit", n_waiting), follow_up.start(project, n_waiting)):
        assert not stored_rounds.read_frozen(project, going.round).frozen[np.array(LOCKED) - 1].any()


def test_locked_predictions_leave_only_by_a_logged_export_and_without_labels(project):
    rows = exported(project, "predictions")
    locked = [row for row in rows if row["locked"] == "1"]
    assert (len(rows), len(locked)) == (90, len(LOCKED))
    assert {(row["r"], row["label"], 0 < float(row["p_benign"]) < 1) for row in locked} == {("", "", True)}
    assert [(look.kind, look.n_cases) for look in project.database.read(looks.every)] == [("export", len(LOCKED))]
    assert retraining.run_behind_on_scoring(project) is None
    result = reporting.published(project)
    listed = case_predictions.matching(project, result, case_predictions.CaseFilter("malignant"))
    assert sorted(listed) == [number for number in range(1, 91) if number not in LOCKED]
    assert case_predictions.predicted_cases(project, result, LOCKED) == []
    assert reporting.prediction_of(project, LOCKED[0]) is None


def test_cases_that_are_locked_late_outdate_the_result_and_leave_its_rerun_and_its_audit(project):
    audit = rounds.start(project, "audit", 20, seed=0).round
    for number in project.database.read(stored_rounds.draws, audit.id):
        log_read(project, "ann", number, "round", TRUTH[number - 1])
    run = training.begin_here(project, RunSettings(target="reads"))
    plan = locking.lock(project, locking.RandomPatients(0.3))
    report = reporting.published(project).report
    assert (report.locked_since, report.withdrawn_since, report.cases_since) == (plan.n_cases, 0, 0)
    assert plan.n_seen == plan.n_cases
    assert f"{plan.n_cases} cases have been locked" in out_of_date(report)
    data = TrainingData.gather(project, run)
    assert sorted([*data.snapshot.numbers, *project.database.read(locks.numbers)]) == list(range(1, 91))
    assert data.timeline.rounds[0].n_answered == rounds.current(project).n_drawn < 20

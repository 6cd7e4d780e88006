"""A project with practice cases, practice answers and repeat reads has the results of its twin without them."""

import shutil

import numpy as np
import pytest

from medssl.learning.settings import RunSettings
from medssl.store import cases, queue, schema
from medssl.store import rounds as stored_rounds
from medssl.store.project import Project
from medssl.workflows.analysis import rounds
from medssl.workflows.importing import case_import
from medssl.workflows.reading import browsing, practice, progress
from medssl.workflows.reading.practice import Reference
from medssl.workflows.runs import reporting, runner, training
from support.commands import ARRAYS, CLASSES, exported, medssl, report_of, rows_of, table
from support.practice import log_read

# Among them are the first case and the last, since arrays are indexed by the cases' numbers.
PRACTICE_ROWS = (0, 7, 8, 41, 89)
TRUTH = {row["case_id"]: row["label"] for row in rows_of(ARRAYS / "truth.csv")}
STUDY_IDS = [case_id for row, case_id in enumerate(TRUTH) if row not in PRACTICE_ROWS]
N_SHOWN = 55


def with_cases(empty, folder, rows):
    """Copy an empty project, so that its patients' pseudonyms are the same, and give it these rows of the samples."""
    project = Project.open(shutil.copytree(empty.folder, folder / "project"))
    header, *lines = (ARRAYS / "cases.csv").read_text().splitlines()
    with np.load(ARRAYS / "images.npz") as file:
        np.savez(folder / "images.npz", **{name: values[rows] for name, values in file.items()})
    listed = table(folder, "\n".join([header, *(lines[row] for row in rows)]))
    case_import.import_cases(project, listed, images=folder / "images.npz")
    return project


def read_and_train(project, *, with_practice):
    """Read part of the queue, train, answer an audit and train again, all alike whatever the cases' numbers are."""
    numbers = project.database.read(cases.by_case_id, "id")
    truth = {numbers[case_id]: TRUTH[case_id] for case_id in STUDY_IDS}
    order = np.random.default_rng(0).permutation(list(truth)).tolist()
    with project.database.writing() as connection:
        for place, number in enumerate(order):
            connection.execute(schema.queue.update().filter_by(case=number).values(place=place / len(order)))

    def distract(answered):
        for route, number in [("repeat", answered), *(("practice", row + 1) for row in PRACTICE_ROWS[:2])]:
            for label, undone in ((None, False), ("malignant", True), ("indeterminate", False)):
                if with_practice:
                    log_read(project, "ann", number, route, label, undone=undone)

    def train():
        runner.execute(project, training.begin_here(project, RunSettings(steps=5, seed=0)).id)

    for place, number in enumerate(order[:N_SHOWN]):
        is_skipped = truth[number] == "benign" and place % 3 == 1
        log_read(project, "ann", number, "queue", None if is_skipped else truth[number])
        if place % 15 == 0:
            log_read(project, "bob", number, "queue", "benign")
            distract(number)
    train()
    audit = rounds.start(project, "audit", 20, seed=0).round
    for number in project.database.read(stored_rounds.draws, audit.id):
        log_read(project, "ann", number, "round", truth[number])
    distract(order[0])
    train()
    distract(order[0])


@pytest.fixture(scope="module")
def twins(tmp_path_factory):
    empty = Project.create(tmp_path_factory.mktemp("empty") / "project", CLASSES, double_read=0)
    rows = list(range(len(TRUTH)))
    plain = with_cases(empty, tmp_path_factory.mktemp("plain"), [row for row in rows if row not in PRACTICE_ROWS])
    practised = with_cases(empty, tmp_path_factory.mktemp("practised"), rows)
    for row in PRACTICE_ROWS:
        practice.save(practised, Reference(row + 1, "malignant"))
    read_and_train(plain, with_practice=False)
    read_and_train(practised, with_practice=True)
    return plain, practised


def without_times(value):
    if isinstance(value, dict):
        return {key: without_times(each) for key, each in value.items() if not key.endswith(("_at", "seconds"))}
    return [without_times(each) for each in value] if isinstance(value, list) else value


def test_the_reports_are_the_same_and_neither_is_out_of_date(twins):
    plain, practised = (without_times(report_of(project.folder)) for project in twins)
    # Only the flow of cases says that there were practice cases.
    assert "practice cases" in str(practised["study"].pop("cases"))
    assert "practice cases" not in str(plain["study"].pop("cases"))
    assert practised == plain
    assert (plain["n_cases"], plain["rounds"][0]["n_answered"]) == (len(STUDY_IDS), 20)
    assert (plain["labels_since"], plain["cases_since"], plain["withdrawn_since"]) == (0, 0, 0)


@pytest.mark.parametrize("what", ["labels", "predictions", "measurements"])
def test_the_exported_tables_are_the_same(twins, what):
    plain, practised = (exported(project, what) for project in twins)
    assert practised == plain != []


def test_the_log_keeps_the_other_reads_and_gives_a_practice_case_no_r(twins):
    r_by_route = {(row["route"], row["r"]) for row in exported(twins[1], "log") if row["route"] != "queue"}
    assert r_by_route == {("practice", ""), ("repeat", "1"), ("round", "1")}


def test_no_crop_of_a_practice_case_is_exported(twins, tmp_path):
    medssl("export", twins[1].folder, "--crops", tmp_path / "crops")
    assert [row["case_id"] for row in rows_of(tmp_path / "crops" / "cases.csv")] == STUDY_IDS


def test_the_pages_count_and_list_the_same(twins):
    plain, practised = (
        (
            progress.tally(project),
            [card.case_id for card in browsing.cards(project, "ann", queue.Filter("any"), start=0, limit=99)],
            [(event.case_id, event.label) for event in browsing.history(project, "ann")],
            rounds.plan(project, reporting.published(project)).widths.tolist(),
        )
        for project in twins
    )
    assert practised == plain

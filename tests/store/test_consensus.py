"""The rule from answers to a label, and changing it."""

from collections import Counter
from itertools import permutations
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from medssl.report import sentences
from medssl.stats.merging import Merge
from medssl.store import queue, runs
from medssl.store.accounts import audit_log
from medssl.store.consensus import EXCLUSIONS, SIMULATED_READER, consensus_label
from medssl.store.database.in_memory import ReadOnlyDatabase
from medssl.store.project import Project
from medssl.store.settings import read_settings, write_settings
from medssl.store.study import relabelling
from medssl.ui import html_report
from medssl.workflows.importing.label_import import import_labels
from medssl.workflows.runs import reporting
from medssl.workflows.runs.snapshot import Snapshot
from support.commands import CLASSES, exported, report_of, table
from support.importing import answer_in_app

SCALE = tuple("12345")
NOT_A_NODULE, UNREADABLE = EXCLUSIONS


def consensus(answers, scale=SCALE, case_id="case", readers=None):
    readers = readers or [f"reader {k}" for k in range(len(answers))]
    events = [
        SimpleNamespace(id=k, case_id=case_id, action="labelled", reader=reader, label=label, undoes=None)
        for k, (reader, label) in enumerate(zip(readers, answers, strict=True))
    ]
    found = consensus_label(events, scale)
    return found.label, found.state


@pytest.mark.parametrize(
    ("answers", "label", "state"),
    [
        ("154", "4", "disputed"),
        ("345", "4", "labelled"),
        ("3445", "4", "labelled"),
        ("1445", "4", "disputed"),
        ("13445", "4", "labelled"),
        ("115", "1", "labelled"),
        ("24", "3", "disputed"),
        ("1155", "3", "disputed"),
        (["4", UNREADABLE], "4", "disputed"),
        ([NOT_A_NODULE, "2", "4"], "3", "disputed"),
        ([NOT_A_NODULE, NOT_A_NODULE, "4"], NOT_A_NODULE, "labelled"),
        ([NOT_A_NODULE, UNREADABLE, UNREADABLE, "4", "4"], UNREADABLE, "disputed"),
    ],
)
def test_ordered_answers_give_their_median(answers, label, state):
    assert consensus(answers) == (label, state)


def test_benign_and_malignant_are_never_near_enough_to_agree():
    assert consensus(CLASSES, CLASSES) == ("indeterminate", "disputed")


@given(st.lists(st.sampled_from([*SCALE, *EXCLUSIONS]), min_size=2, max_size=5), st.text(max_size=4))
def test_neither_the_order_of_the_readers_nor_the_direction_of_the_scale_matters(answers, case_id):
    found = {consensus(each, scale, case_id) for each in permutations(answers) for scale in (SCALE, SCALE[::-1])}
    assert len(found) == 1


@pytest.mark.parametrize(("answers", "either"), [("34", {"3", "4"}), ("25", {"3", "4"}), (EXCLUSIONS, set(EXCLUSIONS))])
def test_the_coin_is_fair(answers, either):
    counts = Counter(consensus(answers, case_id=f"nodule-{k}")[0] for k in range(2000))
    assert set(counts) == either
    assert max(counts.values()) < 1070


def test_an_even_split_with_a_simulated_reader_goes_to_the_person():
    assert consensus("15", readers=[f"{SIMULATED_READER} A", "ann"]) == ("5", "disputed")


def test_unordered_classes_keep_the_first_readers_answer_in_a_tie():
    assert consensus("154", scale=()) == ("1", "disputed")


def split_first_case(project):
    answer_in_app(project, "ann", "benign")
    answer_in_app(project, "bob", "malignant")


def reopened(project, **settings):
    write_settings(project.folder, settings)
    return Project.open(project.folder)


def test_opening_a_project_whose_order_has_changed_relabels_it_once(unread):
    split_first_case(unread)
    reopened(unread, ordered=True)
    project = Project.open(unread.folder)
    assert project.database.read(queue.labels) == {1: "indeterminate"}
    entries = [each.detail for each in project.database.read(audit_log.newest, 10) if "rule" in each.action]
    assert entries == ["the median of benign < indeterminate < malignant: 1 label changed"]
    # A process that opened the project earlier follows the new rule too.
    answer_in_app(unread, "ann", "benign")
    assert project.database.read(queue.labels) == {1: "indeterminate"}
    assert reopened(unread, ordered=False).database.read(queue.labels) == {1: "benign"}


def test_a_ruling_outlasts_a_change_of_order(unread):
    split_first_case(unread)
    answer_in_app(unread, "cy", "malignant", "adjudicated")
    with unread.database.writing() as connection:
        assert relabelling.set_scale(connection, unread.actor, CLASSES) == 0
        assert queue.labels(connection) == {1: "malignant"}


@pytest.mark.sqlite
def test_a_project_on_a_read_only_disk_is_relabelled_in_memory(unread):
    split_first_case(unread)
    write_settings(unread.folder, {"ordered": True})
    copy = ReadOnlyDatabase(unread.folder / "medssl.db")
    project = Project._open_on(copy, unread.folder, read_settings(unread.folder))
    assert project.database.read(queue.labels) == {1: "indeterminate"}
    assert unread.database.read(queue.labels) == {1: "benign"}


def test_an_export_from_before_the_change_does_not_bring_the_old_labels_back(unread, tmp_path):
    split_first_case(unread)
    project = reopened(unread, ordered=True)
    assert import_labels(project, table(tmp_path, "case_id,label\nphantom-00,benign\n")).n_outdated == 1
    assert exported(project, "labels")[0]["label"] == "indeterminate"


def test_a_run_keeps_the_rule_that_it_began_under(unread):
    split_first_case(unread)
    with unread.database.writing() as connection:
        before = runs.create(connection, {}, "queued", runs.Position.now(connection))
        relabelling.set_scale(connection, unread.actor, CLASSES)
        after = runs.create(connection, {}, "queued", runs.Position.now(connection))
        labels = [
            Snapshot.take(connection, Merge.of({}, CLASSES), run.position).pool.labels[0] for run in (before, after)
        ]
    assert labels == [0, 1]


def test_a_result_from_under_another_rule_is_out_of_date(trained):
    before = report_of(trained.folder)
    assert before["scale"] == list(CLASSES)
    project = reopened(trained, ordered=False)
    assert "the rule from answers to labels has changed" in sentences.out_of_date(reporting.published(project).report)
    assert report_of(trained.folder) == before | {"rule_changed_since": True, "scale": []}
    assert b"or else the median" in html_report.render(project, reporting.published(project))
    assert not sentences.out_of_date(reporting.published(reopened(trained, ordered=True)).report)

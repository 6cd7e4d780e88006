"""Imports that are written ahead in small parts, with readers, withdrawals and failures in between."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from threading import Thread

import numpy as np
import pytest
import sqlalchemy as sa

from medssl.errors import MedsslError
from medssl.imaging.crop import Crop
from medssl.jobs import client
from medssl.stats.merging import Merge
from medssl.store import cases, erasure, log, outcomes, queue, schema
from medssl.store.bulk import staged_log
from medssl.store.bulk.staging import StagedChange
from medssl.store.metadata import history
from medssl.store.project import Project
from medssl.store.runs import Position
from medssl.store.study import relabelling
from medssl.worker.tasks.import_job import run_import
from medssl.workflows.admin import backups
from medssl.workflows.importing import records, steps
from medssl.workflows.importing.case_import import Incoming, add_cases
from medssl.workflows.importing.column_import import import_columns
from medssl.workflows.importing.label_import import import_labels
from medssl.workflows.importing.outcomes.outcome_import import import_outcomes
from medssl.workflows.reading import reading
from medssl.workflows.reading.answers import Answer
from medssl.workflows.runs.snapshot import Snapshot
from medssl.workflows.runs.timeline import Timeline
from support.commands import CLASSES, exported, table
from support.importing import uploads
from support.reading import submit

CROP = Crop.plain(np.zeros((1, 4, 4, 1), np.uint8))
N_CASES = 20
# Each case has the id of its number. Two readers answer the first ten, and the other labels name no reader.
LABELS = "\n".join(
    [
        "case_id,label,reader",
        *(
            f"{case},{CLASSES[case * step % 3]},{name}"
            for step, name in ((1, "ann"), (2, "bo"))
            for case in range(1, 11)
        ),
        *(f"{case},benign," for case in range(11, N_CASES + 1)),
    ]
)
N_LABELS = 30


@pytest.fixture(autouse=True)
def _in_small_parts(monkeypatch):
    monkeypatch.setattr(staged_log, "EVENTS_AT_A_TIME", 4)
    monkeypatch.setattr(staged_log, "PAUSE_S", 0)


def with_cases(project):
    cases.queue_generator = np.random.default_rng(0)
    add_cases(project, [Incoming(str(case), None, CROP) for case in range(1, N_CASES + 1)])
    return project


@pytest.fixture
def project(empty):
    return with_cases(empty)


@pytest.fixture
def twin(tmp_path):
    """The same project, in which things happen one after another."""
    return with_cases(Project.create(tmp_path / "twin", CLASSES, double_read=0))


def before_publishing(monkeypatch, happen):
    """Have something happen once, when an import has staged all that it has."""
    publishing = StagedChange.publishing

    def interrupted(stage):
        monkeypatch.setattr(StagedChange, "publishing", publishing)
        happen()
        return publishing(stage)

    monkeypatch.setattr(StagedChange, "publishing", interrupted)


def answer(project, reader, case, label):
    session = reading.ReaderSession(reader, "tab", "browse")
    shown = reading.begin(project, session, case=case).showing
    reading.submit(project, session, Answer(operation=shown.id, case=case, label=label, reason="Not sure", seconds=1))


def state_of(project):
    """Return each case's events and its row in the queue, which must be what the events amount to."""
    with project.database.reading() as connection:
        events = sorted(log.everything(connection), key=lambda event: event.case)
        rows = {row.case: (row.n_answers, row.state, row.label) for row in connection.execute(schema.queue.select())}
        replayed = log.consensus_of_cases(connection)
    assert rows == {case: replayed[case].summary if case in replayed else (0, "unread", None) for case in rows}
    return [(event.case, event.action, event.reader, event.label) for event in events], rows


def n_rows_on_disk(project):
    return project.database.read(sa.Connection.scalar, sa.select(sa.func.count()).select_from(schema.all_events))


@pytest.mark.parametrize("at_a_time", [4, 1000])
def test_answers_given_during_an_import_of_labels_count_as_given_before_it(
    project, twin, tmp_path, monkeypatch, at_a_time
):
    def read(which):
        answer(which, "ann", 1, CLASSES[1])
        answer(which, "ann", 2, "benign")
        answer(which, "cy", 3, "malignant")
        answer(which, "cy", 11, "benign")
        answer(which, "cy", 12, "malignant")
        answer(which, "cy", 13, None)
        answer(which, "cy", N_CASES, "malignant")

    read(twin)
    expected = import_labels(twin, table(tmp_path, LABELS))
    monkeypatch.setattr(staged_log, "EVENTS_AT_A_TIME", at_a_time)
    before_publishing(monkeypatch, lambda: read(project))
    done = import_labels(project, table(tmp_path, LABELS))
    assert (done.n_present, done.n_revised, done.n_rulings) == (2, 1, 2)
    assert replace(done, new_readers=expected.new_readers) == expected
    assert state_of(project) == state_of(twin)
    answer(project, "cy", 4, "benign")
    assert project.database.read(log.everything)[-1].reader == "cy"


def test_the_import_page_asks_before_it_overrules_an_answer_that_was_given_meanwhile(project, tmp_path, monkeypatch):
    monkeypatch.setattr(client, "submit", lambda *_: None)
    job = steps.begin(project, "labels", table=uploads(table(tmp_path, LABELS)))
    before_publishing(monkeypatch, lambda: answer(project, "cy", 12, "malignant"))
    run_import(project, job, "importing")
    waiting = records.get(project, job)
    assert waiting.status == "previewed"
    assert "will overrule the readers of 1 case" in waiting.outcome.summary[-1]
    assert (project.database.read(queue.labels), n_rows_on_disk(project)) == ({12: "malignant"}, 2)


def test_no_snapshot_export_or_backup_has_a_label_before_all_are_published(project, tmp_path, monkeypatch):
    positions = []

    def look():
        answer(project, "cy", 1, "malignant")
        positions.append(project.database.read(Position.now))
        assert project.database.is_postgres or n_rows_on_disk(project) > N_LABELS / 2
        assert [row["reader"] for row in exported(project, "log")] == ["cy", "cy"]
        backups.back_up(project, tmp_path / "backup.zip")

    before_publishing(monkeypatch, look)
    assert import_labels(project, table(tmp_path, LABELS)).n_labels == N_LABELS
    assert project.database.read(log.current_labels, positions[0].last_event) == {1: "malignant"}
    restored = backups.restore(tmp_path / "backup.zip", tmp_path / "restored")
    with closing(restored.database):
        assert n_rows_on_disk(restored) == 2


def test_a_killed_import_counts_for_nothing_and_can_be_run_again(project, twin, tmp_path):
    script = (
        "import os; from medssl.cli import main; from medssl.store.bulk import staged_log;"
        "staged_log.EVENTS_AT_A_TIME = 10; staged_log.StagedLog.publish = lambda *_: os._exit(9); main()"
    )
    arguments = ["import-labels", project.folder, table(tmp_path, LABELS)]
    assert subprocess.run([sys.executable, "-c", script, *arguments], check=False).returncode == 9
    assert state_of(project) == state_of(twin)
    for each in (project, twin):
        answer(each, "cy", 12, "malignant")
        assert import_labels(each, table(tmp_path, LABELS)).n_labels == N_LABELS
    assert state_of(project) == state_of(twin)
    assert n_rows_on_disk(project) == N_LABELS + 2


@pytest.mark.sqlite
def test_a_worker_deletes_what_an_interrupted_import_wrote_but_not_what_a_running_one_has(
    project, tmp_path, monkeypatch
):
    def interrupt():
        staged_log.discard_abandoned(project)
        raise KeyboardInterrupt

    answer(project, "cy", 1, "benign")
    before_publishing(monkeypatch, interrupt)
    with pytest.raises(KeyboardInterrupt):
        import_labels(project, table(tmp_path, LABELS))
    assert n_rows_on_disk(project) > N_LABELS / 2
    with pytest.raises(MedsslError, match="append-only"), project.database.writing() as connection:
        connection.execute(schema.all_events.delete())
    staged_log.discard_abandoned(project)
    assert n_rows_on_disk(project) == 2


@pytest.mark.sqlite
def test_a_disk_that_fills_half_way_leaves_nothing(project, twin, tmp_path, monkeypatch):
    write_ahead = staged_log.StagedLog.write_ahead

    def fill_the_disk(new_events):
        write_ahead(new_events)
        new_events._stage.connection.exec_driver_sql("PRAGMA max_page_count = 1")

    monkeypatch.setattr(staged_log.StagedLog, "write_ahead", fill_the_disk)
    rows = (f"{case},benign,reader {reader}" for case in range(1, N_CASES + 1) for reader in range(20))
    with pytest.raises(MedsslError, match="is full"):
        import_labels(project, table(tmp_path, "\n".join(["case_id,label,reader", *rows])))
    assert (state_of(project), n_rows_on_disk(project)) == (state_of(twin), 0)


def test_a_contradiction_in_the_last_row_imports_nothing(project, tmp_path):
    with pytest.raises(MedsslError, match="Line 32 of the table: line 11 gives this case another label"):
        import_labels(project, table(tmp_path, f"{LABELS}\n10,unreadable,Ann"))
    assert n_rows_on_disk(project) == 0


def test_one_table_imported_twice_at_once_is_logged_once(project, tmp_path):
    with ThreadPoolExecutor(2) as threads:
        done = list(threads.map(import_labels, [project] * 2, [table(tmp_path, LABELS)] * 2))
    assert sorted((each.n_labels, each.n_present) for each in done) == [(0, N_LABELS), (N_LABELS, 0)]
    assert n_rows_on_disk(project) == N_LABELS


@pytest.mark.sqlite
def test_readers_who_use_up_the_free_numbers_lose_nothing(project, twin, tmp_path, monkeypatch):
    def read(which):
        for case in (1, 12, 13):
            answer(which, "cy", case, "malignant")

    read(twin)
    import_labels(twin, table(tmp_path, LABELS))
    monkeypatch.setattr(staged_log, "GAP", 3)
    before_publishing(monkeypatch, lambda: read(project))
    import_labels(project, table(tmp_path, LABELS))
    assert state_of(project) == state_of(twin)


def test_a_case_that_is_removed_during_an_import_gets_no_label_outcome_or_metadata(project, tmp_path, monkeypatch):
    def remove(case):
        with project.database.writing() as connection:
            erasure.remove_case(connection, case)

    def is_waiting():
        waits = sa.text("SELECT count(*) FROM pg_locks WHERE NOT granted")
        return project.database.is_postgres and project.database.read(sa.Connection.scalar, waits)

    def remove_next(case):
        def remove_in_another_thread():
            # On PostgreSQL it waits for a row that the import has staged, and the import must give way.
            (thread := Thread(target=remove, args=[case])).start()
            while thread.is_alive() and not is_waiting():
                thread.join(0.01)

        before_publishing(monkeypatch, remove_in_another_thread)

    remove_next(1)
    assert import_labels(project, table(tmp_path, LABELS)).n_withdrawn == 2
    assert 1 not in project.database.read(log.consensus_of_cases)
    remove_next(2)
    import_outcomes(project, table(tmp_path, "case_id,outcome\n2,benign\n3,malignant"))
    assert [each.case for each in project.database.read(outcomes.history)] == [3]
    remove_next(3)
    assert import_columns(project, table(tmp_path, "case_id,age\n3,61\n4,62"), keep=["age"]).n_withdrawn == 1
    assert project.database.read(history.present)[4] == {"age": 62}
    assert not any(case.kept for case in project.database.read(cases.find) if case.withdrawn_at)


def test_reading_during_an_import_of_labelled_cases_leaves_the_design_as_if_it_came_first(project, twin, monkeypatch):
    def read(which, n_cases):
        session = reading.ReaderSession("cy", "tab")
        turn = reading.begin(which, session)
        for _ in range(n_cases):
            turn = submit(which, session, turn, "malignant")

    def bring_more(which):
        cases.queue_generator = np.random.default_rng(1)
        done = add_cases(which, [Incoming(str(n), None, CROP, "benign" if n % 2 else None) for n in range(1, 41)])
        read(which, 6)
        with which.database.reading() as connection:
            position = Position.now(connection)
            snapshot = Snapshot.take(connection, Merge.of({}, CLASSES), position)
            design = Timeline.read(connection, which, snapshot, position.last_event).design
        return done, design.strata.tolist(), design.queue.chances.tolist(), design.queue.drawn.tolist()

    read(twin, 12)
    monkeypatch.setattr(staged_log, "EVENTS_AT_A_TIME", 1000)
    expected = bring_more(twin)
    monkeypatch.setattr(staged_log, "EVENTS_AT_A_TIME", 4)
    before_publishing(monkeypatch, lambda: read(project, 12))
    assert bring_more(project) == expected
    assert set(expected[0].other_labels.values()) == {"malignant"}
    assert state_of(project) == state_of(twin)


def test_an_answer_given_while_labels_are_worked_out_again_counts_under_the_new_order(project):
    for case in (1, 2, 3):
        answer(project, "ann", case, "benign")
    for case in (1, 2):
        answer(project, "bo", case, "malignant")
    prepared = project.database.read(relabelling.prepare, CLASSES)
    answer(project, "cy", 2, "benign")
    answer(project, "bo", 3, "malignant")
    with project.database.writing() as connection:
        assert relabelling.set_scale(connection, project.actor, CLASSES, prepared) == 2
    assert project.database.read(queue.labels) == {1: "indeterminate", 2: "benign", 3: "indeterminate"}

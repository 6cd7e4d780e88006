"""Which case the queue gives each reader next, and why it has none."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from medssl.learning.settings import RunSettings
from medssl.store import log
from medssl.store.accounts import users
from medssl.workflows.reading import progress, reading
from medssl.workflows.runs import training
from medssl.workflows.runs.training_data import TrainingData
from support.queues import ANN, BOB, CY, DEE, in_order, make_practice, numbers, read, study, why
from support.reading import import_answers, submit, undo, with_settings
from support.simulated_readers import Simulated


@pytest.mark.parametrize("wanted", [1, 2, 3, "all"])
def test_interleaved_readers_get_the_first_case_with_room_and_no_case_gets_too_many(empty, wanted):
    project = study(empty, 14, readers_per_case=wanted)
    sessions = (ANN, BOB, CY, DEE)
    most = len(sessions) if wanted == "all" else wanted
    rng = np.random.default_rng(most)
    answered, skipped, turns = set(), set(), {}

    def expected(session):
        others = [turn.showing.case.id for each, turn in turns.items() if each != session and turn.showing]
        taken = Counter([case for _, case in answered] + others)
        unseen = (case for case in in_order(project) if (session, case) not in answered | skipped)
        return next((case for case in unseen if taken[case] < most), None)

    for step in range(130):
        session = sessions[rng.integers(3 if step < 50 else 4)]
        act = rng.choice(["answer", "skip", "undo", "leave", "restart"], p=[0.65, 0.08, 0.12, 0.1, 0.05])
        turn = turns.pop(session, None)
        if step == 70:
            study(project, 5, first=15)
        if not (turn and turn.showing):
            turns[session] = reading.begin(project, session)
        elif act == "leave":
            reading.leave(project, session)
            continue
        elif act == "restart":
            reading.await_tabs(project)
            for each, before in {**turns, session: turn}.items():
                turns[each] = reading.resume(project, each, before.showing.id) if before.showing else before
            continue
        elif act == "undo" and turn.last and turn.last.label:
            answered.remove((session, turn.last.case))
            turns[session] = undo(project, session, turn)
            assert turns[session].showing.case.id == turn.last.case
            continue
        else:
            (skipped if act == "skip" else answered).add((session, turn.showing.case.id))
            turns[session] = submit(project, session, turn, None if act == "skip" else "benign")
        showing = turns[session].showing
        assert (showing and showing.case.id) == expected(session)
        assert not showing or (showing.own, showing.others) == (None, [])
        assert turns[session].tally.n_own == (None if wanted == 1 else sum(each == session for each, _ in answered))

    for session in sessions:
        reading.leave(project, session)
    for session in sessions:
        read(project, replace(session, skips_after=progress.log_position(project)))
    consensus = project.database.read(log.consensus_of_cases)
    assert [len(each.answers) for each in consensus.values()] == [most] * 19


def test_the_number_of_readers_can_change_mid_study_and_counts_imported_labels(empty, tmp_path):
    project = study(empty, 4, readers_per_case=2, double_read=1)
    import_answers(project, tmp_path, "c1,benign,A", "c1,benign,B", "c2,benign,ann")
    assert set(numbers(read(project, ANN))) == {3, 4}
    assert len(read(project, BOB, 1)) == 1
    assert read(with_settings(project, readers_per_case=1, double_read=0), BOB) == []
    assert len(read(project, BOB)) == 2
    assert read(project, CY) == []
    assert numbers(read(with_settings(project, readers_per_case=3), CY)) == in_order(project)
    assert numbers(read(with_settings(project, readers_per_case="all"), DEE)) == in_order(project)


def test_a_case_open_for_revision_takes_no_room_and_a_second_tab_gets_another(empty):
    project = study(empty, 3, readers_per_case=2)
    first, second, _ = in_order(project)
    read(project, ANN, 1)
    reading.begin(project, replace(ANN, route="history"), case=first)
    assert reading.begin(project, BOB).showing.case.id == first
    assert reading.begin(project, replace(BOB, tab="another")).showing.case.id == second
    assert reading.begin(project, replace(CY, route="browse"), case=second).showing


def test_a_dispute_waits_for_its_reads_and_its_adjudicator_is_not_asked_to_read_it(empty):
    project = study(empty, 2, readers_per_case="all")
    first, second = in_order(project)
    with project.database.writing() as connection:
        users.add(connection, "cy", "reader")
    read(project, ANN, label="benign")
    read(project, BOB, label="unreadable")
    read(project, CY, 1, label="not a nodule")
    judging = replace(DEE, route="adjudication")
    assert numbers(read(project, judging)) == [first]
    assert progress.count_disputes_waiting(project) == 1
    assert numbers(read(project, DEE, label="not a nodule")) == [second]
    assert why(project, DEE).n_not_blind == 1
    with project.database.writing() as connection:
        users.change(connection, "cy", enabled=False)
    assert numbers(read(project, judging)) == [second]


def test_each_reader_does_each_practice_case_once_and_first_even_if_it_is_added_later(empty):
    project = study(empty, 6)
    make_practice(project, 5, 2)
    hers, his = (reading.begin(project, session) for session in (ANN, BOB))
    assert hers.showing.case.id == his.showing.case.id == 5
    assert (hers.showing.route, hers.showing.practice.position, hers.showing.practice.total) == ("practice", 1, 2)
    assert reading.resume(project, ANN, hers.showing.id).showing.practice.reference == "malignant"
    back = undo(project, ANN, submit(project, ANN, hers, "benign"))
    assert (back.showing.case.id, back.showing.route) == (5, "practice")
    assert [showing.route for showing in read(project, ANN, 3)] == ["practice", "practice", "queue"]
    make_practice(project, in_order(project)[-1])
    assert [showing.route for showing in read(project, ANN)] == ["practice", "queue", "queue"]
    assert progress.tally(project).n_labelled == 3


def test_an_answered_practice_case_is_resumed_with_its_answer_and_a_skipped_one_is_not(empty):
    project = study(empty, 3)
    make_practice(project, 1, 2)
    answered = reading.begin(project, ANN)
    skipped = submit(project, ANN, answered, "benign")
    submit(project, ANN, skipped)
    resumed = reading.resume(project, ANN, answered.showing.id)
    assert (resumed.practised, resumed.showing.practice.reference) == ("benign", "malignant")
    assert reading.resume(project, ANN, skipped.showing.id) is None


def test_an_empty_queue_gives_its_cause_and_is_done_only_when_it_is(empty):
    def told(project, session):
        assert reading.begin(project, session).showing is None
        found = why(project, session)
        return found.is_done, " ".join([found.headline, *found.details])

    assert told(empty, ANN) == (False, "This project has no cases yet. A researcher can add some on the Import page.")
    make_practice(study(empty, 1), 1)
    read(empty, ANN, label=None)
    assert told(empty, ANN) == (False, "All that is left for you is the 1 case that you skipped.")
    for session in (ANN, BOB, CY):
        read(empty, replace(session, skips_after=progress.log_position(empty)))
    assert told(empty, ANN) == (False, "You have done the practice cases. The study has no other cases yet.")

    project = study(empty, 2, first=2, readers_per_case=2)
    assert (why(project, ANN).is_done, why(project, ANN).headline) == (False, "2 cases are ready for you now.")
    read(project, ANN)
    assert told(project, ANN) == (
        True,
        "You have read every case. Of those that you have read, 2 cases wait for another reader.",
    )
    turn = submit(project, BOB, reading.begin(project, BOB), "benign")
    is_done, sentences = told(project, CY)
    assert not is_done
    assert sentences.startswith("No case is free for you just now. 1 case is open with other readers")
    assert "1 case has been read by others, and the study asks for 2 readers for each." in sentences
    submit(project, BOB, turn, "benign")
    assert told(project, CY) == (
        True,
        "Every case already has the 2 readers that the study asks for. "
        "An admin can raise the number of readers per case on the Study page.",
    )


def test_the_queues_random_sample_is_what_its_furthest_reader_reached(tmp_path):
    simulated = Simulated.create(tmp_path)
    simulated.project = project = with_settings(simulated.project, readers_per_case="all", repeat_read=0.2)
    simulated.add(120, [0.5, 0.5])
    shown = [*simulated.read("ann", 20), *simulated.read("bob", 70), *simulated.read("ann", 20)]
    assert {showing.route for showing in shown} == {"queue", "repeat"}
    gathered = TrainingData.gather(project, training.begin_here(project, RunSettings()))
    drawn = gathered.snapshot.numbers[gathered.timeline.design.queue.drawn]
    assert set(drawn) == set(numbers(shown)) == set(in_order(project)[: len(drawn)])

"""Readers per case, practice cases, repeat reads, progress, and why a queue is empty."""

from collections import Counter
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from medssl import MedsslError
from medssl.imaging.crop import Crop
from medssl.learning.settings import RunSettings
from medssl.store import cases, log, queue, schema
from medssl.store.accounts import users
from medssl.store.reading import practice, repeats, serving
from medssl.workflows.admin import withdrawal
from medssl.workflows.importing import case_import
from medssl.workflows.reading import browsing, guessing, progress, reading
from medssl.workflows.reading.empty_queue import why_empty
from medssl.workflows.reading.reading import ReaderSession
from medssl.workflows.runs import training
from medssl.workflows.runs.training_data import TrainingData
from support.commands import medssl
from support.importing import acting
from support.reading import import_answers, submit, undo, with_settings
from support.simulated_readers import Simulated

ANN, BOB, CY, DEE = (ReaderSession(name, f"{name}'s tab") for name in ("ann", "bob", "cy", "dee"))


def study(project, n_cases, first=1, **settings):
    crop = Crop.plain(np.zeros((1, 4, 4, 1), np.uint8))
    new = [case_import.Incoming(f"c{number}", None, crop) for number in range(first, first + n_cases)]
    case_import.add_cases(project, new)
    return with_settings(project, **settings)


def read(project, session, n_cases=None, label="benign"):
    """Answer or skip that many cases, or all, then leave the page and return the showings."""
    shown = []
    turn = reading.begin(project, session)
    while turn.showing and len(shown) != n_cases:
        shown.append(turn.showing)
        turn = submit(project, session, turn, label)
    reading.leave(project, session)
    return shown


def numbers(showings):
    return [showing.case.id for showing in showings]


def in_order(project):
    places = project.database.read(queue.places)
    return sorted(places, key=places.get)


def make_practice(project, *cases):
    with project.database.writing() as connection:
        for case in cases:
            practice.add(connection, case, "malignant", "It is spiculated.")


def why(project, session):
    return why_empty(acting(project, session.reader))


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


def test_no_list_shows_a_readers_answers_until_their_last_repeat_is_done(empty):
    def listed(project):
        cards = browsing.cards(project, "ann", queue.Filter("answered"), start=0, limit=9)
        return {card.own_answer for card in cards}

    project = study(empty, 4, repeat_read=0.25)
    for _ in range(4):
        read(project, ANN, 1)
        assert listed(project) == {None}
    assert listed(with_settings(project, repeat_read=0)) == {"benign"}
    assert [showing.route for showing in read(project, ANN, 1, label=None)] == ["repeat"]
    assert listed(project) == {None}
    read(project, replace(ANN, skips_after=progress.log_position(project)))
    assert listed(project) == {"benign"}


def test_repeats_are_the_set_fraction_and_come_blind_after_the_gap_or_at_the_end(empty):
    project = study(empty, 60, readers_per_case="all", repeat_read=0.25)
    assert progress.own_progress(project, "ann").n_left == 75
    shown = []
    turn = reading.begin(project, ANN)
    while showing := turn.showing:
        assert (showing.own, showing.others, showing.undone, turn.tally.n_own) == (None, [], None, len(shown))
        shown.append(showing)
        turn = submit(project, ANN, turn, "malignant" if showing.route == "repeat" else "benign")

    routes = [showing.route for showing in shown]
    assert Counter(routes) == {"queue": 60, "repeat": 15}
    last_new = max(index for index, route in enumerate(routes) if route == "queue")
    mixed_in = [index for index in range(last_new) if routes[index] == "repeat"]
    assert len(mixed_in) > 3
    assert all(index - numbers(shown).index(shown[index].case.id) > repeats.GAP for index in mixed_in)
    assert np.diff(mixed_in).min() > 1
    assert set(project.database.read(queue.labels).values()) == {"benign"}
    found = project.database.read(repeats.pairs)
    assert [(pair.reader, pair.first, pair.repeat) for pair in found] == [("ann", "benign", "malignant")] * 15
    assert len(read(with_settings(project, repeat_read=0.3), ANN)) == 3


def test_a_repeat_can_be_skipped_undone_and_resumed_and_is_answered_once_from_two_tabs(empty):
    project = study(empty, 2, repeat_read=1)
    first, second = numbers(read(project, ANN, 2))
    turn = reading.begin(project, ANN)
    reading.await_tabs(project)
    assert reading.resume(project, ANN, turn.showing.id).showing.own is None
    turn = submit(project, ANN, submit(project, ANN, turn), "malignant")
    assert (turn.showing, why(project, ANN).n_skipped) == (None, 1)
    back = undo(project, ANN, turn)
    assert (back.showing.case.id, back.showing.route, back.showing.own, back.tally.n_own) == (second, "repeat", None, 2)

    other_tab = replace(ANN, tab="another")
    twin = reading.begin(project, other_tab)
    assert submit(project, ANN, back, "indeterminate").receipt.saved
    assert not submit(project, other_tab, twin, "malignant").receipt.saved
    assert numbers(read(project, replace(ANN, skips_after=progress.log_position(project)))) == [first]
    assert [pair.repeat for pair in project.database.read(repeats.pairs)] == ["indeterminate", "benign"]


def test_a_case_that_was_reopened_revised_or_withdrawn_gives_no_pair(empty):
    project = study(empty, 4, repeat_read=1)
    history = replace(ANN, route="history")
    reopened, revised, withdrawn, kept = read(project, ANN, 4)
    turn = reading.begin(project, ANN)
    reading.begin(project, history, case=reopened.case.id)
    submit(project, ANN, turn, "benign")
    assert numbers(read(project, ANN)) == numbers([revised, withdrawn, kept])
    submit(project, history, reading.begin(project, history, case=revised.case.id), "malignant")
    reading.begin(project, history, case=kept.case.id)
    withdrawal.withdraw(project, withdrawn.case.patient)
    assert [pair.case for pair in project.database.read(repeats.pairs)] == [kept.case.id]
    assert reading.begin(project, ANN).tally.n_own == 6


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


def test_progress_counts_each_readers_work_and_is_for_them_or_a_researcher(empty):
    project = study(empty, 21, readers_per_case="all")
    make_practice(project, 21)
    with project.database.writing() as connection:
        users.add(connection, "bob", "reader")
    turn = reading.begin(project, ANN)
    for label, seconds in [("benign", 900), (None, 1), *(("benign", each) for each in (10, 20, 30, 40, 5000))]:
        turn = submit(project, ANN, turn, label, seconds=seconds)
    assert (turn.tally.n_own, turn.tally.n_own_total) == (5, 20)

    hers, his = progress.team_progress(project)
    assert (hers.n_read, hers.n_skipped, hers.n_left, hers.n_practised) == (5, 1, 14, 1)
    assert (hers.median_seconds, hers.time_left) == (30, "7 min")
    assert (his.reader, his.n_left, his.n_practised, his.time_left, his.last_active) == ("bob", 20, 0, None, None)
    as_reader = replace(project, actor=replace(project.actor, name="ann", role="reader"))
    assert progress.own_progress(as_reader, "ann") == hers
    with pytest.raises(MedsslError, match="needs the role 'researcher'"):
        progress.own_progress(as_reader, "bob")


def worked_out_case_by_case(project, reader):
    """Return each case's availability, and the figures of `progress` that follow from these and the whole log."""
    with project.database.reading() as connection:
        found = serving.availability(connection, serving.CaseRequest(reader, project.settings))
        cutoff = repeats.cutoff(connection, project.settings.repeat_read)
        drawn = {row.case for row in connection.execute(schema.queue.select()) if row.second_read_draw >= cutoff}
        to_repeat = repeats.pending(connection, reader, cutoff=cutoff)
        events = log.everything(connection)
    undone = {event.undoes for event in events}
    own = [event for event in events if event.reader == reader and event.id not in undone and event.case in found]
    skipped = {event.case for event in own if event.action == "skipped" and event.route in ("queue", "second-read")}
    to_read = {case for case, state in found.items() if state in ("free", "held")} - skipped
    counts = Counter(found.values())
    n_skipped_repeats = sum(to_repeat.values())
    n_new_repeats = len(to_repeat) - n_skipped_repeats
    return counts, {
        "n_read": counts["answered"] + len({event.case for event in own if event.action == "repeated"}),
        "n_skipped": sum(found[case] != "answered" for case in skipped) + n_skipped_repeats,
        "n_left": len(to_read) + len(to_read & drawn) + n_new_repeats,
        "n_new": counts["free"] + n_new_repeats,
        "n_to_ask_for": counts["skipped"] + n_skipped_repeats,
    }


@pytest.mark.parametrize("wanted", [1, 3, "all"])
@pytest.mark.simulations
def test_the_counted_figures_are_those_of_going_through_every_case(empty, wanted):
    project = study(empty, 16, readers_per_case=wanted, double_read=0.4, repeat_read=0.3)
    sessions = (ANN, BOB, CY, replace(CY, route="adjudication", tab="another"))
    rng = np.random.default_rng(0)
    turns = {}
    for step in range(120):
        session = sessions[rng.integers(len(sessions))]
        turn = turns.get(session)
        act = rng.choice(["answer", "skip", "undo", "doubt"], p=[0.6, 0.2, 0.1, 0.1])
        if step == 80:
            withdrawal.withdraw(project, project.database.read(cases.get, in_order(project)[0]).patient)
            turns.clear()
        elif act == "doubt":
            with project.database.writing() as connection:
                queue.ask_for_second_reads(connection, list(queue.read_once(connection))[:1], session.reader)
        elif act == "undo" and turn and turn.last and turn.last.case in in_order(project):
            turns[session] = undo(project, session, turn)
        elif turn and turn.showing:
            label = None if act == "skip" else str(rng.choice(["benign", "unreadable"]))
            turns[session] = submit(project, session, turn, label)
        else:
            turns[session] = reading.begin(project, replace(session, skips_after=progress.log_position(project)))
        if step % 4:
            continue
        for own in progress.team_progress(project):
            counts, figures = worked_out_case_by_case(project, own.reader)
            told = why_empty(acting(project, own.reader))
            assert (own.n_read, own.n_skipped, own.n_left, told.n_new, told.n_skipped) == tuple(figures.values())
            kept_from_them = [counts[state] for state in ("answered", "complete", "not blind", "held")]
            assert [told.n_answered, told.n_complete, told.n_not_blind, told.n_held] == kept_from_them
            assert told.n_cases == counts.total()


def test_the_progress_command_prints_a_row_for_each_reader(empty):
    assert "Nobody has read a case" in medssl("progress", empty.folder).stdout
    read(study(empty, 9), ANN, 6)
    heading, row, *_ = medssl("progress", empty.folder).stdout.splitlines()
    assert heading.split()[:4] == ["Reader", "Read", "Skipped", "Left"]
    assert row.split()[:7] == ["ann", "6", "0", "3", "1.5", "1", "min"]


def test_the_queues_random_sample_is_what_its_furthest_reader_reached(tmp_path):
    simulated = Simulated.create(tmp_path)
    simulated.project = project = with_settings(simulated.project, readers_per_case="all", repeat_read=0.2)
    simulated.add(120, [0.5, 0.5])
    shown = [*simulated.read("ann", 20), *simulated.read("bob", 70), *simulated.read("ann", 20)]
    assert {showing.route for showing in shown} == {"queue", "repeat"}
    gathered = TrainingData.gather(project, training.begin_here(project, RunSettings()))
    drawn = gathered.snapshot.numbers[gathered.timeline.design.queue.drawn]
    assert set(drawn) == set(numbers(shown)) == set(in_order(project)[: len(drawn)])


def every_row(project):
    with project.database.reading() as connection:
        return {name: connection.execute(table.select()).all() for name, table in schema.metadata.tables.items()}


def test_a_lone_readers_next_case_is_guessed_through_practice_and_repeats(empty):
    project = study(empty, 42, repeat_read=0.3)
    make_practice(project, 1, 2)
    turn = reading.begin(project, ANN)
    routes = []
    while turn.showing:
        routes.append(turn.showing.route)
        guesses = guessing.likely_next(project, ANN, turn.showing)
        answered = turn.showing.case.id
        turn = submit(project, ANN, turn, "benign")
        # The very last case can be its own repeat, whose voxels the tab has already.
        assert not turn.showing or turn.showing.case.id in (*guesses[:1], answered)
    assert Counter(routes) == {"practice": 2, "queue": 40, "repeat": 12}
    assert ("repeat", "queue") in pairwise(routes)


def test_a_guess_writes_nothing_holds_no_case_and_allows_for_other_readers(empty):
    project = study(empty, 9)
    order = in_order(project)
    turn = reading.begin(project, ANN)
    before = every_row(project)
    assert guessing.likely_next(project, ANN, turn.showing) == [order[1]]
    guessing.crop_ahead(project, order[1])
    assert every_row(project) == before

    assert reading.begin(project, BOB).showing.case.id == order[1]
    assert guessing.likely_next(project, ANN, turn.showing) == order[2:4]
    for name in ("cy", "dee", "eve"):
        reading.begin(project, ReaderSession(name, f"{name}'s tab"))
    assert guessing.likely_next(project, ANN, turn.showing) == []
    assert guessing.likely_next(project, replace(ANN, route="browse"), turn.showing) == []
    with pytest.raises(MedsslError, match="needs the role"):
        guessing.likely_next(acting(project, "ann", "reader"), replace(ANN, route="adjudication"), turn.showing)

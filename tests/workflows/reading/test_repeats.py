"""Repeat reads: how many come, when, and that they are blind."""

from collections import Counter
from dataclasses import replace

import numpy as np

from medssl.store import queue
from medssl.store.reading import repeats
from medssl.workflows.admin import withdrawal
from medssl.workflows.reading import browsing, progress, reading
from support.queues import ANN, numbers, read, study, why
from support.reading import submit, undo, with_settings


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

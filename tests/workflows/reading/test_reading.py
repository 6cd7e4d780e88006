from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import get_args

import numpy as np
import pytest

from medssl import MedsslError
from medssl.imaging.crop import Crop
from medssl.report.phrases import probability
from medssl.store import log
from medssl.store.cases import WithdrawnError
from medssl.store.queue import Filter, Status
from medssl.store.reading import leases
from medssl.workflows.admin import demo, withdrawal
from medssl.workflows.analysis import case_predictions
from medssl.workflows.analysis.agreement import rulings, team_agreement
from medssl.workflows.cases import label_table
from medssl.workflows.importing import case_import, label_import
from medssl.workflows.importing.case_import import Incoming
from medssl.workflows.reading import browsing, progress, reading
from medssl.workflows.reading.answers import Answer
from medssl.workflows.reading.reading import ReaderSession
from support.commands import SAMPLES, exported, table
from support.importing import acting
from support.reading import import_answers, submit, undo, with_settings

ANN, BOB = ReaderSession("ann", "tab 1"), ReaderSession("bob", "tab 2")


def read_all(project, desk, label):
    seen, turn = [], reading.begin(project, desk)
    while turn.showing:
        assert (turn.showing.others, turn.showing.own, turn.showing.prediction) == ([], None, None)
        seen.append(turn.showing.case.id)
        turn = submit(project, desk, turn, label)
    return seen


def test_every_showing_label_and_skip_is_logged_once_however_often_it_is_sent(unread):
    first = reading.begin(unread, ANN)
    second, resent = (submit(unread, ANN, first, "benign") for _ in range(2))
    third = submit(unread, ANN, second)
    assert resent.showing.id == second.showing.id
    events, ids = exported(unread, "log"), [turn.showing.case.case_id for turn in (first, second, third)]
    assert [(row["case_id"], row["action"], row["label"], row["reason"], row["r"]) for row in events] == [
        (ids[0], "shown", "", "", "1"),
        (ids[0], "labelled", "benign", "", "1"),
        (ids[1], "shown", "", "", "0"),
        (ids[1], "skipped", "", "Not sure", "0"),
        (ids[2], "shown", "", "", "0"),
    ]
    assert [events[1][name] for name in ("reader", "seconds", "route", "prediction_visible")] == [
        "ann",
        "1.5",
        "queue",
        "False",
    ]
    assert abs(datetime.fromisoformat(events[1]["at"]) - datetime.now(UTC)) < timedelta(minutes=10)


def test_an_answer_must_match_its_showing_its_reader_and_the_classes(unread):
    turn = reading.begin(unread, ANN)
    with pytest.raises(MedsslError, match="not shown"):
        submit(unread, ANN, turn, "benign", case=turn.showing.case.id % 90 + 1)
    with pytest.raises(MedsslError, match="not shown"):
        submit(unread, BOB, turn, "benign")
    with pytest.raises(MedsslError, match="neither one of the project's classes"):
        submit(unread, ANN, turn, "cancer")
    assert progress.tally(unread).n_labelled == 0
    with pytest.raises(MedsslError, match="no such answer of yours"):
        undo(unread, BOB, submit(unread, ANN, turn, "benign"))


def test_the_queue_is_shuffled_offers_each_unlabelled_case_once_and_brings_skips_back_on_request(labelled):
    seen, tally = read_all(labelled, ANN, None), progress.tally(labelled)
    assert len(set(seen)) == len(seen) == tally.n_skipped == 90 - tally.n_labelled
    assert seen != sorted(seen)
    assert reading.begin(labelled, BOB).showing.case.id == seen[0]
    assert reading.begin(labelled, replace(ANN, skips_after=progress.log_position(labelled))).showing.case.id == seen[1]


def test_a_lease_holds_until_it_runs_out_or_its_tab_closes(unread, monkeypatch):
    held = reading.begin(unread, ANN).showing.case.id
    assert reading.begin(unread, BOB).showing.case.id != held
    with pytest.raises(MedsslError, match="Another reader has this case open"):
        reading.begin(unread, replace(BOB, route="browse"), case=held)
    monkeypatch.setattr(leases, "LEASE", timedelta(0))
    assert reading.begin(unread, BOB, is_open=lambda tab: tab != ANN.tab).showing.case.id == held
    assert reading.begin(unread, ANN).showing.case.id == held


def test_the_set_share_is_read_twice_blind_and_by_two_readers(empty):
    crop, project = Crop.plain(np.zeros((1, 4, 4, 1), np.uint8)), with_settings(empty, double_read=0.25)
    case_import.add_cases(project, [Incoming(str(number), None, crop) for number in range(200)])
    first, second, third = (read_all(project, ReaderSession(name, name), name) for name in project.classes)
    assert (len(first), third) == (200, [])
    # The queue's draws are not seeded. This bound is six standard deviations.
    assert 13 < len(set(second)) == len(second) < 87
    assert progress.tally(project).n_disputed == len(second)
    assert {row["label"] for row in exported(project, "labels")} == {"benign"}


def test_undo_walks_back_through_answers_and_skips_and_is_safe_to_resend(unread):
    first = reading.begin(unread, ANN)
    second = submit(unread, ANN, first, "unreadable")
    third = submit(unread, ANN, second)
    back, resent = (undo(unread, ANN, third) for _ in range(2))
    assert back.showing.id == resent.showing.id
    assert (back.showing.case.id, back.tally.n_skipped, back.tally.n_labelled) == (second.showing.case.id, 0, 1)
    start = undo(unread, ANN, back)
    assert (start.showing.case.id, start.last, start.tally.n_unanswered) == (first.showing.case.id, None, 90)
    assert submit(unread, ANN, start, "benign").showing.case.id == second.showing.case.id
    assert [row["action"] for row in exported(unread, "log") if row["action"] != "shown"] == [
        *("excluded", "skipped", "retracted", "retracted", "labelled")
    ]


def test_an_adjudication_decides_until_it_is_undone(unread, tmp_path):
    label_import.import_labels(
        unread, table(tmp_path, "case_id,label,reader\nphantom-00,benign,A\nphantom-00,Not a nodule,B\n")
    )
    desk = replace(ANN, route="adjudication")
    done = submit(unread, desk, reading.begin(unread, desk), "malignant")
    assert (done.showing, done.tally.n_disputed, exported(unread, "labels")[0]["label"]) == (None, 0, "malignant")
    assert (undo(unread, desk, done).tally.n_disputed, exported(unread, "labels")[0]["label"]) == (1, "benign")


@pytest.mark.parametrize(("r", "column"), [("0", "if_unlabelled_malignant"), ("1", "p_malignant")])
def test_a_project_that_shows_predictions_logs_it(trained, r, column):
    project = with_settings(trained, show_predictions=True)
    rows = enumerate(exported(project, "predictions"), start=1)
    number, expected = next((number, row) for number, row in rows if row["r"] == r)
    turn = reading.begin(project, ANN, case=number)
    assert f"malignant {probability(float(expected[column]))}" in turn.showing.prediction
    submit(project, ANN, turn, "benign")
    assert {row["prediction_visible"] for row in exported(project, "log") if row["reader"] == "ann"} == {"True"}


def test_browse_filters_by_kept_columns_and_takes_a_search_literally(empty):
    crop = Crop.plain(np.zeros((1, 4, 4, 1), np.uint8))
    kept = {"a%": {"site": "north", "size": 4.0}, "ab": {"site": "north", "size": 9.0}, "c": {"site": "south"}}
    case_import.add_cases(empty, [Incoming(name, None, crop, kept=values) for name, values in kept.items()])

    def found(**wanted):
        return {card.case_id for card in browsing.cards(empty, "ann", Filter(**wanted), start=0, limit=9)}

    values = {name: browsing.kept_values(empty, name) for name in browsing.kept_names(empty)}
    assert values == {"site": ["north", "south"], "size": [4, 9]}
    assert (found(search="a%"), found(kept={"site": "south"}), found(kept={"size": (5, 9)})) == ({"a%"}, {"c"}, {"ab"})


def test_each_browse_status_goes_by_the_right_readers_answers(unread):
    for reader, case, label in (("ann", 1, "benign"), ("ann", 2, None), ("bob", 3, "benign")):
        session = reading.ReaderSession(reader, "tab", "browse")
        shown = reading.begin(unread, session, case=case).showing
        reading.submit(unread, session, Answer(operation=shown.id, case=case, label=label, reason="No time", seconds=1))

    found = {}
    for status in get_args(Status):
        cards = browsing.cards(unread, "ann", Filter(status), start=0, limit=1000)
        assert browsing.count(unread, "ann", Filter(status)) == len(cards)
        found[status] = {card.case for card in cards} & {1, 2, 3, 4}
    assert found == {
        "unlabelled": {2, 4},
        "unanswered": {2, 3, 4},
        "skipped": {2},
        "answered": {1},
        "any": {1, 2, 3, 4},
    }


def test_undo_takes_back_a_revision_first_and_leaves_a_second_readers_lease_alone(unread):
    project, history = with_settings(unread, double_read=1), replace(ANN, route="history")
    case = (first := reading.begin(project, ANN)).showing.case.id
    submit(project, ANN, first, "benign")
    submit(project, history, reading.begin(project, history, case=case), "malignant")
    assert reading.begin(project, BOB).showing.case.id == case
    back = undo(project, ANN, reading.begin(project, ANN))
    assert exported(project, "labels")[0]["label"] == "benign"
    submit(project, ANN, back, "benign")
    assert reading.begin(project, ReaderSession("cy", "tab 3")).showing.case.id != case


def test_a_skipped_second_read_still_awaits_its_reader(unread):
    project = with_settings(unread, double_read=1)
    label_import.import_labels(project, SAMPLES / "arrays/truth.csv")
    assert set(read_all(project, BOB, None)) == progress.awaiting(project, "bob").free == set(range(1, 91))


def test_agreement_leaves_out_answers_given_after_an_adjudicator_saw_the_others(unread, tmp_path):
    label_import.import_labels(
        unread, table(tmp_path, "case_id,label,reader\nphantom-00,benign,A\nphantom-00,malignant,B\n")
    )
    judging, browsing_desk = replace(ANN, route="adjudication"), replace(ANN, route="browse")
    submit(unread, judging, reading.begin(unread, judging), "malignant")
    submit(unread, browsing_desk, reading.begin(unread, browsing_desk, case=1), "malignant")
    assert team_agreement(unread).readers == ["A", "B"]
    assert reading.begin(unread, browsing_desk, case=1).showing.adjudicated


def test_a_showing_is_resumed_without_being_logged_again_and_only_by_its_reader(unread):
    reading.begin(unread, BOB)
    open_before = reading.begin(unread, ANN).showing
    reading.leave(unread, BOB)
    n_events = len(exported(unread, "log"))
    new_session = replace(ANN, tab="tab 3")
    resumed = reading.resume(unread, new_session, open_before.id)
    assert (resumed.showing.id, resumed.showing.case.id) == (open_before.id, open_before.case.id)
    assert len(exported(unread, "log")) == n_events
    assert reading.resume(unread, BOB, open_before.id) is None
    assert reading.resume(unread, replace(ANN, route="adjudication"), open_before.id) is None
    submit(unread, new_session, resumed, "benign")
    assert reading.resume(unread, new_session, open_before.id) is None


def test_after_a_restart_an_open_case_waits_for_its_own_reader(unread):
    hers = reading.begin(unread, ANN).showing.case.id
    reading.await_tabs(unread)
    assert reading.begin(unread, BOB, is_open=lambda tab: False).showing.case.id != hers
    assert reading.begin(unread, replace(ANN, tab="tab 3"), is_open=lambda tab: False).showing.case.id == hers


@pytest.mark.parametrize(("route", "other"), [("history", ANN), ("adjudication", BOB)])
def test_a_late_answer_does_not_replace_a_newer_one(unread, tmp_path, route, other):
    import_answers(unread, tmp_path, "phantom-00,benign,ann", "phantom-00,malignant,B")
    cut_off = replace(ANN, route=route)
    elsewhere = replace(other, route=route, tab="tab 3")
    old = reading.begin(unread, cut_off, case=1)
    reading.leave(unread, cut_off)
    submit(unread, elsewhere, reading.begin(unread, elsewhere, case=1), "malignant")
    receipt = submit(unread, cut_off, old, "indeterminate").receipt
    assert not receipt.saved
    assert "“malignant” for phantom-00 since it was opened here, and that stands" in receipt.sentence
    assert "indeterminate" not in {row["label"] for row in exported(unread, "log")}


def test_a_duplicated_tabs_other_answer_is_not_taken_for_a_resend(unread):
    turn = reading.begin(unread, ANN)
    receipts = [submit(unread, ANN, turn, label).receipt for label in ("benign", "benign", "malignant")]
    assert [receipt.saved for receipt in receipts] == [True, True, False]
    assert "another tab has already sent “benign”" in receipts[-1].sentence


def test_a_withdrawn_case_takes_neither_an_answer_nor_an_undo(unread):
    first = reading.begin(unread, ANN)
    second = submit(unread, ANN, first, "benign")
    for patient in {turn.showing.case.patient for turn in (first, second)}:
        withdrawal.withdraw(unread, patient)
    third = submit(unread, ANN, second, "benign")
    assert third.receipt.sentence.startswith("Not saved: that case was withdrawn")
    assert not third.receipt.saved
    assert not third.showing.case.withdrawn_at
    with pytest.raises(WithdrawnError, match="Nothing was undone"):
        undo(unread, ANN, second)


def test_undoing_a_revision_shows_the_answer_that_stands_again(unread):
    history = replace(ANN, route="history")
    first = reading.begin(unread, ANN)
    submit(unread, ANN, first, "benign")
    submit(unread, history, reading.begin(unread, history, case=first.showing.case.id), "malignant")
    back = undo(unread, ANN, reading.begin(unread, ANN)).showing
    assert (back.undone.label, back.own.label) == ("malignant", "benign")


def test_a_person_wins_a_tie_with_a_simulated_reader_of_the_demo(unread, tmp_path):
    names = list(demo.READERS)
    import_answers(unread, tmp_path, *(f"phantom-0{count},benign,{name}" for count, name in enumerate(names)))
    desk = replace(ANN, route="browse")
    for case in range(1, len(names) + 1):
        submit(unread, desk, reading.begin(unread, desk, case=case), "malignant")
    assert [row["label"] for row in exported(unread, "labels")] == ["malignant"] * len(names)


def test_a_ruling_is_listed_and_corrected_after_the_last_dispute_is_settled(unread, tmp_path):
    import_answers(unread, tmp_path, "phantom-00,benign,A", "phantom-00,malignant,B")
    hers = replace(ANN, route="adjudication")
    his = replace(BOB, route="adjudication")
    submit(unread, hers, reading.begin(unread, hers), "malignant")
    (listed,) = rulings(unread)
    again = reading.begin(unread, his, case=listed.case)
    assert (again.showing.ruling.reader, again.showing.ruling.label) == ("ann", "malignant")
    submit(unread, his, again, "benign")
    assert [(each.case_id, each.label, each.reader) for each in rulings(unread)] == [("phantom-00", "benign", "bob")]
    assert not rulings(unread, "phantom-01")


@pytest.mark.parametrize("double_read", [0, 1])
def test_a_doubted_label_goes_to_nobody_who_sent_it_or_saw_it_listed(unread, tmp_path, double_read):
    project = with_settings(unread, double_read=double_read)
    import_answers(project, tmp_path, "phantom-00,benign,A")
    with project.database.writing() as connection:
        log.note_predictions_seen(connection, "bob", [1])
    case_predictions.send_for_second_read(acting(project, "ann"), [1])
    for desk in (ANN, BOB):
        assert reading.begin(project, desk).showing.route == "queue"
        awaiting = progress.awaiting(project, desk.reader, [1])
        assert (awaiting.free, awaiting.to_be_read_blind) == (set(), {1})
    blind = reading.begin(project, ReaderSession("cy", "tab 3")).showing
    assert (blind.case.id, blind.route) == (1, "second-read")


def test_the_table_of_labels_says_who_answered_and_what_is_disputed(unread, tmp_path):
    rows = [f"phantom-0{number},{answer}" for number in (0, 1) for answer in ("benign,A", "malignant,B")]
    import_answers(unread, tmp_path, *rows, "phantom-02,unreadable,B")
    desk = replace(ANN, route="adjudication")
    submit(unread, desk, reading.begin(unread, desk, case=2), "indeterminate")
    submit(unread, BOB, reading.begin(unread, BOB))
    assert [(case_id, label, *rest) for case_id, label, _, *rest in label_table.label_rows(unread)] == [
        ("phantom-00", "benign", "A; B", "benign; malignant", 1, ""),
        ("phantom-01", "indeterminate", "A; B", "benign; malignant", 0, "ann"),
        ("phantom-02", "unreadable", "B", "unreadable", 0, ""),
    ]

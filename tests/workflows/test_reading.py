from datetime import UTC, datetime, timedelta

import pytest

from medssl import MedsslError
from medssl.workflows import reading
from tests.commands import exported


def answer_to(showing, **choice):
    return reading.Answer(showing=showing.id, case=showing.case, seconds=1.5, **choice)


def test_every_showing_label_and_skip_is_logged_once_however_often_it_is_sent(unread):
    first = reading.show_next(unread, "ann")
    second, resent = (reading.show_next(unread, "ann", answer=answer_to(first, label="benign")) for _ in range(2))
    third = reading.show_next(unread, "ann", answer=answer_to(second, reason="Not sure"))
    assert resent.id == second.id
    log = exported(unread, "log")
    assert [(row["case_id"], row["action"], row["label"], row["reason"], row["r"]) for row in log] == [
        (first.case_id, "shown", "", "", "1"),
        (first.case_id, "labelled", "benign", "", "1"),
        (second.case_id, "shown", "", "", "0"),
        (second.case_id, "skipped", "", "Not sure", "0"),
        (third.case_id, "shown", "", "", "0"),
    ]
    assert [log[1][name] for name in ("reader", "seconds", "route", "prediction_visible")] == [
        "ann",
        "1.5",
        "queue",
        "False",
    ]
    assert abs(datetime.fromisoformat(log[1]["at"]) - datetime.now(UTC)) < timedelta(minutes=10)


def test_an_answer_must_match_its_showing_and_the_classes(unread):
    showing = reading.show_next(unread, "ann")
    with pytest.raises(MedsslError, match="not shown"):
        reading.show_next(
            unread, "ann", answer=answer_to(showing, label="benign").model_copy(update={"case": showing.case % 90 + 1})
        )
    with pytest.raises(MedsslError, match="neither one of the project's classes"):
        reading.show_next(unread, "ann", answer=answer_to(showing, label="cancer"))
    assert reading.tally(unread).n_labelled == 0


def test_the_queue_is_shuffled_offers_each_unlabelled_case_once_and_brings_skips_back_on_request(labelled):
    seen, showing = [], reading.show_next(labelled, "ann")
    while showing:
        seen.append(showing.case)
        showing = reading.show_next(labelled, "ann", answer=answer_to(showing, reason="No time"))
    tally = reading.tally(labelled)
    assert len(set(seen)) == len(seen) == tally.n_skipped == 90 - tally.n_labelled
    assert seen != sorted(seen)
    assert reading.show_next(labelled, "bob").case == seen[0]
    assert reading.show_next(labelled, "ann", skips_after=reading.log_position(labelled)).case == seen[0]

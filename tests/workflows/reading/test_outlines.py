"""Who is given an automatic outline, and what the log then says."""

from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest

from medssl import MedsslError
from medssl.imaging.crop import Crop
from medssl.store import log, workers
from medssl.store.cases import WithdrawnError
from medssl.store.project import Project
from medssl.workflows.admin import study, withdrawal
from medssl.workflows.cases import outlining
from medssl.workflows.cases.measuring import Backlog
from medssl.workflows.importing import case_import
from medssl.workflows.importing.case_import import Incoming
from medssl.workflows.reading import outlines, reading
from medssl.workflows.reading.answers import Answer, Undo
from medssl.workflows.reading.reading import ReaderSession
from support.commands import exported, medssl
from support.outlines import add_outlined_cases, ellipsoid

ANN, BOB = ReaderSession("ann", "tab 1"), ReaderSession("bob", "tab 2")


def answer(project, session, showing, **fields):
    given = Answer(operation=showing.id, case=showing.case.id, label="benign", seconds=1, **fields)
    return reading.submit(project, session, given)


def seen(project):
    return set(project.database.read(log.outlines_first_seen))


def test_the_log_marks_only_what_a_reader_did_after_seeing_that_outline(empty):
    measurement = add_outlined_cases(empty, 2)
    first = reading.begin(empty, ANN).showing
    before = empty.database.read(log.everything)
    for _ in range(2):
        assert np.array_equal(outlines.reveal(empty, "ann", first).mask, measurement.mask)
    assert empty.database.read(log.everything) == before

    turn = answer(empty, ANN, first)
    second = turn.showing
    again = reading.undo(empty, ANN, Undo(operation="undo", target=turn.last.operation)).showing
    answer(empty, ANN, again)
    answer(empty, BOB, reading.begin(empty, replace(BOB, route="browse"), case=first.case.id).showing)
    rows = exported(empty, "log")
    assert [
        (row["reader"], row["action"], row["outline_visible"], bool(row["outline_seen_at"]))
        for row in rows
        if row["case_id"] == first.case.case_id
    ] == [
        ("ann", "shown", "False", True),
        ("ann", "labelled", "True", True),
        ("ann", "retracted", "", True),
        ("ann", "shown", "True", True),
        ("ann", "labelled", "True", True),
        ("bob", "shown", "False", False),
        ("bob", "labelled", "False", False),
    ]
    others = {(row["outline_visible"], row["outline_seen_at"]) for row in rows if row["case_id"] == second.case.case_id}
    assert others == {("False", "")}


def test_a_reader_who_looks_and_leaves_is_in_the_exported_log(empty):
    add_outlined_cases(empty, 1)
    outlines.reveal(empty, "ann", reading.begin(empty, ANN).showing)
    reading.leave(empty, ANN)
    (row,) = exported(empty, "log")
    assert row["outline_seen_at"] >= row["at"]


def test_callipers_keep_their_origin_and_may_be_sent_twice(empty):
    add_outlined_cases(empty, 1)
    showing = reading.begin(empty, ANN).showing
    short = {"plane": "axial", "start": (0, 0, 3), "end": (0, 4, 3), "origin": "adjusted"}
    long = {"plane": "axial", "start": (0, 0, 3), "end": (20, 0, 3)}
    assert all(answer(empty, ANN, showing, callipers=[short, long]).receipt.saved for _ in range(2))
    row = exported(empty, "log")[-1]
    assert (row["long_axis_mm"], row["long_axis_origin"]) == ("10.0", "drawn")
    assert (row["short_axis_mm"], row["short_axis_origin"]) == ("4.0", "adjusted")


def test_a_project_can_refuse_outlines_from_the_start_or_later(empty, tmp_path):
    medssl("init", tmp_path / "unaided", "--no-show-outlines")
    assert not Project.open(tmp_path / "unaided").settings.show_outlines
    add_outlined_cases(empty, 1)
    showing = reading.begin(empty, ANN).showing
    assert outlines.is_offered(empty, showing)
    study.change_settings(empty, show_outlines=False)
    unaided = empty.refreshed()
    with pytest.raises(MedsslError, match="does not show outlines"):
        outlines.reveal(unaided, "ann", showing)
    assert not seen(empty)


def test_a_picture_has_no_outline(empty):
    case_import.add_cases(empty, [Incoming("a", None, Crop.plain(np.zeros((1, 8, 8, 3), np.uint8)))])
    assert not outlines.is_offered(empty, reading.begin(empty, ANN).showing)


def test_a_withdrawn_case_gives_no_outline_and_no_record(empty):
    add_outlined_cases(empty, 1)
    showing = reading.begin(empty, ANN).showing
    withdrawal.withdraw(empty, showing.case.patient)
    with pytest.raises(WithdrawnError):
        outlines.reveal(empty, "ann", showing)
    assert not seen(empty)


def test_an_unmeasured_case_waits_for_a_worker_and_is_not_yet_on_record(empty):
    case_import.add_cases(empty, [Incoming("a", None, ellipsoid()[0])])
    showing = reading.begin(empty, ANN).showing
    assert outlines.reveal(empty, "ann", showing) == outlines.NO_WORKER
    with empty.database.writing() as connection:
        workers.beat(connection, workers.Worker("id", "host", "lock", "cpu", "CPU"))
    assert outlines.reveal(empty, "ann", showing) == outlines.WAITING
    assert not seen(empty)


def test_a_case_that_the_worker_fails_on_says_so_until_another_measures_it(empty, monkeypatch):
    case_import.add_cases(empty, [Incoming("a", None, ellipsoid()[0])])
    showing = reading.begin(empty, ANN).showing
    with monkeypatch.context() as patch:
        patch.setattr(outlining, "measure_crops", Mock(side_effect=ValueError))
        Backlog(empty).measure_batch()
    assert outlines.reveal(empty, "ann", showing) == outlines.FAILED
    Backlog(empty).measure_batch()
    assert outlines.reveal(empty, "ann", showing).mask.any()

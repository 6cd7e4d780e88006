import shutil
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
import SimpleITK as sitk

from medssl import MedsslError
from medssl.imaging.crop import Crop
from medssl.store import queue
from medssl.workflows import browsing, importing, reading
from medssl.workflows.agreement import team_agreement
from medssl.workflows.answers import Answer, Undo
from medssl.workflows.errands.whole_slice import cut_slice
from medssl.workflows.importing import Incoming
from medssl.workflows.reading import Desk
from tests.commands import SAMPLES, exported, table

ANN, BOB = Desk("ann", "tab 1"), Desk("bob", "tab 2")


def submit(project, desk, turn, label=None, **fields):
    fields = {"operation": turn.showing.id, "case": turn.showing.case.id, "reason": "Not sure", "seconds": 1.5} | fields
    return reading.submit(project, desk, Answer(label=label, **fields))


def undo(project, desk, turn):
    return reading.undo(project, desk, Undo(operation=f"undo {turn.last.id}", target=turn.last.operation))


def read_all(project, desk, label):
    seen, turn = [], reading.begin(project, desk)
    while turn.showing:
        assert (turn.showing.others, turn.showing.own, turn.showing.prediction) == ([], None, None)
        seen.append(turn.showing.case.id)
        turn = submit(project, desk, turn, label)
    return seen


def with_settings(project, **settings):
    return replace(project, settings=project.settings.model_copy(update=settings))


def test_every_showing_label_and_skip_is_logged_once_however_often_it_is_sent(unread):
    first = reading.begin(unread, ANN)
    second, resent = (submit(unread, ANN, first, "benign") for _ in range(2))
    third = submit(unread, ANN, second)
    assert resent.showing.id == second.showing.id
    log, ids = exported(unread, "log"), [turn.showing.case.case_id for turn in (first, second, third)]
    assert [(row["case_id"], row["action"], row["label"], row["reason"], row["r"]) for row in log] == [
        (ids[0], "shown", "", "", "1"),
        (ids[0], "labelled", "benign", "", "1"),
        (ids[1], "shown", "", "", "0"),
        (ids[1], "skipped", "", "Not sure", "0"),
        (ids[2], "shown", "", "", "0"),
    ]
    assert [log[1][name] for name in ("reader", "seconds", "route", "prediction_visible")] == [
        "ann",
        "1.5",
        "queue",
        "False",
    ]
    assert abs(datetime.fromisoformat(log[1]["at"]) - datetime.now(UTC)) < timedelta(minutes=10)


def test_an_answer_must_match_its_showing_its_reader_and_the_classes(unread):
    turn = reading.begin(unread, ANN)
    with pytest.raises(MedsslError, match="not shown"):
        submit(unread, ANN, turn, "benign", case=turn.showing.case.id % 90 + 1)
    with pytest.raises(MedsslError, match="not shown"):
        submit(unread, BOB, turn, "benign")
    with pytest.raises(MedsslError, match="neither one of the project's classes"):
        submit(unread, ANN, turn, "cancer")
    assert reading.tally(unread).n_labelled == 0
    with pytest.raises(MedsslError, match="no such answer of yours"):
        undo(unread, BOB, submit(unread, ANN, turn, "benign"))


def test_the_queue_is_shuffled_offers_each_unlabelled_case_once_and_brings_skips_back_on_request(labelled):
    seen, tally = read_all(labelled, ANN, None), reading.tally(labelled)
    assert len(set(seen)) == len(seen) == tally.n_skipped == 90 - tally.n_labelled
    assert seen != sorted(seen)
    assert reading.begin(labelled, BOB).showing.case.id == seen[0]
    assert reading.begin(labelled, replace(ANN, skips_after=reading.log_position(labelled))).showing.case.id == seen[1]


def test_a_lease_holds_until_it_runs_out_or_its_tab_closes(unread, monkeypatch):
    held = reading.begin(unread, ANN).showing.case.id
    assert reading.begin(unread, BOB).showing.case.id != held
    with pytest.raises(MedsslError, match="Another reader has this case open"):
        reading.begin(unread, replace(BOB, route="browse"), case=held)
    monkeypatch.setattr(queue, "LEASE", timedelta(0))
    assert reading.begin(unread, BOB, is_open=lambda tab: tab != ANN.tab).showing.case.id == held
    assert reading.begin(unread, ANN).showing.case.id == held


def test_the_set_share_is_read_twice_blind_and_by_two_readers(empty):
    crop, project = Crop.plain(np.zeros((1, 4, 4, 1), np.uint8)), with_settings(empty, double_read=0.25)
    importing.add_cases(project, [Incoming(str(number), None, crop) for number in range(200)])
    first, second, third = (read_all(project, Desk(name, name), name) for name in project.classes)
    assert (len(first), third) == (200, [])
    # The queue's draws are not seeded. This bound is six standard deviations.
    assert 13 < len(set(second)) == len(second) < 87
    assert reading.tally(project).n_disputed == len(second)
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
    importing.import_labels(
        unread, table(tmp_path, "case_id,label,reader\nphantom-00,benign,A\nphantom-00,Not a nodule,B\n")
    )
    desk = replace(ANN, route="adjudication")
    done = submit(unread, desk, reading.begin(unread, desk), "malignant")
    assert (done.showing, done.tally.n_disputed, exported(unread, "labels")[0]["label"]) == (None, 0, "malignant")
    assert (undo(unread, desk, done).tally.n_disputed, exported(unread, "labels")[0]["label"]) == (1, "benign")


def test_a_project_that_shows_predictions_logs_it(trained):
    project = with_settings(trained, show_predictions=True)
    turn = reading.begin(project, ANN)
    expected = exported(project, "predictions")[turn.showing.case.id - 1]
    assert turn.showing.prediction["malignant"] == pytest.approx(float(expected["p_malignant"]))
    submit(project, ANN, turn, "benign")
    assert {row["prediction_visible"] for row in exported(project, "log") if row["reader"] == "ann"} == {"True"}


def test_browse_filters_by_kept_columns_and_takes_a_search_literally(empty):
    crop = Crop.plain(np.zeros((1, 4, 4, 1), np.uint8))
    kept = {"a%": {"site": "north", "size": 4.0}, "ab": {"site": "north", "size": 9.0}, "c": {"site": "south"}}
    importing.add_cases(empty, [Incoming(name, None, crop, kept=values) for name, values in kept.items()])

    def found(**wanted):
        return {card.case_id for card in browsing.cards(empty, "ann", browsing.Filter(**wanted), start=0, limit=9)}

    values = {name: browsing.kept_values(empty, name) for name in browsing.kept_names(empty)}
    assert values == {"site": ["north", "south"], "size": [4, 9]}
    assert (found(search="a%"), found(kept={"site": "south"}), found(kept={"size": (5, 9)})) == ({"a%"}, {"c"}, {"ab"})


def test_a_nifti_scans_whole_slice_is_refused_once_its_file_has_changed(empty, tmp_path):
    image = sitk.ReadImage(SAMPLES / "nifti/benign.nii.gz")
    image.SetSpacing((3, 3, 3))
    sitk.WriteImage(image, path := tmp_path / "scan.nii.gz")
    importing.import_cases(empty, table(tmp_path, "case_id,path,x_mm,y_mm,z_mm\na,scan.nii.gz,24,30,6\n"))
    assert np.array_equal(cut_slice(empty, 1, 3).voxels[0, ..., 0], sitk.GetArrayFromImage(image)[3].clip(-1024))
    shutil.copy(SAMPLES / "nifti/malignant.nii.gz", path)
    with pytest.raises(MedsslError, match="its file has changed"):
        cut_slice(empty, 1, 3)


def test_undo_takes_back_a_revision_first_and_leaves_a_second_readers_lease_alone(unread):
    project, history = with_settings(unread, double_read=1), replace(ANN, route="history")
    case = (first := reading.begin(project, ANN)).showing.case.id
    submit(project, ANN, first, "benign")
    submit(project, history, reading.begin(project, history, case=case), "malignant")
    assert reading.begin(project, BOB).showing.case.id == case
    back = undo(project, ANN, reading.begin(project, ANN))
    assert exported(project, "labels")[0]["label"] == "benign"
    submit(project, ANN, back, "benign")
    assert reading.begin(project, Desk("cy", "tab 3")).showing.case.id != case


def test_a_skipped_second_read_still_awaits_its_reader(unread):
    project = with_settings(unread, double_read=1)
    importing.import_labels(project, SAMPLES / "arrays/truth.csv")
    assert set(read_all(project, BOB, None)) == reading.awaiting(project, "bob").free == set(range(1, 91))


def test_agreement_leaves_out_answers_given_after_an_adjudicator_saw_the_others(unread, tmp_path):
    importing.import_labels(
        unread, table(tmp_path, "case_id,label,reader\nphantom-00,benign,A\nphantom-00,malignant,B\n")
    )
    judging, browsing_desk = replace(ANN, route="adjudication"), replace(ANN, route="browse")
    submit(unread, judging, reading.begin(unread, judging), "malignant")
    submit(unread, browsing_desk, reading.begin(unread, browsing_desk, case=1), "malignant")
    assert team_agreement(unread).readers == ["A", "B"]
    assert reading.begin(unread, browsing_desk, case=1).showing.adjudicated

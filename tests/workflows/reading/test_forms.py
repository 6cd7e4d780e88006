"""The reading form, from the answer to the export."""

from dataclasses import replace

import pytest

from medssl import MedsslError
from medssl.store import log
from medssl.store.reading import practice
from medssl.store.schema import all_events
from medssl.store.settings import ProjectSettings
from medssl.workflows.admin import withdrawal
from medssl.workflows.reading import forms, instructions, reading
from medssl.workflows.reading.answers import Answer, Undo
from medssl.workflows.reading.reading import ReaderSession
from support.commands import exported
from support.forms import FORM_STUDY
from support.importing import acting

ANN = ReaderSession("ann", "tab")
WHOLE = {"Type": "solid", "Size": 8.5}


def changed(project, **settings):
    return replace(project, settings=ProjectSettings(**project.settings.model_dump() | settings))


@pytest.fixture
def study(unread):
    return changed(unread, **FORM_STUDY)


def submit(project, turn, label="benign", session=ANN, **fields):
    answer = Answer(operation=turn.showing.id, case=turn.showing.case.id, label=label, seconds=2, **fields)
    return reading.submit(project, session, answer)


def logged_forms(project):
    return [event.form for event in project.database.read(log.everything) if event.action != "shown"]


def test_a_form_that_does_not_fit_is_refused_and_only_a_class_needs_the_required_answers(study):
    turn = reading.begin(study, ANN)
    for wrong, cause in [
        ({"Type": " "}, "“Type” needs an answer"),
        ({"Type": "cystic"}, "“Type” takes one of solid, part-solid"),
        ({"Size": 60.1}, "“Size” takes a number from 1 to 60 mm"),
        ({"Size": 0}, "“Size” takes a number from 1 to 60 mm"),
        ({"Size": "8"}, "“Size” takes a number"),
        ({"Remark": 1}, "“Remark” takes text"),
        ({"Lobe": "left"}, "no question “Lobe”"),
    ]:
        with pytest.raises(forms.UnfitAnswerError, match=cause):
            submit(study, turn, form=WHOLE | wrong, asked="not sealed by this project")
    turn = submit(study, turn, "unreadable")
    submit(study, turn, None, reason="Not sure", form={"Remark": "motion"})
    assert logged_forms(study) == [None, {"Remark": "motion"}]


def test_an_answer_in_flight_outlives_a_change_of_the_study_and_a_second_tab_does_not_replace_it(study):
    turn = reading.begin(study, ANN)
    asked = forms.sealed_questions(study)
    later = changed(study, questions=[{"name": "Lobe", "kind": "text", "required": True}])
    assert submit(later, turn, form=WHOLE, asked=asked).receipt.saved
    assert submit(changed(later, classes=["low", "high"]), turn, form=WHOLE, asked=asked).receipt.saved
    assert not submit(study, turn, form=WHOLE | {"Size": 9}).receipt.saved
    assert logged_forms(study) == [WHOLE]


def test_the_reads_that_stand_are_exported_with_every_question_ever_answered(study):
    first = reading.begin(study, ANN)
    number = first.showing.case.id
    second = submit(study, first, form=WHOLE)
    third = submit(study, second, form=WHOLE)
    reading.undo(study, ANN, Undo(operation="undo", target=third.last.operation))
    history = replace(ANN, route="history")
    revision = reading.begin(study, history, case=number)
    assert revision.showing.own.form == WHOLE
    lines = [{"plane": "axial", "start": (0, 0, 0), "end": end} for end in ((0, 6, 0), (9, 0, 0))]
    later = changed(study, questions=[{"name": "label", "kind": "text"}])
    submit(later, revision, "malignant", history, form={"label": "=1+1"}, callipers=lines)
    with study.database.writing() as connection:
        practice.add(connection, third.showing.case.id, "benign")
    for route, case in (("repeat", number), ("adjudication", number), ("practice", third.showing.case.id)):
        with study.database.writing() as connection:
            tabs = [
                log.Event(operation=route + tab, case=case, action="shown", reader="ann", route=route) for tab in "ab"
            ]
            log.append(connection, tabs)
        answers = [Answer(operation=tab.operation, case=case, label="benign", seconds=1, form=WHOLE) for tab in tabs]
        assert [reading.submit(study, ANN, answer).receipt.saved for answer in answers] == [True, False]

    rows = exported(study, "reads")
    assert [(row["kind"], row["label"], row["form_label"], row["form_Size"]) for row in rows] == [
        ("read", "malignant", "'=1+1", ""),
        ("repeat", "benign", "", "8.5"),
        ("adjudication", "benign", "", "8.5"),
    ]
    long, short, mean = (float(rows[0][f"{name}_mm"]) for name in ("long_axis", "short_axis", "mean_diameter"))
    assert long > short
    assert mean == pytest.approx((long + short) / 2, abs=0.051)
    assert [row["form_Type"] for row in exported(study, "log") if row["action"] == "practised"] == ["solid"]


def test_a_form_is_erased_with_its_patient_and_cannot_be_changed_otherwise(study):
    turn = reading.begin(study, ANN)
    submit(study, turn, form=WHOLE | {"Remark": "Jane Doe's"})
    with pytest.raises(MedsslError, match="append-only"), study.database.writing() as connection:
        connection.execute(all_events.update().values(form=None))
    withdrawal.withdraw(study, turn.showing.case.patient)
    assert logged_forms(study) == [None]
    assert not any(b"Jane Doe" in path.read_bytes() for path in study.folder.rglob("*") if path.is_file())


def test_instructions_are_due_once_for_each_reader_and_again_when_they_change(empty):
    assert not instructions.for_reader(changed(empty, definitions={"benign": "No follow-up"})).is_due
    ann = acting(changed(empty, **FORM_STUDY), "ann")
    first = instructions.for_reader(ann)
    assert (first.is_due, first.has_changed) == (True, False)
    instructions.note_read(ann, first.digest)
    assert not instructions.for_reader(ann).is_due
    assert instructions.for_reader(acting(ann, "bob")).is_due
    second = instructions.for_reader(changed(ann, definitions={"benign": "No follow-up"}))
    assert (second.is_due, second.has_changed) == (True, True)

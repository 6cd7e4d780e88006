from dataclasses import replace

import pytest

from medssl.errors import MedsslError
from medssl.store import log
from medssl.store.accounts.actors import Actor
from medssl.store.project import Project
from medssl.store.reading import practice
from medssl.store.settings import SETTINGS_FILE
from medssl.workflows.accounts import team
from medssl.workflows.admin import study
from medssl.workflows.importing import label_import
from support.commands import ARRAYS, CLASSES
from support.servers import configure

LOBE = {"name": "Lobe", "kind": "choice", "options": ["upper", "middle", "lower"]}
SIZE = {"name": "Size", "kind": "number", "unit": "mm"}


def answer(project, reader, label, form=None):
    event = log.Event(operation=reader, case=1, action="labelled", reader=reader, route="queue", label=label, form=form)
    with project.database.writing() as connection:
        log.append(connection, [event])


def refusal(project, **wanted):
    """Return why a change is refused, having checked that it left no trace."""
    before = (project.folder / SETTINGS_FILE).read_bytes(), study.changes(project)
    with pytest.raises(MedsslError) as refused:
        study.change_settings(project, **wanted)
    assert ((project.folder / SETTINGS_FILE).read_bytes(), study.changes(project)) == before
    return str(refused.value)


def test_a_change_is_logged_in_full_and_keeps_the_rest_of_the_file(empty):
    path = empty.folder / SETTINGS_FILE
    path.write_text(f"# Ask Dr Lee first.\n{path.read_text()}")
    text = 'Line "one"\\\n\n\t≥ 6 mm'
    study.change_settings(empty, instructions="First.", questions=[LOBE, SIZE], definitions={"benign": text})
    study.change_settings(replace(empty, actor=Actor("ann", "admin")), instructions=text, double_read=0.25)
    study.change_settings(empty, instructions=text)

    last, _, first = study.changes(empty)
    assert (last.version.actor, last.before) == ("ann", {"instructions": "First.", "double_read": 0})
    assert (first.before, first.version.settings["instructions"]) == ({}, "")
    assert last.version.settings == Project.open(empty.folder).settings.live_values()
    assert last.version.settings["instructions"] == last.version.settings["definitions"]["benign"] == text
    assert team.recent_activity(empty, 1)[0].detail == "double_read: 0.0 → 0.25"
    assert path.read_text("utf-8").startswith("# Ask Dr Lee first.\n")


def test_a_line_added_at_the_end_of_the_file_is_a_setting_of_its_own(empty):
    study.change_settings(empty, questions=[LOBE, SIZE], definitions={"benign": "Calcified."})
    path = empty.folder / SETTINGS_FILE
    path.write_text(path.read_text().replace("sign_in_hours = 12.0\n", "") + "sign_in_hours = 3\n")
    assert Project.open(empty.folder).settings.sign_in_hours == 3


def test_questions_that_were_written_by_hand_under_headings_can_be_changed(empty):
    path = empty.folder / SETTINGS_FILE
    by_hand = '[definitions]\nbenign = "Fat."\n[[questions]]\nname = "Remark"\nkind = "text"\n'
    path.write_text(path.read_text().replace("questions = []\n", "").replace("definitions = {}\n", "") + by_hand)
    study.change_settings(empty, questions=[SIZE], title="Pilot")
    settings = Project.open(empty.folder).settings
    assert (settings.questions[0].name, settings.title, settings.definitions) == ("Size", "Pilot", {"benign": "Fat."})


def test_what_cannot_be_used_is_refused_with_its_place(empty):
    for wanted, cause in [
        ({"import_roots": ["/"]}, "only be changed in medssl.toml"),
        ({"double_read": 2}, "double_read: Input"),
        ({"title": "x" * 201}, "title: it has 201 characters, and the limit is 200"),
        ({"instructions": "a\0b"}, "control character"),
        ({"definitions": {"other": "x"}}, "'other' is not one of the classes"),
        ({"questions": [LOBE, SIZE | {"name": " lobe "}]}, "two questions have the same name"),
        ({"questions": [LOBE, SIZE | {"name": " "}]}, "questions, number 2, name: it is empty"),
        ({"questions": [LOBE | {"options": ["Upper", "upper"]}]}, "two options have the same name"),
        ({"questions": [LOBE | {"options": ["upper"]}]}, "2 to 30 options, and 'Lobe' has 1"),
        ({"questions": [SIZE | {"minimum": 5, "maximum": 1}]}, "below its maximum"),
        ({"questions": [SIZE | {"name": str(k)} for k in range(31)]}, "at most 30 questions"),
    ]:
        assert cause in refusal(empty, **wanted)


def test_two_admins_keep_each_others_changes_and_are_told_of_a_clash(empty):
    seen = empty.settings.live_values()
    study.change_settings(empty, seen, title="Ann's")
    study.change_settings(empty, seen, instructions="Bob's")
    study.change_settings(empty, seen, title="Ann's")
    assert refusal(empty, seen=seen, title="Bob's", repeat_read=0.5) == "Someone else changed title meanwhile."
    settings = empty.refreshed().settings
    assert (settings.title, settings.instructions, settings.repeat_read) == ("Ann's", "Bob's", 0)


def test_an_open_project_follows_the_live_settings_and_an_edit_of_the_file_is_logged(empty):
    study.follow_file(empty)
    configure(empty, classes=["a", "b"], import_roots=["scans"])
    followed = empty.refreshed()
    assert (followed.classes, followed.settings.import_roots) == (("a", "b"), ())
    for _ in range(2):
        study.follow_file(followed)
    edit, _ = study.changes(empty)
    assert (edit.version.actor, edit.before) == ("medssl.toml", {"classes": list(CLASSES)})
    configure(empty, classes=["a"])
    assert followed.refreshed() is followed


def test_a_class_with_answers_or_a_reference_stays_and_a_new_order_relabels(unread):
    for reader, label in zip("abc", ("benign", "malignant", "indeterminate"), strict=True):
        answer(unread, reader, label)
    assert "'benign' has answers" in refusal(unread, classes=["Benign", *CLASSES[1:]])
    assert study.change_settings(unread, classes=[*CLASSES, "other"], ordered=True) == 1
    assert unread.database.read(log.current_labels) == {1: "indeterminate"}
    with unread.database.writing() as connection:
        practice.add(connection, 2, "other")
    assert "'other' has answers, or is an outcome or a practice case's reference" in refusal(unread, classes=CLASSES)


def test_classes_keep_their_places_once_a_model_is_trained(trained):
    for classes in ([*CLASSES, "other"], CLASSES[::-1]):
        assert "has been trained" in refusal(trained, classes=classes)
    study.change_settings(trained, definitions={"benign": "Calcified."})
    assert trained.refreshed().settings.definitions == {"benign": "Calcified."}


def test_an_import_that_began_under_other_classes_adds_no_label(unread):
    study.change_settings(unread, classes=["1", "2"])
    with pytest.raises(MedsslError, match="classes were changed meanwhile"):
        label_import.import_labels(unread, ARRAYS / "labels.csv")
    assert unread.database.read(log.current_labels) == {}


def test_a_question_keeps_its_meaning_under_its_answers_even_after_its_removal(unread):
    study.change_settings(unread, questions=[LOBE, SIZE])
    answer(unread, "ann", "benign", {"Lobe": "upper", "Size": 7.5})
    study.change_settings(unread, questions=[SIZE | {"required": True}, LOBE | {"options": ["upper", "lingula"]}])
    for _ in range(2):
        assert "kind must stay 'number'" in refusal(unread, questions=[{"name": "Size", "kind": "text"}])
        assert "unit cannot change" in refusal(unread, questions=[SIZE | {"unit": "cm"}])
        assert "keep that spelling" in refusal(unread, questions=[SIZE | {"name": "size"}])
        assert "keep the option 'upper'" in refusal(unread, questions=[LOBE | {"options": ["a", "b"]}])
        study.change_settings(unread, questions=[])
    assert unread.database.read(log.everything)[0].form == {"Lobe": "upper", "Size": 7.5}

from dataclasses import replace

from medssl.store.reading import practice
from medssl.workflows.accounts import team
from medssl.workflows.admin.checklist import set_up_checklist
from medssl.workflows.importing import case_import, label_import
from support.commands import ARRAYS


def with_settings(project, **wanted):
    return replace(project, settings=project.settings.model_copy(update=wanted))


def done(project):
    return [step.action for step in set_up_checklist(project).steps if step.is_done]


def test_each_step_is_ticked_by_the_project_itself_and_the_list_lasts_until_reading_begins(empty):
    assert done(empty) == []
    assert "It needs instructions." in set_up_checklist(with_settings(empty, title="Nodules")).steps[0].detail
    project = with_settings(empty, title="Nodules", instructions="Rate each.")
    assert done(project) == ["Set up the study"]
    case_import.import_cases(project, ARRAYS / "cases.csv", images=ARRAYS / "images.npz")
    team.add(project, "ann", "reader")
    assert done(project) == ["Set up the study", "Import cases", "Invite readers"]
    assert not set_up_checklist(project).is_over

    label_import.import_labels(project, ARRAYS / "labels.csv")
    assert set_up_checklist(project).is_over
    assert not set_up_checklist(empty).is_over


def test_practice_cases_are_ticked_but_never_needed(unread):
    with unread.database.writing() as connection:
        practice.add(connection, 1, "benign")
    checklist = set_up_checklist(unread)
    assert done(unread) == ["Import cases", "Add practice cases"]
    assert (checklist.n_done, checklist.n_needed) == (1, 3)


def test_readers_are_still_to_be_invited_while_too_few_can_sign_in(empty):
    project = with_settings(empty, readers_per_case=3)
    team.add(project, "ann", "reader")
    assert "asks for 3 readers for each case, and with you there are 2" in set_up_checklist(project).steps[2].detail
    team.add(project, "bob", "researcher")
    assert done(project) == ["Invite readers"]
    team.set_enabled(project, "bob", False)
    assert done(project) == []

"""What a reader does in the queue, in one call each."""

from dataclasses import replace

from medssl.workflows.importing import label_import
from medssl.workflows.reading import reading
from medssl.workflows.reading.answers import Answer, Undo
from support.commands import table


def submit(project, session, turn, label=None, **fields):
    """Answer the case that is shown, or skip it if there is no label."""
    fields = {"operation": turn.showing.id, "case": turn.showing.case.id, "reason": "Not sure", "seconds": 1.5} | fields
    return reading.submit(project, session, Answer(label=label, **fields))


def undo(project, session, turn):
    """Take back the reader's last answer or skip."""
    return reading.undo(project, session, Undo(operation=f"undo {turn.last.id}", target=turn.last.operation))


def with_settings(project, **settings):
    """Return the project with other settings, which are not saved."""
    return replace(project, settings=project.settings.model_copy(update=settings))


def import_answers(project, folder, *rows):
    """Import rows of a case's id, a label and a reader."""
    label_import.import_labels(project, table(folder, "\n".join(["case_id,label,reader", *rows])))

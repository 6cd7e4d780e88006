"""One case's outcome, for a researcher who is looking at its prediction."""

from medssl.store import log, outcomes
from medssl.store.project import Project


def sentence(project: Project, case: int) -> str | None:
    """Say what the case's outcome is, if it has one, and mark this person's later reads of it as not blind."""
    project.require("researcher")
    history = project.database.read(outcomes.history, case)
    if not history or not (last := history[-1]).outcome:
        return None
    with project.database.writing() as connection:
        log.note_predictions_seen(connection, project.actor.name, [case])
    details = ", ".join(str(each) for each in (last.source, last.date) if each)
    heading = "Synthetic outcome" if project.settings.synthetic else "Outcome"
    return f"{heading}: {last.outcome}{f' ({details})' if details else ''}."

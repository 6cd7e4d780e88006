"""What a project does unasked: it scores new cases, and retrains after a round or after enough new labels."""

from contextlib import suppress

from medssl.errors import MedsslError
from medssl.learning.settings import RunSettings
from medssl.store import activity, cases, log, run_choices, runs
from medssl.store.project import Project
from medssl.workflows import errands, reporting, rounds, training
from medssl.workflows.housekeeping import keep_house

MIN_RETRAIN_EVERY, MAX_RETRAIN_EVERY = 5, 1_000_000


def tick(project: Project) -> None:
    """Every worker calls this every two seconds, so two calls may overlap."""
    keep_house(project)
    with project.database.reading() as connection:
        run, every = reporting.published_run(connection), run_choices.get(connection, "retrain_every")
        last_case = cases.last_number(connection)
        n_new = log.count_changes_after(connection, runs.last_event_used(connection)) if every else 0
        is_due = 0 < every <= n_new and not any(each.active for each in runs.under_way(connection))
    if run and last_case > run.last_case and reporting.scored_up_to(project, run) < last_case:
        errands.start(project, "score_later", f"{run.id}-{last_case}", run.id)
    if (going := rounds.current(project)) and going.n_answered == going.n_drawn:
        is_due |= rounds.close(project, going.round.id)
    if is_due:
        # The Overview says why the labels cannot be trained on yet.
        with suppress(MedsslError):
            retrain(project)


def score_new_cases_here(project: Project) -> None:
    """For a command, which may have no worker beside it."""
    with project.database.reading() as connection:
        run, last_case = reporting.published_run(connection), cases.last_number(connection)
    if run and reporting.scored_up_to(project, run) < last_case:
        errands.run(project, "score_later", run.id)


def retrain(project: Project) -> runs.Run:
    """Queue a run on the labels so far, with the settings of the published one."""
    with project.database.reading() as connection:
        run = reporting.published_run(connection)
    return training.launch(project, RunSettings.from_json(run.settings) if run else RunSettings())


def retrain_every(project: Project) -> int:
    """Zero is never."""
    project.require("researcher")
    with project.database.reading() as connection:
        return run_choices.get(connection, "retrain_every")


def set_retrain_every(project: Project, n_labels: int) -> None:
    project.require("researcher")
    if n_labels and not MIN_RETRAIN_EVERY <= n_labels <= MAX_RETRAIN_EVERY:
        raise MedsslError(f"Retrain after every {MIN_RETRAIN_EVERY} to {MAX_RETRAIN_EVERY:,} labels, or 0 for never.")
    with project.database.writing() as connection:
        run_choices.put(connection, "retrain_every", n_labels)
        activity.record(connection, project.actor, "changed settings", f"retrain_every = {n_labels}")

"""What a project does unasked: it scores new cases, and retrains after a round or after enough new labels."""

from collections.abc import Callable

from medssl.errors import MedsslError
from medssl.jobs import client
from medssl.learning.settings import RunSettings
from medssl.store import cases, log, run_choices, runs
from medssl.store import rounds as round_store
from medssl.store.accounts import audit_log
from medssl.store.database.transactions import DatabaseUnavailableError
from medssl.store.project import Project
from medssl.worker.housekeeping import keep_house
from medssl.workflows.analysis import rounds
from medssl.workflows.runs import reporting, training

MIN_RETRAIN_EVERY, MAX_RETRAIN_EVERY = 5, 1_000_000


def tick(project: Project) -> None:
    """Every worker calls this every two seconds, so two calls may overlap."""
    keep_house(project)
    if unscored := _unscored(project):
        run, last_case = unscored
        client.start(project, "score_later", f"{run.id}-{last_case}", run.id)
    if (going := rounds.current(project)) and going.is_complete:
        rounds.close(project, going.round.id)
    retrain_if_due(project)


def retrain_if_due(project: Project) -> None:
    """Queue a run after a round or enough new labels. One that cannot start is put on record with the cause."""
    project.require("researcher")
    if not _is_run_due(project):
        return
    settings = reused_settings(project)
    cause = _refusal_of(lambda: retrain(project))
    # An audit's answers must be reported even if the settings no longer can be used.
    plain = RunSettings(left_out=f"This run has the default settings, since the earlier ones failed. {cause}")
    if cause and _refusal_of(lambda: training.launch(project, plain)):
        training.record_refusal(project, settings, cause)


def score_new_cases_here(project: Project) -> None:
    """For a command, which may have no worker beside it."""
    if unscored := _unscored(project):
        client.run(project, "score_later", unscored[0].id)


def reused_settings(project: Project) -> RunSettings:
    """Return the settings that a retraining starts from: the published run's."""
    project.require("researcher")
    with project.database.reading() as connection:
        run = reporting.published_run(connection)
    return RunSettings.from_json(run.settings) if run else RunSettings()


def retrain(project: Project) -> runs.Run:
    """Queue a run on the labels so far, with the settings of the published one."""
    return training.launch(project, training.still_possible(project, reused_settings(project)))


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
        audit_log.record(connection, project.actor, "changed settings", f"retrain_every = {n_labels}")


def _refusal_of(launch: Callable[[], object]) -> str | None:
    """Return why a run could not start. A database that is away is no refusal, and the next tick tries again."""
    try:
        launch()
    except DatabaseUnavailableError:
        raise
    except MedsslError as error:
        return str(error)
    return None


def _unscored(project: Project) -> tuple[runs.Run, int] | None:
    """Return the published run and the last case, if it has yet to score some."""
    with project.database.reading() as connection:
        run = reporting.published_run(connection)
        last_case = cases.last_number(connection)
    is_behind = run and last_case > run.last_case and reporting.scored_up_to(project, run) < last_case
    return (run, last_case) if run and is_behind else None


def _is_run_due(project: Project) -> bool:
    """A round that has closed since the last run began is due one. So are enough new labels."""
    with project.database.reading() as connection:
        newest = runs.newest(connection)
        ended = round_store.closed_after(connection, newest.created_at) if newest else None
        if ended and ended.n_answered:
            return True
        if not (every := run_choices.get(connection, "retrain_every")) or runs.under_way(connection):
            return False
        return log.count_changes_after(connection, runs.last_event_used(connection)) >= every

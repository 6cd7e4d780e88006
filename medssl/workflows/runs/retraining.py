"""Keeping the published result current, by retraining on request, after a round or after enough new labels."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from medssl.errors import MedsslError
from medssl.learning.folds import feasible_rates
from medssl.learning.settings import RunSettings
from medssl.store import cases, log, outcomes, rounds, runs
from medssl.store.accounts import audit_log
from medssl.store.database.transactions import DatabaseUnavailableError
from medssl.store.project import Project
from medssl.workflows.runs import reporting, targets, training
from medssl.workflows.runs.snapshot import present_outcomes, present_pool

MIN_RETRAIN_EVERY = 5
MAX_RETRAIN_EVERY = 1_000_000


def reused_settings(project: Project) -> RunSettings:
    """Return the settings that a retraining starts from: the published run's.

    A merge, rates and a statement mean something only for the target that they were given for, so they hold it fixed.
    """
    project.require("researcher")
    run = project.database.read(reporting.published_run)
    if not run:
        return RunSettings()
    settings = RunSettings.from_json(run.settings)
    is_bound = settings.merge or settings.rates or settings.chosen_by or settings.all_labelled
    would_switch = is_bound and targets.target_for(project, settings.target).name != run.target
    return replace(settings, target=run.target) if would_switch else settings


def next_target(project: Project) -> runs.TargetName:
    """Return the target that a retraining would have now."""
    return targets.target_for(project, reused_settings(project).target).name


def retrain(project: Project) -> runs.Run:
    """Queue a run with the published one's settings, less any rates that the labels since have ruled out."""
    settings = replace(reused_settings(project), left_out=None)
    with project.database.reading() as connection:
        target = targets.choose(connection, project, settings.target)
        merge = target.merge(settings.merge)
        pool = present_outcomes(connection, merge) if target.name == "outcomes" else present_pool(connection, merge)
    try:
        feasible_rates(pool, merge.classes, settings)
    except MedsslError as error:
        estimator = "auto" if settings.phi in ("rates", "balanced") else settings.phi
        settings = replace(settings, rates=None, phi=estimator, left_out=f"This run leaves out the rates. {error}")
    return training.launch(project, settings)


def retrain_if_due(project: Project) -> None:
    """Queue a run after a round or enough new labels. One that cannot start is put on record with the cause."""
    project.require("researcher")
    if not _is_run_due(project):
        return
    settings = reused_settings(project)
    cause = _refusal_of(lambda: retrain(project))
    # An audit's answers must be reported even if the settings no longer can be used.
    left_out = f"This run has the default settings, since the earlier ones failed. {cause}"
    plain = RunSettings(target=settings.target, left_out=left_out)
    # The merge is given up last, since without it the result answers another question.
    fallbacks = [replace(plain, merge=settings.merge), plain] if settings.merge else [plain]
    if cause and all(_refusal_of(partial(training.launch, project, each)) for each in fallbacks):
        with project.database.writing() as connection:
            run = runs.create(connection, settings.to_json(), "queued", runs.Position.now(connection))
            runs.update_if_active(connection, run.id, status="failed", error=f"It could not start. {cause}")


def retrain_every(project: Project) -> int:
    """Return after how many new labels the project retrains. Zero is never."""
    project.require("researcher")
    return project.database.read(runs.get_choice, "retrain_every")


def set_retrain_every(project: Project, n_labels: int) -> None:
    """Have the project retrain after every `n_labels` new labels, or never if that is zero."""
    project.require("researcher")
    if n_labels and not MIN_RETRAIN_EVERY <= n_labels <= MAX_RETRAIN_EVERY:
        raise MedsslError(f"Retrain after every {MIN_RETRAIN_EVERY} to {MAX_RETRAIN_EVERY:,} labels, or 0 for never.")
    with project.database.writing() as connection:
        runs.set_choice(connection, "retrain_every", n_labels)
        audit_log.record(connection, project.actor, "changed settings", f"retrain_every = {n_labels}")


def run_behind_on_scoring(project: Project) -> runs.Run | None:
    """Return the published run, if there are cases that its model has yet to score. A run on scores has none."""
    project.require("researcher")
    with project.database.reading() as connection:
        run = reporting.published_run(connection)
        last_case = cases.last_number(connection)
    has_network = run and not run.settings["scores"]
    return run if run and has_network and reporting.scored_up_to(project, run) < last_case else None


def _refusal_of(launch: Callable[[], object]) -> str | None:
    """Return why a run could not start. A database that is away is no refusal, and the worker tries again."""
    try:
        launch()
    except DatabaseUnavailableError:
        raise
    except MedsslError as error:
        return str(error)
    return None


def _is_run_due(project: Project) -> bool:
    """Return whether a round has closed, or enough labels have come, since the last run began.

    Only the target's own rounds and labels count: for outcomes, those are follow-up audits and outcomes.
    """
    on_outcomes = project.database.read(outcomes.last_number) > 0 and next_target(project) == "outcomes"
    with project.database.reading() as connection:
        newest = runs.newest(connection)
        ended = rounds.closed_after(connection, newest.created_at, follow_up=on_outcomes) if newest else None
        if ended and ended.n_answered:
            return True
        if not (every := runs.get_choice(connection, "retrain_every")) or runs.under_way(connection):
            return False
        if on_outcomes:
            return outcomes.count_changes_after(connection, runs.last_outcome_used(connection)) >= every
        return log.count_changes_after(connection, runs.last_event_used(connection)) >= every

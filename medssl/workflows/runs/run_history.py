"""Past runs: what each found, and running one again."""

from contextlib import suppress
from dataclasses import dataclass

from medssl.errors import MedsslError
from medssl.learning.settings import RunSettings
from medssl.report.schema import Report
from medssl.store import runs
from medssl.store.project import Project
from medssl.workflows.runs import reporting, training

MAX_LISTED = 100


@dataclass(frozen=True)
class RunHistory:
    """These are the latest runs, newest first, with the report of each that finished.

    Attributes:
        pinned: Whether a researcher chose `published`, which otherwise is the newest.
    """

    runs: list[runs.Run]
    reports: dict[int, Report]
    published: int | None
    pinned: bool


def history(project: Project) -> RunHistory:
    """Return the latest MAX_LISTED runs, and the published one however old it is."""
    project.require("researcher")
    with project.database.reading() as connection:
        listed = runs.recent(connection, MAX_LISTED)
        shown = reporting.published_run(connection)
        pinned = bool(runs.get_choice(connection, "published_run"))
    if shown and all(run.id != shown.id for run in listed):
        listed.append(shown)
    reports = {}
    for run in (run for run in listed if run.status == "finished"):
        # A result that has been lost must not hide the others, one of which can replace it.
        with suppress(MedsslError):
            reports[run.id] = reporting.saved_report(project, run)
    return RunHistory(listed, reports, shown.id if shown else None, pinned)


def rerun(project: Project, run: runs.Run, *, seed: int | None = None) -> runs.Run:
    """Queue a run on the same cases and labels, with the same settings apart from `seed`."""
    project.require("researcher")
    settings = run.settings if seed is None else run.settings | {"seed": seed}
    return training.launch(project, RunSettings.from_json(settings), like=run)

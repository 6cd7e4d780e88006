"""What every worker does unasked, so two calls of one function may overlap.

These run on timers and not as DBOS schedules, which would write a job to the database each time, mostly to find
nothing to do.
"""

import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from medssl.jobs import client, queue
from medssl.store import cases, runs
from medssl.store.bulk import staged_log
from medssl.store.folder import scan_files
from medssl.store.project import Project
from medssl.workflows.admin import withdrawal
from medssl.workflows.analysis import follow_up, rounds
from medssl.workflows.cases.measuring import Backlog
from medssl.workflows.importing import records, steps
from medssl.workflows.reading import marking
from medssl.workflows.runs import retraining

KEEP_FINISHED = timedelta(hours=1)


def keep_results_current(project: Project) -> None:
    """Have new cases scored, close a round that is complete, and retrain if that is due."""
    if run := retraining.run_behind_on_scoring(project):
        last_case = project.database.read(cases.last_number)
        client.submit(project, "score_later", f"{run.id}-{last_case}", run.id)
    for going in (rounds.current(project), follow_up.current(project)):
        if going and going.is_complete:
            rounds.close(project, going.round.id)
    retraining.retrain_if_due(project)


def measure_new_cases(backlog: Backlog) -> None:
    """Measure the CT cases that need it. While a run wants the cores, each call takes only one batch."""
    while backlog.measure_batch():
        if any(run.status == "running" for run in backlog.project.database.read(runs.under_way)):
            return


def finish_interrupted(project: Project) -> None:
    """Finish what a process that died left undone, and delete the uploads and scans that have expired."""
    records.tidy(project)
    steps.queue_unfinished(project)
    marking.queue_uncut(project)
    if withdrawal.is_interrupted(project):
        withdrawal.finish(project)
    scan_files.erase_spent(project)
    staged_log.discard_abandoned(project)


def forget_old_jobs(project: Project) -> None:
    """Delete old jobs, and the replies that nobody waited for. A submitted task's job stays, so that it runs once."""
    before = (datetime.now(UTC) - KEEP_FINISHED).isoformat()
    with queue.client(project) as dbos:
        old = dbos.list_workflows(name=[queue.TRAIN, queue.CALL], completed_before=before, load_input=False, limit=5000)
        dbos.delete_workflows([job.workflow_id for job in old])
    for path in (project.folder / client.REPLIES).glob("*"):
        with suppress(FileNotFoundError):
            if time.time() - path.stat().st_mtime > 10 * client.WAIT_S:
                path.unlink()

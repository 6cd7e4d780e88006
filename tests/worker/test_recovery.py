import re
import sqlite3
import subprocess
import sys
import time
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from datetime import timedelta

import psutil
import pytest

from medssl import MedsslError
from medssl.jobs import client, queue
from medssl.learning.settings import RunSettings
from medssl.store import runs, workers
from medssl.store.workers import Worker
from medssl.worker import periodic, recovery
from medssl.worker.tasks import TASKS, import_job
from medssl.workflows.admin import moving
from medssl.workflows.importing import records, steps
from medssl.workflows.runs import reporting, runner, training
from support.commands import ARRAYS, ROOT
from support.importing import uploads
from support.processes import wait_until

QUICK = RunSettings(steps=5)
ENDLESS = RunSettings(steps=100_000)
CPU = Worker("a", "server", "cpu-0", "cpu", "CPU")


def row_of(project, run):
    with project.database.reading() as connection:
        return runs.get(connection, run.id)


def register(project, worker):
    with project.database.writing() as connection:
        workers.beat(connection, worker)


def claim(project, run, worker):
    with project.database.writing() as connection:
        return runs.claim(connection, run.id, worker.id)


def restart(project, worker):
    """Do what the next worker on the same device lock does first."""
    successor = replace(worker, id=f"{worker.id}+")
    with project.database.writing() as connection:
        workers.beat(connection, successor)
        recovery.deregister_dead(connection, by_silence=True)
    return successor


def test_runs_wait_for_the_only_gpu_worker_while_it_restarts_and_no_longer(labelled, monkeypatch):
    def queues():
        recovery.reconcile(labelled, CPU)
        return {job.queue_name for job in queue.unfinished(labelled, queue.TRAIN)}

    gpu = Worker("b", "lab", "gpu-1", "cuda:0", "Card")
    (labelled.folder / "workers").mkdir(exist_ok=True)
    with labelled.database.writing() as connection:
        for worker in (CPU, gpu):
            workers.beat(connection, worker)
            workers.leave_trace(connection, labelled.folder, worker)
    run = training.launch(labelled, QUICK)
    assert claim(labelled, run, gpu)
    recovery.leave(labelled, gpu)
    training.launch(labelled, replace(QUICK, device="cuda"))
    assert queues() == {queue.GPU_QUEUE}
    assert training.workload(labelled).waits_for_gpu(run)
    monkeypatch.setattr(workers, "GPU_RESTART_LIMIT", timedelta(0))
    assert queues() == {queue.GPU_QUEUE, queue.CPU_QUEUE}


@pytest.fixture
def start_worker(tmp_path):
    def start(project, host):
        command = [sys.executable, "-m", "support.other_machine", host, "worker", project.folder]
        output = stack.enter_context((tmp_path / f"{host}.log").open("w"))
        process = subprocess.Popen([*command, "--device", "cpu"], cwd=ROOT, stdout=output, stderr=output)
        stack.enter_context(process)
        stack.callback(process.kill)
        return process

    with ExitStack() as stack:
        yield start


@pytest.mark.processes
@pytest.mark.sqlite
def test_jobs_in_an_older_projects_queue_still_run_and_a_failure_gives_no_name_away(empty, start_worker, tmp_path):
    """The names are spelt out as version 0.3 stored them. Each task finds that its row has gone, and ends."""
    with queue.client(empty) as dbos:
        for workflow, name, *arguments in [
            ("train", "training", 7),
            ("start", "start@east", "import_job", 7, "importing"),
            ("start", "start@east", "cut_marks", 7),
            ("start", "start@east", "fail"),
        ]:
            dbos.enqueue({"workflow_name": workflow, "queue_name": name, "app_version": "1"}, *arguments)
        start_worker(empty, "east")
        wait_until(lambda: not queue.unfinished(empty, "train", "start"))
        assert [job.status for job in dbos.list_workflows()] == ["SUCCESS"] * 4
    printed = (tmp_path / "east.log").read_text()
    assert re.findall(r"The task (\w+) has ended", printed) == ["fail"]
    assert "Doe_Jane" not in printed


@pytest.mark.processes
def test_two_machines_share_the_runs_and_one_takes_over_the_others_work(
    labelled, postgres, new_database, start_worker, tmp_path
):
    project = moving.move(labelled.folder, new_database)
    # As after a server that died between the run's row and its job.
    with project.database.writing() as connection:
        first = runs.create(connection, ENDLESS.to_json(), "queued", runs.Position(90, 10**6))
    second = training.launch(project, replace(ENDLESS, seed=1))
    processes = {host: start_worker(project, host) for host in ("east", "west")}
    wait_until(lambda: all(row_of(project, run).progress.get("fraction") for run in (first, second)))
    workload = training.workload(project)
    assert {workload.worker_of(run).host for run in workload.runs} == {"east", "west"}

    (project.folder / "short.end").touch()
    client.submit(project, "hold", 1, "long")
    taken = project.folder / "long.taken"
    (doomed,) = wait_until(lambda: taken.exists() and taken.read_text().split())
    assert client.call(project, "hold", "short").notes["host"] == doomed
    with pytest.raises(MedsslError, match=r"failed unexpectedly \(KeyError\)"):
        client.call(project, "fail")
    assert postgres.password not in str([psutil.Process(each.pid).cmdline() for each in processes.values()])

    lost, kept = sorted(workload.runs, key=lambda run: workload.worker_of(run).host != doomed)
    training.cancel(project, kept.id)
    processes.pop(doomed).kill()
    ((survivor, process),) = processes.items()
    wait_until(lambda: row_of(project, lost).worker == kept.worker)
    wait_until(lambda: taken.read_text().split() == [doomed, survivor])
    assert [worker.host for worker in training.workload(project).workers] == [survivor]

    if sys.platform != "win32":
        process.terminate()
        assert process.wait() == 0
        workload = training.workload(project)
        assert (workload.workers, [(run.status, run.n_workers_lost) for run in workload.runs]) == ([], [("queued", 1)])
    printed = "".join(path.read_text() for path in tmp_path.glob("*.log"))
    assert [text in printed for text in ("trains on cpu", "will try again", postgres.password)] == [True, False, False]


def test_a_worker_that_wakes_after_its_run_has_passed_on_publishes_nothing(labelled):
    register(labelled, CPU)
    run = training.launch(labelled, QUICK)
    assert claim(labelled, run, CPU)
    assert not claim(labelled, run, replace(CPU, id="b"))
    successors = []

    def pass_on(_):
        successors.append(restart(labelled, CPU))
        assert reporting.published(labelled) is None
        assert claim(labelled, run, *successors)

    with pytest.raises(MedsslError):
        runner.execute(labelled, run.id, pass_on, worker=CPU)
    assert (row_of(labelled, run).status, row_of(labelled, run).result) == ("running", None)
    runner.execute(labelled, run.id, worker=successors[0])
    stages = sorted(path.name.partition("-")[0] for path in (labelled.folder / "runs" / "1").iterdir())
    assert (row_of(labelled, run).status, stages) == ("finished", ["final", "provisional"])


def test_a_run_that_keeps_killing_its_worker_ends_and_says_so(labelled):
    register(labelled, worker := CPU)
    run = training.launch(labelled, QUICK)
    for _ in range(3):
        assert claim(labelled, run, worker)
        worker = restart(labelled, worker)
    assert row_of(labelled, run).status == "failed"
    assert "worker died 3 times" in row_of(labelled, run).error


def test_an_import_that_keeps_killing_its_worker_says_so_before_dbos_gives_up_in_silence(unread, monkeypatch):
    monkeypatch.setattr(client, "submit", lambda *_: None)
    monkeypatch.setattr(import_job, "_import", lambda *_: sys.exit())
    job_id = steps.begin(unread, "labels", table=uploads(ARRAYS / "labels.csv"))
    # As often as DBOS starts a submitted task.
    for _ in range(1 + recovery.MAX_WORKERS_LOST):
        with suppress(SystemExit):
            TASKS["import_job"](unread, job_id, "importing")
    job = records.get(unread, job_id)
    assert job.status == "failed"
    assert "worker died twice" in job.outcome.error


@pytest.mark.sqlite
def test_a_job_that_was_taken_but_never_begun_is_replaced_once_and_later_forgotten(labelled, monkeypatch):
    def set_status(old, new):
        with closing(sqlite3.connect(labelled.folder / queue.QUEUE_FILE)) as connection, connection:
            connection.execute(
                "UPDATE workflow_status SET status = ?, executor_id = 'a', completed_at = ? WHERE status = ?",
                (new, None if new == "PENDING" else 1000 * int(time.time()), old),
            )

    def statuses():
        with queue.client(labelled) as dbos:
            return sorted(job.status for job in dbos.list_workflows())

    register(labelled, CPU)
    training.launch(labelled, QUICK)
    set_status("ENQUEUED", "PENDING")
    for _ in range(3):
        recovery.reconcile(labelled, CPU)
    assert statuses() == ["ENQUEUED", "PENDING"]

    set_status("PENDING", "ERROR")
    periodic.forget_old_jobs(labelled)
    assert statuses() == ["ENQUEUED", "ERROR"]
    monkeypatch.setattr(periodic, "KEEP_FINISHED", timedelta(seconds=-5))
    periodic.forget_old_jobs(labelled)
    assert statuses() == ["ENQUEUED"]


def test_silence_deregisters_a_worker_only_when_it_proves_something(labelled, monkeypatch):
    register(labelled, CPU)
    claim(labelled, run := training.launch(labelled, QUICK), CPU)
    monkeypatch.setattr(workers, "SILENCE_LIMIT", timedelta(0))
    for by_silence, status in ((False, "running"), (True, "queued")):
        with labelled.database.writing() as connection:
            recovery.deregister_dead(connection, by_silence=by_silence)
        assert row_of(labelled, run).status == status

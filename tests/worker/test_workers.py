import sqlite3
import subprocess
import sys
import time
from contextlib import ExitStack, closing
from dataclasses import replace
from datetime import timedelta
from types import SimpleNamespace

import psutil
import pytest
import torch

from medssl import MedsslError
from medssl.jobs import client, queue
from medssl.learning.settings import RunSettings
from medssl.store import runs, workers
from medssl.store.accounts.actors import Actor
from medssl.store.workers import Worker
from medssl.worker import periodic, recovery
from medssl.worker.devices import lock_device
from medssl.workflows.admin import moving
from medssl.workflows.runs import reporting, runner, training
from support.commands import ROOT

QUICK, ENDLESS = RunSettings(steps=5), RunSettings(steps=100_000)
CPU, GPU = Worker("a", "server", "cpu-0", "cpu", "CPU"), Worker("b", "lab", "gpu-1", "cuda:1", "A GPU")


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not (found := condition()):
        assert time.monotonic() < deadline, "It did not happen"
        time.sleep(0.05)
    return found


def row_of(project, run):
    with project.database.reading() as connection:
        return runs.get(connection, run.id)


def test_a_copy_of_the_folder_is_told_from_the_one_that_live_workers_use(empty, tmp_path):
    copy = tmp_path / "copy"
    for folder in (empty.folder, copy):
        (folder / "workers").mkdir(parents=True)
    (copy / workers.TRACE).write_text("2020-01-01T00:00:00")
    with empty.database.writing() as connection:
        assert not workers.is_a_copy(connection, copy)
        workers.beat(connection, CPU)
        workers.leave_trace(connection, empty.folder)
        assert [workers.is_a_copy(connection, folder) for folder in (empty.folder, copy)] == [False, True]


def enter(project, *some):
    with project.database.writing() as connection:
        for worker in some:
            workers.beat(connection, worker)


def claim(project, run, worker):
    with project.database.writing() as connection:
        return runs.claim(connection, run.id, worker.id)


def restart(project, worker):
    """What the next worker in the same seat does first."""
    successor = replace(worker, id=f"{worker.id}+")
    with project.database.writing() as connection:
        workers.beat(connection, successor)
        recovery.deregister_dead(connection, by_silence=True)
    return successor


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


def test_two_machines_share_the_runs_and_one_takes_over_the_others_work(
    labelled, postgres, new_database, start_worker, tmp_path
):
    project = moving.move(labelled.folder, new_database)
    # As after a server that died between the run's row and its job.
    with project.database.writing() as connection:
        first = runs.create(connection, ENDLESS.to_json(), "queued", 90, 10**6)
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
    enter(labelled, CPU)
    run = training.launch(labelled, QUICK)
    assert claim(labelled, run, CPU)
    assert not claim(labelled, run, GPU)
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
    enter(labelled, worker := CPU)
    run = training.launch(labelled, QUICK)
    for _ in range(3):
        assert claim(labelled, run, worker)
        worker = restart(labelled, worker)
    assert row_of(labelled, run).status == "failed"
    assert "worker died 3 times" in row_of(labelled, run).error


@pytest.mark.sqlite
def test_a_job_that_was_taken_but_never_begun_is_replaced_and_later_forgotten(labelled, monkeypatch):
    enter(labelled, CPU)
    training.launch(labelled, QUICK)
    with closing(sqlite3.connect(labelled.folder / queue.QUEUE_FILE)) as connection, connection:
        connection.execute("UPDATE workflow_status SET status = 'PENDING', executor_id = 'a', started_at_epoch_ms = 1")
    for _ in range(3):
        recovery.reconcile(labelled, CPU)

    def statuses():
        with queue.client(labelled) as queues:
            return sorted(job.status for job in queues.list_workflows())

    periodic.forget_old_jobs(labelled)
    assert statuses() == ["CANCELLED", "ENQUEUED"]
    monkeypatch.setattr(periodic, "KEEP_FINISHED", timedelta(seconds=-5))
    periodic.forget_old_jobs(labelled)
    assert statuses() == ["ENQUEUED"]


def test_silence_strikes_a_worker_off_only_when_it_proves_something(labelled, monkeypatch):
    enter(labelled, CPU)
    claim(labelled, run := training.launch(labelled, QUICK), CPU)
    monkeypatch.setattr(workers, "SILENCE_LIMIT", timedelta(0))
    for by_silence, status in ((False, "running"), (True, "queued")):
        with labelled.database.writing() as connection:
            recovery.deregister_dead(connection, by_silence=by_silence)
        assert row_of(labelled, run).status == status


@pytest.mark.parametrize(
    ("device", "alive", "on_gpu_worker"),
    [
        ("auto", [], False),
        ("auto", [CPU], False),
        ("auto", [CPU, GPU], True),
        ("cpu", [CPU, GPU], False),
        ("cpu", [GPU], True),
        ("cuda", [CPU], True),
    ],
)
def test_a_run_waits_for_the_kind_of_worker_that_suits_it(device, alive, on_gpu_worker):
    run = SimpleNamespace(settings={"device": device})
    assert queue.run_queue(run, alive) == (queue.GPU_QUEUE if on_gpu_worker else queue.CPU_QUEUE)


def test_each_of_two_pretended_gpus_gets_one_worker(empty, monkeypatch):
    cards = [SimpleNamespace(uuid=f"u{n}", name="Card", total_memory=2**33) for n in range(2)]
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: len(cards))
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda index: cards[index])
    with ExitStack() as seats:

        def seat(device, or_cpu=False):
            return seats.enter_context(lock_device(empty, device, or_cpu=or_cpu))

        assert [seat(name).device for name in ("auto", "cpu", "auto")] == ["cuda:0", "cpu", "cuda:1"]
        assert seat("auto", or_cpu=True).device == "cpu"
        # The second card, as CUDA_VISIBLE_DEVICES=1 shows it.
        del cards[0]
        for device, message in (("auto", "Every GPU"), ("cuda:0", "already has a worker"), ("cuda:1", "no device")):
            with pytest.raises(MedsslError, match=message):
                seat(device)
    with lock_device(empty, "auto", or_cpu=False) as worker:
        assert (worker.device, worker.device_name) == ("cuda:0", "Card, 8 GB")


def test_launching_takes_a_researcher_a_fit_worker_and_one_click(labelled):
    reader = replace(labelled, actor=Actor("ann", "reader"))
    for act in (lambda: training.launch(reader, QUICK), lambda: training.cancel(reader, 1)):
        with pytest.raises(MedsslError, match="needs the role 'researcher'"):
            act()
    enter(labelled, CPU)
    with pytest.raises(MedsslError, match="No worker has a GPU"):
        training.launch(labelled, replace(QUICK, device="cuda"))
    assert [training.launch(labelled, replace(QUICK, seed=seed)).id for seed in (0, 0, 1, 0)] == [1, 1, 2, 1]
    assert sorted(queue.arguments_of(job) for job in queue.unfinished(labelled, queue.TRAIN)) == [[1], [2]]

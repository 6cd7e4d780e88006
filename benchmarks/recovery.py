"""Two workers on PostgreSQL: how soon a killed one's run is training on the other, and how soon a task answers."""

import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from medssl.jobs import client
from medssl.learning.settings import MAX_STEPS, RunSettings
from medssl.store.project import Project
from medssl.workflows.runs import training
from support.discs import make_project
from support.postgres import running_postgres
from support.processes import wait_until

N_KILLS = 3
N_CALLS = 30


def call_ms(project: Project) -> str:
    """Time the round trip of a task that looks up a case and finds that it has no whole scan."""
    times = []
    for pause in np.random.default_rng(0).uniform(0, 0.1, N_CALLS + 1):
        time.sleep(pause)
        started = time.perf_counter()
        client.call(project, "copy_scan", 1)
        times.append(1000 * (time.perf_counter() - started))
    return f"median {np.median(times[1:]):.0f} ms, slowest of {N_CALLS} {max(times[1:]):.0f} ms"


def main() -> None:
    """Kill the training worker a few times, and print each wait."""
    with running_postgres() as server, tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        project = make_project(Path(scratch), server.new_database())
        processes: dict[str, subprocess.Popen] = {}

        def add_worker() -> None:
            command = [sys.executable, "-m", "medssl", "worker", str(project.folder), "--device", "cpu"]
            process = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE))
            stack.callback(process.kill)
            assert process.stdout
            process.stdout.readline()
            (new,) = {worker.id for worker in training.workload(project).workers} - set(processes)
            processes[new] = process

        def trainer() -> str | None:
            """Return the worker that has taken steps of the run."""
            run = training.latest_run(project)
            return run.worker if run and run.progress.get("fraction") else None

        add_worker()
        print(f"A task, with the worker idle: {call_ms(project)}")
        for kill in range(N_KILLS):
            run = training.launch(project, RunSettings(steps=MAX_STEPS, seed=kill))
            wait_until(trainer)
            if not kill:
                print(f"A task, with the worker training: {call_ms(project)}")
            add_worker()
            processes[doomed := str(trainer())].kill()
            started = time.perf_counter()
            wait_until(lambda: trainer() not in (None, doomed))
            print(
                f"Kill {kill + 1}: the run was training on the other worker {time.perf_counter() - started:.1f} s later"
            )
            training.cancel(project, run.id)


if __name__ == "__main__":
    main()

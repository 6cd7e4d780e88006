from dataclasses import replace
from types import SimpleNamespace

import pytest

from medssl import MedsslError
from medssl.jobs import queue
from medssl.learning.settings import RunSettings
from medssl.store import workers
from medssl.store.accounts.actors import Actor
from medssl.store.workers import Worker
from medssl.workflows.runs import training

QUICK = RunSettings(steps=5)
CPU = Worker("a", "server", "cpu-0", "cpu", "CPU")
GPU = Worker("b", "lab", "gpu-1", "cuda:1", "A GPU")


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
    assert queue.run_queue(run, alive, expects_gpu=GPU in alive) == (
        queue.GPU_QUEUE if on_gpu_worker else queue.CPU_QUEUE
    )


def test_launching_takes_a_researcher_a_fit_worker_and_one_click(labelled):
    reader = replace(labelled, actor=Actor("ann", "reader"))
    for act in (lambda: training.launch(reader, QUICK), lambda: training.cancel(reader, 1)):
        with pytest.raises(MedsslError, match="needs the role 'researcher'"):
            act()
    with labelled.database.writing() as connection:
        workers.beat(connection, CPU)
    with pytest.raises(MedsslError, match="No worker has a GPU"):
        training.launch(labelled, replace(QUICK, device="cuda"))
    assert [training.launch(labelled, replace(QUICK, seed=seed)).id for seed in (0, 0, 1, 0)] == [1, 1, 2, 1]
    assert sorted(queue.arguments_of(job) for job in queue.unfinished(labelled, queue.TRAIN)) == [[1], [2]]

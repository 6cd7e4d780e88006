"""Each fault ends the run with a plain explanation, and the last good model stays."""

import errno
import os

import numpy as np
import pytest
import torch

from medssl import MedsslError
from medssl.learning.settings import RunSettings
from medssl.learning.step import FoldTrainer
from medssl.store.database.transactions import DatabaseUnavailableError
from medssl.store.folder.results import ResultFolder
from medssl.workflows.admin import moving
from medssl.workflows.runs import reporting, runner, training
from support.commands import ARRAYS, medssl

QUICK = RunSettings(steps=5)


def fail_and_check(project, message, on_provisional=lambda _: None):
    def predictions():
        out = project.folder.parent / "p.csv"
        medssl("predict", project.folder, ARRAYS / "cases.csv", "--images", ARRAYS / "images.npz", "--out", out)
        return out.read_bytes()

    before, run = predictions(), training.begin_here(project, QUICK)
    with pytest.raises(MedsslError, match=message) as caught:
        runner.execute(project, run.id, on_provisional)
    assert (training.latest_run(project).status, training.latest_run(project).error) == ("failed", str(caught.value))
    assert reporting.published(project).report.run == 1
    assert predictions() == before
    assert all(path.name.startswith("provisional") for path in (project.folder / "runs" / "2").iterdir())


def pretend_the_gpu_is_full(_trainer):
    raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (lambda _: torch.empty(2**60, dtype=torch.uint8), "The run ran out of memory"),
        (lambda _: np.empty(2**60, np.uint8), "The run ran out of memory"),
        (pretend_the_gpu_is_full, "The GPU ran out of memory"),
    ],
)
def test_running_out_of_memory(trained, monkeypatch, step, message):
    monkeypatch.setattr(FoldTrainer, "step", step)
    fail_and_check(trained, message)


def test_a_loss_that_is_not_finite_in_the_second_stage(trained, monkeypatch):
    step = FoldTrainer.step

    def diverge(trainer):
        for weights in trainer.network.parameters():
            weights.data.fill_(torch.inf)
        step(trainer)

    fail_and_check(trained, "loss is no longer a number", lambda _: monkeypatch.setattr(FoldTrainer, "step", diverge))


def test_a_disk_that_fills_while_the_model_is_written(trained, monkeypatch):
    write = ResultFolder.write_arrays

    def write_until_full(folder, name, *arrays):
        if name == "model":
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        write(folder, name, *arrays)

    monkeypatch.setattr(ResultFolder, "write_arrays", write_until_full)
    fail_and_check(trained, "The disk that holds the project is full")


@pytest.mark.sqlite
def test_a_full_database_says_so_and_changes_nothing(labelled):
    def fill():
        with labelled.database.writing() as connection:
            connection.exec_driver_sql("PRAGMA max_page_count = 1")
            connection.exec_driver_sql("UPDATE cases SET scan = hex(randomblob(10000))")

    with pytest.raises(DatabaseUnavailableError, match="database is full"):
        fill()
    with labelled.database.reading() as connection:
        assert not connection.exec_driver_sql("SELECT count(scan) FROM cases").scalar()


def test_a_run_outlasts_a_restart_of_postgresql(labelled, postgres, new_database, monkeypatch):
    project = moving.move(labelled.folder, new_database)
    run = training.begin_here(project, QUICK)
    write_once = runner._Recorder._write_once
    refusals = []

    def down_at_the_first_try_to_finish(recorder, **values):
        if values.get("status") != "finished" or refusals:
            return write_once(recorder, **values)
        postgres.control("stop", "--mode=fast")
        try:
            return write_once(recorder, **values)
        except DatabaseUnavailableError as error:
            refusals.append(str(error))
            raise
        finally:
            postgres.control("start")

    monkeypatch.setattr(runner._Recorder, "_write_once", down_at_the_first_try_to_finish)
    runner.execute(project, run.id)
    assert refusals[0].startswith("Cannot reach the project's database")
    assert training.latest_run(project).status == "finished"

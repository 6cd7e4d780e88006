"""Kills a real server and its worker at random moments, while Chromium reads, an import runs and a model trains.

After every kill the project is opened afresh and checked.
"""

import random
import re
import subprocess
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil
from playwright.sync_api import Page

from medssl.learning.settings import RunSettings
from medssl.report.schema import Report
from medssl.store import cases, log, queue, runs
from medssl.store.folder import crops
from medssl.store.folder.results import ResultFolder
from medssl.store.project import Project
from medssl.workflows.accounts import team
from medssl.workflows.importing import steps
from medssl.workflows.runs import reporting, training
from support.discs import BATCH, class_of, make_project, write_batch
from support.processes import free_port, wait_until

READER = "simulated reader"
# Answers by the case on the screen, and reports each answer that the viewer shows as saved.
READ = """(viewer) => setInterval(() => {
  const saved = viewer.querySelector(".undo span").textContent.match(/^Undo (.+): /);
  if (saved && saved[1] !== window.lastSaved) window.confirmed((window.lastSaved = saved[1]));
  const number = viewer.querySelector(".case-id").textContent.split("-")[1];
  for (const key of [String((number % 2) + 1), "Enter"]) dispatchEvent(new KeyboardEvent("keydown", { key }));
}, 20)"""


def check(folder: Path, confirmed: set[str]) -> None:
    """Every confirmed label is there once, and every case and every result that shows is whole."""
    project = Project.open(folder)
    with project.database.reading() as connection:
        if not project.database.is_postgres:
            assert connection.exec_driver_sql("PRAGMA integrity_check").scalar() == "ok"
        events = log.everything(connection)
        everyone = cases.find(connection)
        states = queue.count_states(connection)
        every_run = runs.recent(connection, 1000)
    labels = [event for event in events if event.action == "labelled"]
    times = Counter(event.case_id for event in labels)
    assert confirmed <= set(times), "A confirmed label is lost"
    assert set(times.values()) == {1}, "A label is doubled"
    assert all(event.label == class_of(event.case_id) for event in labels), "A label is on the wrong case"
    assert (states["labelled"], states.total()) == (len(labels), len(everyone)), "The queue and the log disagree"
    assert set(Counter(case.case_id.partition("-")[0] for case in everyone).values()) == {BATCH}, "Half an import shows"
    voxels = crops.stored_voxels(project, everyone)
    assert sum(crop.size > 0 for crop in voxels) == len(everyone)
    for run in every_run:
        assert run.result or run.status != "finished"
        if run.result:
            result = ResultFolder(project, run.result)
            assert result.read_report(Report.model_validate_json).provisional == (run.status != "finished")
            assert all(result.read_arrays(name)[0] for name in ("cases", "model")[: 1 + (run.status == "finished")])
    reporting.published(project)
    project.database.engine.dispose()


class KillTrial:
    """One project, its reader's tab, and the tally of what the kills met."""

    def __init__(self, scratch: Path, page: Page, database: str, seed: int) -> None:
        self.project = make_project(scratch, database)
        self.page = page
        self.rng = random.Random(seed)
        self.incoming = scratch / "incoming"
        self.port = free_port()
        self.n_batches = 1
        self.confirmed: set[str] = set()
        self.tally: Counter[str] = Counter()
        team.add(self.project, READER, "admin")
        # Later runs keep to this one's cases, so that they stay short enough for a kill to meet their end.
        self.first_run = training.launch(self.project, RunSettings(steps=20))
        page.expose_function("confirmed", lambda case_id: self.confirmed.add(case_id))
        page.on("dialog", lambda dialog: dialog.accept())

    def run(self, n_kills: int) -> Counter[str]:
        """Make that many kills, let the project recover, and return the tally."""
        while (left := n_kills - self.tally["worker"] - self.tally["server"]) > 0:
            self.round(worker_first=left > 1 and (left == n_kills or self.rng.random() < 0.75))
        with self.serving():
            self.wait_for(lambda: not training.workload(self.project).runs and not self.imports("importing"))
        check(self.project.folder, self.confirmed)
        with self.project.database.reading() as connection:
            self.tally["cases"] = cases.last_number(connection)
            for run in runs.recent(connection, 1000):
                finals = list((self.project.folder / "runs" / str(run.id)).glob("final-*"))
                assert len(finals) == 1 if run.status == "finished" else "worker died" in str(run.error), run
                self.tally[f"runs {run.status}"] += 1
                self.tally["runs started again"] += run.n_workers_lost > 0
        self.tally["confirmed labels"] = len(self.confirmed)
        return self.tally

    def round(self, *, worker_first: bool) -> None:
        """Start the server, get reading, an import and a run under way, and kill it."""
        if not self.imports("previewing", "previewed"):
            table, images = write_batch(self.incoming, self.n_batches)
            steps.begin(self.project, "cases", table=table, images=images)
            self.n_batches += 1
        earlier = {worker.id for worker in training.workload(self.project).workers}
        with self.serving() as (server, link):
            self.page.goto(link, wait_until="commit")
            self.page.goto(f"http://127.0.0.1:{self.port}/read")
            self.page.locator(".case-id:not(:empty)").wait_for(timeout=120_000)
            self.wait_for(lambda: {worker.id for worker in training.workload(self.project).workers} - earlier)
            self.wait_for(lambda: not self.imports("previewing"))
            # A worker's first run spends seconds on imports, where a kill would prove little.
            self.wait_for(lambda: any(run.progress.get("fraction") for run in self.keep_runs_coming()))
            n_before = len(self.confirmed)
            self.page.locator(".viewer").evaluate(READ)
            self.wait_for(lambda: len(self.confirmed) > n_before + 1)
            self.pause(3)
            for job in self.imports("previewed"):
                steps.confirm(self.project, job)
            self.pause(0.7)
            (worker,) = server.children()
            if worker_first:
                self.kill("worker", worker)
                self.pause(0.3)
            self.kill("server", server)
        # Or the tab would reload itself once the server is back. It keeps its unconfirmed answer, and sends it again.
        self.page.goto("about:blank")

    def kill(self, name: str, process: psutil.Process) -> None:
        """Kill a process, note what it was doing, and check the project."""
        running = [run for run in training.workload(self.project).runs if run.status == "running"]
        self.tally[name] += 1
        self.tally["with a run unfinished"] += bool(running)
        self.tally["after its provisional result"] += any(run.result for run in running)
        self.tally["with an import unfinished"] += bool(self.imports("importing"))
        process.kill()
        # Lets the tab report what it saw last.
        self.page.wait_for_timeout(100)
        check(self.project.folder, self.confirmed.copy())

    @contextmanager
    def serving(self) -> Iterator[tuple[psutil.Process, str]]:
        """However the server ends, nothing that it started may outlive it."""
        command = [sys.executable, "-m", "medssl", "serve", str(self.project.folder), "--reader", READER]
        with psutil.Popen([*command, "--port", str(self.port)], stdout=subprocess.PIPE, text=True) as server:
            try:
                yield server, next(found[0] for line in server.stdout if (found := re.search(r"http\S+=\S+", line)))
            finally:
                if server.poll() is None:
                    server.terminate()
            # The pipe closes only when the last process that inherited it has ended.
            server.communicate(timeout=20)

    def imports(self, *statuses: str) -> list[int]:
        """Return the ids of the imports that have one of these statuses."""
        return [job.id for job in steps.own_jobs(self.project) if job.status in statuses]

    def keep_runs_coming(self) -> list[runs.Run]:
        """Queue a run if fewer than two are under way, and return those that were."""
        if len(under_way := training.workload(self.project).runs) < 2:
            training.launch(self.project, RunSettings(steps=20, seed=self.rng.randrange(2**32)), like=self.first_run)
        return under_way

    def pause(self, longest_s: float) -> None:
        """Wait for a random time, with runs queued."""
        self.keep_runs_coming()
        self.page.wait_for_timeout(1000 * self.rng.uniform(0, longest_s))

    def wait_for(self, condition: Callable[[], object]) -> None:
        """Wait for a condition, while the tab goes on reporting its answers."""
        wait_until(condition, lambda seconds: self.page.wait_for_timeout(1000 * seconds))

"""Many simulated readers at once on the real server: how long an answer takes, and whether any is lost."""

import argparse
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import islice
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import psutil

from medssl.imaging.crop import Crop
from medssl.imaging.phantom.nodule import CLASSES, SPACING_MM, make_phantom
from medssl.store.project import Project
from medssl.workflows.importing.case_import import Incoming, add_cases
from support.concurrent_readers import discrepancies, read_together
from support.postgres import running_postgres
from support.tab import Tab, cookie_from

WORKER_START_S = 20


def make_project(folder: Path, n_cases: int, database: str) -> Project:
    """Return a project of unlabelled cases that repeat a few phantoms."""
    project = Project.create(folder, CLASSES, database=database)
    rng = np.random.default_rng(0)
    crops = [Crop.plain(make_phantom(kind, rng).voxels[..., None], SPACING_MM[::-1]) for kind in range(len(CLASSES))]
    add_cases(project, (Incoming(f"case-{number}", None, crops[number % len(crops)]) for number in range(n_cases)))
    return project


@contextmanager
def serving(project: Project, n_readers: int) -> Iterator[tuple[psutil.Process, list[str]]]:
    """Run the server, and yield it with each reader's sign-in link."""
    readers = [f"--reader=reader {number}" for number in range(n_readers)]
    command = [sys.executable, "-m", "medssl", "serve", str(project.folder), *readers]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            links = (link[0] for line in server.stdout or () if (link := re.search(r"http://\S+token=\S+", line)))
            yield psutil.Process(server.pid), list(islice(links, n_readers))
        finally:
            server.terminate()


def measure(project: Project, n_readers: int, every_s: float, seconds: float) -> int:
    """Print the waits, and return how many answers were lost, doubled or misplaced."""
    rng = np.random.default_rng(0)
    given = []
    with serving(project, n_readers) as (server, links):
        tabs = [Tab(urlsplit(link).port or 0, cookie_from(link)).open("read") for link in links]
        # The worker imports torch as it starts, which is not what a working day looks like.
        time.sleep(max(0, server.create_time() + WORKER_START_S - time.time()))
        trials = {
            f"each every {every_s:g} s": (rng.uniform(0, every_s, n_readers).tolist(), round(seconds / every_s)),
            "all in the same instant": ([0.0] * n_readers, 1),
        }
        for title, (starts_s, count) in trials.items():
            cpu_s = sum(server.cpu_times()[:2])
            given += (new := read_together(tabs, starts_s, every_s=every_s, count=count))
            cpu_ms = 1000 * (sum(server.cpu_times()[:2]) - cpu_s) / len(new)
            median, high, worst = 1000 * np.percentile([each.wait_s for each in new], [50, 95, 100])
            print(
                f"{n_readers} readers, {title}: {len(new)} answers, median {median:.0f} ms, 95th {high:.0f} ms, "
                f"worst {worst:.0f} ms; server CPU {cpu_ms:.0f} ms each"
            )
        print(f"Server memory: {server.memory_info().rss / 2**20:.0f} MB")
    print(f"Lost, doubled or misplaced: {(wrong := discrepancies(project, given))} of {len(given)}")
    return wrong


def main() -> None:
    """Measure, and exit with a failure if any answer went wrong."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--readers", type=int, default=50)
    parser.add_argument("--every", type=float, default=5, help="Seconds between one reader's answers.")
    parser.add_argument("--seconds", type=float, default=45)
    parser.add_argument("--cases", type=int, default=5000)
    parser.add_argument(
        "--postgres", action="store_true", help="Start a PostgreSQL server, and use it instead of SQLite."
    )
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, ExitStack() as started:
        database = started.enter_context(running_postgres(durable=True)).new_database() if options.postgres else ""
        project = make_project(Path(folder) / "project", options.cases, database)
        sys.exit(bool(measure(project, options.readers, options.every, options.seconds)))


if __name__ == "__main__":
    main()

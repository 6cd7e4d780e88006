"""Many simulated readers at once on the real server's socket: how long an answer takes, and whether any is lost."""

import argparse
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import psutil
import sqlalchemy as sa

from medssl.imaging.crop import Crop
from medssl.imaging.phantom.nodule import CLASSES, SPACING_MM, make_phantom
from medssl.store.project import Project
from medssl.store.schema.cases import cases
from medssl.store.schema.reading import events
from medssl.workflows.importing.case_import import Incoming, add_cases
from support.postgres import running_postgres
from support.tab import Tab, cookie_from

WORKER_START_S = 20


@dataclass(frozen=True)
class Given:
    """A confirmed answer. `wait_s` runs from when it was due, so a slow answer also counts against the next."""

    reader: str
    case_id: str
    label: str
    wait_s: float


def read_together(tabs: Sequence[Tab], starts_s: Sequence[float], *, every_s: float, count: int) -> list[Given]:
    """Each tab answers `count` cases on a fixed timetable."""
    begun = time.perf_counter() + 0.2

    def read(tab: Tab, start_s: float) -> list[Given]:
        given = []
        for turn, label in enumerate(islice(cycle(CLASSES), count)):
            due = begun + start_s + turn * every_s
            time.sleep(max(0, due - time.perf_counter()))
            given.append(Given(tab.viewer["reader"], tab.answer(label), label, time.perf_counter() - due))
        return given

    with ThreadPoolExecutor(len(tabs)) as threads:
        return [each for own in threads.map(read, tabs, starts_s) for each in own]


def discrepancies(project: Project, given: Sequence[Given]) -> int:
    """Confirmed answers that the log lacks, and logged ones that nobody gave or that it has twice."""
    query = sa.select(events.c.reader, cases.c.case_id, events.c.label).join(cases).where(events.c.action == "labelled")
    with project.database.reading() as connection:
        logged = Counter(map(tuple, connection.execute(query)))
    logged.subtract((each.reader, each.case_id, each.label) for each in given)
    return sum(map(abs, logged.values()))


def make_project(folder: Path, n_cases: int, database: str) -> Project:
    project, rng = Project.create(folder, CLASSES, database=database), np.random.default_rng(0)
    crops = [Crop.plain(make_phantom(kind, rng).voxels[..., None], SPACING_MM[::-1]) for kind in range(len(CLASSES))]
    add_cases(project, (Incoming(f"case-{number}", None, crops[number % len(crops)]) for number in range(n_cases)))
    return project


@contextmanager
def serving(project: Project, n_readers: int) -> Iterator[tuple[psutil.Process, list[str]]]:
    readers = [f"--reader=reader {number}" for number in range(n_readers)]
    command = [sys.executable, "-m", "medssl", "serve", str(project.folder), *readers]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            links = (link[0] for line in server.stdout or () if (link := re.search(r"http://\S+token=\S+", line)))
            yield psutil.Process(server.pid), list(islice(links, n_readers))
        finally:
            server.terminate()


def measure(project: Project, n_readers: int, every_s: float, seconds: float) -> int:
    rng, given = np.random.default_rng(0), []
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

"""Time and peak memory of large imports, and the longest that a reader's answer waits during each."""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import psutil
from numpy.typing import NDArray
from PIL import Image

from medssl.imaging.crop import Crop
from medssl.imaging.phantom.nodule import SPACING_MM, make_phantom
from medssl.store.project import Project
from medssl.tables import write_table
from medssl.workflows.importing import records, steps
from medssl.workflows.importing.case_import import Incoming, add_cases
from medssl.workflows.reading import reading
from medssl.workflows.reading.answers import Answer
from support.postgres import running_postgres
from support.processes import cost_of

CLASSES = ("1", "2", "3", "4", "5")
SOURCES = ("npy", "npz", "compressed", "volumes", "pictures", "job", "tables")
N_PHANTOMS = 20
# The reader has these cases to read before any is imported.
N_FIRST_CASES = 2000
BETWEEN_ANSWERS_S = 0.1
SLICES_PER_VOLUME = 20
N_RATERS = 10
RATED = 0.942

_OPEN = "import sys, pathlib; from medssl.store.project import Project; p = Project.open(pathlib.Path(sys.argv[1])); "
RUN_JOB = _OPEN + "from medssl.worker.tasks.import_job import run_import; run_import(p, int(sys.argv[2]), sys.argv[3])"
RELABEL = _OPEN + "from medssl.workflows.admin.study import change_settings; change_settings(p, classes=[*'13524'])"


def longest_wait(project: Project, is_running: Callable[[], bool]) -> float:
    """Answer ten cases a second as a simulated reader, and return the most seconds from an answer to the next case."""
    session = reading.ReaderSession("reader", "tab")
    showing = reading.begin(project, session).showing
    longest = 0.0
    while is_running():
        assert showing, "The reader has run out of cases."
        time.sleep(BETWEEN_ANSWERS_S)
        started = time.perf_counter()
        answer = Answer(operation=showing.id, case=showing.case.id, label=CLASSES[0], seconds=9)
        showing = reading.submit(project, session, answer).showing
        longest = max(longest, time.perf_counter() - started)
    return longest


def measure(title: str, project: Project, *arguments: object) -> None:
    """Run Python with these arguments while a reader answers, and print a row."""
    line = [sys.executable, *map(str, arguments)]
    with psutil.Popen(line, stdout=subprocess.DEVNULL) as process, ThreadPoolExecutor(1) as thread:
        wait = thread.submit(longest_wait, project, lambda: process.returncode is None)
        cost = cost_of(process)
    if process.returncode:
        sys.exit(f"{title} failed.")
    print(f"{title:46}{cost}   longest wait {wait.result():.2f} s", flush=True)


def command(title: str, project: Project, name: str, *arguments: object) -> None:
    """Measure one of medssl's commands."""
    measure(title, project, "-m", "medssl", name, project.folder, *arguments)


def phantoms(n_cases: int, n_slices: int) -> NDArray:
    """Return a few phantoms repeated, each copy with its number written into two voxels."""
    rng = np.random.default_rng(0)
    volumes = np.stack([make_phantom(number % 3, rng).voxels for number in range(N_PHANTOMS)])
    first = (volumes.shape[1] - n_slices) // 2
    images = volumes[:, first : first + n_slices][np.arange(n_cases) % N_PHANTOMS]
    images[:, 0, 0, 0], images[:, 0, 0, 1] = np.divmod(np.arange(n_cases), 1000)
    return images


@dataclass(frozen=True)
class Bench:
    """The place and the size of the measurements. `new_database` gives each project's `database` setting."""

    scratch: Path
    n_cases: int
    new_database: Callable[[], str]

    @contextmanager
    def project(self, first: Crop) -> Iterator[Project]:
        """Yield a new project with a few cases like `first`, in which every reader reads every case."""
        settings = {"readers_per_case": "all", "ordered": True, "import_roots": [str(self.scratch / "input")]}
        project = Project.create(self.scratch / "project", CLASSES, database=self.new_database(), **settings)
        with closing(project.database):
            add_cases(project, (Incoming(f"first-{number}", None, first) for number in range(N_FIRST_CASES)))
            yield project
        shutil.rmtree(project.folder)

    def arrays(self, source: str) -> None:
        """Import CT from an array, a tenth of it with labels. `tables` goes on to the other kinds of import."""
        n_cases = self.n_cases // 5 if source == "volumes" else self.n_cases
        images = phantoms(n_cases, SLICES_PER_VOLUME if source == "volumes" else 1)
        first = Crop.plain(images[0, ..., None].copy())
        save = {"npz": np.savez, "compressed": np.savez_compressed}.get(source)
        array = self.scratch / "input" / ("images.npz" if save else "images.npy")
        (save or np.save)(array, images)
        del images
        header = ["case_id", "patient_id", "scanner", "slice_spacing_mm", "pixel_spacing_mm", "label"]
        rows = ((n, n * 2 // 3, "ABC"[n % 3], *SPACING_MM[:2], "" if n % 10 else "1") for n in range(n_cases))
        write_table(table := array.with_name("cases.csv"), header, rows)
        with self.project(first) as project:
            if source == "job":
                self._job(project, table, array)
                return
            what = {"volumes": "volumes, .npy", "compressed": "slices, compressed .npz", "npz": "slices, .npz"}
            title = f"import, {n_cases:,} {what.get(source, 'slices, .npy')}"
            command(title, project, "import", table, "--images", array, "--keep", "scanner")
            if source == "tables":
                self._tables(project)

    def pictures(self) -> None:
        """Import PNG files from a folder for each class, so that every case comes with a label."""
        pictures = np.random.default_rng(0).integers(0, 255, (1000, 28, 28, 3), np.uint8)
        top = self.scratch / "input"
        for number, picture in enumerate(pictures):
            first = top / CLASSES[number % len(CLASSES)] / f"{number}.png"
            first.parent.mkdir(exist_ok=True)
            Image.fromarray(picture).save(first)
            for copy in range(number + len(pictures), self.n_cases, len(pictures)):
                first.with_stem(str(copy)).hardlink_to(first)
        with self.project(Crop.plain(pictures[:1])) as project:
            command(f"import, {self.n_cases:,} labelled PNG files", project, "import", top)

    def _job(self, project: Project, table: Path, array: Path) -> None:
        measure("A worker's code, with no job", project, "-c", "import medssl.worker.tasks.import_job")
        job = steps.begin(project, "cases", table=table, images=array)
        measure("The Import page's preview", project, "-c", RUN_JOB, project.folder, job, "previewing")
        steps.confirm(project, job, ["scanner"])
        measure(f"Its job, {self.n_cases:,} slices", project, "-c", RUN_JOB, project.folder, job, "importing")
        assert records.get(project, job).outcome.n_added == self.n_cases

    def _tables(self, project: Project) -> None:
        rng = np.random.default_rng(0)
        table = self.scratch / "input" / "table.csv"
        numbers = range(self.n_cases)
        pairs = rng.permutation(self.n_cases * N_RATERS)[: round(RATED * self.n_cases * N_RATERS)].tolist()
        labels = zip(pairs, rng.choice(CLASSES, len(pairs)).tolist(), strict=True)
        rows = ((pair // N_RATERS, f"Simulated rater {pair % N_RATERS}", label) for pair, label in labels)
        write_table(table, ["case_id", "reader", "label"], rows)
        command(f"import-labels, {len(pairs):,} labels", project, "import-labels", table)
        command("The same labels again", project, "import-labels", table)
        measure("Relabelling, with the classes in a new order", project, "-c", RELABEL, project.folder)
        outcomes = ((n, "benign" if n % 4 else "malignant", "biopsy", f"2024-01-{n % 28 + 1:02}") for n in numbers)
        write_table(table, ["case_id", "outcome", "source", "date"], outcomes)
        command(f"import-outcomes, {self.n_cases:,} rows", project, "import-outcomes", table)
        write_table(table, ["case_id", "age", "risk"], ((n, 50 + n % 30, round(rng.random(), 4)) for n in numbers))
        command(f"import-columns, {self.n_cases:,} rows", project, "import-columns", table, "--keep", "age,risk")


def main() -> None:
    """Print a row for each import."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=100_000, help="There are 9.42 times as many labels.")
    parser.add_argument("--postgres", action="store_true", help="Keep the tables on a new PostgreSQL server.")
    parser.add_argument("--only", choices=SOURCES, action="append", help="`tables` is .npy and all that follows.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, ExitStack() as servers:
        new_database = servers.enter_context(running_postgres()).new_database if options.postgres else lambda: ""
        bench = Bench(Path(name), options.cases, new_database)
        for source in options.only or SOURCES[1:]:
            (bench.scratch / "input").mkdir()
            if source == "pictures":
                bench.pictures()
            else:
                bench.arrays(source)
            shutil.rmtree(bench.scratch / "input")


if __name__ == "__main__":
    main()

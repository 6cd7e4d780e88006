"""Time and peak memory of each command, Python call and page, on synthetic projects of growing size."""

import argparse
import getpass
import shutil
import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import psutil
import sqlalchemy as sa
from numpy.typing import NDArray
from playwright.sync_api import Page, sync_playwright

import medssl
from medssl.imaging.phantom.nodule import CLASSES, SPACING_MM, make_phantom
from medssl.store import log
from medssl.store.project import Project
from medssl.store.schema import queue
from support.processes import running, worker_of
from support.screens import go
from support.simulation.worlds import World, simulate

SIZES = {2: (1_000, 10_000, 100_000), 3: (200, 2_000, 20_000)}
N_PHANTOMS = 60
VOLUME_SHAPE = (20, 48, 48)
# Simulated readers are shown this fraction of the pool, and answer each class with these chances.
SHOWN = 0.4
ANSWERED = np.array([0.3, 0.5, 0.9])
READ_TWICE = 0.1
READERS = (getpass.getuser(), "second reader", "third reader")
PAGES = (
    "Read",
    "Browse",
    "History",
    "Agreement",
    "Train",
    "Bias",
    "Predictions",
    "Runs",
    "Import",
    "Export",
    "Overview",
)
# From the next click on a link until the script has ended and its charts, tables and viewer are drawn.
TIME_NEXT_PAGE = """() => {
  const app = document.querySelector("[data-testid=stApp]"), frame = () => new Promise(requestAnimationFrame);
  const waiting = "[data-testid=stSkeleton], [data-testid=stPlotlyChart]:not(:has(svg))";
  window.seconds = null;
  const time = async ({ target, timeStamp }) => {
    if (!target.closest("a")) return;
    removeEventListener("click", time, true);
    await new Promise((done) => new MutationObserver(done).observe(app, { attributes: true }));
    while (app.dataset.testScriptState !== "notRunning" || document.querySelector(waiting)) await frame();
    await frame();
    window.seconds = (performance.now() - timeStamp) / 1000;
  };
  addEventListener("click", time, true);
}"""

Table = dict[str, str]


def command(*arguments: object) -> str:
    """Time a command in a process of its own, so that Python's start and every import count."""
    started = time.perf_counter()
    peak = 0
    provisional = ""
    with tempfile.TemporaryFile("w+") as errors:
        process = psutil.Popen(
            [sys.executable, "-m", "medssl", *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=errors
        )
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, sum(each.memory_info().rss for each in [process, *process.children(True)]))
            if arguments[0] == "train" and not provisional and any(Path(str(arguments[1])).glob("runs/*/*/cases.*")):
                provisional = f" (provisional {time.perf_counter() - started:.1f} s)"
            time.sleep(0.03)
        errors.seek(0)
        if process.returncode:
            sys.exit(f"{arguments[0]} failed: {errors.read()}")
    return f"{time.perf_counter() - started:.1f} s{provisional}, {peak / 2**20:,.0f} MB"


def call(function: Callable[[], object]) -> str:
    """Time a function, and then run it again for the peak of what Python and NumPy allocate."""
    started = time.perf_counter()
    function()
    seconds = time.perf_counter() - started
    tracemalloc.start()
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"{seconds:.2f} s, {peak / 2**20:,.0f} MB"


def phantoms(dims: int, n_cases: int, rng: np.random.Generator) -> tuple[NDArray, NDArray]:
    """Return images and their classes: a few phantoms repeated, each copy with its own noise."""
    kinds = np.arange(N_PHANTOMS) % len(CLASSES)
    volumes = np.stack([make_phantom(kind, rng).voxels for kind in kinds.tolist()])
    shape = VOLUME_SHAPE if dims == 3 else (1, *volumes.shape[2:])
    middle = [
        slice((whole - part) // 2, (whole + part) // 2) for whole, part in zip(volumes.shape[1:], shape, strict=True)
    ]
    chosen = rng.integers(N_PHANTOMS, size=n_cases)
    images = volumes[(slice(None), *middle)][chosen]
    for image in images:
        image += rng.integers(-20, 20, image.shape, np.int16)
    return images if dims == 3 else images[:, 0], kinds[chosen]


def read_by_simulation(project: Project, truth: NDArray, rng: np.random.Generator) -> None:
    """Log the answers and skips of simulated readers, in the order of the queue."""
    with project.database.writing() as connection:
        order = connection.scalars(sa.select(queue.c.case).order_by(queue.c.place)).all()
        events = []
        for case in order[: round(SHOWN * len(order))]:
            for reader in rng.permutation(READERS)[: 1 + (rng.random() < READ_TWICE)].tolist():
                label = CLASSES[truth[case - 1] if rng.random() < 0.95 else rng.integers(len(CLASSES))]
                name = f"{case} {reader}"
                whose: dict[str, Any] = {"case": case, "reader": reader, "route": "queue"}
                skip: dict[str, Any] = {"action": "skipped", "reason": "Not sure"}
                decision = {"action": "labelled", "label": label} if rng.random() < ANSWERED[truth[case - 1]] else skip
                events += [
                    log.Event(operation=name, action="shown", **whose),
                    log.Event(operation=f"{name}!", **whose, **decision),
                ]
        log.append(connection, events)


def commands(scratch: Path, images: NDArray, truth: NDArray, rng: np.random.Generator) -> Table:
    """Build a project with the commands, and return what each one cost."""
    project = scratch / "project"
    table = scratch / "cases.csv"
    arrays = scratch / "images.npy"
    numbers = np.arange(len(truth))
    columns = {"case_id": numbers, "patient_id": numbers * 2 // 3, "scanner": rng.choice(list("ABC"), len(numbers))}
    pd.DataFrame(columns | {"pixel_spacing_mm": SPACING_MM[1], "slice_spacing_mm": SPACING_MM[0]}).to_csv(
        table, index=False
    )
    np.save(arrays, images)
    found = {
        "init": command("init", project, "--classes", ",".join(CLASSES)),
        "import": command("import", project, table, "--images", arrays, "--keep", "scanner"),
    }
    read_by_simulation(Project.open(project), truth, rng)
    pd.DataFrame({"case_id": numbers, "label": np.array(CLASSES)[truth]})[::20].to_csv(scratch / "labels.csv")
    exports = [f"--{each}={scratch / each}.csv" for each in ("log", "predictions")]
    steps = {
        "import-labels": ("import-labels", project, scratch / "labels.csv"),
        "train": ("train", project),
        "report": ("report", project),
        "report --html": ("report", project, "--html", scratch / "report.html"),
        "predict": ("predict", project, table, "--images", arrays, "--out", scratch / "p.csv"),
        "export --log --predictions": ("export", project, *exports),
        "agreement": ("agreement", project),
        "backup": ("backup", project, scratch / "backup"),
        "restore": ("restore", scratch / "backup", scratch / "restored"),
    }
    found |= {name: command(*arguments) for name, arguments in steps.items()}
    return {f"`{name}`": cell for name, cell in found.items()}


def calls(images: NDArray, truth: NDArray, rng: np.random.Generator) -> Table:
    """Return what each Python call cost."""
    sample = simulate(World(n_cases=len(truth)), rng)
    y = np.where(rng.random(len(truth)) < SHOWN * ANSWERED[truth], truth, -1)
    found = {"`estimate_mechanism`, with both tests": call(sample.estimate)}
    started = time.perf_counter()
    model = medssl.MNARClassifier()
    grids = medssl.ct_grids(images, SPACING_MM[1], SPACING_MM[0])
    marks = [started, time.perf_counter()]
    for step in (lambda: model.fit(grids, y), lambda: model.predict_proba(grids)):
        step()
        marks.append(time.perf_counter())
    names = ("`ct_grids`", "`MNARClassifier.fit`", "`predict_proba`")
    return found | {name: f"{seconds:.1f} s" for name, seconds in zip(names, np.diff(marks), strict=True)}


def visit(page: Page, name: str) -> float:
    """Return the seconds from a click on a link until its page is drawn."""
    page.evaluate(TIME_NEXT_PAGE)
    go(page, name)
    seconds: float = page.wait_for_function("window.seconds", polling=100).json_value()
    if page.get_by_test_id("stException").count():
        sys.exit(f"The {name} page failed.")
    return seconds


def pages(project: Path) -> Table:
    """Return each page's median over three visits, after one that loads its code in the browser and the server."""
    with sync_playwright() as playwright:
        page: Page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        started = time.perf_counter()
        with running("medssl", "serve", project, project=project) as (server, link):
            page.goto(link)
            page.get_by_text("Never shown").wait_for()
            found = {"`serve` to the first page": f"{time.perf_counter() - started:.1f} s"}
            # The worker loads torch when it starts, on the same cores.
            while worker_of(server).cpu_percent(interval=1) > 25:
                pass
            first, *later = [[visit(page, name) for name in PAGES] for _ in range(4)]
            for name, cold, warm in zip(PAGES, first, np.median(later, axis=0), strict=True):
                found[f"{name} page (first visit)"] = f"{warm:.2f} s ({cold:.2f})"
            return found | {"Server's memory": f"{server.memory_info().rss / 2**20:,.0f} MB"}


def main() -> None:
    """Print a table for each size of project."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dims", type=int, choices=SIZES, action="append")
    parser.add_argument("--cases", type=int, action="append", help="In place of the usual sizes.")
    parser.add_argument("--no-calls", action="store_true", help="Leave out the Python calls, which train again.")
    parser.add_argument("--keep", type=Path, help="A new folder in which to leave the last project.")
    options = parser.parse_args()
    print("`--help`:", command("--help"))
    for dims in options.dims or SIZES:
        for n_cases in options.cases or SIZES[dims]:
            rng = np.random.default_rng(n_cases)
            images, truth = phantoms(dims, n_cases, rng)
            with tempfile.TemporaryDirectory() as name:
                found = commands(Path(name), images, truth, rng)
                if options.keep:
                    shutil.rmtree(options.keep / "project", ignore_errors=True)
                    shutil.copytree(Path(name) / "project", options.keep / "project")
                found |= pages(Path(name) / "project") | ({} if options.no_calls else calls(images, truth, rng))
            print(
                f"\n{dims}D, {n_cases:,} cases",
                *(f"  {row:40}{cell}" for row, cell in found.items()),
                sep="\n",
                flush=True,
            )


if __name__ == "__main__":
    main()

"""What a person waits for in Chromium, beside Streamlit's own widgets, and the server's memory in a long sitting."""

import argparse
import logging
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import psutil
from numpy.typing import NDArray
from playwright.sync_api import Page, sync_playwright

from medssl.imaging.crop import Crop
from medssl.imaging.phantom.nodule import CLASSES, SPACING_MM, make_phantom
from medssl.imaging.slice_codec import compress_slice
from medssl.learning.settings import RunSettings
from medssl.store.project import Project
from medssl.workflows.cases.measurements import count_unmeasured
from medssl.workflows.importing.case_import import Incoming, add_cases
from medssl.workflows.runs import training
from support.forms import FORM_STUDY
from support.page_timing import ANSWER, FORM_ANSWER, SKIP, TIMED, VIEWER, visit
from support.processes import running, wait_until
from support.slow_link import slow_link

# How long the simulated reader looks at a case, which is all the time that there is to fetch the next one ahead.
QUICK_READ_S = 0.2
LARGE_READ_S = 2
LARGE_SIDE = 128
MBIT_PER_S = 20
ROUND_TRIP_MS = 40
ROW = "{:<60}{:>8}{:>8}{:>12}{:>14}"
HEADING = ROW.format("In ms", "Median", "95th", "Server CPU", "Chromium CPU")

# Reading a pixel back forces the drawing to finish, without the wait for the screen's next frame.
SLICE = TIMED % "press(step); finish();"
WINDOW = TIMED % 'press(window.up ? "t" : "l"); finish();'
STOCK_ANSWER = TIMED % 'root.querySelector(".stButton button").click(); await replaced(3); await painted();'
STOCK_SLICE = TIMED % 'press(step, root.querySelector("input[type=range]")); await replaced(1); await painted();'


@dataclass(frozen=True)
class Timer:
    """Times scripts in a page of this server, and prints a row of the table for each."""

    page: Page
    server: psutil.Process

    def repeat(self, selector: str, script: str, title: str, count: int = 100, pause_s: float = QUICK_READ_S) -> None:
        """Run a timed script again and again, each time after a pause in which a reader would look at the case."""
        times: list[float] = []
        before = self._cpu_s()
        for _ in range(count):
            # The pause must not line up with the screen's frames.
            time.sleep(pause_s and pause_s + len(times) % 17 / 1000)
            times.append(self.page.locator(selector).evaluate(script))
        figures = *np.percentile(times, [50, 95]), *(1000 * (self._cpu_s() - before) / count)
        print(ROW.format(title, *(f"{each:.0f}" for each in figures)), flush=True)

    def _cpu_s(self) -> NDArray:
        """Return the CPU time that the server has used, and that of all Chromium's processes."""
        assert self.page.context.browser
        processes = self.page.context.browser.new_browser_cdp_session().send("SystemInfo.getProcessInfo")["processInfo"]
        return np.array([sum(self.server.cpu_times()[:2]), sum(each["cpuTime"] for each in processes)])


def long_sitting(page: Page, server: psutil.Process) -> None:
    """Print the server's memory over 2,000 skipped cases."""
    sizes = []
    for count in range(2001):
        if count % 500 == 0:
            sizes.append(f"{server.memory_info().rss / 2**20:.0f}")
        if page.locator(".viewer.empty").count():
            page.get_by_role("button", name="Read the skipped cases again").click()
            page.locator(".viewer:not(.empty)").wait_for()
        page.locator(VIEWER).evaluate(SKIP)
    print(f"Server memory at every 500 of 2,000 answers: {', '.join(sizes)} MB")


def time_demo(page: Page, folder: Path, *, only_enter: bool) -> None:
    """Time the demo on loopback."""
    started = time.perf_counter()
    with running("medssl", "demo", folder, "--no-browser", project=folder) as (server, link):
        page.goto(link)
        visit(page, "Read", VIEWER)
        print(f"From `medssl demo` to the first case: {time.perf_counter() - started:.1f} s")
        visit(page, "Train", "text=Finished.")
        print(f"From `medssl demo` to its final result: {time.perf_counter() - started:.1f} s")
        project = Project.open(folder)
        wait_until(lambda: not count_unmeasured(project))
        visit(page, "Read", VIEWER)
        print(HEADING)
        timer = Timer(page, server)
        timer.repeat(VIEWER, ANSWER, f"Enter to next case, after reading for {QUICK_READ_S:g} s")
        timer.repeat(VIEWER, ANSWER, "Enter to next case, with no reading time", 50, pause_s=0)
        run = training.launch(project, RunSettings(steps=100_000))
        wait_until(lambda: any(each.progress.get("fraction") for each in training.workload(project).runs))
        timer.repeat(VIEWER, ANSWER, "Enter to next case, while a run trains")
        training.cancel(project, run.id)
        if not only_enter:
            long_sitting(page, server)
            timer.repeat(VIEWER, SLICE, "Slice change")
            timer.repeat(VIEWER, WINDOW, "Window change")


def time_stock_widgets(page: Page, folder: Path) -> None:
    """Time the same reading with Streamlit's own widgets."""
    # Streamlit's default collects garbage after every rerun, which medssl turns off. The peer is timed both ways.
    peer = "streamlit", "run", Path(__file__).with_name("stock_widgets.py"), "--logger.hideWelcomeMessage=false"
    for collect in ("true", "false"):
        with running(*peer, f"--runner.postScriptGC={collect}", project=folder) as (server, link):
            page.goto(link)
            page.get_by_role("button", name="benign").wait_for()
            page.locator("img").nth(2).wait_for()
            timer = Timer(page, server)
            timer.repeat(".stMain", STOCK_ANSWER, f"Stock widgets, postScriptGC={collect}, next case", 50)
            timer.repeat(".stMain", STOCK_SLICE, f"Stock widgets, postScriptGC={collect}, slice change", 50)


@contextmanager
def serving(page: Page, project: Project, crops: list[Crop], n_cases: int) -> Iterator[tuple[Timer, str]]:
    """Give a project cases that repeat these crops, and serve it. Yields a timer and the sign-in link."""
    add_cases(project, (Incoming(f"case-{number}", None, crops[number % len(crops)]) for number in range(n_cases)))
    # The last server's page would find this one on the same port, and reload itself.
    page.goto("about:blank")
    with running("medssl", "serve", project.folder, project=project.folder) as (server, link):
        # The worker measures every new case, which would compete for the cores.
        while count_unmeasured(project):
            time.sleep(1)
        yield Timer(page, server), link


def phantoms() -> list[Crop]:
    """Return one phantom of each class."""
    rng = np.random.default_rng(0)
    return [Crop.plain(make_phantom(kind, rng).voxels[..., None], SPACING_MM[::-1]) for kind in range(len(CLASSES))]


def time_slow_link(page: Page, folder: Path) -> None:
    """Time large crops over a slow link. They are phantoms side by side, so they compress no better than one does."""
    side = LARGE_SIDE
    crops = [Crop.plain(np.tile(each.voxels, (4, 2, 2, 1))[:side, :side, :side], (0.5,) * 3) for each in phantoms()]
    voxels = crops[0].voxels
    print(f"A {side}³ crop has {voxels.nbytes / 1e6:.1f} MB, and {len(compress_slice(voxels)) / 1e6:.1f} MB compressed")
    with serving(page, Project.create(folder / "large", CLASSES), crops, 50) as (timer, link):
        server_port = urlsplit(link).port or 0
        with slow_link(server_port, mbit_per_s=MBIT_PER_S, round_trip_ms=ROUND_TRIP_MS) as port:
            page.goto(link.replace(f":{server_port}/", f":{port}/"))
            visit(page, "Read", VIEWER)
            title = f"{side}³ over {MBIT_PER_S} Mbit/s and {ROUND_TRIP_MS} ms"
            timer.repeat(VIEWER, ANSWER, f"{title}, after reading for {LARGE_READ_S} s", 30, pause_s=LARGE_READ_S)
            timer.repeat(VIEWER, ANSWER, f"{title}, with no reading time", 15, pause_s=0)
            page.goto("about:blank")


def compare_forms(page: Page, folder: Path) -> None:
    """Time the same cases with one question, and then with a reading form and instructions."""
    for title, settings, script in (("one question", {}, ANSWER), ("with the form", FORM_STUDY, FORM_ANSWER)):
        with serving(page, Project.create(folder / title, CLASSES, **settings), phantoms(), 300) as (timer, link):
            page.goto(link)
            visit(page, "Read", VIEWER)
            if settings:
                page.get_by_role("button", name="Start reading").click()
            timer.repeat(VIEWER, script, f"Enter to next case, {title}", 200)


def main() -> None:
    """Measure in a new browser and a temporary project."""
    parser = argparse.ArgumentParser(description=__doc__)
    only = parser.add_mutually_exclusive_group()
    only.add_argument("--enter", action="store_true", help="Only time Enter to the next case, and the peer.")
    only.add_argument("--form", action="store_true", help="Only compare reading with and without the form.")
    options = parser.parse_args()
    # DBOS would take Playwright's event loop for one that it blocks.
    logging.getLogger("dbos").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        folder = Path(scratch)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1366, "height": 768})
        if options.form:
            print(HEADING)
        else:
            time_demo(page, folder / "demo", only_enter=options.enter)
            time_stock_widgets(page, folder / "demo")
            time_slow_link(page, folder)
        if not options.enter:
            compare_forms(page, folder)


if __name__ == "__main__":
    main()

"""What a person waits for in Chromium, beside Streamlit's own widgets, and the server's memory in a long sitting."""

import argparse
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
from playwright.sync_api import Page, sync_playwright

from medssl.imaging.crop import Crop
from medssl.imaging.phantom.nodule import CLASSES, SPACING_MM, make_phantom
from medssl.learning.settings import RunSettings
from medssl.store.project import Project
from medssl.workflows.cases.measurements import count_unmeasured
from medssl.workflows.importing.case_import import Incoming, add_cases
from medssl.workflows.runs import training
from support.forms import FORM_STUDY
from support.page_timing import ANSWER, FORM_ANSWER, SKIP, TIMED, VIEWER, visit
from support.processes import running

# Reading a pixel back forces the drawing to finish, without the wait for the screen's next frame.
SLICE = TIMED % "press(step); finish();"
WINDOW = TIMED % 'press(window.up ? "t" : "l"); finish();'
STOCK_ANSWER = TIMED % 'root.querySelector(".stButton button").click(); await replaced(3); await painted();'
STOCK_SLICE = TIMED % 'press(step, root.querySelector("input[type=range]")); await replaced(1); await painted();'


def repeat(page: Page, selector: str, script: str, title: str, count: int = 100) -> None:
    """Run a timed script again and again, and print its median and 95th percentile."""
    times = []
    for _ in range(count):
        times.append(page.locator(selector).evaluate(script))
        # Even the quickest reader pauses, and the pause must not line up with the screen's frames.
        time.sleep(0.1 + len(times) % 17 / 1000)
    print(f"{title}: median {np.median(times):.0f} ms, 95th {np.percentile(times, 95):.0f} ms", flush=True)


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


def measure(page: Page, folder: Path) -> None:
    """Time the demo, and then the same reading with stock widgets."""
    started = time.perf_counter()
    with running("medssl", "demo", folder, "--no-browser", project=folder) as (server, link):
        page.goto(link)
        visit(page, "Read", VIEWER)
        print(f"From `medssl demo` to the first case: {time.perf_counter() - started:.1f} s")
        visit(page, "Train", "text=Finished.")
        print(f"From `medssl demo` to its final result: {time.perf_counter() - started:.1f} s")
        visit(page, "Read", VIEWER)
        repeat(page, VIEWER, ANSWER, "Enter to next case")
        run = training.launch(project := Project.open(folder), RunSettings(steps=100_000))
        time.sleep(3)
        repeat(page, VIEWER, ANSWER, "Enter to next case, while a run trains")
        training.cancel(project, run.id)
        long_sitting(page, server)
        repeat(page, VIEWER, SLICE, "Slice change")
        repeat(page, VIEWER, WINDOW, "Window change")
    # Streamlit's default collects garbage after every rerun, which medssl turns off. The peer is timed both ways.
    peer = "streamlit", "run", Path(__file__).with_name("stock_widgets.py"), "--logger.hideWelcomeMessage=false"
    for collect in ("true", "false"):
        with running(*peer, f"--runner.postScriptGC={collect}", project=folder) as (_, link):
            page.goto(link)
            page.get_by_role("button", name="benign").wait_for()
            page.locator("img").nth(2).wait_for()
            repeat(page, ".stMain", STOCK_ANSWER, f"Stock widgets, postScriptGC={collect}, next case", 50)
            repeat(page, ".stMain", STOCK_SLICE, f"Stock widgets, postScriptGC={collect}, slice change", 50)


def compare_forms(page: Page, folder: Path) -> None:
    """Time the same cases with one question, and then with a reading form and instructions."""
    rng = np.random.default_rng(0)
    crops = [Crop.plain(make_phantom(kind, rng).voxels[..., None], SPACING_MM[::-1]) for kind in range(len(CLASSES))]
    for title, settings, script in (("one question", {}, ANSWER), ("with the form", FORM_STUDY, FORM_ANSWER)):
        project = Project.create(folder / title, CLASSES, **settings)
        add_cases(project, (Incoming(f"case-{number}", None, crops[number % len(crops)]) for number in range(300)))
        # The last server's page would find this one on the same port, and reload itself.
        page.goto("about:blank")
        with running("medssl", "serve", project.folder, project=project.folder) as (_, link):
            page.goto(link)
            visit(page, "Read", VIEWER)
            if settings:
                page.get_by_role("button", name="Start reading").click()
            # The worker measures every new case, which would compete for the cores.
            while count_unmeasured(project):
                time.sleep(1)
            repeat(page, VIEWER, script, f"Enter to next case, {title}", 200)


def main() -> None:
    """Measure in a new browser and a temporary project."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--form", action="store_true", help="Only compare reading with and without the form.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1366, "height": 768})
        if not options.form:
            measure(page, Path(folder) / "demo")
        compare_forms(page, Path(folder))


if __name__ == "__main__":
    main()

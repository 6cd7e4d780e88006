"""A real chest CT in Chromium: what keeping it costs, and the time from a key to the painted slice."""

import argparse
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
from playwright.sync_api import Page, sync_playwright

from medssl.store.project import Project
from medssl.workflows.importing.case_import import import_cases
from support.page_timing import SKIP, TIMED, VIEWER, visit
from support.processes import running

WORKER_START_S = 20
# Both end once the browser has painted the frame that shows another slice.
SHOWN = """const scan = root.querySelector(".whole");
  const shown = () => !scan.hidden && scan.querySelector("canvas").dataset.slice;
  const earlier = shown();
  %s;
  while (shown() === earlier) await changed("data-slice");
  await painted();"""
KEY = TIMED % (SHOWN % "press(%s)")
SLIDE = 'const bar = root.querySelector("input[type=range]"); bar.value = 0; bar.dispatchEvent(new Event("input"))'
JUMP = TIMED % (SHOWN % SLIDE)


def import_scan(folder: Path, data: Path, *, keep_scans: bool) -> Project:
    """Import the scan's four nodules into a new project, and print what that cost."""
    project = Project.create(folder, ("benign", "malignant"), keep_scans=keep_scans)
    started = time.perf_counter()
    done = import_cases(project, data / "scans/nodules.csv", images=data / "scans/LIDC-IDRI-0003.zip")
    print(f"Import, keep_scans={keep_scans}: {time.perf_counter() - started:.2f} s, {done.n_scan_bytes / 1e6:.1f} MB")
    return project


def measure(page: Page, n_cases: int) -> None:
    """Time each step on case after case. Nothing of a scan is left in the browser when the next case opens."""
    times: dict[str, list[float]] = {}

    def step(title: str, script: str, pause_s: float = 0) -> None:
        # The pause must not line up with the screen's frames.
        time.sleep(pause_s and pause_s + len(times.get(title, ())) % 17 / 1000)
        times.setdefault(title, []).append(page.locator(VIEWER).evaluate(script))

    def confirm(title: str, pause_s: float = 0) -> None:
        step(title, SKIP, pause_s)
        if page.locator(".viewer.empty").count():
            times[title].pop()
            page.get_by_role("button", name="Read the skipped cases again").click()
            page.locator(".viewer:not(.empty)").wait_for()

    for _ in range(n_cases):
        step("A to the first slice, cold", KEY % '"a"', 0.2)
        step("A jump to the lowest slice, cold", JUMP)
        time.sleep(2)
        for _ in range(10):
            step("The next slice, warm", KEY % '"ArrowUp"', 0.03)
        confirm("Enter, with the scan fetched", 0.1)
        step("A to the first slice, cold", KEY % '"a"', 0.2)
        confirm("Enter, while the scan is being fetched", 0.05)
        confirm("Enter, with no scan open", 0.2)
    for title, each in times.items():
        print(f"{title}: median {np.median(each):.0f} ms, 95th {np.percentile(each, 95):.0f} ms, of {len(each)}")


def main() -> None:
    """Measure in a new browser and a temporary project."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="The folder of real images.")
    parser.add_argument("--rounds", type=int, default=20)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        # The first import also loads the libraries, so it is not one of those that are compared.
        for name, keep_scans in (("first", False), ("crops", False), ("scans", True)):
            project = import_scan(Path(scratch) / name, options.data, keep_scans=keep_scans)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1366, "height": 768})
        with running("medssl", "serve", project.folder, project=project.folder) as (_, link):
            page.goto(link)
            visit(page, "Read", VIEWER)
            # The worker loads torch and measures the cases, which is not what a working day looks like.
            time.sleep(WORKER_START_S)
            measure(page, options.rounds)


if __name__ == "__main__":
    main()

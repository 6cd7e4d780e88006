"""The server's start and its pages, in a new browser."""

import shutil
import sys
import time
from pathlib import Path
from urllib.parse import urljoin

import numpy as np
import psutil
from playwright.sync_api import Browser, Page, sync_playwright

from benchmarks.scale.results import Results
from benchmarks.scale.simulation import READERS
from medssl.store.project import Project
from medssl.workflows.accounts import team
from support.processes import running, worker_of
from support.screens import go

TABLE = "Page"
START = "`serve` to the first page"
READER_HOME = "A reader's Overview"
# Agreement is the first with a chart.
PAGES = (
    *("Agreement", "Read", "Browse", "History", "Train", "Bias", "Predictions", "Runs", "Evaluation", "Study"),
    *("Import", "Export", "Team", "Overview"),
)
N_LATER_VISITS = 3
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


def time_pages(results: Results, project: Path) -> None:
    """Time the server's start, and then each page that is wanted."""
    wanted = [name for name in PAGES if results.wants(TABLE, name)]
    if not (wanted or results.wants(TABLE, START) or results.wants(TABLE, READER_HOME)):
        return
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page()
        page.set_default_timeout(120_000)
        started = time.perf_counter()
        with running("medssl", "serve", project, project=project) as (server, link):
            page.goto(link)
            page.wait_for_function("document.body.textContent.includes('Unread')")
            results.add(TABLE, START, f"{time.perf_counter() - started:.1f}")
            _wait_for_worker(server)
            _time_visits(results, page, {name: name for name in wanted})
            if results.wants(TABLE, READER_HOME):
                # In turn with another page, since a rerun of the same one may be over before the browser shows it.
                own_pages = {"A reader's History": "History", READER_HOME: "Overview"}
                _time_visits(results, _reader_page(browser, project, link), own_pages)
            results.add(TABLE, "The server's memory, in MB", f"{server.memory_info().rss / 2**20:,.0f}")


def _wait_for_worker(server: psutil.Process) -> None:
    """Wait while the worker loads torch, which it does on the same cores."""
    while worker_of(server).cpu_percent(interval=1) > 25:
        pass


def _reader_page(browser: Browser, project: Path, link: str) -> Page:
    """Return the page of another browser, in which a simulated reader has signed in."""
    own = team.links_to_print(Project.open(project), [READERS[1]])[0]
    page = browser.new_page()
    page.goto(urljoin(link, own.path))
    page.get_by_text("Research software").wait_for()
    return page


def _time_visits(results: Results, page: Page, names: dict[str, str]) -> None:
    """Give each row the median of its page's later visits, and the first, which also loads the page's code."""
    rounds = []
    for _ in range(1 + N_LATER_VISITS):
        rounds.append([_visit(page, name) for name in names.values()])
    for row, first, later in zip(names, rounds[0], np.median(rounds[1:], axis=0), strict=True):
        results.add(TABLE, row, f"{later:.2f} ({first:.2f})")


def _visit(page: Page, name: str) -> float:
    """Return the seconds from a click on a link until its page is drawn."""
    page.evaluate(TIME_NEXT_PAGE)
    go(page, name)
    seconds: float = page.wait_for_function("window.seconds", polling=100).json_value()
    if page.get_by_test_id("stException").count():
        sys.exit(f"The {name} page failed.")
    return seconds

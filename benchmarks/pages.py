"""What a person waits for in Chromium: a new demo, each page, and the next case after Enter."""

import re
import shutil
import subprocess
import sys
import tempfile
import time

import numpy as np
from playwright.sync_api import Page, sync_playwright

# Presses keys inside the page, so that the driver's own round trips are not counted.
ANSWER = """async (viewer) => {
  const press = (key) => dispatchEvent(new KeyboardEvent("keydown", { key }));
  const watched = { attributeFilter: ["data-showing"] };
  const changed = new Promise((done) => new MutationObserver(done).observe(viewer, watched));
  press("s");
  const start = performance.now();
  press("Enter");
  await changed;
  await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  return performance.now() - start;
}"""


def answers(page: Page, title: str) -> None:
    times = [page.locator(".viewer").evaluate(ANSWER) for _ in range(60)]
    print(f"Enter to next case, {title}: median {np.median(times):.0f} ms, 95th {np.percentile(times, 95):.0f} ms")


def visit(page: Page, name: str, ready: str) -> None:
    started = time.perf_counter()
    page.get_by_test_id("stHeader").get_by_role("link", name=name, exact=True).click()
    page.locator(ready).first.wait_for(timeout=120_000)
    print(f"{name} page: {time.perf_counter() - started:.1f} s")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1366, "height": 768})
        started = time.perf_counter()
        command = [sys.executable, "-m", "medssl", "demo", folder, "--no-browser"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                page.goto(next(link[0] for line in server.stdout or () if (link := re.search(r"http\S+", line))))
                visit(page, "Read", ".viewer[data-showing]")
                print(f"From `medssl demo` to the first case: {time.perf_counter() - started:.1f} s")
                answers(page, "while a run trains")
                visit(page, "Train", "text=Finished.")
                print(f"From `medssl demo` to its final result: {time.perf_counter() - started:.1f} s")
                visit(page, "Bias", "text=Known truth")
                visit(page, "Predictions", "text=Predicted chance of")
                visit(page, "Read", ".viewer[data-showing]")
                answers(page, "idle")
            finally:
                server.terminate()


if __name__ == "__main__":
    main()

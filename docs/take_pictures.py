"""Take the manual's pictures in Chromium, from the worked study's synthetic data: `python -m docs.take_pictures`."""

import io
import shutil
import tempfile
from contextlib import chdir
from pathlib import Path

from PIL import Image
from playwright.sync_api import Page, expect, sync_playwright

from support.manual import code_blocks, run_commands
from support.processes import running
from support.screens import go, wait_until_idle

PICTURES = Path(__file__).parent / "pictures"
WIDTH = 1200
# With a palette, a picture of noisy CT takes a third of the space.
N_COLOURS = 128


def save(page: Page, name: str, *, height: int) -> None:
    """Save the top of the page, once it has been drawn at that height."""
    page.set_viewport_size({"width": WIDTH, "height": height})
    page.mouse.move(0, height - 1)
    wait_until_idle(page)
    # Charts and canvases redraw after a resize, and give no sign that they have finished.
    page.wait_for_timeout(2000)
    picture = Image.open(io.BytesIO(page.screenshot())).convert("RGB")
    picture.quantize(N_COLOURS, Image.Quantize.MAXCOVERAGE, kmeans=2).save(PICTURES / f"{name}.png", optimize=True)


def preview_import(page: Page) -> None:
    """Upload the study's files, take a picture of their preview, and discard them."""
    go(page, "Import")
    for part, name in (("images", "scans.zip"), ("table", "nodules.csv")):
        page.locator(f".st-key-import_{part} input[type=file]").set_input_files(Path("practice", name))
        expect(page.get_by_role("button", name=f"Remove {name}")).to_be_visible()
        wait_until_idle(page)
    page.get_by_role("button", name="Preview", exact=True).click()
    expect(page.get_by_text("Cases found")).to_be_visible()
    save(page, "import", height=560)
    page.get_by_role("button", name="Discard").click()


def show(page: Page, name: str, ready: str) -> None:
    """Go to a page, and wait for the element that `ready` selects."""
    go(page, name)
    expect(page.locator(ready).first).to_be_visible()


def take_pictures(page: Page) -> None:
    """Follow the worked study in the current folder. Its commands are run as the manual gives them."""
    set_up, import_cases, import_labels, _serve, train, audit, report = code_blocks("study.md", "sh")
    print(run_commands(set_up))
    project = Path("lung").resolve()
    # The name keeps the login of whoever runs this out of the pictures.
    print(run_commands("medssl user add lung researcher --role admin"))
    with running("medssl", "serve", project, "--reader", "researcher", project=project) as (_, link):
        page.goto(link)
        preview_import(page)
        print(run_commands(import_cases + import_labels + train))
        show(page, "Bias", ".js-plotly-plot")
        save(page, "bias", height=700)
        show(page, "Read", ".viewer[data-showing]")
        page.get_by_role("button", name="Start reading").click()
        save(page, "viewer", height=720)
    print(run_commands(audit + report))
    with running("medssl", "serve", project, "--reader", "researcher", project=project) as (_, link):
        page.goto(link)
        show(page, "Bias", ".js-plotly-plot")
        save(page, "audit", height=700)
        show(page, "Predictions", "[data-testid=stDataFrame]")
        save(page, "predictions", height=720)


def main() -> None:
    """Take the pictures, and print the commands' output, which the worked study quotes."""
    PICTURES.mkdir(exist_ok=True)
    expect.set_options(timeout=120_000)
    with tempfile.TemporaryDirectory() as folder, chdir(folder), sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        take_pictures(browser.new_page(viewport={"width": WIDTH, "height": 800}))


if __name__ == "__main__":
    main()

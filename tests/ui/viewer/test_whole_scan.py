"""Scrolling a case's whole scan in the browser, and who may fetch its slices."""

import re
import shutil

import numpy as np
import pytest
from playwright.sync_api import expect

from medssl.store import log
from medssl.workflows.cases import removal
from medssl.workflows.importing import case_import
from sample_data.generate import write_series
from support.commands import table
from support.screens import case_shown, open_page

N_SLICES = 60
SIDE = 200
TOP_SLICES = re.compile(r"/scans/1/[^/]+/[45][0-9]/")


def test_the_whole_scan_scrolls_without_its_source_and_only_for_those_signed_in(empty, serve, new_context, tmp_path):
    # Each slice has a value of its own, by which the picture tells its number. The noise tries the browser's decoder.
    scan = np.random.default_rng(0).integers(-1024, 3000, (N_SLICES, SIDE, SIDE), np.int16)
    scan[:, 90:110, 90:110] = -900 + np.arange(N_SLICES)[:, None, None]
    uid = write_series(tmp_path / "Jane Doe", scan, np.outer(range(N_SLICES), (0, 0, 2)), (1, 1, 2))
    points = table(tmp_path, f"case_id,series_uid,x_mm,y_mm,z_mm\na,{uid},60,100,20\n")
    case_import.import_cases(empty, points, images=tmp_path / "Jane Doe")
    shutil.rmtree(tmp_path / "Jane Doe")
    page = new_context().new_page()
    held_back = []
    is_slow = True
    page.route(TOP_SLICES, lambda route: held_back.append(route) if is_slow else route.continue_())
    open_page(page, server := serve(empty), "read")
    case_shown(page)
    canvas = page.locator(".whole canvas")

    def shows(number):
        expect(page.locator(".slice-number")).to_have_text(f"Slice {number} of {N_SLICES}")
        canvas.hover()
        expect(canvas).to_have_attribute("data-probe", f"{-901 + number} HU")

    for key, number in (("a", 11), ("ArrowUp", 12), ("PageDown", 2), ("PageDown", 1), ("Home", 11)):
        page.keyboard.press(key)
        shows(number)
    page.mouse.wheel(0, 100)
    shows(10)
    page.locator(".scan-slider input").fill("59")
    expect(page.locator(".fetching")).to_be_visible()
    shows(10)
    is_slow = False
    for route in held_back:
        route.continue_()
    shows(60)

    # The line is far beyond the crop, which ends 32 mm from the nodule.
    x, y, width, height = canvas.bounding_box().values()
    page.keyboard.press("d")
    page.mouse.down()
    page.mouse.move(x + width / 2 + height * 80 / SIDE, y + height / 2)
    page.mouse.up()
    page.keyboard.type("aa")
    shows(60)
    page.keyboard.type("1\n")
    expect(page.locator(".viewer.empty")).to_be_visible()
    (line,) = empty.database.read(log.current_answers)[0].callipers
    assert (line["mm"], line["start"][2]) == (pytest.approx(80, abs=1), 59)

    slices = f"{server.url}/scans/1/{page.request.get(f'{server.url}/scans/1').json()['copy']}/0/1"
    assert page.request.get(slices).headers["cache-control"] == "no-store"
    assert new_context().request.get(slices).status == 401
    assert b"Jane" not in b"".join(path.read_bytes() for path in empty.folder.rglob("*") if path.is_file())
    removal.remove(empty, 1)
    assert page.request.get(slices).status == 410

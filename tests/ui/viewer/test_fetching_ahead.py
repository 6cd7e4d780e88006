"""Voxels that were fetched ahead are shown only for their own case, and only when the server gives that case."""

import numpy as np
import pytest
from playwright.sync_api import expect

from medssl.imaging.crop import Crop
from medssl.store import log, queue
from medssl.workflows.cases import removal
from medssl.workflows.importing import case_import
from medssl.workflows.importing.case_import import Incoming
from support.screens import open_page


@pytest.mark.no_worker
def test_a_right_guess_needs_no_download_and_a_wrong_one_is_never_shown(empty, serve, page):
    # Every voxel of a case tells its number.
    crops = {number: Crop.plain(np.full((1, 16, 16, 1), -800 - number, np.int16)) for number in range(1, 5)}
    case_import.add_cases(empty, [Incoming(f"case-{number}", None, crop) for number, crop in crops.items()])
    places = empty.database.read(queue.places)
    first, second, withdrawn, last = sorted(places, key=places.get)
    canvas = page.locator(".crop canvas").first

    def shows(number):
        expect(page.locator(".case-id")).to_have_text(f"case-{number}")
        canvas.hover()
        expect(canvas).to_have_attribute("data-probe", f"{-800 - number} HU")

    def fetching(number):
        return page.expect_request_finished(lambda sent: sent.url.endswith(f"/crops/{number}"), timeout=60_000)

    def logged_as_shown():
        return [event.case for event in empty.database.read(log.everything) if event.action == "shown"]

    with fetching(second):
        open_page(page, serve(empty), "read")
    shows(first)
    assert logged_as_shown() == [first]
    for number in (second, last):
        page.route(f"**/crops/{number}", lambda route: route.abort())
    with fetching(withdrawn):
        page.keyboard.type("1\n")
    shows(second)

    removal.remove(empty, withdrawn)
    page.keyboard.type("1\n")
    expect(page.locator(".status")).to_contain_text("The image could not be fetched")
    page.keyboard.type("2\n")
    shows(second)
    page.unroute_all()
    shows(last)
    expect(page.locator(".status")).to_have_text("Saved.")
    assert logged_as_shown() == [first, second, last]

    # The rest of the page follows the viewer.
    page.keyboard.type("1\n")
    expect(page.get_by_text("You have read every case")).to_be_visible()
    page.keyboard.press("u")
    shows(last)
    expect(page.get_by_text("You have read every case")).to_be_hidden()
    assert set(empty.database.read(log.current_labels).items()) == {(first, "benign"), (second, "benign")}

"""The automatic outline in the viewer, on an ellipsoid whose every distance is known."""

import numpy as np
import pytest
from playwright.sync_api import expect

from medssl.store import cases, log
from medssl.workflows.admin import withdrawal
from support.balls import add_balls
from support.commands import exported
from support.outlines import CENTRE_MM, RADII_MM, SPACING_MM, add_outlined_cases, ellipsoid
from support.screens import (
    MESSAGES,
    Line,
    answer,
    case_shown,
    drag_on_crop,
    open_page,
    press,
    signed_in_tabs,
    wait_until_idle,
)

# The box round the outline's pink pixels, as left, top, right and bottom in millimetres from the canvas's middle.
PINK_BOX = """canvas => {
  const { data, width, height } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  const pink = [];
  for (let i = 0; i < width * height; i++)
    if (Math.min(data[4 * i], data[4 * i + 2]) > data[4 * i + 1] + 25) pink.push(i);
  const mm = (index, size) => ((index + 0.5 - size / 2) * 42) / Math.min(width, height);
  const [xs, ys] = [pink.map((i) => mm(i % width, width)), pink.map((i) => mm(Math.floor(i / width), height))];
  return pink.length ? [Math.min(...xs), Math.min(...ys), Math.max(...xs), Math.max(...ys)] : null;
}"""
# Each plane's axes across and down, and whether the second is drawn upwards.
PLANES = {"axial": ([0, 1], 1), "coronal": ([0, 2], -1), "sagittal": ([1, 2], -1)}


def pink_box(page, plane="axial"):
    return page.locator(f".crop canvas[data-plane={plane}]").evaluate(PINK_BOX)


def in_pixels(page, point_mm):
    box = page.locator(".crop canvas").first.bounding_box()
    return (np.array(point_mm) * min(box["width"], box["height"]) / 42).tolist()


def show_outline(page):
    case_id = case_shown(page)
    page.keyboard.press("o")
    expect(page.locator(".figures")).to_contain_text("Mean diameter")
    return case_id


def frames_sent_to(page):
    frames = []

    def note_reply(route):
        response = route.fetch()
        frames.append(response.body())
        route.fulfill(response=response)

    page.on("websocket", lambda socket: socket.on("framereceived", frames.append))
    page.route(MESSAGES, note_reply)
    return frames


def logged(project):
    names = ("outline_visible", "long_axis_origin", "short_axis_origin")
    return {row["case_id"]: tuple(map(row.get, names)) for row in exported(project, "log") if row["label"]}


@pytest.mark.no_worker
def test_an_outline_comes_only_on_request_and_its_callipers_only_if_taken(empty, serve, page):
    measurement = add_outlined_cases(empty, 7, agreement=0.5)
    frames = frames_sent_to(page)
    open_page(page, serve(empty), "read")
    expected = {answer(page, "k", "1"): ("False", "", "")}
    assert not any(b'"mask"' in frame for frame in frames)

    accepted = show_outline(page)
    assert any(b'"mask"' in frame for frame in frames)
    expect(page.locator(".figures")).to_have_text(
        f"Mean diameter {measurement.mean_diameter_mm:.1f} mm · {measurement.volume_mm3:.0f} mm³ · 40 HU · 100% solid"
    )
    expect(page.locator(".doubt")).to_have_text("Unsure: Two attempts gave different outlines.")
    page.keyboard.press("k")
    for name, (axes, sign) in PLANES.items():
        centre = CENTRE_MM[axes] * [1, sign]
        assert pink_box(page, name) == pytest.approx([*(centre - RADII_MM[axes]), *(centre + RADII_MM[axes])], abs=0.8)
    for _ in range(3):
        page.keyboard.press("ArrowUp")
    assert pink_box(page) is None
    expected[answer(page, "1")] = ("True", "accepted", "accepted")
    expect(page.locator(".automatic")).to_be_hidden()
    assert pink_box(page) is None

    # A click on an end takes nothing up, and a drag takes up only its own line.
    end_mm = ((measurement.long_axis[0] - ellipsoid()[0].centre) * SPACING_MM)[:2]
    end, further = in_pixels(page, end_mm), in_pixels(page, end_mm + 0.25 * (end_mm - CENTRE_MM[:2]))
    show_outline(page)
    drag_on_crop(page, end, end)
    expected[answer(page, "1")] = ("True", "", "")
    adjusted = show_outline(page)
    drag_on_crop(page, end, further)
    expected[answer(page, "1")] = ("True", "adjusted", "")

    # A line that the reader drew stays, and the proposal for the other axis joins it.
    page.keyboard.press("d")
    drag_on_crop(page, in_pixels(page, (-6, 12)), in_pixels(page, (12, 12)))
    show_outline(page)
    press(page, "Accept callipers")
    page.keyboard.press("o")
    assert pink_box(page) is None
    expected[answer(page, "1")] = ("True", "drawn", "accepted")

    # A double press asks once, and what it asked for is shown.
    page.evaluate("for (const key of 'oo') document.body.dispatchEvent(new KeyboardEvent('keydown', { key }))")
    expect(page.locator(".figures")).to_contain_text("Mean diameter")
    expected[answer(page, "1")] = ("True", "", "")
    assert logged(empty) == expected
    assert len(empty.database.read(log.outlines_first_seen)) == 5
    sizes = {row["case_id"]: float(row["long_axis_mm"]) for row in exported(empty, "log") if row["long_axis_mm"]}
    assert [sizes[accepted], sizes[adjusted]] == pytest.approx([16, 18], abs=0.3)

    last = case_shown(page)
    withdrawal.withdraw(empty, next(case for case in empty.database.read(cases.find) if case.case_id == last).patient)
    page.keyboard.press("o")
    expect(page.locator(".status")).to_contain_text("has been withdrawn")
    expect(page.locator(".automatic")).to_be_hidden()
    assert len(empty.database.read(log.outlines_first_seen)) == 5


@pytest.mark.no_worker
def test_a_request_that_was_lost_until_after_the_answer_leaves_no_record(empty, serve, page):
    add_outlined_cases(empty, 2)
    line = Line(page)
    open_page(page, serve(empty), "read")
    case_id = case_shown(page)
    line.loses_answers = True
    page.keyboard.type("o1\n")
    expect(page.locator(".status")).to_contain_text("Not saved yet")
    line.loses_answers = False
    expect(page.locator(".case-id")).not_to_have_text(case_id)
    assert logged(empty) == {case_id: ("False", "", "")}
    assert not empty.database.read(log.outlines_first_seen)


def test_an_outline_appears_once_it_is_measured_and_an_admin_can_take_the_outline_away(empty, serve, new_context):
    server = serve(empty, readers=["ann", "bob"])
    worker = server.suspend_worker(empty)
    try:
        add_balls(empty, [10])
        (reads,) = signed_in_tabs(new_context(), server, server.links[0], "read")
        case_shown(reads)
        reads.keyboard.press("o")
        expect(reads.locator(".figures")).to_contain_text("not measured yet")
        assert not empty.database.read(log.outlines_first_seen)
    finally:
        worker.resume()
    (settings,) = signed_in_tabs(new_context(), server, server.links[1], "study")
    expect(reads.locator(".figures")).to_contain_text("Mean diameter", timeout=120_000)
    reads.keyboard.type("k?")
    expect(reads.get_by_text("Automatic outline")).to_be_visible()
    size = reads.locator(".size").text_content()

    settings.get_by_role("tab", name="Readers").click()
    settings.get_by_role("tabpanel", name="Readers").get_by_text("Let readers ask").click()
    wait_until_idle(settings)
    press(settings, "Save")
    expect(settings.get_by_text("Saved.", exact=True)).to_be_visible()
    frames = frames_sent_to(reads)
    reads.reload()
    expect(reads.locator(".size")).to_have_text(size)
    reads.keyboard.type("o?")
    expect(reads.get_by_text("Reset the view")).to_be_visible()
    expect(reads.get_by_text("Automatic outline")).to_be_hidden()
    expect(reads.get_by_role("button", name="Outline")).to_be_hidden()
    reads.keyboard.type("1\n")
    expect(reads.get_by_text("You have read every case")).to_be_visible()
    assert frames
    assert not any(b'"mask"' in frame for frame in frames)
    assert logged(empty) == {"ball-10": ("True", "accepted", "accepted")}

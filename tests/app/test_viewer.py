from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import expect

from medssl.imaging.crop import Crop
from medssl.store.project import Project
from medssl.workflows import importing
from medssl.workflows.importing import Incoming
from tests.app.screens import answer, case_shown, go, open_page
from tests.commands import exported

# Where the pure white pixels lie, as fractions of the canvas, and the grey at a spot of plain tissue.
MEASURE = """canvas => {
  const { data, width, height } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  const white = [];
  for (let i = 0; i < width * height; i++) if (data[4 * i] === 255 && data[4 * i + 2] === 255) white.push(i);
  const mean = (f) => white.reduce((sum, i) => sum + f(i), 0) / white.length;
  const side = Math.min(width, height);
  return { right: mean((i) => i % width - width / 2) / side, down: mean((i) => i / width - height / 2) / side,
           grey: data[4 * ((height >> 1) * width + (width >> 1))] };
}"""


def answers(project):
    return [
        (row["case_id"], row["label"] or row["reason"]) for row in exported(project, "log") if row["action"] != "shown"
    ]


def test_the_planes_are_radiological_and_in_proportion_and_scroll_and_window(empty, serve, page):
    # A block 12 mm to the patient's left, 6 mm to the front and 8 mm towards the head, in a 42 mm cube.
    voxels = np.full((21, 42, 84, 1), -100, np.int16)
    voxels[13:16, 12:18, 60:72] = 2000
    importing.add_cases(empty, [Incoming("block", None, replace(Crop.plain(voxels, (0.5, 1, 2)), placed=True))])
    open_page(page, serve(empty), "read")
    case_shown(page)
    axial, coronal, sagittal = (page.locator(f"canvas[data-plane={name}]") for name in ("axial", "coronal", "sagittal"))
    assert np.isnan(axial.evaluate(MEASURE)["right"])
    for _ in range(3):
        page.keyboard.press("ArrowUp")
    axial.hover()
    page.mouse.wheel(0, -100)
    expect(axial).to_have_attribute("data-slice", "14")
    box = axial.bounding_box()
    per_mm = min(box["width"], box["height"]) / 42
    axial.click(position={"x": box["width"] / 2 + 12 * per_mm, "y": box["height"] / 2 - 6 * per_mm})
    for plane, expected_mm in ((axial, (12, -6)), (coronal, (12, -8)), (sagittal, (-6, -8))):
        found = plane.evaluate(MEASURE)
        assert (found["right"] * 42, found["down"] * 42) == pytest.approx(expected_mm, abs=0.5)
    assert found["grey"] == pytest.approx(255 * (0.5 + 500 / 1500), abs=1)
    page.keyboard.press("t")
    assert axial.evaluate(MEASURE)["grey"] == pytest.approx(255 * (0.5 - 140 / 400), abs=1)
    assert page.locator(".confirm").bounding_box()["y"] < 720


def test_held_keys_double_enters_and_dropped_messages_never_lose_or_double_an_answer(unread, serve, page):
    dropping = []

    def lossy(socket):
        server = socket.connect_to_server()
        socket.on_message(lambda message: dropping.pop() if dropping else server.send(message))

    page.route_web_socket("**/_stcore/stream", lossy)
    open_page(page, serve(unread), "read")
    first = case_shown(page)
    page.keyboard.press("Enter")
    for key in ("1", "Enter") * 20:
        page.keyboard.down(key)
    for key in ("1", "Enter"):
        page.keyboard.up(key)
    expect(page.locator(".case-id")).not_to_have_text(first)
    second = answer(page, "2", "Enter", "Enter")
    dropping.extend([True] * 3)
    third = answer(page, "3")
    assert not dropping
    page.reload()
    fourth = answer(page, "s", "s")
    go(page, "Overview")
    expect(page.get_by_text("Not yet read")).to_be_visible()
    for key in ("1", "Enter"):
        page.keyboard.press(key)
    go(page, "Read")
    fifth = answer(page, "1", "Escape", "3")
    expected = ["benign", "indeterminate", "malignant", "Not sure", "malignant"]
    assert answers(unread) == list(zip([first, second, third, fourth, fifth], expected, strict=True))


def test_markup_stays_text_and_an_empty_queue_offers_the_skips_again(tmp_path, serve, page):
    case_id, name = "<img src=x onerror=alert(1)>", "<b>**a**</b> $x$ :red[y]"
    project = Project.create(tmp_path / "pictures", [name, "other"])
    importing.add_cases(project, [Incoming(case_id, None, Crop.plain(np.full((1, 8, 8, 3), 99, np.uint8)))])
    open_page(page, serve(project), "read")
    assert case_shown(page) == case_id
    expect(page.locator("canvas:visible")).to_have_count(1)
    page.locator(".skip").click()
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Read the skipped cases again").click()
    page.get_by_role("button", name=name).click()
    page.get_by_role("button", name="Confirm").click()
    expect(page.get_by_text("The queue is empty")).to_contain_text("1 of 1")
    assert answers(project) == [(case_id, "No reason given"), (case_id, name)]
    go(page, "Train")
    expect(page.get_by_text(f"Only 1 case is labelled '{name}'.")).to_be_visible()

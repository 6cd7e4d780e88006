"""The viewer's geometry and tools, on a phantom whose every distance is known."""

import numpy as np
import pytest
from playwright.sync_api import expect

from medssl.imaging.crop import Crop
from medssl.store.project import Project
from medssl.workflows.importing import case_import
from medssl.workflows.importing.case_import import Incoming
from support.commands import exported
from support.screens import answers, case_shown, go, open_page

# Where the pure white pixels lie, in pixels from the canvas's middle, and the grey at a spot of plain tissue.
MEASURE = """canvas => {
  const { data, width, height } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  const white = [];
  for (let i = 0; i < width * height; i++) if (data[4 * i] === 255 && data[4 * i + 2] === 255) white.push(i);
  const mean = (f) => white.reduce((sum, i) => sum + f(i), 0) / white.length;
  return { right: mean((i) => (i % width) + 0.5 - width / 2),
           down: mean((i) => Math.floor(i / width) + 0.5 - height / 2),
           grey: data[4 * (((height >> 1) + 20) * width + (width >> 1))] };
}"""
# A block lies 12 mm to the patient's left, 6 mm to the front and 8 mm towards the head, in a 42 mm cube.
BLOCK_MM = {"axial": (12, -6), "coronal": (12, -8), "sagittal": (-6, -8)}


class Plane:
    """A canvas, with positions in millimetres from its middle."""

    def __init__(self, page, name):
        self.page, self.canvas = page, page.locator(f".crop canvas[data-plane={name}]")
        self.box = self.canvas.bounding_box()
        self.per_mm = min(self.box["width"], self.box["height"]) / 42

    def point_at(self, right, down):
        x, y, width, height = self.box.values()
        self.page.mouse.move(x + width / 2 + right * self.per_mm, y + height / 2 + down * self.per_mm)

    def drag(self, start, end, button="left"):
        self.point_at(*start)
        self.page.mouse.down(button=button)
        self.point_at(*end)
        self.page.mouse.up(button=button)

    def block(self):
        found = self.canvas.evaluate(MEASURE)
        return found["right"] / self.per_mm, found["down"] / self.per_mm

    def grey(self):
        return self.canvas.evaluate(MEASURE)["grey"]


@pytest.fixture
def planes(empty, serve, page):
    voxels = np.full((21, 42, 84, 1), -100, np.int16)
    voxels[13:16, 12:18, 60:72] = 2000
    # Stored feet first and prone, so that the import has to turn it.
    turned = Crop(voxels[::-1, ::-1], np.diag([0.5, -1, -2, 1]), np.array([41.5, 20.5, 10])).upright()
    case_import.add_cases(empty, [Incoming("block", None, turned)])
    open_page(page, serve(empty), "read")
    case_shown(page)
    return {name: Plane(page, name) for name in BLOCK_MM}


@pytest.mark.no_worker
def test_each_plane_is_radiological_and_its_callipers_are_true_to_half_a_millimetre(empty, planes, page):
    axial = planes["axial"]
    assert np.isnan(axial.block()).all()
    for _ in range(3):
        page.keyboard.press("ArrowUp")
    axial.point_at(0, 0)
    page.mouse.wheel(0, -100)
    expect(axial.canvas).to_have_attribute("data-slice", "14")
    axial.drag((0, 0), (12, -6))
    expect(axial.canvas).to_have_attribute("data-probe", "2000 HU")
    for name, plane in planes.items():
        assert plane.block() == pytest.approx(BLOCK_MM[name], abs=0.5)

    # Lines from the middle of the cube to where the block is drawn, so their true lengths are known.
    page.keyboard.press("d")
    for name, plane in planes.items():
        plane.drag((0, 0), plane.block())
        expect(page.locator(".size")).to_contain_text("Long axis")
        shown_mm = float(page.locator(".size").text_content().split()[2])
        assert shown_mm == pytest.approx(np.hypot(*BLOCK_MM[name]), abs=0.5)
        page.keyboard.press("Delete")
    planes["sagittal"].drag((0, 0), (-6, -8))
    planes["coronal"].drag((0, 0), (5, 5))
    planes["coronal"].drag((5, 5), (12, -8))
    for key in ("3", "f", "f", "e"):
        page.keyboard.press(key)
    page.keyboard.type("=1 solid, spiculated\n")
    page.keyboard.press("Enter")
    expect(page.get_by_text("You have read every case")).to_be_visible()
    saved = exported(empty, "log")[-1]
    assert (saved["label"], saved["confidence"], saved["note"]) == ("malignant", "medium", "'=1 solid, spiculated")
    assert [float(saved["long_axis_mm"]), float(saved["short_axis_mm"])] == pytest.approx([14.42, 10], abs=0.5)


@pytest.mark.no_worker
def test_windows_slab_zoom_and_pan_work_without_the_server_and_fit_the_screen(planes, page):
    axial = planes["axial"]
    page.evaluate("() => { window.nSent = 0; WebSocket.prototype.send = () => window.nSent++ }")
    posted = []
    page.on("request", lambda sent: sent.method == "POST" and posted.append(sent.url))
    assert axial.grey() == pytest.approx(255 * (0.5 + 500 / 1500), abs=1)
    page.keyboard.press("t")
    assert axial.grey() == pytest.approx(255 * (0.5 - 140 / 400), abs=1)
    axial.drag((0, 0), (0, -100 / axial.per_mm), "right")
    assert axial.grey() == pytest.approx(255 * (0.5 - 40 / 400), abs=2)
    page.keyboard.press("p")
    assert np.isnan(axial.block()).all()
    page.keyboard.type("pp")
    assert axial.block() == pytest.approx((12, -6), abs=0.5)
    page.keyboard.press("+")
    assert axial.block() == pytest.approx((15, -7.5), abs=0.5)
    axial.drag((5, 0), (-5, 4), "middle")
    assert axial.block() == pytest.approx((5, -3.5), abs=0.5)
    page.keyboard.press("c")
    assert axial.grey() == pytest.approx(255 * (0.5 + 500 / 1500), abs=1)
    page.keyboard.press("?")
    expect(page.get_by_text("Undo your last answer")).to_be_visible()
    assert (page.evaluate("window.nSent"), posted) == (0, [])
    assert page.get_by_test_id("stMain").evaluate("main => main.scrollHeight <= main.clientHeight")


@pytest.mark.no_worker
def test_a_picture_gets_the_tools_that_apply_and_markup_stays_text(tmp_path, serve, page):
    case_id, name = "<img src=x onerror=alert(1)>", "<b>**a**</b> $x$ :red[y]"
    project = Project.create(tmp_path / "pictures", [name, "other"])
    picture = np.broadcast_to(np.array([10, 20, 30], np.uint8), (1, 8, 8, 3))
    case_import.add_cases(project, [Incoming(case_id, None, Crop.plain(picture))])
    open_page(page, serve(project), "read")
    assert case_shown(page) == case_id
    page.locator("canvas:visible").hover()
    expect(page.locator("canvas:visible")).to_have_attribute("data-probe", "10, 20, 30")
    expect(page.locator(".tools button:visible")).to_have_text(["Reset C", "Keys ?"])
    page.keyboard.press("n")
    expect(page.locator(".confirm")).to_be_disabled()
    page.locator(".skip").click()
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Read the skipped cases again").click()
    page.get_by_role("button", name=name).click()
    page.get_by_role("button", name="Confirm").click()
    expect(page.get_by_text("You have read every case")).to_be_visible()
    assert answers(project) == [(case_id, "No reason given"), (case_id, name)]
    go(page, "Train")
    expect(page.get_by_text(f"Only 1 case is labelled '{name}'.")).to_be_visible()

"""The Read page in Firefox, which hospitals often have in place of Chromium."""

import numpy as np
import pytest

from medssl.store import log
from medssl.workflows.importing import case_import
from sample_data.generate import write_series
from support.commands import exported, table
from support.firefox import program, running_firefox
from support.screens import answers
from support.servers import configure

pytestmark = pytest.mark.browser

TISSUE_HU = -100
# The middle of each slice has a value of its own, by which the picture tells which slice it is.
MIDDLE_HU = -800
STEP_HU = 30
AXIAL = ".crop canvas[data-plane=axial]"
WHOLE = ".whole canvas"
QUESTIONS = [
    {"name": "Type", "kind": "choice", "options": ["Solid", "Part-solid"], "required": True},
    {"name": "Size", "kind": "number", "unit": "mm"},
]


def windowed(level, width, hu=TISSUE_HU):
    return pytest.approx(255 * (0.5 + (hu - level) / width), abs=2)


@pytest.fixture
def project(empty, tmp_path):
    """Two cases of one scan, each in a block of tissue."""
    scan = np.full((21, 200, 200), -900, np.int16)
    scan[5:16, 90:110, 50:70] = scan[5:16, 90:110, 130:150] = TISSUE_HU
    scan[:, 90:110, 90:110] = MIDDLE_HU + STEP_HU * np.arange(21)[:, None, None]
    uid = write_series(tmp_path / "scan", scan, np.outer(range(21), (0, 0, 2)), (1, 1, 2))
    points = table(tmp_path, f"case_id,series_uid,x_mm,y_mm,z_mm\na,{uid},60,100,20\nb,{uid},140,100,20\n")
    case_import.import_cases(empty, points, images=tmp_path / "scan")
    return empty


@pytest.fixture
def firefox(tmp_path):
    if not program():
        pytest.skip("Firefox is needed: apt-get install firefox-esr")
    with running_firefox(tmp_path) as tab:
        yield tab


@pytest.mark.no_worker
def test_a_reader_looks_measures_answers_and_undoes_in_firefox(firefox, project, serve):
    configure(project, instructions="Rate each nodule.", questions=QUESTIONS)
    server = serve(project, role="reader")
    firefox.driver.navigate(server.link)
    firefox.driver.navigate(f"{server.url}/read")
    first = firefox.text(".case-id")
    firefox.expect(".instructions", "Rate each nodule.")
    firefox.press("Enter")
    firefox.find(".instructions[hidden]")
    second = {"a": "b", "b": "a"}[first]
    middle = int(firefox.find(f"{AXIAL}[data-slice]").get_attribute("data-slice"))
    assert firefox.grey(AXIAL) == windowed(-600, 1500)
    firefox.press("t")
    assert firefox.grey(AXIAL) == windowed(40, 400)
    firefox.drag(AXIAL, (0, 60), (0, 20), button=2)
    assert firefox.grey(AXIAL) == windowed(0, 400)

    firefox.wheel(AXIAL, -100)
    firefox.find(f"{AXIAL}[data-slice='{middle + 1}']")
    firefox.press("ArrowDown")
    firefox.find(f"{AXIAL}[data-slice='{middle}']")

    firefox.press("a")
    firefox.expect(".slice-number", "Slice 11 of 21")
    firefox.press("l")
    assert firefox.grey(WHOLE) == windowed(-600, 1500, MIDDLE_HU + 10 * STEP_HU)
    firefox.wheel(WHOLE, -100)
    firefox.press("ArrowUp")
    firefox.expect(".slice-number", "Slice 13 of 21")
    assert firefox.grey(WHOLE) == windowed(-600, 1500, MIDDLE_HU + 12 * STEP_HU)
    firefox.press("a")

    # One calliper by mouse and one by keyboard, 80 and 40 pixels long.
    firefox.press("d")
    firefox.drag(AXIAL, (-40, 30), (40, 30))
    firefox.press("Shift+ArrowUp", "Space", *["Shift+ArrowUp"] * 20, "Space")
    firefox.expect(".size", "short axis")
    firefox.press("2", "2", "6", ",", "5")
    firefox.driver.refresh()
    firefox.expect(".case-id", first)
    firefox.expect(".size", "short axis")
    firefox.press("Enter")
    firefox.expect(".case-id", second)
    assert answers(project) == [(first, "indeterminate")]
    assert project.database.read(log.current_answers)[0].form == {"Type": "Part-solid", "Size": 6.5}
    [row] = [each for each in exported(project, "log") if each["label"]]
    assert float(row["long_axis_mm"]) == pytest.approx(2 * float(row["short_axis_mm"]), rel=0.03)

    firefox.press("u")
    firefox.expect(".case-id", first)
    firefox.press("3", "Enter")
    firefox.expect(".case-id", second)
    assert [(row["case_id"], row["label"]) for row in exported(project, "labels")] == [(first, "malignant")]

"""Marking in the browser: the rings, and putting a saved scan right."""

import numpy as np
import pytest
import SimpleITK as sitk
from playwright.sync_api import expect

from medssl.store.project import Project
from medssl.workflows.cases.crops import point_of
from medssl.workflows.importing import steps
from support.commands import CLASSES
from support.importing import stored, without_a_worker
from support.processes import wait_until
from support.screens import PIXEL_MM, SIDE, click_at, wait_until_idle


@pytest.fixture
def project(tmp_path, monkeypatch):
    """Three scans wait to be marked."""
    (root := tmp_path / "incoming").mkdir()
    for number in range(3):
        image = sitk.GetImageFromArray(np.full((8, SIDE, SIDE), -900 + number, np.int16))
        image.SetSpacing((PIXEL_MM, PIXEL_MM, 2.5))
        sitk.WriteImage(image, root / f"{number}.nii.gz")
    project = Project.create(tmp_path / "project", CLASSES, import_roots=[str(root)])
    without_a_worker(monkeypatch)
    steps.confirm(project, steps.begin(project, "scans", images=root))
    return project


def expect_scan(page, name, *rings):
    expect(page.locator(".scan-name")).to_contain_text(f"{name}:", timeout=120_000)
    expect(page.locator(".tally")).not_to_contain_text("Loading")
    expect(page.locator(".marks button")).to_have_text([f"{ring}, on slice 5" for ring in rings])


def wait_for_cases(page, project, n_cases):
    wait_until(lambda: len(stored(project)) == n_cases, lambda seconds: page.wait_for_timeout(1000 * seconds))


def test_a_click_in_a_ring_means_its_nodule_and_a_saved_scan_can_be_put_right(project, serve, page):
    server = serve(project, readers=["bob"], role="reader")
    page.goto(server.link)
    page.goto(f"{server.url}/mark")
    expect_scan(page, "Scan 1")
    page.get_by_role("button", name="Skip this scan").click()
    expect_scan(page, "Scan 2")

    # The crosshair starts in the middle of the slice.
    for key in ("Shift+ArrowLeft", "Space"):
        page.keyboard.press(key)
    expect_scan(page, "Scan 2", "Mark 1")
    page.keyboard.press("Space")
    expect_scan(page, "Scan 2")

    click_at(page, 50, 50)
    click_at(page, 58, 50)
    expect(page.locator(".status")).to_contain_text("Removed mark 1.")
    expect_scan(page, "Scan 2")
    click_at(page, 50, 50)
    click_at(page, 58, 50, modifiers=["Alt"])
    expect_scan(page, "Scan 2", "Mark 1", "Mark 2")
    click_at(page, 120, 50)
    page.get_by_role("button", name="Save 3 nodules").click()
    expect(page.locator(".status")).to_contain_text("Saved scan 2.")
    wait_for_cases(page, project, 3)

    wait_until_idle(page)
    page.get_by_role("button", name="Saved scans").click()
    expect(page.get_by_text("mm from marked-2-1. If they are one nodule")).to_be_visible()
    page.get_by_role("button", name="Remove").nth(1).click()
    page.get_by_role("button", name="Remove marked-2-2 for good").dblclick()
    expect(page.get_by_text("marked-2-2 is out of use.")).to_be_visible()
    page.get_by_role("button", name="Reopen this scan").click()
    expect_scan(page, "Scan 2, reopened", "Case marked-2-1", "Case marked-2-3")
    click_at(page, 54, 50)
    expect(page.locator(".status")).to_contain_text("Case marked-2-1 is here already.")
    click_at(page, 50, 120)
    page.reload()
    expect_scan(page, "Scan 2, reopened", "Case marked-2-1", "Case marked-2-3", "Mark 1")
    page.get_by_role("button", name="Save 1 more nodule").click()
    wait_for_cases(page, project, 4)
    points = {case.case_id: point_of(case.geometry) for case in stored(project) if not case.withdrawn_at}
    assert points == {
        "marked-2-1": pytest.approx([50, 50, 10], abs=0.5),
        "marked-2-3": pytest.approx([120, 50, 10], abs=0.5),
        "marked-2-4": pytest.approx([50, 120, 10], abs=0.5),
    }

import csv

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from playwright.sync_api import expect

from medssl.store.cases import in_use
from medssl.store.project import Project
from medssl.workflows.cases.crops import load_crops
from support.commands import CLASSES, SAMPLES, table
from support.importing import found_in, zipped_scan
from support.processes import wait_until
from support.screens import go, open_page, press, upload


def downloaded(page, name):
    with page.expect_download() as download:
        press(page, name)
    assert download.value.url.startswith("blob:")
    return list(csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines()))


def test_import_export_mark_and_withdraw_in_the_browser(tmp_path, serve, page):
    (root := tmp_path / "incoming" / "ward 9").mkdir(parents=True)
    voxels = np.full((40, 200, 200), -900, np.int16)
    voxels[22, 58:63, 148:153] = 300
    image = sitk.GetImageFromArray(voxels)
    image.SetSpacing((0.9, 0.9, 2.5))
    sitk.WriteImage(image, root / "whole.nii.gz")
    project = Project.create(tmp_path / "project", CLASSES, import_roots=[str(root.parent)])
    header, line = (SAMPLES / "dicom" / "points.csv").read_text().splitlines()
    uid = line.split(",")[1]
    points = table(
        tmp_path, f"{header},label\n{line.replace('phantom-scan', '<b>one</b>')},benign\nfar,{uid},900,0,0,\n"
    )
    server = serve(project)
    open_page(page, server, "import")
    upload(page, "images", zipped_scan(tmp_path))
    upload(page, "table", points)
    press(page, "Preview")
    expect(page.locator(".tiles figcaption")).to_have_text("<b>one</b> · benign")
    expect(page.locator(".tiles img")).to_have_count(3)

    # With the worker held and then killed, only a new worker can finish what the closed tab began.
    worker = server.suspend_worker(project)
    press(page, "Import cases")
    expect(page.get_by_text("Waiting for the worker")).to_be_visible()
    page.goto("about:blank")
    worker.kill()
    page.goto(f"{server.url}/import")
    expect(page.get_by_text("Imported 1 case and 1 label.")).to_be_visible()
    assert [(row["line"], "outside" in row["cause"]) for row in downloaded(page, "The list")] == [("3", True)]
    press(page, "Put away")
    expect(page.get_by_text("Another import")).to_be_hidden()

    page.get_by_text("Whole scans to mark").click()
    expect(page.locator(".st-key-import_table")).to_be_hidden()
    page.get_by_text("On the server", exact=True).click()
    page.get_by_role("combobox", name="Inside it").click()
    page.get_by_role("option", name="ward 9/").click()
    expect(page.get_by_role("combobox", name="Inside it")).to_have_count(2)
    press(page, "Preview")
    press(page, "Import scans")
    page.get_by_role("link", name="wait to be marked: 1").click()
    canvas = page.locator(".marker canvas")
    expect(page.get_by_role("button", name="Save: no nodules")).to_be_enabled()
    for _ in range(2):
        page.keyboard.press("ArrowUp")
    expect(canvas).to_have_attribute("data-slice", "22")
    box = canvas.bounding_box()
    per_pixel = min(box["width"], box["height"]) / 200
    nodule = {"x": box["width"] / 2 + (150 - 99.5) * per_pixel, "y": box["height"] / 2 + (60 - 99.5) * per_pixel}
    for place in ({"x": box["width"] / 2, "y": 100}, nodule, {"x": box["width"] / 2, "y": 100}):
        canvas.click(position=place)
    expect(page.get_by_role("button", name="Save 1 nodule")).to_be_enabled()
    page.reload()
    press(page, "Save 1 nodule")
    expect(page.get_by_text("No scan is waiting to be marked")).to_be_visible()

    def both_are_cut():
        with project.database.reading() as connection:
            return len(in_use(connection)) == 2

    wait_until(both_are_cut)

    go(page, "Export")
    assert [row["case_id"] for row in downloaded(page, "labels.csv")] == ["<b>one</b>"]
    go(page, "Withdraw")
    page.get_by_label("Identifier").fill(pydicom.dcmread(SAMPLES / "dicom" / "scan" / "000.dcm").PatientID)
    press(page, "Find")
    expect(page.get_by_text("Cases: <b>one</b>.")).to_be_visible()
    press(page, "Erase this patient for good")
    expect(page.get_by_text("The patient is withdrawn.")).to_be_visible()

    with project.database.reading() as connection:
        (case,) = in_use(connection)
    (crop,) = load_crops(project, [case])
    assert (crop.affine @ [*crop.centre, 1])[:3] == pytest.approx([135, 54, 55], abs=0.45)
    assert not found_in(project.folder, ["Doe_Jane", "ward 9", uid])

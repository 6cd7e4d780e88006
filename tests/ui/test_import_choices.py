"""The questions that the Import page asks, answered in a browser."""

import shutil

from playwright.sync_api import TimeoutError as PlaywrightTimeoutError
from playwright.sync_api import expect

from support import scans
from support.commands import exported, table
from support.importing import POINTS_MM, READERS, own_table, points_of
from support.screens import open_page, press, upload, wait_until_idle


def choose(page, choices):
    for box, option in choices.items():
        # A scroll or a redraw closes an open list. A person then opens it again.
        for attempts_left in reversed(range(6)):
            wait_until_idle(page)
            field = page.get_by_role("combobox", name=box)
            field.click()
            field.fill(option)
            try:
                page.get_by_role("option", name=option, exact=True).click(timeout=5000)
                break
            except PlaywrightTimeoutError:
                assert attempts_left, f"'{box}' never offered '{option}'"
                field.blur()
        expect(page.get_by_role("option")).to_have_count(0)
    wait_until_idle(page)


def test_columns_labels_encoding_and_marking_are_chosen_in_the_preview(empty, tmp_path, serve, page):
    uid, _ = scans.write_axial(tmp_path / "scan")
    scans.write_axial(tmp_path / "whole", range(-100, 100, 10))
    scan, whole = (
        tmp_path / shutil.make_archive(tmp_path / name, "zip", tmp_path / name) for name in ("scan", "whole")
    )
    open_page(page, serve(empty), "import")
    expect(page.locator(".st-key-import_table")).to_contain_text("x_mm, y_mm, z_mm")

    upload(page, "images", scan)
    upload(page, "table", own_table(tmp_path, uid))
    press(page, "Preview")
    expect(page.get_by_text("The table has no case_id column.")).to_be_visible()
    choose(page, {"Case id": "Finding", "Patient": "Study subject", "Label": "Diagnosis", "Series UID": "Series"})
    choose(page, {"Point: x": "Left (mm)", "Point: y": "Back (mm)", "Point: z": "Head (mm)"})
    expect(page.get_by_role("button", name="Preview again")).to_be_disabled()
    choose(page, {"The point is in": "DICOM (LPS), in mm", "primary lung": "malignant", "Lost": "(no label)"})
    press(page, "Preview again")
    expect(page.locator(".tiles figcaption")).to_have_text(["n1 · malignant", "n2"])
    wait_until_idle(page)
    page.get_by_text("Say which column").click()
    # An expander hides its overflow until it has opened, and a list that is opened meanwhile closes again.
    expect(page.locator("details[open]")).to_have_css("overflow", "visible")
    page.get_by_role("button", name="Preview again").hover()
    choose(page, {"Lost": "benign"})
    expect(page.get_by_role("button", name="Import cases")).to_be_disabled()
    choose(page, {"Lost": "(no label)"})
    page.get_by_role("button", name="Import cases").dblclick()
    expect(page.get_by_text("Imported 2 cases and 1 label.")).to_be_in_viewport()
    assert points_of(empty) == POINTS_MM

    page.get_by_text("Labels", exact=True).click()
    expect(page.locator(".st-key-import_images")).to_be_hidden()
    upload(page, "table", table(tmp_path, "case_id,label\nn1,cancer\nn7,benign\nn8,benign\n"))
    press(page, "Import labels")
    expect(page.get_by_text("Import the cases first (lines 3, 4)")).to_be_in_viewport()

    readers = READERS.replace("phantom-00", "n1").replace("phantom-01", "n2")
    (path := tmp_path / "readers.csv").write_bytes(readers.encode("cp1250"))
    upload(page, "table", path)
    press(page, "Import labels")
    expect(page.get_by_text("Readers: Ètenáø 1.")).to_be_in_viewport()
    choose(page, {"Encoding": "Central European (cp1250)"})
    newest = page.locator(".st-key-newest_import")
    press(newest, "Preview again")
    expect(page.get_by_text("Readers: Čtenář 1.")).to_be_visible()
    press(newest, "Import these labels")
    expect(page.get_by_text("New readers: Čtenář 1.")).to_be_in_viewport()
    assert [row["reader"] for row in exported(empty, "log")] == ["imported", "Čtenář 1", "Čtenář 1"]

    page.get_by_text("Cases", exact=True).click()
    upload(page, "images", whole)
    page.get_by_role("button", name="Preview", exact=True).click()
    expect(page.get_by_text("Whole scans found: 1.")).to_be_in_viewport()
    press(page, "Send the scans to be marked")
    expect(page.get_by_role("link", name="wait to be marked: 1")).to_be_in_viewport()


def test_mirrored_points_are_not_imported_until_they_are_put_right_or_trusted(empty, tmp_path, serve, page):
    scan = scans.write_lung(tmp_path / "scan.nii")
    open_page(page, serve(empty), "import")
    upload(page, "images", scan)
    upload(page, "table", scans.points_table(scan, scans.NODULES_MM * [-1, -1, 1]))
    press(page, "Preview")
    expect(page.get_by_text("The points seem to be mirrored.")).to_be_visible(timeout=60_000)
    expect(page.get_by_role("button", name="Import cases")).to_be_disabled()
    page.get_by_text("The points are right").click()
    expect(page.get_by_role("button", name="Import cases")).to_be_enabled()

    choose(page, {"The point is in": "RAS, in mm"})
    press(page, "Preview again")
    expect(page.get_by_text("The points seem to be mirrored.")).to_be_hidden()
    press(page, "Import cases")
    expect(page.get_by_text("Imported 4 cases")).to_be_visible()
    assert points_of(empty) == list(map(tuple, scans.NODULES_MM))

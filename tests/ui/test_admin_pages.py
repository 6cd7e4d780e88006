"""Settings and Withdraw say what has happened, and only that."""

from playwright.sync_api import expect

from medssl.store.project import Project
from medssl.workflows.importing import places
from support.commands import ARRAYS, rows_of, table
from support.importing import found_in, remaining, uploads
from support.screens import open_page
from support.servers import configure


def save_setting(page, label, value):
    page.get_by_role("spinbutton", name=label).fill(value)
    page.get_by_role("button", name="Save").click()


def test_a_setting_is_saved_whatever_changed_while_the_form_was_open(empty, serve, page):
    server = serve(empty)
    other = page.context.new_page()
    for tab in (page, other):
        open_page(tab, server, "team")
        tab.get_by_role("tab", name="Settings").click()
    save_setting(other, "Fraction of cases", "0.5")
    expect(other.get_by_text("Saved.")).to_be_visible()
    configure(empty, sign_in_hours=3)

    save_setting(page, "Fraction of cases", "0.25")
    expect(page.get_by_text("Saved.")).to_be_visible()
    settings = Project.open(empty.folder).settings
    assert (settings.double_read, settings.sign_in_hours) == (0.25, 3)
    expect(page.get_by_text('"Hours that a new sign-in lasts" was changed elsewhere')).to_be_visible()
    expect(page.get_by_role("spinbutton", name="Hours that")).to_have_value("3")

    save_setting(page, "Fraction of cases", "25")
    expect(page.get_by_text("Nothing was saved. double_read")).to_be_visible()
    assert Project.open(empty.folder).settings == settings


def test_a_case_is_removed_and_a_withdrawal_is_not_called_done_until_it_is(labelled, serve, page, tmp_path):
    before = remaining(labelled)
    open_page(page, serve(labelled), "withdraw")
    page.get_by_label("Case to remove").fill("phantom-89")
    page.get_by_role("button", name="Look up").click()
    page.get_by_role("button", name="Remove this case for good").dblclick()
    expect(page.get_by_text("The case is removed.")).to_be_visible()
    assert not found_in(labelled.folder, [before["phantom-89"]])

    first = rows_of(ARRAYS / "cases.csv")[0]
    for case_id in (first["case_id"], "phantom-50"):
        places.stage(labelled, {"table": uploads(table(tmp_path, f"case_id,label\n{case_id},benign\n"))})
    (crops,) = (labelled.folder / "crops").iterdir()
    whole = crops.read_bytes()
    crops.write_bytes(whole[:-1])
    page.get_by_label("Identifier").fill(first["patient_id"])
    page.get_by_role("button", name="Find").click()
    page.get_by_role("button", name="Erase this patient for good").click()
    expect(page.get_by_text("is damaged. Restore it from a backup.")).to_be_visible()
    expect(page.get_by_role("button", name="Finish erasing")).to_be_visible()
    page.reload()
    page.get_by_label("Identifier").fill(first["patient_id"])
    page.get_by_role("button", name="Find").click()
    expect(page.get_by_text(f"Cases: {first['case_id']}")).to_be_visible()
    expect(page.get_by_text("The patient is withdrawn.")).to_have_count(0)

    crops.write_bytes(whole)
    page.get_by_role("button", name="Finish erasing").click()
    expect(page.get_by_text("The patient is withdrawn.")).to_be_visible()
    assert not found_in(labelled.folder, [before[first["case_id"]]])
    assert ["phantom-50" in path.read_text() for path in labelled.folder.glob("uploads/*/*/*")] == [True]

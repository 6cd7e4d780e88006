from playwright.sync_api import expect

from medssl.store import outcomes
from support.commands import table
from support.screens import go, open_page, press, upload, wait_until_idle


def test_diagnoses_are_mapped_in_the_preview_and_the_outcomes_can_then_be_exported(unread, tmp_path, serve, page):
    rows = "phantom-00,Adenocarcinoma\nphantom-01,Inadequate sample\nphantom-02,benign\nphantom-03,pending\n"
    open_page(page, serve(unread), "import")
    page.get_by_text("Outcomes", exact=True).click()
    expect(page.locator(".st-key-import_images")).to_be_hidden()
    upload(page, "table", table(tmp_path, f"case_id,outcome\n{rows}"))
    press(page, "Preview")
    expect(page.get_by_role("button", name="Import these outcomes")).to_be_disabled()
    for diagnosis, outcome in (("Adenocarcinoma", "malignant"), ("Inadequate sample", "(no outcome)")):
        wait_until_idle(page)
        page.get_by_role("combobox", name=diagnosis).click()
        page.get_by_role("option", name=outcome).click()
        expect(page.get_by_role("option")).to_have_count(0)
    wait_until_idle(page)
    press(page, "Preview again")
    expect(page.get_by_text("Will import 2 outcomes.")).to_be_visible()
    press(page, "Import these outcomes")
    expect(page.get_by_text("Imported 2 outcomes.")).to_be_visible()
    assert unread.database.read(outcomes.counts) == {"benign": 1, "malignant": 1}
    go(page, "Export")
    expect(page.get_by_role("button", name="outcomes.csv")).to_be_visible()

import re

from playwright.sync_api import expect

from support.commands import medssl, rows_of
from support.screens import go, open_page
from support.verified import VERIFIED, verify


def test_a_follow_up_audit_goes_from_the_bias_page_to_a_table_to_fill_in(trained, serve, page):
    verify(trained, VERIFIED)
    medssl("train", trained.folder, "--steps", 20)
    open_page(page, serve(trained), "bias")
    page.get_by_label("Cases", exact=True).fill("12")
    page.keyboard.press("Enter")
    expect(page.get_by_text("12 would give about")).to_be_visible()
    page.get_by_role("button", name="Start the follow-up audit").click()
    expect(page.get_by_text("0 of 12 cases have an outcome")).to_be_visible()
    with page.expect_download() as saved:
        page.get_by_role("button", name="Download the cases to follow up").click()
    assert [row["outcome"] for row in rows_of(saved.value.path())] == [""] * 12
    page.get_by_role("tab", name="Sources").click()
    expect(page.get_by_text("Verified by histology")).to_be_visible()
    expect(page.get_by_test_id("stMain")).not_to_contain_text(re.compile("label", re.IGNORECASE))

    go(page, "Predictions")
    expect(page.get_by_role("tab", name="Calibration")).to_be_visible()
    expect(page.get_by_role("tab", name="Doubted labels")).to_be_hidden()
    go(page, "Runs")
    expect(page.get_by_text("One run is on the reads and the other on the outcomes")).to_be_visible()
    go(page, "Train")
    expect(page.get_by_text("That is the outcomes now")).to_be_visible()
    expect(page.get_by_text("Classes to analyse")).to_be_hidden()
    page.get_by_text("Reads", exact=True).click()
    expect(page.get_by_text("Classes to analyse")).to_be_visible()

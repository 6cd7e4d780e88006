"""An admin chooses practice cases on the Study page."""

import pytest
from playwright.sync_api import expect

from medssl.workflows.reading import practice, progress
from support.screens import open_page, press, wait_until_idle

EXPLANATION = "<b>Smooth</b>, and *calcified*."


@pytest.mark.no_worker
def test_an_admin_draws_finds_edits_and_removes_practice_cases(unread, serve, page):
    def answer_with(reference):
        wait_until_idle(page)
        page.get_by_role("radiogroup", name="Reference answer").get_by_text(reference, exact=True).click()

    def stored():
        return [(each.reference, each.explanation) for each in practice.listed(unread)]

    open_page(page, serve(unread), "study")
    save_settings = page.get_by_role("button", name="Save", exact=True)
    expect(save_settings).to_be_visible()
    page.get_by_role("tab", name="Practice cases").click()
    press(page, "Draw at random")
    expect(page.get_by_text("4 more drawn")).to_be_visible()
    expect(save_settings).to_be_hidden()
    press(page, "Leave it in the study")
    expect(page.get_by_text("3 more drawn")).to_be_visible()

    page.get_by_label("Or a case's id").fill("phantom-07")
    press(page, "Find")
    expect(page.get_by_text("more drawn")).to_be_hidden()
    expect(page.get_by_alt_text("Case phantom-07")).to_be_visible()
    wait_until_idle(page)
    press(page, "Make it a practice case")
    expect(page.get_by_text("Choose the reference answer.")).to_be_visible()
    answer_with("benign")
    page.get_by_label("Explanation (optional)").fill(EXPLANATION)
    press(page, "Make it a practice case")
    expect(page.get_by_text("phantom-07 is a practice case")).to_be_visible()
    assert (stored(), progress.tally(unread).n_cases) == ([("benign", EXPLANATION)], 89)

    wait_until_idle(page)
    page.get_by_role("combobox", name="Change a practice case").click()
    page.get_by_role("option", name="phantom-07").click()
    press(page, "Edit")
    answer_with("malignant")
    press(page, "Save this case")
    expect(page.get_by_text("with the reference answer “malignant”")).to_be_visible()
    assert stored() == [("malignant", EXPLANATION)]

    press(page, "Remove from practice")
    expect(page.get_by_text("phantom-07 is back in the study.")).to_be_visible()
    assert (stored(), progress.tally(unread).n_cases) == ([], 90)

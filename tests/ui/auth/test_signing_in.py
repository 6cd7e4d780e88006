"""From an invitation to a revoked sign-in, in the browser, with markup in every text that users supply."""

import numpy as np
import pytest
from playwright.sync_api import expect

from medssl.imaging.crop import Crop
from medssl.store.project import Project
from medssl.workflows.accounts import team
from medssl.workflows.importing import case_import
from medssl.workflows.importing.case_import import Incoming
from support.commands import exported
from support.screens import answer, case_shown, go, open_page

MARKUP = "<b id=bad>**x**</b>![](/bad):red[y]"
NAME, PASSWORD = f"Ann {MARKUP}", "violet kettle marches on"


def assert_only_text(page, text):
    expect(page.get_by_text(text).first).to_be_attached()
    assert not page.locator("#bad, img[src$='/bad'], strong:text-is('x')").count()


@pytest.mark.no_worker
def test_an_invited_reader_reads_is_signed_out_and_comes_back(empty, serve, page, browser):
    crop = Crop.plain(np.full((1, 16, 16, 1), -800, np.int16))
    case_import.add_cases(empty, [Incoming(f"{number} {MARKUP}", None, crop) for number in range(4)])
    server = serve(empty)
    with browser.new_context(viewport={"width": 1366, "height": 768}) as context:
        open_page(admin := context.new_page(), server, "team")
        admin.get_by_label("Name", exact=True).fill(NAME)
        admin.get_by_role("button", name="Invite").click()
        assert_only_text(admin, f"Give this link to {NAME}")
        page.goto(invitation := admin.get_by_test_id("stCode").inner_text().strip())
        assert_only_text(page, NAME)
        for label in ("New password", "The same again"):
            page.get_by_label(label).fill(PASSWORD)
        page.get_by_role("button", name="Set password").click()
        assert_only_text(page, f"Signed in as {NAME} (reader)")
        assert "has been used" in page.request.get(invitation).text()

        go(page, "Read")
        assert_only_text(page, case_shown(page))
        page.keyboard.type(f"1e{MARKUP}\n")
        first = answer(page)
        go(page, "History")
        page.get_by_test_id("stDataFrame").click(position={"x": 60, "y": 50})
        expect(page.locator(".note")).to_have_value(MARKUP)
        assert_only_text(page, first)
        go(page, "Browse")
        expect(page.get_by_role("button", name=MARKUP)).to_have_count(3)
        go(page, "Read")
        case_shown(page)

        admin.get_by_role("combobox", name="Person").click()
        admin.get_by_role("option", name=NAME).click()
        admin.get_by_role("button", name="Sign out everywhere").click()
        expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
        assert_only_text(admin, f"{NAME} is signed out")
        go(admin, "Study")
        admin.get_by_role("tab", name="Readers").click()
        admin.get_by_role("spinbutton", name="Fraction of cases").fill("1")
        admin.get_by_role("button", name="Save").click()
        expect(admin.get_by_text("Saved.")).to_be_visible()
        go(admin, "Agreement")
        expect(admin.get_by_text("gives 100% of the cases")).to_be_visible()
    assert Project.open(empty.folder).settings.double_read == 1

    page.get_by_label("Name").fill(NAME)
    page.get_by_label("Password").fill(PASSWORD)
    page.keyboard.press("Enter")
    second = answer(page, "2")
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
    assert page.goto(server.url).status == 401
    given = [(row["case_id"], row["reader"], row["note"]) for row in exported(empty, "log") if row["label"]]
    assert given == [(first, NAME, MARKUP), (second, NAME, "")]
    hers = [entry.action for entry in team.recent_activity(empty, 100) if entry.actor == NAME]
    assert hers[::-1] == ["accepted an invitation", "signed in", "signed in", "signed out"]

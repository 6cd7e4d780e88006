"""Tabs that outlive their session: through a killed server, a reload, a cut network and a change of person."""

import pytest
from playwright.sync_api import expect

from medssl.workflows import importing, team
from tests.app.screens import (
    Line,
    answer,
    answers,
    case_shown,
    click_case,
    drag_on_crop,
    go,
    signed_in_tabs,
    wait_until_idle,
)
from tests.commands import exported, table

# phantom-00 is in Ann's history, and phantom-01 is disputed.
EARLIER = "case_id,label,reader\nphantom-00,benign,ann\nphantom-01,benign,A\nphantom-01,malignant,B\n"


@pytest.fixture
def project(unread, tmp_path):
    importing.import_labels(unread, table(tmp_path, EARLIER))
    for name, role in (("ann", "admin"), ("bob", "reader"), ("cy", "reader")):
        team.add(unread, name, role)
    return unread


def start_draft(tab, key, note):
    """Choose a class, measure and write a note, without confirming. Returns what the screen then holds."""
    case_shown(tab)
    tab.keyboard.type(f"{key}d")
    drag_on_crop(tab, (0, 0), (20 * int(key), 30))
    tab.keyboard.type(f"e{note}\n")
    expect(tab.locator(".size")).to_contain_text("Long axis")
    return draft_on(tab)


def draft_on(tab):
    return {
        "case": case_shown(tab),
        "choice": tab.locator(".choices [aria-pressed=true]").all_text_contents(),
        "note": tab.locator(".note").input_value(),
        "size": tab.locator(".size").text_content(),
    }


def wait_until_back(tab):
    expect(tab.get_by_test_id("stApp")).to_have_attribute("data-test-connection-state", "CONNECTED", timeout=120_000)
    expect(tab.get_by_text("Reconnecting to the server")).to_be_hidden()
    wait_until_idle(tab)


def given_in_the_app(project):
    log = exported(project, "log")
    return sorted(
        (row["reader"], row["route"], row["case_id"], row["label"], row["note"], bool(row["long_axis_mm"]))
        for row in log
        if row["label"] and row["route"] != "import"
    )


class TestOnEachDatabase:
    @pytest.fixture(params=["SQLite", "PostgreSQL"])
    def database(self, request):
        return request.getfixturevalue("new_database") if request.param == "PostgreSQL" else ""

    def test_every_page_that_takes_an_answer_outlives_a_killed_server(self, project, serve, new_context):
        server = serve(project, readers=["ann", "bob"])
        ann, bob = new_context(), new_context()
        # This tab takes the queue's first case and then leaves, so that no reader's case is the one to come next.
        (browse,) = signed_in_tabs(bob, server, server.links[1], "read")
        case_shown(browse)
        ann_reads, history, judging, accounts = signed_in_tabs(
            ann, server, server.links[0], "read", "history", "agreement", "team"
        )
        bob_reads = bob.new_page()
        bob_reads.goto(f"{server.url}/read")
        drafts = {ann_reads: start_draft(ann_reads, "1", "hers"), bob_reads: start_draft(bob_reads, "3", "his")}
        go(browse, "Browse")
        browse.get_by_role("button", name="phantom-").nth(5).click()
        click_case(history, 0)
        judging.get_by_role("button", name="Adjudicate").click()
        browsed = case_shown(browse)
        assert (case_shown(history), case_shown(judging)) == ("phantom-00", "phantom-01")
        accounts.get_by_role("combobox", name="Person").click()
        accounts.get_by_role("option", name="cy").click()
        expect(accounts.get_by_role("button", name="Disable")).to_be_visible()

        server.process.kill()
        server.process.wait()
        for tab in (browse, history, judging):
            tab.keyboard.type("2\n")
        expect(history.locator(".status")).to_contain_text("Not saved yet")
        serve(project, readers=["ann", "bob"], port=server.port)

        expect(browse.get_by_role("heading", name="Browse")).to_be_visible(timeout=120_000)
        expect(history.get_by_role("heading", name="Your answers")).to_be_visible(timeout=120_000)
        expect(judging.get_by_text("No disputed case is waiting")).to_be_visible(timeout=120_000)
        for tab, draft in drafts.items():
            wait_until_back(tab)
            assert draft_on(tab) == draft
        for tab in drafts:
            answer(tab)
        assert given_in_the_app(project) == [
            ("ann", "adjudication", "phantom-01", "indeterminate", "", False),
            ("ann", "history", "phantom-00", "indeterminate", "", False),
            ("ann", "queue", drafts[ann_reads]["case"], "benign", "hers", True),
            ("bob", "browse", browsed, "indeterminate", "", False),
            ("bob", "queue", drafts[bob_reads]["case"], "malignant", "his", True),
        ]

        wait_until_back(accounts)
        accounts.get_by_role("button", name="Disable").click()
        expect(accounts.get_by_text("cy is disabled")).to_be_visible()
        assert [member.name for member in team.members(project) if not member.enabled] == ["cy"]


def test_work_outlives_a_reload_and_leaving_its_page_but_never_replaces_a_newer_answer(project, serve, page):
    server = serve(project, readers=["ann"])
    line = Line(page)
    page.goto(server.link)
    go(page, "History")
    click_case(page, 0)
    draft = start_draft(page, "2", "half done")
    page.reload()
    expect(page.locator(".note")).to_have_value("half done")
    assert draft_on(page) == draft

    line.loses_answers = True
    page.keyboard.press("Enter")
    other = page.context.new_page()
    other.goto(f"{server.url}/history")
    click_case(other, 0)
    case_shown(other)
    other.keyboard.type("3\n")
    expect(other.get_by_text("Saved “malignant” for phantom-00.")).to_be_visible()
    line.loses_answers = False
    expect(page.get_by_text("Not saved: you have answered “malignant” for phantom-00 since")).to_be_visible()

    go(page, "Read")
    left = case_shown(page)
    line.loses_answers = True
    page.keyboard.type("1\n")
    go(page, "Overview")
    expect(page.get_by_text("Never shown")).to_be_visible()
    line.loses_answers = False
    expect(page.get_by_text(f"Saved “benign” for {left}.")).to_be_visible()
    assert answers(project)[3:] == [("phantom-00", "malignant"), (left, "benign")]


def test_a_tab_follows_a_change_of_role_or_of_person_without_a_click(project, serve, new_context):
    team.add(project, "dee", "admin")
    server = serve(project, readers=["ann", "dee", "bob"])
    accounts, reading = signed_in_tabs(new_context(), server, server.links[0], "team", "read")
    (shared_computer,) = signed_in_tabs(new_context(), server, server.links[1], "team")
    draft = start_draft(reading, "3", "kept")
    for tab in (accounts, shared_computer):
        tab.get_by_label("Name", exact=True).fill("half typed")

    team.set_role(project, "ann", "reader")
    shared_computer.context.request.get(server.links[2])
    for tab, person in ((accounts, "ann (reader)"), (shared_computer, "bob (reader)")):
        expect(tab).to_have_url(f"{server.url}/")
        expect(tab.get_by_text("Never shown")).to_be_visible()
        expect(tab.get_by_text(f"Signed in as {person}")).to_be_visible()
        expect(tab.get_by_test_id("stHeader").get_by_text("Project")).to_be_hidden()
        expect(tab.get_by_role("dialog")).to_be_hidden()
    expect(reading.get_by_text("Signed in as ann (reader)")).to_be_visible()
    expect(reading.get_by_role("link", name="Agreement")).to_be_hidden()
    expect(reading.locator(".note")).to_have_value("kept")
    assert draft_on(reading) == draft

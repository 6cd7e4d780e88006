"""Tabs that outlive their session: through a killed server, a reload, a cut network and a change of person."""

import numpy as np
import pytest
import SimpleITK as sitk
from playwright.sync_api import expect

from medssl.imaging.crop import Crop
from medssl.store.project import Project
from medssl.workflows.accounts import team
from medssl.workflows.importing import case_import, label_import, steps
from medssl.workflows.importing.case_import import Incoming
from medssl.workflows.reading import marking
from support.commands import exported, table
from support.importing import without_a_worker
from support.screens import (
    PIXEL_MM,
    SIDE,
    Line,
    answer,
    answers,
    case_shown,
    click_at,
    click_case,
    drag_on_crop,
    go,
    signed_in_tabs,
    wait_until_idle,
)
from support.servers import configure

# phantom-00 is in Ann's history, and phantom-01 is disputed.
EARLIER = "case_id,label,reader\nphantom-00,benign,ann\nphantom-01,benign,A\nphantom-01,malignant,B\n"


@pytest.fixture
def project(empty, tmp_path, monkeypatch):
    """Thirty cases, two scans that wait to be marked, and three people."""
    (root := tmp_path / "incoming").mkdir()
    configure(empty, import_roots=[str(root)])
    project = Project.open(empty.folder)
    crop = Crop.plain(np.full((8, 32, 32, 1), -800, np.int16))
    case_import.add_cases(project, [Incoming(f"phantom-{number:02}", None, crop) for number in range(30)])
    label_import.import_labels(project, table(tmp_path, EARLIER))
    for number in range(2):
        image = sitk.GetImageFromArray(np.full((8, SIDE, SIDE), -900 + number, np.int16))
        image.SetSpacing((PIXEL_MM, PIXEL_MM, 2.5))
        sitk.WriteImage(image, root / f"{number}.nii.gz")
    without_a_worker(monkeypatch)
    steps.confirm(project, steps.begin(project, "scans", images=root))
    for name, role in (("ann", "admin"), ("bob", "reader"), ("cy", "reader")):
        team.add(project, name, role)
    return project


def mark_a_nodule(tab):
    """Returns the button that saves it."""
    expect(tab.get_by_role("button", name="Save: no nodules")).to_be_enabled(timeout=120_000)
    click_at(tab, 50, 50)
    expect(save := tab.get_by_role("button", name="Save 1 nodule")).to_be_enabled()
    return save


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
        browse, marks = signed_in_tabs(bob, server, server.links[1], "read", "mark")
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
        marks.get_by_role("button", name="Skip this scan").click()
        expect(marks.locator(".scan-name")).to_contain_text("Scan 2")
        save_marks = mark_a_nodule(marks)

        server.process.kill()
        server.process.wait()
        for tab in (browse, history, judging):
            tab.keyboard.type("2\n")
        save_marks.click()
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
        expect(marks.locator(".status")).to_contain_text("Saved scan 2.", timeout=120_000)
        assert marking.count_waiting(project) == 1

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

    go(page, "Agreement")
    page.get_by_role("button", name="Adjudicate").click()
    case_shown(page)
    line.loses_answers = True
    page.keyboard.type("2\n")
    page.once("dialog", lambda warning: warning.accept())
    page.reload()
    expect(page.get_by_text("No disputed case is waiting")).to_be_visible()
    line.loses_answers = False

    go(page, "Read")
    left = case_shown(page)
    line.loses_answers = True
    page.keyboard.type("1\n")
    go(page, "Overview")
    expect(page.get_by_text("Unread")).to_be_visible()
    line.loses_answers = False
    expect(page.get_by_text(f"Saved “benign” for {left}.")).to_be_visible()
    assert answers(project)[3:] == [("phantom-00", "malignant"), ("phantom-01", "indeterminate"), (left, "benign")]


@pytest.mark.no_worker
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
        expect(tab.get_by_text("are recorded under your name")).to_be_visible()
        expect(tab.get_by_text(f"Signed in as {person}")).to_be_visible()
        expect(tab.get_by_test_id("stHeader").get_by_text("Project")).to_be_hidden()
        expect(tab.get_by_role("dialog")).to_be_hidden()
    expect(reading.get_by_text("Signed in as ann (reader)")).to_be_visible()
    expect(reading.get_by_role("link", name="Agreement")).to_be_hidden()
    expect(reading.locator(".note")).to_have_value("kept")
    assert draft_on(reading) == draft


def test_a_cut_network_leaves_no_page_blank_and_no_lost_click_or_upload_unsaid(project, serve, page, tmp_path):
    server = serve(project, readers=["ann"])
    line = Line(page)
    page.goto(server.link)
    go(page, "Read")
    case_shown(page)
    page.keyboard.type("1ebefore")
    failed = []
    page.on("requestfailed", lambda sent: failed.append(sent.url))
    line.cut()
    # Streamlit opens its dialog once six attempts to reconnect have failed.
    while sum(url.endswith("/_stcore/host-config") for url in failed) <= 6:
        page.wait_for_event("requestfailed")
    page.keyboard.type(" and during\n")
    line.mend()
    wait_until_back(page)
    expect(page.locator(".note")).to_have_value("before and during")

    go(page, "Team")
    page.get_by_label("Name", exact=True).fill("dee")
    wait_until_idle(page)
    line.loses_everything = True
    page.get_by_role("button", name="Invite").click()
    line.cut()
    line.mend()
    expect(page.get_by_text("your last click may not have arrived")).to_be_visible()

    go(page, "Mark")
    save = mark_a_nodule(page)
    line.cut()
    # This is what React leaves of a page after an error.
    page.locator("#root").evaluate("root => root.replaceChildren()")
    line.mend()
    save.click()
    expect(page.locator(".status")).to_contain_text("Saved scan 1.")

    go(page, "Import")
    page.locator("input[type=file]").first.set_input_files(table(tmp_path, "case_id\n"))
    expect(page.get_by_test_id("stFileChip")).to_be_visible()
    server.process.kill()
    server.process.wait()
    serve(project, readers=["ann"], port=server.port)
    expect(page.get_by_text("Choose them again")).to_be_visible(timeout=120_000)
    expect(page.get_by_test_id("stFileChip")).to_be_hidden()

"""A slip of the hand, or something that changes under an open page, does no harm and is not called a success."""

import pytest
from playwright.sync_api import expect

from medssl.store.cases import in_use
from medssl.workflows.accounts import team
from medssl.workflows.admin import withdrawal
from medssl.workflows.reading import progress
from support.commands import exported
from support.screens import Line, answer, answers, case_shown, drag_on_crop, go, open_page, wait_until_idle


def withdraw(project, *case_ids):
    with project.database.reading() as connection:
        patients = {case.patient for case in in_use(connection) if case.case_id in case_ids}
    for patient in patients:
        withdrawal.withdraw(project, patient)


@pytest.mark.no_worker
def test_a_stray_drag_an_early_note_and_a_sorted_history_change_nothing(unread, serve, page):
    line = Line(page)
    open_page(page, serve(unread), "read")
    first = answer(page, "1")
    page.keyboard.press("d")
    drag_on_crop(page, (90, 90), (96, 90))
    expect(page.locator(".size")).to_have_text("Drag the long axis, then the short")
    drag_on_crop(page, (-60, 0), (60, 0))
    drag_on_crop(page, (0, -30), (0, 30))
    measured = page.locator(".size").text_content()
    assert "short axis" in measured
    for start, end in (((90, 90), (96, 90)), ((90, 90), (150, 90)), ((65, 0), (65, 0))):
        drag_on_crop(page, start, end)
        assert page.locator(".size").text_content() == measured

    second = case_shown(page)
    line.loses_answers = True
    page.keyboard.type("2\nesubpleural, ")
    line.loses_answers = False
    expect(page.locator(".case-id")).not_to_have_text(second)
    page.keyboard.type("unusual\n")
    expect(page.locator(".context")).to_contain_text("What you typed during the save")
    third = answer(page, "3")
    given = [(row["case_id"], row["label"], row["note"]) for row in exported(unread, "log") if row["action"] != "shown"]
    assert given == [(first, "benign", ""), (second, "indeterminate", ""), (third, "malignant", "subpleural, unusual")]

    assert len(progress.awaiting(unread, "bob").open_elsewhere) == 1
    go(page, "History")
    table = page.get_by_test_id("stDataFrame")
    expect(table).to_be_visible()
    assert not progress.awaiting(unread, "bob").open_elsewhere
    wait_until_idle(page)
    page.get_by_label("Case id contains").focus()
    for key in ("Tab",) * 5 + ("ArrowDown",):
        page.keyboard.press(key)
    table.click(position={"x": 400, "y": 18}, delay=50)
    page.get_by_label("Case id contains").fill("no such case")
    page.keyboard.press("Enter")
    expect(page.get_by_text("You have answered no case with that in its id")).to_be_visible()
    assert "history" not in {row["route"] for row in exported(unread, "log")}


def test_a_case_withdrawn_while_open_is_not_called_saved_and_a_double_click_invites_once(unread, serve, page):
    open_page(page, serve(unread), "read")
    first = answer(page, "1")
    withdraw(unread, first, case_shown(page))
    page.keyboard.press("u")
    expect(page.locator(".status")).to_contain_text("Nothing was undone")
    answer(page, "2")
    expect(page.locator(".status")).to_contain_text("Not saved: that case was withdrawn")
    go(page, "Browse")
    page.get_by_role("button", name="phantom-").first.click()
    withdraw(unread, case_shown(page))
    page.keyboard.type("3\n")
    expect(page.get_by_role("heading", name="Browse")).to_be_visible()
    expect(page.get_by_text("Not saved: that case was withdrawn")).to_be_visible()
    assert not answers(unread)

    page.reload()
    go(page, "Team")
    name = page.get_by_label("Name", exact=True)
    button = page.get_by_role("button", name="Invite")
    ways = {"ann": button.dblclick, "bob": lambda: [button.press("Enter") for _ in range(2)]}
    for person, invite_twice in ways.items():
        name.fill(person)
        invite_twice()
        expect(page.get_by_text(f"Give this link to {person}")).to_be_visible()
        wait_until_idle(page)
        assert person in page.request.get(page.get_by_test_id("stCode").inner_text().strip()).text()
    assert [member.name for member in team.members(unread)] == ["ann", "bob", "tester"]

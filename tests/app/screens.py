"""What a person does in the browser."""

from playwright.sync_api import expect

from tests.commands import exported


def go(page, name):
    """Click a page's link in the top bar, looking through the menus for it."""
    bar = page.get_by_test_id("stHeader")
    expect(bar.get_by_role("link", name="Overview")).to_be_visible()
    link = bar.get_by_role("link", name=name, exact=True).or_(page.get_by_role("menuitem", name=name, exact=True))
    for menu in bar.get_by_test_id("stTopNavSection").all():
        if link.is_visible():
            break
        menu.click()
        expect(page.locator(f"[id='{menu.get_attribute('aria-controls')}']")).to_be_visible()
    link.click()


def open_page(page, server, name):
    page.goto(server.link)
    page.goto(f"{server.url}/{name}")


def case_shown(page):
    expect(page.locator(".case-id")).not_to_be_empty()
    return page.locator(".case-id").text_content()


def answer(page, *keys):
    """Press `keys`, then Enter, and wait for the next case. Returns the id of the one answered."""
    case_id = case_shown(page)
    for key in (*keys, "Enter"):
        page.keyboard.press(key)
    expect(page.locator(".case-id")).not_to_have_text(case_id)
    return case_id


def answers(project):
    """Every answer and skip in the log, as (case id, label or reason)."""
    return [
        (row["case_id"], row["label"] or row["reason"])
        for row in exported(project, "log")
        if row["label"] or row["reason"]
    ]

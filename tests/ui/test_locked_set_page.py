import numpy as np
from playwright.sync_api import expect

from medssl.store.locking import locks, looks
from support.evaluated import add_outcomes
from support.screens import open_page, wait_until_idle


def test_double_clicks_lock_once_and_look_once_and_another_tab_is_no_look(labelled, serve, page):
    add_outcomes(labelled, np.arange(90) % 2)
    open_page(page, serve(labelled), "evaluation")
    page.get_by_text("Locked test set", exact=True).click()
    page.get_by_role("button", name="Preview").click()
    page.get_by_role("button", name="Lock them for good").dblclick()
    page.get_by_text("Evaluate on the locked test set").click()
    button = page.get_by_role("button", name="Evaluate on the test set")
    expect(button).to_be_visible()
    wait_until_idle(page)
    assert (len(labelled.database.read(locks.every)), labelled.database.read(looks.every)) == (1, [])

    button.dblclick()
    expect(page.get_by_text("These figures are from the test set")).to_be_visible()
    page.get_by_role("tab", name="Comparisons").click()
    expect(page.get_by_text("Each on the cases that it scored")).to_be_visible()
    assert [(look.actor, look.kind) for look in labelled.database.read(looks.every)] == [("tester", "evaluation")]

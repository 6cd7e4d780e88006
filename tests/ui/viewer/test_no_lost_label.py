"""No label is lost, doubled or put on the wrong case. A case's id says which answer it should get."""

from collections import Counter

import numpy as np
import pytest
from playwright.sync_api import expect

from medssl.imaging.crop import Crop
from medssl.workflows.importing import case_import
from medssl.workflows.importing.case_import import Incoming
from support.commands import CLASSES, exported
from support.screens import MESSAGES, answer, answers, case_shown, go, open_page

# Hammers the keys without waiting for anything, choosing by the case that is on the screen at that instant.
FLAT_OUT = """(viewer, count) => {
  const press = (key) => dispatchEvent(new KeyboardEvent("keydown", { key }));
  const seen = new Set();
  const timer = setInterval(() => {
    const id = viewer.querySelector(".case-id").textContent;
    if (seen.add(id).size > count) return clearInterval(timer), (viewer.dataset.done = [...seen].slice(0, count));
    press(String((id.split("-")[1] % 3) + 1));
    press("Enter");
  }, 4);
}"""


@pytest.fixture
def project(empty):
    crop = Crop.plain(np.full((1, 16, 16, 1), -800, np.int16))
    case_import.add_cases(empty, [Incoming(f"case-{number}", None, crop) for number in range(240)])
    return empty


def right_answers(case_ids):
    return [(case_id, CLASSES[int(case_id[5:]) % 3]) for case_id in case_ids]


def read_flat_out(pages, count):
    """Returns the ids that each page answered."""
    for page in pages:
        case_shown(page)
    for page in pages:
        page.locator(".viewer").evaluate(FLAT_OUT, count)
    return [page.locator(".viewer[data-done]").get_attribute("data-done", timeout=180_000).split(",") for page in pages]


def test_two_hundred_answers_flat_out(project, serve, page):
    open_page(page, serve(project), "read")
    (answered,) = read_flat_out([page], 200)
    assert answers(project) == right_answers(answered)
    assert Counter(row["action"] for row in exported(project, "log")) == {"shown": 201, "labelled": 200}


@pytest.mark.no_worker
def test_a_held_key_a_double_enter_and_leaving_the_page(project, serve, page):
    open_page(page, serve(project), "read")
    first = case_shown(page)
    page.keyboard.press("Enter")
    for key in ("1", "Enter") * 20:
        page.keyboard.down(key)
    for key in ("1", "Enter"):
        page.keyboard.up(key)
    expect(page.locator(".case-id")).not_to_have_text(first)
    second = answer(page, "2", "Enter", "Enter")
    go(page, "Overview")
    expect(page.get_by_text("Unread")).to_be_visible()
    page.keyboard.type("1\n")
    go(page, "Read")
    third = answer(page, "1", "Escape", "s", "s")
    assert answers(project) == [(first, "benign"), (second, "indeterminate"), (third, "Not sure")]


@pytest.mark.no_worker
def test_a_refresh_brings_back_the_same_case_and_keeps_what_was_confirmed(project, serve, page):
    open_page(page, serve(project), "read")
    first, second = answer(page, "1"), case_shown(page)
    page.keyboard.press("2")
    page.reload()
    assert answer(page, "3") == second
    assert answers(project) == [(first, "benign"), (second, "malignant")]


@pytest.mark.no_worker
def test_dropped_messages_and_a_socket_dropped_before_or_after_the_commit(project, serve, page):
    faults = []
    sockets = []

    def unreliable(route):
        fault = faults.pop() if faults else None
        if not fault:
            return route.continue_()
        if fault == "cut after the commit":
            assert route.fetch().ok
        if fault != "lose the message":
            for end in sockets[-2:]:
                end.close()
        route.abort()

    page.route_web_socket("**/_stcore/stream", lambda socket: sockets.extend([socket.connect_to_server(), socket]))
    page.route(MESSAGES, unreliable)
    open_page(page, serve(project), "read")
    answered = []
    for planned in (["lose the message"] * 3, ["cut before the commit"], ["cut after the commit"], []):
        key = str(int(case_shown(page)[5:]) % 3 + 1)
        faults.extend(planned)
        answered.append(answer(page, key))
        assert not faults
    assert answers(project) == right_answers(answered)

    faults.append("cut after the commit")
    page.keyboard.press("u")
    expect(page.locator(".case-id")).to_have_text(answered[-1])
    assert not faults


@pytest.mark.no_worker
def test_two_tabs_of_one_reader_never_get_the_same_case(project, serve, page):
    server, tabs = serve(project), [page, page.context.new_page()]
    for tab in tabs:
        open_page(tab, server, "read")
    first, second = read_flat_out(tabs, 15)
    assert len({*first, *second}) == 30
    assert sorted(answers(project)) == sorted(right_answers(first + second))


def test_ten_readers_at_once(project, serve, browser):
    names = [f"reader {number}" for number in range(10)]
    pages = [browser.new_page(viewport={"width": 900, "height": 600}) for _ in names]
    for page, link in zip(pages, serve(project, readers=names).links, strict=True):
        page.goto(link, wait_until="commit")
        page.goto(f"{link.partition('/sign-in')[0]}/read")
    answered = read_flat_out(pages, 10)
    for page in pages:
        page.close()
    log = [row for row in exported(project, "log") if row["action"] == "labelled"]
    assert len({row["case_id"] for row in log}) == len(log) == 100
    for name, own in zip(names, answered, strict=True):
        assert [(row["case_id"], row["label"]) for row in log if row["reader"] == name] == right_answers(own)


@pytest.mark.no_worker
def test_an_answer_survives_a_restart_of_the_server_and_a_draft_never_passes_to_another_reader(project, serve, page):
    def restart(server, reader):
        server.process.terminate()
        server.process.wait()
        return serve(project, readers=[reader], port=server.port)

    server = serve(project, readers=["ann"])
    open_page(page, server, "read")
    first = case_shown(page)
    server = restart(server, "ann")
    page.keyboard.type("2\n")
    expect(page.locator(".undo")).to_contain_text(f"{first}: indeterminate")

    second = answer(page, "1")
    page.keyboard.type("3eann's note\n")
    page.context.request.get(restart(server, "bob").link)
    expect(page.get_by_text("Signed in as bob")).to_be_visible()
    expect(page.locator(".note")).to_have_value("")
    expect(page.locator(".confirm")).to_be_disabled()
    assert answers(project) == [(first, "indeterminate"), (second, "benign")]

"""Undo, Browse, History, adjudication and the record of who has seen a prediction."""

import pytest
from playwright.sync_api import expect

from medssl.workflows.analysis import case_predictions
from medssl.workflows.importing import label_import
from support.commands import ARRAYS, exported, table
from support.reading import import_answers
from support.screens import answer, answers, case_shown, click_case, go, open_page
from support.servers import configure


def labels(project):
    return {row["case_id"]: row["label"] for row in exported(project, "labels")}


@pytest.mark.no_worker
def test_undo_brings_the_case_back_and_history_revises_an_answer(unread, serve, page):
    open_page(page, serve(unread), "read")
    first, second = answer(page, "1"), answer(page, "n")
    assert labels(unread) == {first: "benign", second: "not a nodule"}
    page.keyboard.press("u")
    expect(page.locator(".case-id")).to_have_text(second)
    assert labels(unread) == {first: "benign"}
    answer(page, "2")
    expect(page.locator(".tally")).to_contain_text("2 of 90 labelled")

    go(page, "History")
    click_case(page, 1)
    expect(page.locator(".case-id")).to_have_text(first)
    expect(page.get_by_text("Your earlier answer: benign")).to_be_visible()
    page.keyboard.type("3\n")
    expect(page.get_by_role("heading", name="Your answers")).to_be_visible()
    assert labels(unread) == {first: "malignant", second: "indeterminate"}
    assert exported(unread, "log")[-1]["route"] == "history"

    go(page, "Read")
    case_shown(page)
    page.keyboard.press("u")
    expect(page.locator(".context span")).to_contain_text(
        ["Undone: malignant", "Your earlier answer: benign. It stands"]
    )
    expect(page.locator(".skip")).to_contain_text("Skip, and keep “benign”")
    answer(page, "s")
    assert labels(unread) == {first: "benign", second: "indeterminate"}


@pytest.mark.no_worker
def test_browse_filters_pages_and_logs_how_the_case_was_reached(unread, serve, page, tmp_path):
    open_page(page, serve(unread), "browse")
    cards = page.get_by_role("button", name="phantom-")
    expect(cards).to_have_count(24)
    assert page.locator("img[src^='data:image/png']").count() == 24
    page.get_by_test_id("stPagination").get_by_text("4").click()
    expect(cards).to_have_count(90 - 3 * 24)
    page.get_by_label("Case id contains").fill("OM-1")
    page.keyboard.press("Enter")
    expect(cards).to_have_count(10)
    page.get_by_role("button", name="phantom-17").click()
    expect(page.locator(".case-id")).to_have_text("phantom-17")
    page.keyboard.type("3\n")
    expect(cards).to_have_count(9)
    page.locator("img[src^='data:image/png']").first.click()
    page.get_by_role("button", name="Back without answering").click()
    expect(cards).to_have_count(9)
    log = [(row["action"], row["route"]) for row in exported(unread, "log")]
    assert log == [("shown", "browse"), ("labelled", "browse"), ("shown", "browse")]

    import_answers(unread, tmp_path, "phantom-18,benign,bob")
    configure(unread, readers_per_case="all")
    page.reload()
    page.get_by_label("Case id contains").fill("OM-18")
    page.keyboard.press("Enter")
    expect(cards).to_have_count(1)


@pytest.mark.no_worker
def test_a_disputed_case_is_adjudicated_with_every_answer_in_view(unread, serve, page, tmp_path):
    rows = "phantom-00,benign,A\nphantom-00,malignant,B\nphantom-01,benign,A\nphantom-01,benign,B\n"
    label_import.import_labels(unread, table(tmp_path, f"case_id,label,reader\n{rows}"))
    open_page(page, serve(unread), "agreement")
    expect(page.get_by_role("heading", name="α = 0.00")).to_be_visible()
    page.get_by_role("button", name="Adjudicate").click()
    expect(page.locator(".context span")).to_have_text(["A: benign", "B: malignant"])
    page.keyboard.type("2\n")
    expect(page.get_by_text("No disputed case is waiting")).to_be_visible()
    assert labels(unread) == {"phantom-00": "indeterminate", "phantom-01": "benign"}


@pytest.mark.no_worker
def test_a_requested_second_reads_dispute_is_adjudicated_and_the_ruling_corrected(unread, serve, page, tmp_path):
    case_predictions.send_for_second_read(unread, [1])
    label_import.import_labels(
        unread, table(tmp_path, "case_id,label,reader\nphantom-00,benign,A\nphantom-00,malignant,B")
    )
    open_page(page, serve(unread), "agreement")
    page.get_by_role("button", name="Adjudicate").click()
    case_shown(page)
    page.keyboard.type("2\n")
    expect(page.get_by_text("No disputed case is waiting")).to_be_visible()
    page.get_by_role("button", name="Back to agreement").click()
    click_case(page, 0)
    expect(page.locator(".context")).to_contain_text("Ruling by tester: indeterminate")
    page.keyboard.type("3\n")
    expect(page.get_by_text("No disputed case is waiting")).to_be_visible()
    assert labels(unread) == {"phantom-00": "malignant"}


@pytest.mark.no_worker
def test_an_answer_is_marked_if_its_reader_has_met_the_prediction_on_another_page(trained, serve, page):
    listed = sorted(exported(trained, "predictions"), key=lambda row: -float(row["p_malignant"]))
    server = serve(trained, readers=["ann", "bob"])
    open_page(page, server, "predictions")
    expect(page.get_by_test_id("stDataFrame")).to_be_visible()
    for link, case in ((0, 0), (0, -1), (1, 0)):
        page.goto(server.links[link])
        page.goto(f"{server.url}/browse")
        page.get_by_role("combobox", name="Show").click()
        page.get_by_role("option", name="All", exact=True).click()
        page.get_by_label("Case id contains").fill(listed[case]["case_id"])
        page.keyboard.press("Enter")
        expect(page.get_by_role("button", name="phantom-")).to_have_count(1)
        page.get_by_role("button", name="phantom-").click()
        case_shown(page)
        expect(page.locator(".context")).to_be_empty()
        page.keyboard.type("1\n")
        expect(page.get_by_role("heading", name="Browse")).to_be_visible()
    given = [row for row in exported(trained, "log") if row["route"] == "browse" and row["label"]]
    assert [(row["reader"], row["prediction_visible"]) for row in given] == [
        ("ann", "True"),
        ("ann", "False"),
        ("bob", "False"),
    ]
    assert len(answers(trained)) == len((ARRAYS / "labels.csv").read_text().splitlines()) + 2

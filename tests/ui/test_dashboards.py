from playwright.sync_api import expect

from medssl.workflows.runs import retraining
from support.commands import ARRAYS, CLASSES, report_of, rows_of
from support.screens import answer, case_shown, go, wait_until_idle


def tab(page, name):
    page.get_by_role("tab", name=name).click()
    return page.get_by_role("tabpanel", name=name)


def test_an_audit_goes_from_the_bias_page_through_the_queue_to_the_headline(trained, serve, page):
    truth = {row["case_id"]: row["label"] for row in rows_of(ARRAYS / "truth.csv")}
    n_left = 90 - report_of(trained.folder)["n_labelled"]
    page.goto(serve(trained).link)
    # Plotly adds this as it loads, which it does on Overview although that has no chart.
    expect(page.locator("[id='plotly.js-style-global']")).to_be_attached()
    go(page, "Bias")
    expect(page.get_by_text("An audit of about")).to_be_visible()
    page.get_by_label("Reads", exact=True).fill("5")
    page.keyboard.press("Enter")
    expect(page.get_by_text(f"can have 10 to {n_left} reads, not 5.")).to_be_visible()
    expect(page.get_by_role("button", name="Start the audit")).to_be_hidden()
    page.get_by_label("Reads", exact=True).fill(str(n_left - 5))
    page.keyboard.press("Enter")
    expect(page.get_by_text(f"{n_left - 5} would give about")).to_be_visible()
    page.get_by_role("button", name="Start the audit").click()
    page.get_by_role("link", name="Read its cases").click()
    for _ in range(n_left - 5):
        expect(page.get_by_text("Please give your best answer")).to_be_visible()
        answer(page, str(CLASSES.index(truth[case_shown(page)]) + 1))
    expect(page.get_by_text("Please give your best answer")).to_be_hidden()

    go(page, "Bias")
    expect(page.get_by_text(f"{n_left - 5} answers on cases drawn at random")).to_be_visible()
    expect(page.get_by_text("Run 2, on")).to_contain_text("Primary estimate: From the audit")
    for name, text in (
        ("Estimates", "(primary)"),
        ("By reader", "Finding"),
        ("Over time", "needs 120"),
        ("Skips", "in the audit"),
    ):
        expect(tab(page, name)).to_contain_text(text)
    what_if = tab(page, "What if")
    what_if.get_by_role("slider").press("End")
    expect(what_if).to_contain_text("conflicts with the data")
    with page.expect_download() as saved:
        page.get_by_role("button", name="Download the report").click()
    assert "Each audit froze the unlabelled cases" in saved.value.path().read_text("utf-8")

    go(page, "Runs")
    expect(page.get_by_role("columnheader", name="Run 1")).to_be_visible()
    page.get_by_role("button", name="Publish", exact=True).click()
    expect(page.get_by_text("Run 1 stays published")).to_be_visible()
    go(page, "Train")
    expect(page.get_by_role("link", name="Run 1 is the published one")).to_be_visible()
    expect(page.get_by_role("link", name="See the result")).to_be_hidden()
    go(page, "Overview")
    expect(page.get_by_text("Retrains with")).to_be_hidden()
    expect(page.get_by_text("This result is out of date")).to_contain_text("Run 2 is newer")
    page.get_by_text("Retrain by itself").click()
    expect(page.get_by_label("New labels", exact=True)).to_be_enabled()
    expect(page.get_by_text("Retrains with the default settings")).to_be_visible()
    assert retraining.retrain_every(trained) == 50

    go(page, "Predictions")
    expect(page.get_by_text("Select a case to see")).to_be_visible()
    page.get_by_test_id("stDataFrame").click(position={"x": 150, "y": 70})
    expect(page.get_by_text("The five folds")).to_be_visible()
    expect(page.get_by_text("Measured automatically")).to_contain_text("% solid")
    expect(page.get_by_test_id("stImage")).to_have_count(2)
    page.get_by_label("Case id contains").fill("phantom-1")
    page.keyboard.press("Enter")
    expect(page.get_by_text("10 cases.")).to_be_visible()
    threshold = tab(page, "Threshold and ROC")
    expect(threshold.get_by_test_id("stMetric")).to_have_count(4)
    threshold.get_by_role("slider").press("Home")
    wait_until_idle(page)
    expect(tab(page, "Cases").get_by_label("Case id contains")).to_have_value("phantom-1")
    expect(tab(page, "Threshold and ROC").get_by_role("slider")).to_have_value("1")

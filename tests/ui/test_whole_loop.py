import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest
from playwright.sync_api import expect

from medssl.learning.settings import RunSettings
from medssl.report.phrases import percent
from medssl.report.schema import Interval
from medssl.workflows.runs import training
from support.commands import ARRAYS, CLASSES, ROOT, exported, report_of, rows_of
from support.processes import wait_until
from support.screens import answer, case_shown, go, open_page
from support.servers import started


@pytest.mark.smoke
def test_label_by_keyboard_launch_a_run_and_read_the_bias(unread, serve, page):
    server, truth = serve(unread), {row["case_id"]: row["label"] for row in rows_of(ARRAYS / "truth.csv")}
    open_page(page, server, "train")
    expect(page.get_by_text("No case is labelled 'benign' yet")).to_be_visible()

    # A simulated reader, who skips two benign cases in three.
    go(page, "Read")
    for _ in range(89):
        case_id = case_shown(page)
        skips = truth[case_id] == "benign" and int(case_id[-2:]) % 3
        answer(page, "s" if skips else str(CLASSES.index(truth[case_id]) + 1))
    labels = {row["case_id"]: row["label"] for row in exported(unread, "labels")}
    assert labels.items() <= truth.items()
    actions = [row["action"] for row in exported(unread, "log")]
    assert (actions.count("shown"), actions.count("labelled"), len(actions)) == (90, len(labels), 179)

    go(page, "Train")
    page.get_by_role("button", name="Start training").click()
    expect(page.get_by_role("heading", name="Run 1")).to_be_visible()
    tab = page.context.new_page()
    page.close()
    wait_until(lambda: training.latest_run(unread).status == "finished")

    open_page(tab, server, "bias")
    report = report_of(unread.folder)
    share = report["prevalence"]["malignant"]
    assert report["n_labelled"] == len(labels)
    assert report["phi"]["malignant"]["estimate"] > report["phi"]["benign"]["estimate"]
    expect(tab.get_by_role("heading", name="of all 90 cases are malignant")).to_be_visible()
    expect(tab.get_by_text("times as likely as benign ones")).to_be_visible()
    expect(tab.get_by_role("cell", name=percent(Interval(**share))).first).to_be_visible()
    expect(tab.get_by_text("Assumed odds ratio of malignant")).to_be_visible()
    expect(tab.get_by_text("Yes. The classes differ")).to_be_visible()
    expect(tab.locator(".js-plotly-plot")).to_have_count(4)
    go(tab, "Predictions")
    expect(tab.get_by_test_id("stDataFrame")).to_be_visible()
    tab.get_by_role("tab", name="Calibration").click()
    expect(tab.get_by_text("Predicted chance of malignant")).to_be_visible()


def test_rates_are_checked_and_a_run_shows_its_loss_while_reading_goes_on_until_cancelled(trained, serve, page):
    open_page(page, serve(trained), "train")
    page.get_by_role("combobox", name="Population rates").click()
    page.get_by_role("option", name="Our own rates").click()
    for name, rate in (("benign", "45-55"), ("malignant", "1,5")):
        page.get_by_label(f"{name} (%)").fill(rate)
        page.keyboard.press("Enter")
    page.get_by_role("button", name="Start training").click()
    expect(page.get_by_text("A rate of 1.5% for 'malignant' is impossible")).to_be_visible()
    page.get_by_label("malignant (%)").fill("25")
    page.get_by_text("Advanced").click()
    page.get_by_label("Steps per fold and stage").fill("50000")
    page.keyboard.press("Enter")
    expect(page.get_by_text("is impossible")).to_be_hidden()
    page.get_by_role("button", name="Start training").click()
    expect(page.get_by_text("Learning from the labels")).to_be_visible()
    expect(page.locator(".scatterlayer .js-line").first).to_be_visible()

    go(page, "Read")
    case_id = answer(page, "2")
    assert training.latest_run(trained).active
    assert {"case_id": case_id, "label": "indeterminate"}.items() <= exported(trained, "log")[-2].items()

    go(page, "Train")
    page.get_by_role("button", name="Cancel").click()
    expect(page.get_by_text("Cancelled. Any earlier result still stands.")).to_be_visible()
    assert training.latest_run(trained).settings["rates"]["low"] == pytest.approx([0.45, 0.2, 0.25])
    assert report_of(trained.folder)["run"] == 1
    # The worker takes one run at a time, so this one finishes only if the cancelled one really stopped.
    training.launch(trained, RunSettings(steps=5))
    wait_until(lambda: training.latest_run(trained).status == "finished")


def test_a_killed_worker_is_replaced_and_its_run_finishes_and_none_outlives_the_server(labelled, serve):
    server = serve(labelled)
    training.launch(labelled, RunSettings(steps=100))
    worker = server.worker()
    wait_until(lambda: training.latest_run(labelled).status != "queued")
    worker.kill()
    wait_until(lambda: training.latest_run(labelled).status == "finished")
    assert training.latest_run(labelled).n_workers_lost == 1, "The run ended before the kill"
    worker = server.worker()
    server.process.kill()
    wait_until(lambda: not worker.is_running() or worker.status() == "zombie")


@pytest.mark.no_worker
def test_every_page_of_an_empty_project_says_what_to_do(empty, serve, page):
    page.goto(serve(empty).link)
    no_cases, no_result = "no cases yet", "no result yet"
    expected = {"Bias": no_result, "Runs": "No run has been started", "Predictions": no_result, "Read": no_cases}
    expected |= {"Browse": no_cases, "History": "not answered any", "Agreement": "by two readers yet"}
    for name, text in expected.items():
        go(page, name)
        expect(page.get_by_test_id("stAlert").filter(has_text=text)).to_be_visible()
    go(page, "Evaluation")
    expect(page.get_by_text("The project has no cases yet")).to_be_visible()
    go(page, "Overview")
    page.get_by_role("link", name="Import cases").click()
    expect(page.get_by_role("heading", name="Import", exact=True)).to_be_visible()


def test_a_wheel_installed_outside_the_checkout_runs_the_demo(tmp_path, page):
    subprocess.run([sys.executable, "-m", "build", "-w", "-n", "-o", tmp_path, ROOT], check=True, capture_output=True)
    (wheel,) = tmp_path.glob("*.whl")
    assert not [name for name in zipfile.ZipFile(wheel).namelist() if not name.startswith("medssl")]
    # The new environment borrows this one's libraries, but not its link to the checkout.
    venv.create(tmp_path / "env")
    paths = sysconfig.get_paths("venv", {"base": tmp_path / "env", "platbase": tmp_path / "env"})
    python = Path(paths["scripts"]) / Path(sys.executable).name
    subprocess.run([sys.executable, "-m", "pip", "--python", python, "install", "-q", "--no-deps", wheel], check=True)
    (Path(paths["purelib"]) / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    where = subprocess.check_output([python, "-c", "import medssl; print(medssl.__file__)"], cwd=tmp_path, text=True)
    assert where.startswith(str(tmp_path))

    with started([Path(paths["scripts"]) / "medssl", "demo", "--no-browser", "--port"], cwd=tmp_path) as server:
        open_page(page, server, "read")
        expect(page.get_by_text("Synthetic demo")).to_be_visible()
        expect(page.locator("canvas:visible")).to_have_count(3)
        go(page, "Bias")
        expect(page.get_by_text("times as likely as benign")).to_be_visible(timeout=180_000)
        expect(page.get_by_role("columnheader", name="True prevalence")).to_be_visible()
        report = report_of(tmp_path / "medssl-demo")
    truth, found = report["truth"]["prevalence"]["malignant"], report["prevalence"]["malignant"]["estimate"]
    assert abs(found - truth) < 0.05 < report["labelled_share"]["malignant"]["estimate"] - truth - 0.1

import json

import numpy as np
import pytest
from playwright.sync_api import expect

from medssl.workflows.runs import reporting
from support.evaluated import add_outcomes, add_reads, evaluated
from support.screens import open_page

READER = "**Ann** <b>"


@pytest.mark.no_worker
def test_the_page_goes_from_no_outcomes_to_every_tab_and_saves_what_the_command_prints(trained, serve, page):
    open_page(page, serve(trained), "evaluation")
    expect(page.get_by_role("link", name="Import outcomes")).to_be_visible()

    chances = reporting.require_published(trained).own["corrected"][:, 2]
    rng = np.random.default_rng(0)
    add_outcomes(trained, np.where(rng.random(90) < 0.8, rng.random(90) < 0.2 + 0.6 * chances, -1))
    add_reads(trained, READER, rng.choice(trained.classes, 90).tolist())
    page.reload()
    expect(page.get_by_role("heading", name="With 50% or above as positive, the model finds")).to_be_visible()
    expect(page.get_by_text("The model is out of date")).to_be_visible()
    for name, text in (
        ("Comparisons", f"Reader {READER} less the measured diameter"),
        ("Calibration", "the slope is"),
        ("Sensitivity analysis", "4 times the odds"),
        ("Subgroups", "Verification rate"),
        ("Accuracy", "Positive: 50% or above"),
    ):
        page.get_by_role("tab", name=name).click()
        expect(page.get_by_role("tabpanel", name=name)).to_contain_text(text)

    for typed, shown in (("30", "such as 0.3 or 30%"), ("30%", "With 30% or above as positive")):
        page.get_by_label("Positive from").fill(typed)
        page.keyboard.press("Enter")
        expect(page.get_by_text(shown)).to_be_visible()
    with page.expect_download() as saved:
        page.get_by_role("button", name="evaluation.json").click()
    by_command = evaluated(trained, "--score", "model", "--threshold", "30%")
    assert json.loads(saved.value.path().read_text("utf-8"))["naive"]["confusion"] == by_command["naive"]["confusion"]

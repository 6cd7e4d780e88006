"""A Lung-RADS study with a reading form, read by keyboard."""

import numpy as np
import pytest
from playwright.sync_api import expect

from medssl.imaging.crop import Crop
from medssl.store.project import Project
from medssl.store.reading import practice
from medssl.workflows.importing import case_import
from medssl.workflows.importing.case_import import Incoming
from support.commands import exported
from support.forms import FORM_STUDY
from support.screens import Line, case_shown, drag_on_crop, open_page
from support.servers import configure

# The second half of a double press, which lands just after the reply to the first.
ENTER_ONCE_SHOWN = """element => new MutationObserver((_, observer) => {
    observer.disconnect();
    document.body.dispatchEvent(new KeyboardEvent("keydown", { key: "Enter", bubbles: true }));
}).observe(element, { attributeFilter: ["hidden"] })"""


@pytest.mark.no_worker
def test_no_part_of_an_answer_is_lost_to_a_slip_a_reload_or_a_restart_that_changes_the_form(empty, serve, page):
    classes = ["2", "3", "4A", "4B", "4X"]
    configure(empty, **FORM_STUDY, classes=classes, definitions={"3": "Probably benign"}, shown_metadata=["age"])
    project = Project.open(empty.folder)
    crop = Crop.plain(np.full((8, 32, 32, 1), -800, np.int16))
    kept = {"age": 61.0, "outcome": "secret"}
    case_import.add_cases(project, [Incoming(f"case-{number}", None, crop, kept=kept) for number in range(5)])
    with project.database.writing() as connection:
        practice.add(connection, 1, "4A", "It is <b>solid</b>.")
    line = Line(page)
    server = serve(project)
    open_page(page, server, "read")
    status = page.locator(".status")
    chosen = page.locator(".choices [aria-pressed=true], .questions [aria-pressed=true]")

    expect(page.locator(".instructions")).to_contain_text("Probably benign")
    expect(page.locator(".crop canvas").first).to_be_hidden()
    page.keyboard.type("2\n")
    expect(page.locator(".context")).to_have_text("Practice 1 of 1, not counted")
    expect(page.locator(".metadata")).to_have_text("age: 61")
    expect(chosen).to_have_count(0)
    page.keyboard.type("3\n")
    expect(status).to_have_text("“Type” needs an answer.")
    page.keyboard.type("sx2600\n")
    expect(status).to_have_text("“Size” takes a number from 1 to 60 mm, not 600.")
    page.locator(".feedback").evaluate(ENTER_ONCE_SHOWN)
    page.keyboard.type("6,5\n")
    expect(page.get_by_role("button", name="Next case")).to_be_enabled()
    page.reload()
    expect(page.locator(".feedback")).to_contain_text("It is <b>solid</b>.")
    page.keyboard.type("2")
    expect(chosen).to_have_text(["3 3", "2 part-solid"])
    page.keyboard.press("Enter")
    expect(page.locator(".feedback")).to_be_hidden()

    first = case_shown(page)
    page.keyboard.type("4x1d")
    drag_on_crop(page, (-60, 0), (60, 0))
    drag_on_crop(page, (0, -30), (0, 30))
    page.keyboard.type("fe1 note\n=")
    page.keyboard.press("Tab")
    page.keyboard.type("sub 4")
    mean = page.get_by_label("Size").input_value()
    expect(page.locator(".size")).to_contain_text(f"mean {mean} mm")
    page.reload()
    expect(page.get_by_label("Remark")).to_have_value("sub 4")
    line.loses_answers = True
    page.keyboard.press("Enter")
    expect(status).to_have_text("Saving…")

    def restart(**settings):
        server.process.terminate()
        server.process.wait()
        configure(project, **settings)
        line.loses_answers = False
        return serve(project, port=server.port)

    server = restart(questions=[{"name": "Lobe", "kind": "choice", "required": True, "options": ["upper", "lower"]}])
    expect(page.locator(".undo")).to_contain_text(f"{first}: 4X")
    second = case_shown(page)
    line.loses_answers = True
    page.keyboard.type("44")
    page.keyboard.press("Tab")
    page.keyboard.type("2\n")
    restart(classes=["2", "3", "4A", "4X"])
    expect(status).to_contain_text("Choose again")
    expect(chosen).to_have_text(["2 lower"])
    page.keyboard.type("4a\n")
    expect(page.locator(".undo")).to_contain_text(f"{second}: 4A")
    expect(page.locator(".tally")).to_contain_text("2 read this session")
    page.keyboard.type("s\n")
    expect(page.locator(".undo")).to_contain_text("skipped")
    expect(page.locator(".tally")).to_contain_text("2 read this session")
    page.keyboard.type("u")
    expect(page.locator(".undo")).to_contain_text(f"{second}: 4A")
    page.keyboard.type("u")
    expect(page.locator(".tally")).to_contain_text("1 read this session")
    page.keyboard.type("4a\n")
    expect(page.locator(".undo")).to_contain_text(f"{second}: 4A")

    columns = ("case_id", "label", "confidence", "note", "mean_diameter_mm")
    columns += ("form_Type", "form_Size", "form_Remark", "form_Lobe")
    assert [tuple(map(row.get, columns)) for row in exported(project, "reads")] == [
        (first, "4X", "low", "1 note", mean, "solid", mean, "sub 4", ""),
        (second, "4A", "", "", "", "", "", "", "lower"),
    ]
    assert [row["form_Size"] for row in exported(project, "log") if row["action"] == "practised"] == ["6.5"]

"""A study is set up in the browser, and nothing that an admin types is lost."""

from dataclasses import replace

import numpy as np
from playwright.sync_api import expect

from medssl.store import log
from medssl.store.accounts.actors import Actor
from medssl.workflows.admin import study
from support.commands import table
from support.processes import wait_until
from support.screens import Line, go, open_page, press, upload, wait_until_idle


def test_a_study_is_set_up_on_an_empty_project_and_the_running_worker_follows(empty, serve, page, tmp_path):
    line = Line(page)
    open_page(page, serve(empty), "study")
    press(page, "Lung-RADS")
    expect(page.get_by_role("textbox", name="Class 6", exact=True)).to_have_value("4X")
    page.get_by_role("textbox", name="Title").fill("Pilot")
    page.get_by_role("tab", name="Reading form").click()
    press(page, "Lobe")
    expect(page.get_by_role("textbox", name="Question 1")).to_have_value("Lobe")
    press(page, "Add your own question")
    page.get_by_role("textbox", name="Question 2").fill("Cavity")
    press(page, "Save")
    expect(page.get_by_text("Nothing was saved. Questions, number 2: a choice needs")).to_be_visible()

    page.reload()
    expect(page.get_by_role("textbox", name="Title")).to_have_value("Pilot")
    page.get_by_role("tab", name="Reading form").click()
    page.get_by_role("button", name="Up", exact=True).last.click()
    expect(page.get_by_role("textbox", name="Question 1")).to_have_value("Cavity")
    wait_until_idle(page)
    page.get_by_role("textbox", name="Options").first.fill("no\nyes")
    line.cut()
    expect(page.get_by_text("Reconnecting to the server")).to_be_visible()
    line.mend()
    expect(page.get_by_text("Reconnecting to the server")).to_be_hidden()
    study.change_settings(replace(empty, actor=Actor("bob", "admin")), title="Bob's", repeat_read=0.5)
    press(page, "Save")
    expect(page.get_by_text("Someone else changed “Title”")).to_be_visible()
    assert empty.refreshed().settings.title == "Bob's"
    press(page, "Replace theirs with mine")
    expect(page.get_by_text("Saved.", exact=True)).to_be_visible()
    settings = empty.refreshed().settings
    assert (settings.title, settings.repeat_read, settings.scale[3]) == ("Pilot", 0.5, "4A")
    assert [(each.name, each.options[0]) for each in settings.questions] == [("Cavity", "no"), ("Lobe", "right upper")]
    page.get_by_role("tab", name="Changes").click()
    expect(page.get_by_text("Bob's", exact=True)).to_be_visible()

    go(page, "Import")
    np.save(tmp_path / "images.npy", np.random.default_rng(0).integers(-1000, 100, (1, 64, 64), np.int16))
    upload(page, "images", tmp_path / "images.npy")
    upload(page, "table", table(tmp_path, "case_id,patient_id,pixel_spacing_mm,label\nfirst,one,0.75,4A\n"))
    press(page, "Preview")
    press(page, "Import cases")
    wait_until(lambda: empty.database.read(log.current_labels))
    assert empty.database.read(log.current_labels) == {1: "4A"}

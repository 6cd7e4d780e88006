"""A study is set up and read in the browser, and nothing that an admin types is lost."""

from dataclasses import replace

import numpy as np
from playwright.sync_api import expect

from medssl.store import log
from medssl.store.accounts.actors import Actor
from medssl.workflows.accounts import team
from medssl.workflows.admin import study
from support.commands import rows_of, table
from support.screens import Line, answer, go, open_page, press, upload, wait_until_idle

# Each simulated reader's keys for the class, the cavity and the lobe, and what those stand for.
READS = {
    "ann": (["2", "1", "1"], ("2", "no", "right upper")),
    "ben": (["4", "x", "2", "2"], ("4X", "yes", "right middle")),
    "cem": (["3", "1", "5"], ("3", "no", "left lower")),
}
CASES = ("first", "second", "third")


def test_a_lung_rads_study_is_set_up_on_an_empty_project_and_read_by_three(empty, serve, new_context, tmp_path):
    for reader in READS:
        team.add(empty, reader, "reader")
    server = serve(empty, readers=("tester", *READS))
    admin = new_context().new_page()
    set_up(admin, server, empty)
    import_cases(admin, empty, tmp_path)
    for link, (keys, _) in zip(server.links[1:], READS.values(), strict=True):
        read_every_case(new_context().new_page(), link, keys)

    go(admin, "Agreement")
    expect(admin.get_by_text("on the 3 cases read more than once")).to_be_visible()
    for reader in READS:
        expect(admin.get_by_role("cell", name=reader, exact=True).first).to_be_visible()
    go(admin, "Export")
    with admin.expect_download() as download:
        press(admin, "reads.csv")
    columns = ("reader", "case_id", "label", "form_Cavity", "form_Lobe")
    assert sorted(
        tuple(map(row.get, columns)) for row in rows_of(download.value.path()) if row["route"] == "queue"
    ) == [(reader, case_id, *given) for reader, (_, given) in READS.items() for case_id in CASES]
    assert set(empty.database.read(log.current_labels).values()) == {"3"}


def set_up(page, server, empty):
    """Fill in the Study page, through a refusal, a reload, a lost connection and another admin's change."""
    line = Line(page)
    open_page(page, server, "study")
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
    study.change_settings(replace(empty, actor=Actor("bob", "admin")), title="Bob's", show_outlines=False)
    page.get_by_role("tab", name="Readers").click()
    page.get_by_role("combobox", name="Readers per case").click()
    page.get_by_role("option", name="All readers").click()
    press(page, "Save")
    expect(page.get_by_text("Someone else changed “Title”")).to_be_visible()
    assert empty.refreshed().settings.title == "Bob's"
    press(page, "Replace theirs with mine")
    expect(page.get_by_text("Saved.", exact=True)).to_be_visible()
    settings = empty.refreshed().settings
    assert (settings.title, settings.show_outlines, settings.scale[3]) == ("Pilot", False, "4A")
    assert [(each.name, each.options[0]) for each in settings.questions] == [("Cavity", "no"), ("Lobe", "right upper")]
    page.get_by_role("tab", name="Changes").click()
    expect(page.get_by_text("Bob's", exact=True)).to_be_visible()


def import_cases(page, empty, tmp_path):
    """One case comes with a label, which the worker must know although it began under other classes."""
    go(page, "Import")
    np.save(tmp_path / "images.npy", np.random.default_rng(0).integers(-1000, 100, (3, 64, 64), np.int16))
    upload(page, "images", tmp_path / "images.npy")
    rows = "".join(f"{case_id},{case_id},0.75,{'3' * (case_id == 'first')}\n" for case_id in CASES)
    upload(page, "table", table(tmp_path, f"case_id,patient_id,pixel_spacing_mm,label\n{rows}"))
    press(page, "Preview")
    press(page, "Import cases")
    expect(page.get_by_text("Imported 3 cases and 1 label.")).to_be_visible()
    assert empty.database.read(log.current_labels) == {1: "3"}


def read_every_case(page, link, keys):
    page.goto(link)
    press(page, "Start reading")
    expect(page.locator(".instructions")).to_contain_text("Give each nodule its Lung-RADS")
    page.keyboard.press("Enter")
    for _ in CASES[:-1]:
        answer(page, *keys)
    for key in (*keys, "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_text("You have read every case.")).to_be_visible()
    page.close()

"""The Withdraw page says what has happened, and only that."""

from playwright.sync_api import expect

from medssl.workflows.importing import places
from support.commands import ARRAYS, rows_of, table
from support.importing import found_in, remaining, uploads
from support.screens import open_page


def test_a_case_is_removed_and_a_withdrawal_is_not_called_done_until_it_is(labelled, serve, page, tmp_path):
    before = remaining(labelled)
    open_page(page, serve(labelled), "withdraw")
    page.get_by_label("Case to remove").fill("phantom-89")
    page.get_by_role("button", name="Look up").click()
    page.get_by_role("button", name="Remove this case for good").dblclick()
    expect(page.get_by_text("The case is removed.")).to_be_visible()
    assert not found_in(labelled.folder, [before["phantom-89"]])

    first = rows_of(ARRAYS / "cases.csv")[0]
    for case_id in (first["case_id"], "phantom-50"):
        places.stage(labelled, {"table": uploads(table(tmp_path, f"case_id,label\n{case_id},benign\n"))})
    (crops,) = (labelled.folder / "crops").iterdir()
    whole = crops.read_bytes()
    crops.write_bytes(whole[:-1])
    page.get_by_label("Identifier").fill(first["patient_id"])
    page.get_by_role("button", name="Find").click()
    page.get_by_role("button", name="Erase this patient for good").click()
    expect(page.get_by_text("is damaged. Restore it from a backup.")).to_be_visible()
    expect(page.get_by_role("button", name="Finish erasing")).to_be_visible()
    page.reload()
    page.get_by_label("Identifier").fill(first["patient_id"])
    page.get_by_role("button", name="Find").click()
    expect(page.get_by_text(f"Cases: {first['case_id']}")).to_be_visible()
    expect(page.get_by_text("The patient is withdrawn.")).to_have_count(0)

    crops.write_bytes(whole)
    page.get_by_role("button", name="Finish erasing").click()
    expect(page.get_by_text("The patient is withdrawn.")).to_be_visible()
    assert not found_in(labelled.folder, [before[first["case_id"]]])
    assert ["phantom-50" in path.read_text() for path in labelled.folder.glob("uploads/*/*/*")] == [True]

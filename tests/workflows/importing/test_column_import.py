import pytest

from medssl.errors import MedsslError
from medssl.learning.settings import RunSettings
from medssl.stats.merging import Merge
from medssl.store import cases
from medssl.store.accounts import audit_log
from medssl.store.metadata import history
from medssl.tables import TableError
from medssl.workflows.admin import withdrawal
from medssl.workflows.importing import column_import, steps
from medssl.workflows.importing.case_import import import_cases
from medssl.workflows.runs import training
from medssl.workflows.runs.snapshot import Snapshot
from support.commands import ARRAYS, medssl, report_of, table
from support.importing import everything_in, stored, uploads, without_a_worker

AGES = "case_id,age,site\nphantom-00,61,north\nphantom-01,,south\nphantom-02,70,\n"


def store(project, text, keep="age,site", **options):
    path = table(project.folder.parent, text)
    return column_import.import_columns(project, path, keep=keep.split(","), **options)


def first_three(project):
    return [case.kept for case in stored(project)[:3]]


def test_only_the_named_columns_are_stored_with_the_tables_own_headings_and_decimal_commas(unread, tmp_path):
    path = tmp_path / "clinic.csv"
    path.write_bytes("Finding;Brock (%);Ward;Name\nphantom-01;12,5;Plzeň;Doe\nphantom-02;3;007;Roe\n".encode("cp1250"))
    options = ("--keep", "Brock (%),ward", "--map", "case_id=Finding", "--encoding", "cp1250")
    said = medssl("import-columns", unread.folder, path, *options).stdout
    assert first_three(unread) == [{}, {"brock_(%)": 12.5, "ward": "Plzeň"}, {"brock_(%)": 3, "ward": "007"}]
    assert "Changed the metadata of 2 cases." in said
    assert "Columns that were not stored: name." in said
    assert unread.database.read(cases.kept_names) == ["brock_(%)", "ward"]


def test_twice_changes_nothing_and_the_log_holds_no_value(unread):
    store(unread, AGES)
    assert store(unread, AGES).summary()[0] == "Nothing changed: the table has no new value."
    assert unread.database.read(history.version) == 1
    logged = [each.detail for each in unread.database.read(audit_log.newest, 9) if "metadata" in each.action]
    assert logged == ["age, site: 3 cases"]


def test_an_empty_cell_leaves_a_value_unless_it_is_told_to_clear_it(unread):
    store(unread, AGES)
    correction = "case_id,age\nphantom-00,NA\nphantom-01,55\nphantom-02,71\n"
    assert store(unread, correction, "age").summary()[1].startswith("age (numbers): 1 new, 1 corrected.")
    assert [each["age"] for each in first_three(unread)] == [61, 55, 71]
    assert store(unread, correction, "age", clear_empty=True).summary()[1].startswith("age (numbers): 1 cleared.")
    assert first_three(unread)[0] == {"site": "north"}


def test_a_table_is_refused_whole_with_each_bad_line_and_no_id(unread):
    store(unread, AGES)
    text = "case_id,age\nphantom-00,62\nDoe-Jane,50\nphantom-00,63\nphantom-03,7O\nphantom-00,62\n"
    with pytest.raises(TableError) as refusal:
        store(unread, text, "age")
    assert [(fault.line, fault.cause[:28]) for fault in refusal.value.faults] == [
        (3, "the project has no case with"),
        (4, "line 2 is this case too, wit"),
        (5, "the project's age holds numb"),
    ]
    assert "Doe" not in str(refusal.value)
    assert first_three(unread)[0]["age"] == 61


def test_unknown_cases_can_be_passed_over_but_are_listed(unread):
    done = store(unread, AGES + "Doe-Jane,50,north\n", skip_unknown=True)
    assert (done.n_added, [each.line for each in done.remarks]) == (3, [5])


@pytest.mark.parametrize("name", ["patient_id", "case_id", "path"])
def test_an_identifier_is_never_stored(unread, name):
    with pytest.raises(MedsslError, match="it may identify a patient"):
        store(unread, "case_id,patient_id,path\nphantom-00,Doe,Doe.png\n", name)


def test_a_column_is_all_numbers_or_all_text(unread):
    done = store(unread, "case_id,age\nphantom-00,61\nphantom-01,6O\nphantom-02,70\n", "age")
    assert "It counts as text, because line 3 holds no number." in done.summary()[1]
    store(unread, "case_id,age\nphantom-02,71\n", "age")
    assert [each["age"] for each in first_three(unread)] == ["61", "6O", "71"]
    store(unread, "case_id,age\nphantom-01,60\n", "age")
    assert [each["age"] for each in first_three(unread)] == [61, 60, 71]


def test_a_run_sees_the_metadata_as_it_stood_when_it_began(labelled):
    store(labelled, AGES)
    then = first_three(labelled)
    run = training.begin_here(labelled, RunSettings())
    store(labelled, "case_id,age\nphantom-00,62\n", "age")
    again = table(labelled.folder.parent, (ARRAYS / "cases.csv").read_text("utf-8"))
    import_cases(labelled, again, images=ARRAYS / "images.npz", keep=["pixel_spacing_mm"])
    medssl("drop-columns", labelled.folder, "age,site")
    assert first_three(labelled) == [{"pixel_spacing_mm": 0.75}] * 3

    snapshot = labelled.database.read(Snapshot.take, Merge.of({}, labelled.classes), run.position)
    assert [case.kept for case in snapshot.cases[:3]] == then


def test_a_result_names_the_columns_that_have_changed_since(trained):
    store(trained, AGES)
    assert report_of(trained.folder)["columns_since"] == ["age", "site"]
    assert "out of date: the metadata (age, site) has changed since." in medssl("report", trained.folder).stdout


def test_withdrawing_a_patient_erases_their_earlier_values_too(unread):
    store(unread, "case_id,site\nphantom-00,first-secret\nphantom-05,stays\n", "site")
    store(unread, "case_id,site\nphantom-00,second-secret\n", "site")
    withdrawal.withdraw(unread, stored(unread)[0].patient)
    assert store(unread, "case_id,site\nphantom-00,third-secret\n", "site").n_withdrawn == 1
    assert b"-secret" not in everything_in(unread)


def test_a_dropped_column_stays_for_reruns_until_it_is_erased(unread):
    store(unread, AGES.replace("north", "a-surname"))
    assert column_import.drop_columns(unread, ["Site"]) == 2
    assert b"a-surname" in everything_in(unread)
    medssl("drop-columns", unread.folder, "site", "--erase")
    assert b"a-surname" not in everything_in(unread)
    with pytest.raises(MedsslError, match=r"No case has the column aeg\. The project has age\."):
        column_import.drop_columns(unread, ["aeg"])


def test_the_app_previews_each_column_and_stores_only_those_chosen(unread, tmp_path, monkeypatch):
    without_a_worker(monkeypatch)
    text = f"case_id,age,site,note\nphantom-00,61,north,{'x' * 201}\nDoe,50,south,\n"
    job = steps.begin(unread, "metadata", table=uploads(table(tmp_path, text)))
    preview = steps.own_jobs(unread)[0].outcome
    assert preview.columns == ("age", "site")
    assert preview.summary[0] == "age (numbers): 1 new. That leaves 89 cases without a value."
    assert preview.summary[2] == "note cannot be stored (line 2): note has over 200 characters."
    assert [line for line, *_ in preview.remarks] == [3]
    assert first_three(unread)[0] == {}
    steps.confirm(unread, job, ["age"])
    assert steps.own_jobs(unread)[0].outcome.summary[0] == "Changed the metadata of 1 case."
    assert first_three(unread)[0] == {"age": 61}

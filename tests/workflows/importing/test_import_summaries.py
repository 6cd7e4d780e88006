"""Imports of labels, and repeated imports, do what they say and say what they did not do."""

import numpy as np
import pytest

from medssl import MedsslError
from medssl.store import log
from medssl.workflows.analysis.agreement import team_agreement
from medssl.workflows.importing.case_import import import_cases
from medssl.workflows.importing.label_import import import_labels
from support.commands import exported, medssl, table
from support.importing import READERS, answer_in_app, consensus_by_case, import_array, stored


def import_text(project, text, *options):
    return medssl("import-labels", project.folder, table(project.folder.parent, text), *options)


def test_importing_the_exported_labels_changes_nothing(unread, tmp_path):
    import_text(unread, "case_id,label,reader\nphantom-00,benign,A\nphantom-00,malignant,B\nphantom-01,benign,A\n")
    before = exported(unread, "log")
    alpha = team_agreement(unread).agreement.alpha[0]
    medssl("export", unread.folder, "--labels", tmp_path / "out.csv")
    result = medssl("import-labels", unread.folder, tmp_path / "out.csv")
    assert result.stdout == "Imported 0 labels. 2 labels were already there, and changed nothing.\n"
    assert exported(unread, "log") == before
    assert consensus_by_case(unread)[1].state == "disputed"
    assert team_agreement(unread).agreement.alpha[0] == alpha


def test_a_corrected_label_becomes_the_cases_and_invents_no_reader(unread):
    answer_in_app(unread, "ann", "benign")
    answer_in_app(unread, "bob", "indeterminate")
    said = import_text(unread, "case_id,label\nphantom-00,malignant\nphantom-01,benign\nphantom-02,\n").stdout
    for words in ("1 new and 1 corrected", "Changed the label of 1 case", "Settled 1 dispute", "1 row with no label"):
        assert words in said
    assert consensus_by_case(unread)[1].label == "malignant"
    assert consensus_by_case(unread)[1].answers == {"ann": "benign", "bob": "indeterminate"}
    # A table may take back what a table did.
    assert (
        "0 new and 2 corrected"
        in import_text(unread, "case_id,label\nphantom-00,benign\nphantom-01,malignant\n").stdout
    )
    assert [each.label for each in consensus_by_case(unread).values()] == ["benign", "malignant"]


@pytest.mark.parametrize(
    ("text", "action"),
    [
        ("case_id,label\nphantom-00,benign\n", "labelled"),
        ("case_id,label\nphantom-00,benign\n", "adjudicated"),
        ("case_id,label,reader\nphantom-00,benign,Ann\n", "labelled"),
    ],
)
def test_an_old_table_does_not_undo_what_people_did_since_unless_it_is_told_to(unread, text, action):
    answer_in_app(unread, "ann", "benign")
    answer_in_app(unread, "ann", "malignant", action)
    result = import_text(unread, text)
    assert "Did not apply 1 label" in result.stdout
    assert "line 2: not applied" in result.stderr
    assert consensus_by_case(unread)[1].label == "malignant"
    import_text(unread, text, "--overrule")
    assert consensus_by_case(unread)[1].label == "benign"


@pytest.mark.parametrize("reader", ["", "ann"])
def test_an_old_table_does_not_bring_back_an_answer_that_was_undone(unread, reader):
    answer_in_app(unread, "ann", "benign")
    undo = log.Event(operation="undo", case=1, action="retracted", reader="ann", route="queue", undoes=1)
    with unread.database.writing() as connection:
        log.append(connection, [undo])
    result = import_text(unread, f"case_id,label,reader,Rater\nphantom-00,benign,{reader},x\n")
    assert "and it was undone" in result.stderr
    assert "Columns not used: rater." in result.stdout
    assert consensus_by_case(unread)[1].label is None


def test_a_readers_correction_that_is_outvoted_is_logged_and_said_to_have_no_effect(unread):
    import_text(unread, "case_id,label,reader\n" + "".join(f"phantom-00,benign,{name}\n" for name in "ABC"))
    result = import_text(unread, "case_id,label,reader\nphantom-00,malignant,A\n")
    assert "1 answer that did not become the case's label" in result.stdout
    assert "line 2: this reader's answer is corrected, but the case's label is 'benign'" in result.stderr
    assert consensus_by_case(unread)[1].answers["A"] == "malignant"


def test_an_answer_with_no_name_beside_named_ones_is_one_more_answer(unread):
    result = import_text(unread, "case_id,label,reader\nphantom-00,benign,A\nphantom-00,malignant,\n")
    assert "on 1 more case" in result.stdout
    assert (consensus_by_case(unread)[1].label, consensus_by_case(unread)[1].state) == ("benign", "disputed")


def test_the_exported_log_is_not_taken_for_labels(labelled, tmp_path):
    medssl("export", labelled.folder, "--log", tmp_path / "log.csv")
    with pytest.raises(MedsslError, match="an exported reading log"):
        import_labels(labelled, tmp_path / "log.csv")


def test_names_that_differ_by_case_or_spaces_are_one_reader_in_any_encoding(unread, tmp_path):
    (path := tmp_path / "readers.csv").write_bytes(READERS.encode("cp1250"))
    said = medssl("import-labels", unread.folder, path).stdout
    for words in ("New readers: Ètenáø 1.", "read in the encoding cp1252", "--encoding"):
        assert words in said
    said = medssl("import-labels", unread.folder, path, "--encoding", "cp1250").stdout
    assert "Moved 2 answers from names that an earlier import read in the wrong encoding" in said
    assert "read in the encoding cp1250" in said
    assert "Imported 0 labels" in medssl("import-labels", unread.folder, path, "--encoding", "cp1250").stdout
    import_text(unread, "case_id,label,reader\nphantom-02,benign, ČTENÁŘ 1\n")
    assert [list(each.answers) for each in consensus_by_case(unread).values()] == [["Čtenář 1"]] * 3


def test_an_export_with_accents_starts_with_the_mark_that_excel_needs(unread, tmp_path):
    medssl("export", unread.folder, "--log", tmp_path / "plain.csv")
    import_text(unread, READERS)
    medssl("export", unread.folder, "--log", tmp_path / "accents.csv")
    assert (tmp_path / "plain.csv").read_bytes().startswith(b"event,")
    assert (tmp_path / "accents.csv").read_bytes().startswith(b"\xef\xbb\xbfevent,")
    assert "Čtenář 1" in (tmp_path / "accents.csv").read_text("utf-8-sig")


def test_one_refusal_lists_every_bad_row_of_labels(unread, tmp_path):
    lines = ["phantom-00,benign", "nobody,cancer", "phantom-01,benign,A", "phantom-00,malignant", "phantom-02,maybe"]
    with pytest.raises(MedsslError, match="4 of its rows cannot be used") as refusal:
        import_labels(unread, table(tmp_path, "case_id,label\n" + "\n".join(lines)))
    assert [fault.line for fault in refusal.value.faults] == [3, 3, 4, 5, 6]
    assert all(f"Line {line} of the table" in str(refusal.value) for line in (3, 4, 5, 6))
    assert not consensus_by_case(unread)


def test_one_refusal_lists_every_bad_row_of_cases(empty, tmp_path):
    lines = ["a,,x,1,2,3", "a,,x,1,2,3", "b,cancer,x,1,2,3", "c,,,1,2,3", "d,,x,1,far,3", ",,x,1,2,3", "e,,x,1,2,3,4"]
    with pytest.raises(MedsslError) as refusal:
        import_cases(empty, table(tmp_path, "case_id,label,path,x_mm,y_mm,z_mm\n" + "\n".join(lines)))
    assert [fault.line for fault in refusal.value.faults] == [3, 4, 5, 6, 7, 8]


def test_a_repeated_import_stores_the_kept_columns_and_says_which_labels_it_left(empty, tmp_path):
    images = np.arange(3 * 64, dtype=np.uint8).reshape(3, 8, 8)
    import_array(empty, images, "case_id,label,age,site\na,benign,60,x\nb,,61,y\nc,,62,z\n", keep=["site"])
    path = table(tmp_path, "case_id,label,age,site\na,malignant,60,w\nb,benign,61,\nc,,,z\n")
    command = ["import", empty.folder, path, "--images", tmp_path / "images.npy", "--keep", "age,site"]
    result = medssl(*command)
    assert "Stored age, site for 2 cases that the project had, in place of an earlier value for 1" in result.stdout
    assert [case.kept for case in stored(empty)] == [{"site": "w", "age": 60}, {"site": "y", "age": 61}, {"site": "z"}]
    assert "Did not change the label of 1 stored case" in result.stdout
    assert "line 2: its label was not applied, since the project has the case as 'benign'" in result.stderr
    assert [each.label for each in consensus_by_case(empty).values()] == ["benign", "benign"]
    assert "no new value of age, site" in medssl(*command).stdout


def test_an_import_counts_its_cases_that_have_another_cases_very_image(empty):
    images = np.arange(3, dtype=np.uint8)[:, None, None] + np.zeros((8, 8), np.uint8)
    first = import_array(empty, images[:2], "case_id,patient_id\na,1\nb,2\n")
    second = import_array(empty, images[[0, 2, 2]], "case_id,patient_id\nc,3\nd,4\ne,5\n")
    assert not any("same image" in sentence for sentence in first.summary())
    assert any(each.startswith("Imported 3 cases with exactly the same image as another") for each in second.summary())

"""Choosing practice cases, by command and by the panel's workflows."""

import pytest

from medssl import MedsslError
from medssl.store import log
from medssl.store.accounts import audit_log
from medssl.store.reading import practice as stored
from medssl.workflows.admin import withdrawal
from medssl.workflows.analysis import rounds
from medssl.workflows.cases import removal
from medssl.workflows.importing import case_import, label_import
from medssl.workflows.reading import practice, practice_scores, progress, reading
from medssl.workflows.reading.practice import Reference
from medssl.workflows.reading.reading import ReaderSession
from medssl.workflows.runs import reporting
from support.commands import ARRAYS, exported, medssl, table
from support.importing import acting, found_in
from support.practice import log_read

EXPLANATION = "Smooth, and calcified in layers."


def references(project):
    return [(each.case_id, each.reference, each.explanation) for each in practice.listed(project)]


def test_a_table_adds_and_changes_practice_cases_and_each_change_is_logged(unread, tmp_path):
    long = "Spiculated; " * 30 + "\nand growing."
    first = table(tmp_path, f'Case ID,Reference,Explanation\nphantom-05,Malignant,"{long}"\nphantom-01,benign,\n')
    assert "added: 2." in medssl("practice", unread.folder, first).stdout
    assert "added: 0. Changed: 0. Already as given: 2." in medssl("practice", unread.folder, first).stdout
    second = table(tmp_path, "Finding;Truth;Site\nphantom-05;Unsure;A\n")
    mapped = ("--map", "case_id=Finding,reference=Truth", "--label-map", "Unsure=indeterminate")
    assert "Columns not used: site." in medssl("practice", unread.folder, second, *mapped).stdout
    assert references(unread) == [("phantom-05", "indeterminate", long), ("phantom-01", "benign", "")]
    assert "phantom-01  benign" in medssl("practice", unread.folder).stdout
    assert progress.tally(unread).n_cases == 88
    entries = [each for each in unread.database.read(audit_log.newest, 9) if each.action == "changed practice cases"]
    assert [each.detail.split(",")[0] for each in entries] == [
        "changed case number 6",
        "added case number 2",
        "added case number 6",
    ]


def test_a_table_with_bad_rows_is_refused_whole_with_each_cause(labelled, tmp_path):
    log_read(labelled, "ann", 2, "queue", None)
    lines = {
        "phantom-00,benign,": None,
        "phantom-03,benign,": "it has a label",
        "phantom-01,benign,": "it has been shown to a reader",
        "phantom-00,malignant,": "line 2 gives this case another reference",
        "phantom-02,nasty,": "'nasty' is not a class",
        "phantom-02,,": "reference is empty",
        f"phantom-02,benign,{'x' * 1001}": "over 1,000 characters",
        "nobody,benign,": "no case with this case_id",
    }
    path = table(tmp_path, "\n".join(["case_id,reference,explanation", *lines]))
    with pytest.raises(MedsslError, match="refused whole, because 7 of its rows") as refusal:
        medssl("practice", labelled.folder, path)
    said = str(refusal.value).splitlines()
    for line, cause in enumerate(lines.values(), 2):
        assert [cause in each for each in said if each.startswith(f"Line {line} ")] == [True] * bool(cause)
    assert references(labelled) == []


def test_the_limit_counts_the_practice_cases_that_are_there(unread, monkeypatch):
    monkeypatch.setattr(practice, "MAX_CASES", 1)
    practice.save(unread, Reference(1, "benign"))
    assert practice.save(unread, Reference(1, "malignant")).n_changed == 1
    with pytest.raises(MedsslError, match="A project can have 1,"):
        practice.save(unread, Reference(2, "benign"))


def test_a_case_that_is_open_on_a_screen_stays_in_the_study(unread):
    number = reading.begin(unread, ReaderSession("ann", "tab")).showing.case.id
    assert sorted(practice.draw(unread, 100)) == [each for each in range(1, 91) if each != number]
    with pytest.raises(MedsslError, match="has been shown to a reader"):
        practice.save(unread, Reference(number, "benign"))


def test_a_practice_case_cannot_be_opened_from_an_old_page_of_browse(unread):
    practice.save(unread, Reference(1, "benign"))
    with pytest.raises(MedsslError, match="has become a practice case"):
        reading.begin(unread, ReaderSession("ann", "tab", "browse"), case=1)
    assert unread.database.read(log.everything) == []


def test_a_case_goes_back_into_the_study_only_if_no_reader_was_shown_it(unread):
    for number in (1, 2):
        practice.save(unread, Reference(number, "benign"))
    log_read(unread, "ann", 2, "practice", "benign")
    said = medssl("practice", unread.folder, "--remove", "phantom-00", "--remove", "phantom-01").stdout
    assert "phantom-00 is back in the study." in said
    assert "It stays out of the study, since a reader has been shown it." in said
    assert progress.tally(unread).n_cases == 89
    assert unread.database.read(stored.next_for, "bob", 0) is None
    practice.save(unread, Reference(2, "benign"))
    assert unread.database.read(stored.next_for, "bob", 0) == 2


def test_an_audit_keeps_its_draws_and_keeps_out_the_cases_that_it_could_not_draw(trained):
    (before,) = practice.draw(trained, 1, seed=0)
    practice.save(trained, Reference(before, "benign"))
    result = reporting.published(trained)
    assert (result.report.withdrawn_since, result.report.cases_since) == (1, 0)
    assert before not in result.scores["numbers"]
    assert reporting.prediction_of(trained, before) is None
    free = set(practice.draw(trained, 100))
    rounds.start(trained, "audit", 20, seed=0)
    drawn = free - set(practice.draw(trained, 100))
    assert len(drawn) == 20
    with pytest.raises(MedsslError, match="has drawn it"):
        practice.save(trained, Reference(min(drawn), "benign"))
    assert "an audit or a learning round has gone on without it" in practice.remove(trained, before)


def test_an_imported_label_of_a_practice_case_is_passed_over_and_its_line_is_named(unread, tmp_path):
    practice.save(unread, Reference(1, "benign"))
    labels = label_import.import_labels(unread, table(tmp_path, "case_id,label\nphantom-00,benign\nphantom-01,benign"))
    header, *rows = (ARRAYS / "cases.csv").read_text().splitlines()
    rows = [f"{row},{'benign' * (place in (0, 2))}" for place, row in enumerate(rows)]
    cases = case_import.import_cases(
        unread, table(tmp_path, "\n".join([f"{header},label", *rows])), images=ARRAYS / "images.npz"
    )
    for done in (labels, cases):
        assert done.n_labels == 1
        assert "Passed over 1 label of practice cases, which are not in the study." in done.summary()
        assert [note.line for note in done.remarks if "practice case" in note.cause] == [2]
    assert [row["case_id"] for row in exported(unread, "labels")] == ["phantom-01", "phantom-02"]


def test_a_score_counts_first_answers_against_todays_references(unread):
    for number in (1, 2, 3):
        practice.save(unread, Reference(number, "benign"))
    log_read(unread, "ann", 1, "practice", "malignant", undone=True)
    for number in (1, 2, 3):
        log_read(unread, "ann", number, "practice", "benign")
    log_read(unread, "bob", 1, "practice", None)
    practice.remove(unread, 3)
    (score,) = practice_scores.scores(unread)
    assert (score.reader, len(score.answers), score.n_matching) == ("ann", 2, 1)
    practice.save(unread, Reference(1, "malignant"))
    assert practice_scores.scores(unread)[0].misses == {}


@pytest.mark.parametrize("way", ["withdrawal", "removal"])
def test_erasing_a_practice_case_erases_its_explanation(unread, way):
    practice.save(unread, Reference(1, "benign", EXPLANATION))
    log_read(unread, "ann", 1, "practice", "benign")
    if way == "removal":
        removal.remove(unread, 1)
    else:
        withdrawal.withdraw(unread, withdrawal.look_up(unread, "synthetic-00").patient)
    assert (references(unread), practice_scores.scores(unread), exported(unread, "log")) == ([], [], [])
    assert not found_in(unread.folder, [EXPLANATION])
    assert "is sound" in medssl("check", unread.folder).stdout


def test_a_backup_keeps_the_practice_cases(unread, tmp_path):
    practice.save(unread, Reference(1, "benign", EXPLANATION))
    medssl("backup", unread.folder, tmp_path / "backup.zip")
    medssl("restore", tmp_path / "backup.zip", tmp_path / "restored")
    assert EXPLANATION in medssl("practice", tmp_path / "restored").stdout


def test_only_an_admin_sees_the_references(unread):
    with pytest.raises(MedsslError, match="needs the role 'admin'"):
        practice.listed(acting(unread, "ann"))

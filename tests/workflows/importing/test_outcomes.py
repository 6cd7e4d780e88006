from dataclasses import replace
from datetime import date

import openpyxl
import pytest

from medssl.errors import MedsslError
from medssl.store import log, outcomes
from medssl.store.accounts import audit_log
from medssl.store.outcomes import Outcome
from medssl.tables import Layout
from medssl.workflows.admin import study, upload_search, withdrawal
from medssl.workflows.analysis import case_outcome
from medssl.workflows.export import exporting
from medssl.workflows.importing import records, steps
from medssl.workflows.importing.outcomes.cells import source_named
from medssl.workflows.importing.outcomes.outcome_import import import_outcomes
from medssl.workflows.reading import practice
from support.commands import ARRAYS, exported, medssl, table
from support.importing import acting, everything_in, uploaded_files, uploads, without_a_worker

DIAGNOSES = {"Adenocarcinoma": "malignant", "Hamartoma": "benign"}


def written(project, *rows, name="table.csv"):
    lines = ["case_id,outcome,source,date", *(f"phantom-{row}" for row in rows)]
    return table(project.folder.parent, "\n".join(lines), name)


def bring(project, *rows, overrule=False, **meanings):
    return import_outcomes(project, written(project, *rows), Layout(labels=meanings), overrule=overrule)


def stored(project):
    return project.database.read(outcomes.current)


def test_outcomes_change_no_read_and_a_second_import_or_their_export_changes_nothing(labelled, tmp_path):
    before = [exported(labelled, name) for name in ("labels", "log")]
    command = ("import-outcomes", labelled.folder, ARRAYS / "outcomes.csv", "--label-map", "adenocarcinoma=Malignant")
    medssl(*command, "--outcome-map", "Hamartoma=benign")
    first = exported(labelled, "outcomes")
    assert list(first[0].values())[:4] == ["phantom-04", "malignant", "synthetic histology", "2024-04-12"]
    assert first[0]["imported_by"] == labelled.actor.name
    assert "Imported 0 outcomes." in medssl(*command, "--label-map", "Hamartoma=benign").stdout
    again = import_outcomes(labelled, tmp_path / "outcomes.csv")
    assert (again.n_added, again.n_present, again.unused) == (0, len(first), ())
    assert [exported(labelled, name) for name in ("labels", "log", "outcomes")] == [*before, first]
    entries = labelled.database.read(audit_log.newest, 50)
    details = [each.detail for each in entries if each.action == "imported outcomes"]
    assert details == [f"{len(first)} new, 0 corrected, 0 taken back"]


def test_a_bad_table_is_refused_whole_with_each_cause_once_and_nothing_telling(unread):
    report = "Jane Doe has a moderately differentiated squamous cell carcinoma"
    rows = ["00,benign", "01,No malignancy", "02,No malignancy", f"03,{report}", "04,Cancer 12.03.2024"]
    path = written(unread, *rows, "05,benign,,01.02.2024", "99,benign")
    with pytest.raises(MedsslError) as refusal:
        medssl("import-outcomes", unread.folder, path)
    text = str(refusal.value)
    assert "Lines 3, 4 of the table: 'No malignancy' is not mapped" in text
    for expected in ("Line 5", "Line 6", "Line 7 of the table: date", "Line 8 of the table: the project has no case"):
        assert expected in text
    assert "--outcome-map" in text
    assert [each for each in ("Jane", "2024", "phantom") if each in text] == []
    assert unread.database.read(outcomes.last_number) == 0
    with pytest.raises(MedsslError, match="'malign', which is no outcome"):
        bring(unread, "00,Cancer", Cancer="malign")


def test_corrections_and_retractions_are_new_rows_that_an_old_table_does_not_undo(unread):
    first = ("00,benign,biopsy,2024-01-05", "01,benign", "02,benign,CT follow up", "03,benign")
    bring(unread, *first)
    done = bring(unread, "00,malignant,Resection,2024-03-01", "01,Retracted", "02,benign,,2024-02-02", "03,pending")
    assert done.summary()[:3] == [
        "Imported 1 outcome: 0 new and 1 corrected.",
        "Changed 1 outcome in source or date alone.",
        "Took back 1 outcome that the table retracts.",
    ]
    assert [note.line for note in done.remarks] == [2, 3]
    corrected = {
        1: Outcome("malignant", "histology", date(2024, 3, 1)),
        3: Outcome("benign", "follow-up", date(2024, 2, 2)),
        4: Outcome("benign"),
    }
    assert stored(unread) == corrected
    assert bring(unread, *first).plan.n_outdated == 2
    assert bring(unread, "00,benign,PET,2024-02-01").plan.n_outdated == 1
    assert stored(unread) == corrected
    assert bring(unread, *first, overrule=True).n_added == 2
    earlier = [row["earlier_outcomes"] for row in exported(unread, "outcomes")]
    assert earlier == ["benign; malignant", "benign; retracted", "benign", ""]


def test_of_several_rows_a_later_malignancy_wins_and_any_other_disagreement_is_refused(unread):
    rows = ["00,malignant,resection,2024-03-01", "00,benign,biopsy,2024-01-05", "00,pending"]
    rows += ["01,benign,biopsy,2022-01-01", "01,benign,follow-up,2024-01-01"]
    bring(unread, *rows)
    assert stored(unread) == {
        1: Outcome("malignant", "histology", date(2024, 3, 1)),
        2: Outcome("benign", "histology", date(2022, 1, 1)),
    }
    assert bring(unread, *rows).n_added == 0
    for other in ("02,benign,,2024-06-01", "02,benign,,2024-03-01", "02,benign", "02,retracted"):
        with pytest.raises(MedsslError, match=r"Line 3 .* line 2 gives this case another outcome"):
            bring(unread, "02,malignant,,2024-03-01", other)


def test_the_projects_own_classes_never_mix_with_benign_and_malignant(unread):
    study.change_settings(unread, classes=["low", "high", "unused"])
    project = unread.refreshed()
    bring(project, "00,malignant")
    with pytest.raises(MedsslError, match=r"would mix its own classes \(low\) with malignant"):
        bring(project, "01,low")
    with pytest.raises(MedsslError, match="have the outcome 'malignant'"):
        study.change_settings(project, classes=["low", "high", "Malignant"])
    bring(project, "00,high", "01,low")
    with pytest.raises(MedsslError, match="'high' has answers, or is an outcome"):
        study.change_settings(project, classes=["low", "unused"])


@pytest.mark.parametrize(
    ("text", "source"),
    [
        *[(text, "histology") for text in ("Pathology", "wedge resection", "Biopsy 12.03.2024")],
        *[(text, "follow-up") for text in ("stable on follow-up", "Follow up", "F/U 24 months")],
        ("biopsy declined", "biopsy declined"),
        ("As Dr Smith told the board about Mrs Doe", "other"),
    ],
)
def test_a_source_is_known_by_its_usual_words(text, source):
    assert source_named(text) == source


def test_a_workbook_with_its_own_headings_and_dates(unread, tmp_path):
    book = openpyxl.Workbook()
    for row in (["Tumour board"], ["Finding", "Diagnosis", "When", "Name"], ["phantom-00", 1, date(2024, 2, 1), "Doe"]):
        book.active.append(row)
    book.save(tmp_path / "board.xlsx")
    options = ("--map", "case_id=Finding,outcome=Diagnosis,date=When", "--outcome-map", "0=benign,1=malignant")
    printed = medssl("import-outcomes", unread.folder, tmp_path / "board.xlsx", *options).stdout
    assert "Columns not used: name." in printed
    assert stored(unread) == {1: Outcome("malignant", None, date(2024, 2, 1))}


def test_a_practice_case_takes_no_outcome_and_a_case_with_one_stays_in_the_study(unread):
    practice.save(unread, practice.Reference(1, "benign"))
    done = bring(unread, "00,benign", "01,benign")
    assert (list(stored(unread)), done.matched.n_practice) == ([2], 1)
    with pytest.raises(MedsslError, match="has had an outcome"):
        practice.save(unread, practice.Reference(2, "benign"))


def test_withdrawal_erases_outcomes_and_a_table_that_waits(unread, monkeypatch):
    without_a_worker(monkeypatch)
    rows = ("00,malignant,Xanadu clinic,2021-07-19", "02,benign")
    bring(unread, *rows)
    bring(unread, "00,benign")
    steps.begin(unread, "outcomes", table=uploads(written(unread, *rows, name="export.dat")))
    assert b"Xanadu" in everything_in(unread)
    withdrawal.withdraw(unread, withdrawal.look_up(unread, "synthetic-00").patient, search=upload_search.holds_patient)
    assert uploaded_files(unread) == []
    assert bring(unread, *rows).matched.n_withdrawn == 1
    assert list(stored(unread)) == [3]
    assert [each for each in (b"Xanadu", b"2021-07-19") if each in everything_in(unread)] == []


def test_the_page_asks_for_the_diagnoses_and_stores_nothing_until_it_is_confirmed(unread, monkeypatch):
    without_a_worker(monkeypatch)
    ann = acting(unread, "ann")
    job = steps.begin(ann, "outcomes", table=uploads(ARRAYS / "outcomes.csv"))
    asked = records.get(ann, job).outcome
    assert asked.is_preview
    assert asked.survey.strange_labels["outcome"] == list(DIAGNOSES)
    steps.revise(ann, job, Layout(labels=DIAGNOSES))
    preview = records.get(ann, job).outcome
    assert (preview.summary[0], stored(ann)) == (f"Will import {preview.n_found} outcomes.", {})
    steps.confirm(ann, job)
    assert records.get(ann, job).outcome.summary[0] == f"Imported {preview.n_found} outcomes."
    assert [row.actor for row in ann.database.read(outcomes.history)] == ["ann"] * preview.n_found


def test_whoever_sees_an_outcome_no_longer_reads_that_case_blind(unread):
    bring(unread, "00,malignant,biopsy,2024-01-05", "01,benign")
    ann = acting(unread, "ann")
    assert case_outcome.sentence(ann, 1) == "Outcome: malignant (histology, 2024-01-05)."
    assert case_outcome.sentence(ann, 3) is None
    exporting.download_csv(acting(unread, "bob"), "outcomes")
    seen = {
        name: [case for case in (1, 2, 3) if unread.database.read(log.seen, name, case).prediction]
        for name in ("ann", "bob")
    }
    assert seen == {"ann": [1], "bob": [1, 2]}
    demo = replace(ann, settings=ann.settings.model_copy(update={"synthetic": True}))
    assert case_outcome.sentence(demo, 2) == "Synthetic outcome: benign."

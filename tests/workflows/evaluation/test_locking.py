from dataclasses import replace

import numpy as np
import pytest

from medssl.errors import MedsslError
from medssl.store import cases
from medssl.store.accounts import audit_log
from medssl.store.locking import locks
from medssl.workflows.admin import withdrawal
from medssl.workflows.cases import removal
from medssl.workflows.evaluation import locking
from medssl.workflows.evaluation.locking import RandomPatients
from support.commands import ARRAYS, exported, medssl, rows_of, table

PATIENTS = {row["case_id"]: row["patient_id"] for row in rows_of(ARRAYS / "cases.csv")}


def locked_ids(project):
    return project.database.read(locks.case_ids)


def cases_of(*patients):
    return {case_id for case_id, patient in PATIENTS.items() if patient in patients}


def import_more(project, folder, rows, *options):
    """Import cases, each given as its id, its patient, the sample image that it copies and a value to add to that."""
    with np.load(ARRAYS / "images.npz") as file:
        images = file["images"]
    np.savez(folder / "more.npz", images=np.stack([images[row] + shift for _, _, row, shift in rows]))
    lines = "".join(f"{case_id},{patient},0.75\n" for case_id, patient, _, _ in rows)
    listed = table(folder, f"case_id,patient_id,pixel_spacing_mm\n{lines}")
    return medssl("import", project.folder, listed, "--images", folder / "more.npz", *options).stdout


def test_a_random_fraction_takes_whole_patients_and_the_same_choice_again_adds_none(unread):
    assert "This would lock" in medssl("lock", unread.folder, "--fraction", 0.2, "--dry-run").stdout
    assert locked_ids(unread) == set()
    medssl("lock", unread.folder, "--fraction", 0.2)
    first = locked_ids(unread)
    patients = {PATIENTS[case_id] for case_id in first}
    assert len(patients) == round(0.2 * len(set(PATIENTS.values())))
    assert first == cases_of(*patients)
    assert "locked already" in medssl("lock", unread.folder, "--fraction", 0.2).stdout
    assert [each.action for each in unread.database.read(audit_log.newest, 9)].count("locked cases") == 1
    assert "a random 20% of the patients, with seed 0" in medssl("lock", unread.folder).stdout
    assert locking.preview(unread, RandomPatients(0.2, seed=1)).n_cases


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("case_id\nphantom-01\n", ()),
        ("patient_id\nsynthetic-00\n", ()),
        ("Subject,age\nsynthetic-00,60\n", ("--map", "patient_id=Subject")),
    ],
)
def test_a_table_locks_every_case_of_its_patients(unread, tmp_path, text, options):
    medssl("lock", unread.folder, table(tmp_path, text), *options)
    assert locked_ids(unread) == cases_of("synthetic-00") >= {"phantom-00", "phantom-01"}


def test_bad_choices_lock_nothing(unread, tmp_path):
    refusals = {
        "between 0 and 1": ("--fraction", 20),
        "is none of them": ("--fraction", 0.001),
        "Its imports are 1": ("--import", 2),
        "only one of": ("--import", 1, "--fraction", 0.2),
        "needs --fraction": ("--seed", 1),
        "no case with this patient_id": (table(tmp_path, "patient_id\nsynthetic-00\nSmith\n", "a.csv"),),
        "needs the heading patient_id": (table(tmp_path, "name\nSmith\n", "b.csv"),),
    }
    for cause, options in refusals.items():
        with pytest.raises(MedsslError, match=cause) as refused:
            medssl("lock", unread.folder, *options)
        assert "Smith" not in str(refused.value)
    outdated = replace(locking.preview(unread, RandomPatients(0.2)), n_left=1)
    with pytest.raises(MedsslError, match="has changed since that preview"):
        locking.lock(unread, RandomPatients(0.2), expected=outdated)
    assert locked_ids(unread) == set()


def test_a_later_case_is_locked_by_its_patient_or_image_and_takes_its_own_patient_along(unread, tmp_path):
    medssl("lock", unread.folder, table(tmp_path, "patient_id\nsynthetic-00\n"))
    other = PATIENTS["phantom-50"]
    said = import_more(unread, tmp_path, [("later", "synthetic-00", 9, 1), ("copy", other, 0, 0), ("free", "x", 9, 2)])
    assert locked_ids(unread) == cases_of("synthetic-00", other) | {"later", "copy"}
    assert f"The project had {len(cases_of(other))} of them before" in said


def test_an_import_is_locked_as_it_is_made_or_by_its_number(unread, tmp_path):
    import_more(unread, tmp_path, [("second", "a", 0, 1)])
    assert "Locked 1 case" in import_more(unread, tmp_path, [("third", "b", 0, 2)], "--lock")
    assert locked_ids(unread) == {"third"}
    medssl("lock", unread.folder, "--import", 2)
    assert [(each.n_cases, each.n_locked) for each in locking.describe(unread).imports] == [(90, 0), (1, 1), (1, 1)]


def test_locked_cases_can_be_erased_but_removing_one_unlocks_nobody(unread, tmp_path):
    import_more(unread, tmp_path, [("removed", "a", 0, 1), ("withdrawn", "b", 0, 2)], "--lock")
    withdrawal.withdraw(unread, withdrawal.look_up(unread, "b", "patient").patient)
    removal.remove(unread, unread.database.read(cases.by_case_id, "id")["removed"])
    import_more(unread, tmp_path, [("again", "a", 0, 3)])
    assert locked_ids(unread) == {"again"}
    assert "It leaves out 2 locked cases that left the study." in locking.describe(unread).sentences()


def test_exports_gain_a_column_once_there_is_a_test_set(labelled):
    assert "locked" not in exported(labelled, "labels")[0]
    locking.lock(labelled, RandomPatients(0.3))
    locked = locked_ids(labelled)
    for what in ("labels", "reads", "log"):
        marks = {(row["case_id"] in locked, row["locked"]) for row in exported(labelled, what)}
        assert marks == {(True, "1"), (False, "0")}

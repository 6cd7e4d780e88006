"""Removing one case, which erases it and bars nothing."""

import pytest

from medssl import MedsslError
from medssl.workflows.admin import withdrawal
from medssl.workflows.cases import removal
from medssl.workflows.importing import case_import
from support.commands import ARRAYS, SAMPLES, exported, medssl, rows_of, table
from support.importing import acting, found_in, remaining

SCAN = SAMPLES / "dicom" / "scan"


def test_a_removed_case_is_erased_and_its_answers_go_out_of_use(labelled):
    before = remaining(labelled)
    case_id = rows_of(ARRAYS / "labels.csv")[0]["case_id"]
    said = medssl("remove-case", labelled.folder, case_id, "--yes").stdout
    assert "answers that go out of use with it: 1." in said
    assert remaining(labelled) == {name: voxels for name, voxels in before.items() if name != case_id}
    assert not found_in(labelled.folder, [before[case_id]])
    with pytest.raises(MedsslError, match="no case with this id"):
        removal.look_up(labelled, case_id)
    assert case_id not in {row["case_id"] for row in exported(labelled, "log")}


def test_removing_a_patients_only_case_bars_their_scan_only_once_they_are_withdrawn(empty, tmp_path):
    header, line = (SAMPLES / "dicom" / "points.csv").read_text().splitlines()

    def bring(case_id):
        points = table(tmp_path, f"{header},patient_id\n{case_id}-{line},study-1\n")
        return case_import.import_cases(empty, points, images=SCAN)

    for case_id in ("first", "second"):
        assert bring(case_id).n_added == 1
        removal.remove(empty, removal.look_up(empty, f"{case_id}-phantom-scan").number)

    found = withdrawal.look_up(empty, "study-1")
    assert not found.withdrawn
    withdrawal.withdraw(empty, found.patient)
    assert "withdrawn" in bring("third").left_out[0].cause


def test_only_an_admin_removes_a_case_and_only_after_saying_yes(unread):
    with pytest.raises(MedsslError, match="needs the role 'admin'"):
        removal.remove(acting(unread, "ann"), 1)
    medssl("remove-case", unread.folder, "phantom-00", exit_code=1)
    assert len(remaining(unread)) == 90

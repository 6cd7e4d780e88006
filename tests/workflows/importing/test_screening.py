import shutil

import numpy as np
import pydicom
import pytest
from PIL import Image

from medssl.workflows.admin import withdrawal
from medssl.workflows.importing import records, steps
from medssl.workflows.importing.case_import import import_cases
from medssl.workflows.reading import marking
from support import scans
from support.commands import SAMPLES, exported, medssl, table
from support.importing import (
    HEADER,
    POINT,
    acting,
    everything_in,
    import_array,
    send_to_mark,
    stored,
    uploads,
    with_root,
    without_a_worker,
)


@pytest.fixture
def project(empty, tmp_path, monkeypatch):
    without_a_worker(monkeypatch)
    (tmp_path / "in").mkdir()
    return with_root(empty, tmp_path / "in")


@pytest.mark.parametrize("tabled", [False, True])
def test_a_stray_slice_that_comes_first_does_not_make_the_project_flat(project, tmp_path, tabled):
    scans.write_axial(tmp_path / "in/a", depths=[0])
    scans.write_axial(tmp_path / "in/b")
    source = table(tmp_path, f"{HEADER}a,,in/a,{POINT}\nb,,in/b,{POINT}\n") if tabled else tmp_path / "in"
    result = medssl("import", project.folder, source, exit_code=1)
    assert "Each case of this project is now a CT volume" in result.stdout
    assert "it is a CT slice" in result.stderr
    assert len(stored(project)) == 1


def test_a_nodule_under_another_id_is_the_same_case(project, tmp_path):
    scans.write_axial(tmp_path / "scan")
    first = import_cases(project, table(tmp_path, f"{HEADER}a,,scan,{POINT}\nb,,scan,{POINT}\nc,,scan,16,-30,-140\n"))
    assert (first.n_added, first.made_ids) == (2, [("b", "a")])
    again = table(tmp_path, "case_id,path,x_ras,y_ras,z_ras,label\nd,scan,-12.02,30,-140,benign\n")
    assert "1 of those are there under another id" in medssl("import", project.folder, again).stdout
    assert [row["case_id"] for row in exported(project, "labels")] == ["a"]
    assert len(stored(project)) == 2


def test_a_picture_is_one_case_however_it_is_named_but_an_arrays_ids_are_believed(project, tmp_path):
    Image.new("L", (8, 8)).save(tmp_path / "in/one.png")
    import_cases(project, tmp_path / "in", use_file_names=True)
    assert import_cases(project, tmp_path / "in").made_ids == [("one.png", "one")]
    assert import_cases(project, table(tmp_path, "case_id,path\nx,in/one.png\n")).n_same == 1
    assert import_array(project, np.zeros((2, 8, 8), np.uint8), "case_id\na\nb\n").n_added == 2


def test_file_names_as_ids_hold_no_uid(project, tmp_path):
    uid, _ = scans.write_axial(tmp_path / "scan")
    shutil.copy(SAMPLES / "nifti/benign.nii.gz", tmp_path / "scan/1.3.6.1.4.1.99.nii.gz")
    assert import_cases(project, tmp_path / "scan", use_file_names=True).n_added == 2
    assert not [each for each in (uid, "1.3.6.1.4") if each.encode() in everything_in(project)]


def test_unused_columns_are_named_and_the_page_names_no_option(project, tmp_path):
    scans.write_axial(tmp_path / "in/scan")
    path = table(tmp_path, f"case_id,MRN,path,x_mm,y_mm,z_mm,Diagnosis,site\na,7,scan,{POINT},benign,x\n")
    job = steps.begin(project, "cases", table=uploads(path), images=tmp_path / "in")
    assert "Columns not used: mrn, diagnosis, site." in records.get(project, job).outcome.summary[-1]
    result = medssl("import", project.folder, path, "--images", tmp_path / "in", "--keep", "site")
    assert "Columns not used: mrn, diagnosis." in result.stdout
    path = table(tmp_path, f"series_uid,{HEADER},a,other,scan,{POINT}\n1.2.3,b,,,{POINT}\n")
    job = steps.begin(project, "cases", table=uploads(path), images=tmp_path / "in")
    assert ["--" in cause for *_, cause in records.get(project, job).outcome.left_out] == [False, False]


@pytest.mark.parametrize("shared", [False, True])
def test_withdrawal_takes_a_waiting_scan_that_only_its_header_ties_to_the_patient(project, tmp_path, shared):
    for name in ("first", "other", "in/later"):
        scans.write_axial(tmp_path / name)
        scans.edit(tmp_path / name, PatientID="MRN2" if name == "other" and not shared else "MRN1")
    import_cases(project, table(tmp_path, f"{HEADER}a,S1,first,{POINT}\nb,S2,other,{POINT}\n"))
    send_to_mark(project, tmp_path / "in")
    done = withdrawal.withdraw(project, withdrawal.look_up(project, "S1").patient)
    assert (done.n_scans, marking.count_waiting(project)) == ((0, 1) if shared else (1, 0))


def test_a_patient_withdrawn_with_only_an_unmarked_scan_does_not_come_back_in_a_table(project, tmp_path):
    scans.write_axial(tmp_path / "in/scan")
    scans.edit(tmp_path / "in/scan", PatientID="MRN1")
    send_to_mark(project, tmp_path / "in")
    withdrawal.withdraw(project, withdrawal.look_up(project, "MRN1").patient)
    for header in ("MRN1", "relabelled"):
        scans.edit(tmp_path / "in/scan", PatientID=header)
        done = import_cases(project, table(tmp_path, f"{HEADER}a,S1,in/scan,{POINT}\n"))
        assert (done.n_added, "withdrawn" in done.left_out[0].cause) == (0, True)


def test_a_mark_beside_a_missing_slice_is_cut_when_the_whole_scan_comes(project, tmp_path):
    scans.write_axial(whole := tmp_path / "in/whole", depths=range(-16, 61, 2))
    sorted(
        shutil.copytree(whole, tmp_path / "in/gap").iterdir(),
        key=lambda path: pydicom.dcmread(path).ImagePositionPatient[2],
    )[7].unlink()
    send_to_mark(project, tmp_path / "in/gap")
    bob = acting(project, "bob", "reader")
    marking.save(bob, marking.take_next(bob).id, [[12, -30, -140], [12, -30, -85]])
    assert marking.problems(bob) == marking.problems(project)
    assert "Mark 1: slices are missing" in marking.problems(bob)[0][1]
    assert "The saved marks of 1 scan are being cut again." in send_to_mark(project, whole).summary
    assert ([case.case_id for case in stored(project)], marking.problems(bob)) == (["marked-1-2", "marked-1-1"], [])

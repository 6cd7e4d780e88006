import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from medssl import MedsslError
from medssl.store import runs
from medssl.store.accounts.actors import Actor
from medssl.store.database.transactions import now
from medssl.store.schema import cases as cases_table
from medssl.workflows.admin import withdrawal
from medssl.workflows.cases.crops import load_crops
from medssl.workflows.importing import case_import
from medssl.workflows.importing.case_import import import_cases
from medssl.workflows.importing.label_import import import_labels
from medssl.workflows.reading import progress
from sample_data.generate import generate
from support import scans
from support.commands import ARRAYS, SAMPLES, exported, medssl, table
from support.importing import everything_in, import_array, stored


def test_an_array_is_stored_voxel_for_voxel_and_importing_it_again_adds_nothing(unread):
    crops = list(load_crops(unread, stored(unread)))
    assert np.array_equal(
        [crop.voxels[0, ..., 0] for crop in crops], np.load(ARRAYS / "images.npz")["images"].clip(-1024)
    )
    assert crops[0].spacing_mm[:2].tolist() == [0.75, 0.75]
    again = import_cases(unread, ARRAYS / "cases.csv", images=ARRAYS / "images.npz")
    assert (again.n_added, again.n_present, len(stored(unread))) == (0, 90, 90)


def test_nifti_and_dicom_samples_import_into_one_project(empty):
    assert "Imported 3 cases and 3 labels" in medssl("import", empty.folder, SAMPLES / "nifti/cases.csv").stdout
    medssl("import", empty.folder, SAMPLES / "dicom/points.csv", "--images", SAMPLES / "dicom/scan")
    assert [crop.kind for crop in load_crops(empty, stored(empty))] == ["CT volume"] * 4
    written = everything_in(empty)
    assert b"phantom-scan" in written
    assert b"SYNTHETIC-1" not in written
    assert b"Synthetic^Phantom" not in written


def test_the_samples_are_what_their_generator_writes(tmp_path):
    generate(tmp_path)
    tables = sorted(tmp_path.rglob("*.csv"))
    assert len(tables) == 8
    assert [path.read_text() for path in tables] == [
        (SAMPLES / path.relative_to(tmp_path)).read_text() for path in tables
    ]


def test_patients_become_pseudonyms_and_only_named_columns_are_kept(empty):
    text = 'case_id,patient_id,name,size,site\na,MRN1,Jane Doe,"1,5",01\nb,MRN1,Jane Doe,2,02\nc,,John Roe,,02\n'
    import_array(empty, np.zeros((3, 8, 8), np.uint8), text, keep=["Size", "site"])
    a, b, c = stored(empty)
    assert a.patient == b.patient != c.patient
    assert [a.kept, c.kept] == [{"size": 1.5, "site": "01"}, {"site": "02"}]
    written = everything_in(empty)
    assert b"MRN1" not in written
    assert b"Jane" not in written


def test_a_bad_file_leaves_out_only_its_own_case(empty, tmp_path):
    shutil.copy(SAMPLES / "nifti/benign.nii.gz", tmp_path)
    (tmp_path / "cut.nii.gz").write_bytes((tmp_path / "benign.nii.gz").read_bytes()[:9000])
    (tmp_path / "junk.nii").write_text("junk")
    path = table(tmp_path, "case_id,path\na,absent.nii.gz\nb,benign.nii.gz\nc,cut.nii.gz\nd,junk.nii\n")
    result = medssl("import", empty.folder, path, exit_code=1)
    assert "line 2 (absent.nii.gz): the file does not exist" in result.stderr
    assert "line 4 (cut.nii.gz): the file is damaged" in result.stderr
    assert "line 5 (junk.nii): the file is damaged" in result.stderr
    assert [case.case_id for case in stored(empty)] == ["b"]


def test_another_kind_of_image_or_another_image_under_a_known_id_is_left_out(unread):
    assert (
        "a CT volume, but each case here must be a CT slice"
        in import_cases(unread, SAMPLES / "nifti/cases.csv").left_out[0].cause
    )
    done = import_array(unread, np.full((1, 9, 9), -900), "case_id,pixel_spacing_mm,label\nphantom-00,1,benign\n")
    assert "another image under this case_id" in done.left_out[0].cause
    assert progress.tally(unread).n_labelled == 0


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("case_id,label\nMRN1,benign\nMRN2,cancer\n", "Line 3 of the table: 'cancer' is not a class"),
        ("case_id\nMRN1\nMRN1\n", "Line 3 of the table: its case_id is on line 2 too"),
        ("case_id\nMRN1\n", "1 rows but the file has 2 images"),
        ("case_id\nMRN1\nMRN2\n", "needs a pixel_spacing_mm column"),
        ("case_id,pixel_spacing_mm\nMRN1,0.7\nMRN2,wide\n", "Line 3 of the table: pixel_spacing_mm is not a number"),
    ],
)
def test_a_fault_in_the_table_refuses_it_whole_and_names_no_id(empty, text, message):
    with pytest.raises(MedsslError, match=message) as refusal:
        import_array(empty, np.full((2, 8, 8), -900), text)
    assert "MRN" not in str(refusal.value)
    assert not stored(empty)


def test_an_import_that_fails_at_the_end_leaves_nothing_behind(empty, monkeypatch):
    monkeypatch.setattr(case_import.StagedLabels, "publish", lambda *_, **__: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        import_cases(empty, SAMPLES / "nifti/cases.csv")
    assert not stored(empty)
    assert not list((empty.folder / "crops").iterdir())


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("phantom-01,cancer", "'cancer' is not a class"),
        ("nobody,benign", "no case with"),
        ("phantom-00,malignant", "another label"),
    ],
)
def test_one_bad_label_keeps_all_of_them_out(unread, tmp_path, line, message):
    with pytest.raises(MedsslError, match=f"Line 3 of the table: .*{message}"):
        import_labels(unread, table(tmp_path, f"case_id,label\nphantom-00,benign\n{line}\n"))
    assert progress.tally(unread).n_labelled == 0


def test_the_label_is_the_majority_of_each_readers_latest_answer(unread, tmp_path):
    def label_after(*lines):
        import_labels(unread, table(tmp_path, "case_id,label,reader\n" + "".join(f"phantom-00,{x}\n" for x in lines)))
        return exported(unread, "labels")[0]["label"]

    assert label_after("benign,A", "malignant,B") == "benign"
    assert label_after("malignant,C") == "malignant"
    assert label_after("benign,A", "benign,B") == "benign"
    assert len(exported(unread, "log")) == 4


def test_importing_the_cases_again_neither_undoes_a_correction_nor_moves_a_patient(empty, tmp_path):
    images, text = np.zeros((2, 8, 8), np.uint8), "case_id,PatientID,label\na,1,benign\nb,1,\n"
    assert import_array(empty, images, text).n_without_patient == 0
    import_labels(empty, table(tmp_path, "case_id,label\na,malignant\n"))
    done = import_array(empty, images, text.replace("b,1", "b,2"))
    assert [row["label"] for row in exported(empty, "labels")] == ["malignant"]
    assert "under another patient" in done.left_out[0].cause


def test_ct_without_its_intercept_is_refused(empty):
    with pytest.raises(MedsslError, match="not CT in Hounsfield units"):
        import_array(empty, np.full((1, 8, 8), 174, np.uint16), "case_id,pixel_spacing_mm\na,0.7\n")


def test_a_scans_identifying_tags_and_path_are_not_stored_but_its_scanner_is(empty, tmp_path):
    series, _ = scans.write_axial(folder := tmp_path / "Doe_Jane")
    secrets = {"PatientBirthDate": "19500704", "InstitutionName": "St Nowhere", "DeviceSerialNumber": "SN-98765"}
    scans.edit(folder, Manufacturer="ACME", ManufacturerModelName="One", ConvolutionKernel=["Br40", "3"], **secrets)
    path = table(tmp_path, "case_id,path,x_mm,y_mm,z_mm\na,Doe_Jane,12,-30,-140\n")
    with pytest.raises(MedsslError, match="path cannot be kept"):
        import_cases(empty, path, keep=["path"])
    import_cases(empty, path)
    facts = {"manufacturer": "ACME", "scanner_model": "One", "kernel": "Br40 3", "slice_thickness_mm": 2}
    assert stored(empty)[0].kept == facts
    assert not [each for each in (*secrets.values(), "Doe_Jane", series) if each.encode() in everything_in(empty)]


def test_a_killed_import_adds_nothing_and_the_next_erases_its_images(empty):
    script = (
        "import os; from medssl.workflows.importing import case_import; from medssl.cli import main;"
        "case_import.StagedLabels.publish = lambda *_, **__: os._exit(9); main()"
    )
    arguments = ["import", empty.folder, ARRAYS / "cases.csv", "--images", ARRAYS / "images.npz"]
    assert subprocess.run([sys.executable, "-c", script, *arguments], check=False).returncode == 9
    assert (len(stored(empty)), len(list(empty.folder.glob("crops/*.safetensors")))) == (0, 1)
    assert "Imported 90 cases" in medssl(*arguments).stdout
    assert [path.name for path in empty.folder.glob("crops/*")] == [stored(empty)[0].crop_file]


def test_an_import_stops_when_its_progress_is_refused_and_a_reader_may_not_start_one(empty):
    with pytest.raises(ZeroDivisionError):
        import_cases(empty, SAMPLES / "nifti/cases.csv", on_progress=lambda done, total: total / done)
    with pytest.raises(MedsslError, match="needs the role 'researcher'"):
        import_cases(replace(empty, actor=Actor("Ann", "reader")), SAMPLES / "nifti/cases.csv")
    assert not stored(empty)


def test_a_patient_is_corrected_on_request_but_not_under_a_run(empty):
    images = np.zeros((2, 8, 8), np.uint8)
    import_array(empty, images, "case_id,patient_id\na,1\nb,\n")
    with empty.database.writing() as connection:
        run = runs.create(connection, {}, "running", runs.Position(2, 0))
    with pytest.raises(MedsslError, match="while a run is queued or running"):
        import_array(empty, images, "case_id,patient_id\na,1\nb,1\n", correct_patients=True)
    assert len({case.patient for case in stored(empty)}) == 2
    with empty.database.writing() as connection:
        runs.update_if_active(connection, run.id, status="cancelled")
    assert import_array(empty, images, "case_id,patient_id\na,1\nb,1\n", correct_patients=True).n_corrected == 1
    assert import_array(empty, images, "case_id\na\nb\n", correct_patients=True).n_corrected == 0
    assert len({case.patient for case in stored(empty)}) == 1


def test_a_withdrawn_patient_does_not_come_back_under_any_id(empty, tmp_path):
    for number, name in enumerate(("first", "later", "other")):
        scans.write_axial(tmp_path / name)
        scans.edit(tmp_path / name, RescaleIntercept=-1024 + number, PatientID="MRN2" if number == 2 else "MRN1")

    def causes(*lines):
        text = "case_id,patient_id,path,x_mm,y_mm,z_mm\n" + "".join(f"{line},-30,-140\n" for line in lines)
        return [each.cause for each in import_cases(empty, table(tmp_path, text)).left_out]

    assert not causes("a,P1,first,12")
    with empty.database.writing() as connection:
        connection.execute(cases_table.update().values(withdrawn_at=now()))
    again = ["a,P2,first,12", "b,P1,other,12", "c,P3,first,15", "d,P3,later,12"]
    assert causes(*again, "e,P4,other,12") == ["this case or its patient was withdrawn"] * 4
    assert [case.case_id for case in stored(empty)][-1:] == ["e"]
    done = import_labels(empty, table(tmp_path, "case_id,label\na,benign\ne,benign\n"))
    assert (done.n_labels, done.n_withdrawn) == (1, 1)


def test_a_patient_id_that_every_anonymised_header_shares_bars_nobody_else(empty, tmp_path):
    for number in range(3):
        scans.write_axial(tmp_path / str(number))
        scans.edit(tmp_path / str(number), RescaleIntercept=-1024 + number, PatientID="ANONYMOUS")
    header = "case_id,patient_id,path,x_mm,y_mm,z_mm\n"
    import_cases(empty, table(tmp_path, header + "a,P0,0,12,-30,-140\nb,P1,1,12,-30,-140\n"))
    with empty.database.writing() as connection:
        connection.execute(cases_table.update().filter_by(case_id="a").values(withdrawn_at=now()))
    done = import_cases(empty, table(tmp_path, header + "c,P2,2,12,-30,-140\nd,P3,0,15,-30,-140\n"))
    assert (done.n_added, [each.line for each in done.left_out]) == (1, [3])


def test_an_import_adds_nothing_if_a_patient_is_withdrawn_while_it_runs(empty):
    images = np.arange(128, dtype=np.uint8).reshape(2, 8, 8)
    import_array(empty, images[:1], "case_id,patient_id\na,P1\n")

    def withdraw(*_):
        withdrawal.withdraw(empty, stored(empty)[0].patient)

    with pytest.raises(MedsslError, match="withdrawn while this import ran"):
        import_array(empty, images[1:], "case_id,patient_id\nb,P1\n", on_progress=withdraw)
    assert not list(empty.folder.glob("crops/*"))
    assert "was withdrawn" in import_array(empty, images[:1], "case_id\nrenamed\n").left_out[0].cause

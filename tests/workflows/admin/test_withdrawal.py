import shutil
from datetime import timedelta

import numpy as np
import pydicom
import pytest
from pydicom.uid import generate_uid
from typer.testing import CliRunner

from medssl import MedsslError
from medssl.cli import app
from medssl.imaging.crop import Crop
from medssl.store import cases, erasure, runs
from medssl.store.project import Project
from medssl.store.schema import all_events, queue
from medssl.worker import periodic
from medssl.workflows.admin import withdrawal
from medssl.workflows.importing import case_import, records, steps
from medssl.workflows.importing.case_import import Incoming
from medssl.workflows.reading import marking, reading
from medssl.workflows.reading.answers import Answer
from support.commands import ARRAYS, CLASSES, SAMPLES, exported, medssl, rows_of, table
from support.importing import acting, found_in, remaining, uploads, without_a_worker, zipped_scan

PLANTED = {
    "PatientName": "Zzyzx^Quentin",
    "PatientID": "MRN-7741-0092",
    "PatientBirthDate": "19470314",
    "PatientAddress": "12 Planted Lane",
    "AccessionNumber": "ACC-55120-XK",
    "InstitutionName": "St Planted Hospital",
    "ReferringPhysicianName": "Xylem^Ursula",
    "StudyDescription": "Chest of Zzyzx",
    "SeriesDescription": "Axial of Zzyzx",
}


def crop(seed):
    return Crop.plain(np.random.default_rng(seed).integers(-1000, 400, (1, 16, 16, 1), np.int16))


def withdraw(project, *options, typed, exit_code=0):
    result = CliRunner().invoke(app, ["withdraw", str(project.folder), *options], typed, catch_exceptions=False)
    assert result.exit_code == exit_code, result.output
    return result.stdout


@pytest.fixture
def three_patients(empty):
    """Two of them have the very same image, and all the crops lie in one file."""
    layout = [("a1", "A", 1), ("a2", "A", 2), ("b1", "B", 2), ("c1", "C", 3)]
    case_import.add_cases(empty, [Incoming(name, patient, crop(seed), "benign") for name, patient, seed in layout])
    return empty


def test_no_identifier_is_stored_and_withdrawal_leaves_no_byte_of_the_patient(empty, real_data, tmp_path):
    shutil.unpack_archive(real_data / "scans" / "LIDC-IDRI-0003.zip", scan := tmp_path / "Zzyzx_Quentin")
    for path in scan.rglob("*.dcm"):
        image = pydicom.dcmread(path)
        image.update(PLANTED)
        image.save_as(path)
    header, *lines = (real_data / "scans" / "nodules.csv").read_text().splitlines()
    points = table(tmp_path, "\n".join([f"{header},ward,surname", *(f"{line},Ward-Nine,Zzyzx" for line in lines)]))
    case_import.import_cases(empty, points, images=scan, keep=["ward"])
    showing = reading.begin(empty, desk := reading.ReaderSession("ann", "tab")).showing
    note = "Seen with the daughter. " * 20
    reading.submit(
        empty, desk, Answer(operation=showing.id, case=showing.case.id, label="benign", seconds=1, note=note)
    )
    case_import.import_cases(empty, SAMPLES / "nifti" / "cases.csv")
    uids = [image.get(name) for name in ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID")]
    assert not found_in(empty.folder, [*PLANTED.values(), *uids, image.StudyDate, "Zzyzx", str(tmp_path)])

    with empty.database.reading() as connection:
        theirs = cases.find(connection)[:4]
    assert set(theirs[0].kept) == {"ward", "manufacturer", "scanner_model", "kernel", "slice_thickness_mm"}
    images = [content[100_000:100_200] for content in list(remaining(empty).values())[:4]]
    kept = [*images, "Ward-Nine", "the daughter", *(case.scan[-60:] for case in theirs)]
    kept += [repr(case.geometry["centre"][0]) for case in theirs]
    in_folder = images if empty.database.is_postgres else kept
    assert len({secret for _, secret in found_in(empty.folder, kept)}) == len(in_folder)
    assert "nodule1, nodule2, nodule3, nodule4" in withdraw(empty, "--yes", typed=PLANTED["PatientID"])
    assert not found_in(empty.folder, [*kept, PLANTED["PatientID"]])
    assert len(remaining(empty)) == 3


def test_a_shared_image_stays_until_its_last_patient_goes_and_exports_leave_the_withdrawn_out(three_patients, tmp_path):
    project, before = three_patients, remaining(three_patients)
    withdraw(project, typed="A\nn\n", exit_code=1)
    assert remaining(project) == before
    # As an import that was killed leaves them.
    (file,) = (project.folder / "crops").iterdir()
    for name in ("orphan.safetensors", ".draft.part"):
        shutil.copy(file, file.with_name(name))

    assert "DICOM patient id: b1. They stay." in withdraw(project, typed=" A \ny\n")
    assert remaining(project) == {name: before[name] for name in ("b1", "c1")}
    assert not found_in(project.folder, [before["a1"]])
    with project.database.reading() as connection:
        assert [row.case for row in connection.execute(queue.select().order_by(queue.c.case))] == [3, 4]
    medssl("export", project.folder, "--crops", tmp_path / "crops")
    for rows in (exported(project, "labels"), exported(project, "log"), rows_of(tmp_path / "crops" / "cases.csv")):
        assert [row["case_id"] for row in rows] == ["b1", "c1"]

    withdraw(project, "--by", "case", "--yes", typed="b1\n")
    assert not found_in(project.folder, [before["b1"]])
    assert remaining(project) == {"c1": before["c1"]}


@pytest.mark.parametrize("failing", ["write_whole", "scrub_database"])
@pytest.mark.parametrize("finisher", ["admin", "worker"])
def test_an_interrupted_withdrawal_is_finished_later(three_patients, monkeypatch, failing, finisher):
    project, before = three_patients, remaining(three_patients)

    def die(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(erasure, failing, die)
        with pytest.raises(KeyboardInterrupt):
            withdrawal.withdraw(project, withdrawal.look_up(project, "C").patient)
    assert list(remaining(project)) == ["a1", "a2", "b1"]
    later = withdrawal.now() + timedelta(minutes=2)
    monkeypatch.setattr(withdrawal, "now", lambda: later)
    assert withdrawal.is_interrupted(project)
    withdraw(project, typed="C\n") if finisher == "admin" else periodic.finish_interrupted(project)
    assert not withdrawal.is_interrupted(project)
    assert not found_in(project.folder, [before["c1"]])


def test_it_names_the_runs_that_used_the_patient_and_cancels_one_that_is_training(trained):
    case_import.add_cases(trained, [Incoming("late", "late", crop(0))])
    assert withdrawal.look_up(trained, "late").runs == {}
    with trained.database.writing() as connection:
        going = runs.create(connection, {}, "running", runs.Position(91, 0))
    first = rows_of(ARRAYS / "cases.csv")[0]
    assert "Runs that used them: 1 (finished), 2 (cancelled)." in withdraw(trained, "--yes", typed=first["patient_id"])
    with trained.database.reading() as connection:
        assert runs.get(connection, going.id).status == "cancelled"
    assert first["case_id"] not in {row["case_id"] for row in exported(trained, "predictions")}


def test_it_erases_what_is_staged_and_their_scan_cannot_be_added_for_marking_again(empty, tmp_path, monkeypatch):
    without_a_worker(monkeypatch)
    scan, patient = uploads(zipped_scan(tmp_path)), pydicom.dcmread(SAMPLES / "dicom" / "scan" / "000.dcm").PatientID
    steps.confirm(empty, steps.begin(empty, "scans", images=scan))
    steps.begin(empty, "cases", table=uploads(SAMPLES / "dicom" / "points.csv"), images=scan)
    assert found_in(empty.folder, ["Doe_Jane"])
    assert "Their scans waiting to be marked: 1." in withdraw(empty, "--yes", typed=patient)
    assert (found_in(empty.folder, ["Doe_Jane"]), steps.own_jobs(empty), marking.take_next(empty)) == ([], [], None)
    steps.confirm(empty, job := steps.begin(empty, "scans", images=scan))
    assert [cause for *_, cause in records.get(empty, job).outcome.left_out] == ["its patient has been withdrawn"]


def another_patients_scan(folder):
    """The sample scan under other ids, and with other voxels."""
    (scan := folder / "other").mkdir()
    series, study = generate_uid(), generate_uid()
    for path in (SAMPLES / "dicom" / "scan").iterdir():
        image = pydicom.dcmread(path)
        image.update({"PatientID": "MRN-2", "SeriesInstanceUID": series, "StudyInstanceUID": study})
        image.RescaleIntercept += 7
        image.save_as(scan / path.name)
    return folder / shutil.make_archive(scan, "zip", scan)


def test_other_peoples_uploads_stay_unless_they_hold_the_patient(unread, tmp_path, monkeypatch):
    without_a_worker(monkeypatch)
    ann, bob = acting(unread, "ann"), acting(unread, "bob")
    first = rows_of(ARRAYS / "cases.csv")[0]
    stack = np.load(ARRAYS / "images.npz")["images"]
    np.save(tmp_path / "theirs.npy", stack[:1])
    np.save(tmp_path / "others.npy", stack[-2:])
    report = pydicom.dcmread(SAMPLES / "dicom" / "scan" / "000.dcm")
    report.update({"PatientID": first["patient_id"], "Modality": "MR"})
    report.save_as(tmp_path / "not-ct.dcm")

    steps.confirm(ann, steps.begin(ann, "scans", images=uploads(another_patients_scan(tmp_path))))
    others = table(tmp_path, "case_id,pixel_spacing_mm\nnew-1,1\nnew-2,1\n", "others.csv")
    previewed = steps.begin(ann, "cases", table=uploads(others), images=uploads(tmp_path / "others.npy"))
    rows = f"new-3,1,{first['patient_id']}\nnew-4,1,p4\n"
    naming = table(tmp_path, f"case_id,pixel_spacing_mm,hospital number\n{rows}", "naming.csv")
    steps.begin(bob, "cases", table=uploads(naming), images=uploads(tmp_path / "others.npy"))
    renamed = table(tmp_path, "case_id,pixel_spacing_mm\nnew-5,1\n", "renamed.csv")
    steps.begin(bob, "cases", table=uploads(renamed), images=uploads(tmp_path / "theirs.npy"))
    steps.confirm(bob, steps.begin(bob, "scans", images=uploads(zipped_scan(tmp_path), tmp_path / "not-ct.dcm")))
    assert (len(steps.own_jobs(bob)), marking.count_waiting(unread)) == (3, 2)

    said = withdraw(unread, "--yes", typed=first["patient_id"])
    assert "because they held this patient: 3.\nOther scans to mark in those, to be uploaded again: 1." in said
    assert (steps.own_jobs(bob), found_in(unread.folder / "uploads", [first["patient_id"], "theirs"])) == ([], [])
    assert marking.slices(unread, marking.take_next(unread).id, 0)
    steps.confirm(ann, previewed)
    assert records.get(ann, previewed).outcome.n_added == 2


def test_on_postgresql_no_file_of_the_tables_keeps_a_withdrawn_note_or_column(postgres, new_database, tmp_path):
    project = Project.create(tmp_path / "project", CLASSES, database=new_database)
    words = {"A": "Ward-of-Zzyzx", "B": "Ward-of-Xylem"}
    incoming = [Incoming(name, name, crop(n), kept={"ward": word}) for n, (name, word) in enumerate(words.items())]
    case_import.add_cases(project, incoming)
    desk = reading.ReaderSession("ann", "tab", "browse")
    shown = reading.begin(project, desk, case=1).showing
    reading.submit(project, desk, Answer(operation=shown.id, case=1, label="benign", seconds=1, note="Her daughter"))
    voxels = remaining(project)["A"]

    def on_disk():
        postgres.administer("CHECKPOINT")
        secrets = [*words.values(), "Her daughter", voxels]
        folders = (postgres.folder / "data" / "base", project.folder)
        return {secret for folder in folders for _, secret in found_in(folder, secrets)}

    assert len(on_disk()) == 4
    withdraw(project, "--yes", typed="A")
    assert on_disk() == {b"Ward-of-Xylem"}
    assert list(remaining(project)) == ["B"]


def test_only_an_admin_withdraws_and_an_unknown_id_is_not_repeated(three_patients):
    patient = withdrawal.look_up(three_patients, "A").patient
    with pytest.raises(MedsslError, match="needs the role 'admin'"):
        withdrawal.withdraw(acting(three_patients, "ann"), patient)
    with pytest.raises(MedsslError, match="no such patient") as refusal:
        withdraw(three_patients, typed="MRN-1\n")
    assert "MRN-1" not in str(refusal.value)


@pytest.mark.parametrize(("case", "values"), [(1, {"note": "new"}), (1, {"label": None}), (4, {"note": None})])
def test_the_log_allows_no_other_change_than_erasing_a_withdrawn_note(three_patients, case, values):
    withdraw(three_patients, "--yes", typed="A")
    with pytest.raises(MedsslError, match="append-only"), three_patients.database.writing() as connection:
        connection.execute(all_events.update().filter_by(case=case).values(values))


def test_a_patient_whom_the_table_renamed_is_found_by_the_headers_id_and_cannot_come_back(empty, tmp_path):
    header, line = (SAMPLES / "dicom" / "points.csv").read_text().splitlines()
    scan = SAMPLES / "dicom" / "scan"
    case_import.import_cases(empty, table(tmp_path, f"{header},patient_id\n{line},study-1\n"), images=scan)
    assert "Cases: phantom-scan." in withdraw(empty, "--yes", typed=pydicom.dcmread(scan / "000.dcm").PatientID)
    again = case_import.import_cases(empty, table(tmp_path, f"{header}\nnew-{line}\n"), images=scan)
    assert (again.n_added, "withdrawn" in again.left_out[0].cause) == (0, True)

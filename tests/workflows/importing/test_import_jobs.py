import base64
import io
import shutil
from datetime import timedelta

import numpy as np
import pytest
import SimpleITK as sitk
from PIL import Image

from medssl import MedsslError
from medssl.imaging import display
from medssl.imaging.crop import Crop
from medssl.store.cases import in_use
from medssl.worker.tasks import TASKS
from medssl.workflows.cases.crops import load_crops
from medssl.workflows.importing import case_import, places, records, steps
from medssl.workflows.importing.places import Upload
from medssl.workflows.reading import marking
from support.commands import ARRAYS, SAMPLES, exported, table
from support.importing import acting, found_in, uploaded_files, uploads, with_root, without_a_worker, zipped_scan
from support.whole_scans import whole_scan

POINTS = SAMPLES / "dicom" / "points.csv"


@pytest.fixture(autouse=True)
def queued(monkeypatch):
    return without_a_worker(monkeypatch)


@pytest.fixture
def ann(empty):
    return acting(empty, "ann")


def cases_of(project):
    with project.database.reading() as connection:
        return in_use(connection)


def imported(project, purpose, **sources):
    steps.confirm(project, job := steps.begin(project, purpose, **sources))
    return records.get(project, job)


def test_an_upload_is_previewed_imported_and_deleted_and_only_its_owner_sees_the_paths(ann, tmp_path, queued, caplog):
    listed = table(tmp_path, "case_id,path,site\none,benign.nii.gz,a\ntwo,=Doe_Jane.nii.gz,b\n")
    (tmp_path / "=Doe_Jane.nii.gz").write_bytes(b"damaged")
    images = uploads(SAMPLES / "nifti" / "benign.nii.gz", tmp_path / "=Doe_Jane.nii.gz")
    job = steps.begin(ann, "cases", table=uploads(listed), images=images)
    preview = records.get(ann, job).outcome
    assert (preview.n_found, [(tile.name, len(tile.pictures)) for tile in preview.tiles]) == (2, [("one", 3)])
    assert not cases_of(ann)

    for _ in range(2):
        steps.confirm(ann, job, ["site"])
    assert [(case.case_id, case.kept["site"]) for case in cases_of(ann)] == [("one", "a")]
    assert "3,'=Doe_Jane.nii.gz," in steps.left_out_csv(ann, job).decode()
    assert not uploaded_files(ann)
    assert not found_in(ann.folder, ["Doe_Jane"])
    assert "Doe_Jane" not in f"{queued}{caplog.text}"
    admin = acting(ann, "bob", "admin")
    assert not steps.own_jobs(admin)
    with pytest.raises(MedsslError, match="someone else's"):
        steps.left_out_csv(admin, job)
    with pytest.raises(MedsslError, match="needs the role 'researcher'"):
        steps.begin(acting(ann, "cy", "reader"), "cases", images=images)


def test_the_preview_marks_the_point_in_every_plane_with_the_head_upwards():
    voxels = np.full((12, 40, 48, 1), -1000, np.int16)
    voxels[8, 10:13, 35:38] = 100
    crop = Crop(voxels, np.diag([1, 1, 4, 1.0]), np.array([36.0, 11, 8]))
    spots = []
    for picture in display.preview_planes(crop, marked=True):
        pixels = np.asarray(Image.open(io.BytesIO(base64.b64decode(picture))), int)
        spots.append(np.argwhere(pixels[..., 2] > 150).mean(axis=0))
        assert np.argwhere(pixels[..., 0] > pixels[..., 2]).mean(axis=0) == pytest.approx(spots[-1], abs=1.5)
    assert np.array(spots) == pytest.approx(np.array([[34, 109], [41.5, 109], [41.5, 34]]), abs=1)


def test_nothing_outside_the_permitted_folders_is_read(empty, tmp_path):
    root, outside = tmp_path / "root", shutil.copytree(SAMPLES / "nifti", tmp_path / "outside")
    shutil.copytree(SAMPLES / "nifti", root / "inside")
    (root / "link").symlink_to(outside)
    project = with_root(empty, root)
    assert places.list_folder(project, root) == ["inside/", "link/"]
    for path in (outside, root / "link", root / ".." / "outside"):
        with pytest.raises(MedsslError, match="leads outside"):
            steps.begin(project, "cases", images=path)
        with pytest.raises(MedsslError, match="leads outside"):
            places.list_folder(project, path)
    paths = ["inside/benign.nii.gz", "link/benign.nii.gz", "../outside/benign.nii.gz", outside / "benign.nii.gz"]
    listed = table(tmp_path, "case_id,path\n" + "".join(f"{count},{path}\n" for count, path in enumerate(paths)))
    outcome = imported(project, "cases", table=uploads(listed), images=root).outcome
    assert (outcome.n_added, [line for line, *_ in outcome.left_out]) == (1, [3, 4, 5])


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ([("../up.csv", 1)], "has a slash"),
        ([("..", 1)], "has a slash"),
        ([("a.png", 1), ("a.png", 1)], "the name of an earlier one"),
        ([("a.zip", 5 * 2**30)], "4 GB in all"),
        ([], "Choose something"),
    ],
)
def test_a_refused_upload_leaves_nothing(ann, files, message):
    with pytest.raises(MedsslError, match=message):
        steps.begin(ann, "cases", images=[Upload(name, size, io.BytesIO(b"x")) for name, size in files])
    assert not uploaded_files(ann)
    assert not steps.own_jobs(ann)


def test_uploads_go_when_an_import_fails_is_discarded_is_stopped_or_expires(ann, tmp_path, monkeypatch):
    sources = {"table": uploads(POINTS), "images": uploads(zipped_scan(tmp_path))}
    failed = steps.begin(ann, "cases", table=uploads(table(tmp_path, "case_id\n")))
    assert "no rows" in records.get(ann, failed).outcome.error
    steps.put_away(ann, steps.begin(ann, "cases", **sources))
    assert not uploaded_files(ann)

    job, real = steps.begin(ann, "cases", **sources), case_import.import_cases
    with monkeypatch.context() as patch:
        patch.setattr(
            case_import, "import_cases", lambda *args, **kwargs: (steps.stop(ann, job), real(*args, **kwargs))[1]
        )
        steps.confirm(ann, job)
    assert (records.get(ann, job).status, cases_of(ann), uploaded_files(ann)) == ("stopped", [], [])

    steps.begin(ann, "cases", **sources)
    records.tidy(ann)
    assert uploaded_files(ann)
    later = records.now() + timedelta(days=8)
    monkeypatch.setattr(records, "now", lambda: later)
    records.tidy(ann)
    assert (steps.own_jobs(ann), uploaded_files(ann)) == ([], [])


@pytest.mark.parametrize(("n_deaths", "status"), [(1, "finished"), (2, "failed")])
def test_an_import_whose_worker_dies_resumes_once_and_adds_nothing_twice(ann, monkeypatch, n_deaths, status):
    job = steps.begin(ann, "cases", table=uploads(ARRAYS / "cases.csv"), images=uploads(ARRAYS / "images.npz"))
    real = case_import.import_cases

    def dying(*args, **kwargs):
        real(*args, **kwargs)
        raise SystemExit

    with monkeypatch.context() as patch:
        patch.setattr(case_import, "import_cases", dying)
        for act in [lambda: steps.confirm(ann, job), lambda: TASKS["import_job"](ann, job, "importing")][:n_deaths]:
            with pytest.raises(SystemExit):
                act()
    TASKS["import_job"](ann, job, "importing")
    assert (records.get(ann, job).status, len(cases_of(ann)), uploaded_files(ann)) == (status, 90, [])


def test_labels_are_imported_without_a_preview(unread):
    job = steps.begin(unread, "labels", table=uploads(ARRAYS / "labels.csv"))
    assert records.get(unread, job).outcome.n_labels == len(exported(unread, "labels")) == 41


def test_marks_become_cases_of_one_patient_and_a_scan_is_marked_once(ann, tmp_path, monkeypatch):
    monkeypatch.setattr(records, "REOPEN_LIFE", timedelta(0))
    monkeypatch.setattr("medssl.workflows.reading.cut_marks.RETRY_FOR", timedelta(0))
    voxels = np.full((20, 200, 200), -900, np.int16)
    voxels[4, 50, 150], voxels[15, 120, 30] = 300, 400
    image = sitk.GetImageFromArray(voxels)
    image.SetSpacing((0.9, 0.9, 3))
    image.SetDirection((-1, 0, 0, 0, 1, 0, 0, 0, -1))
    sitk.WriteImage(image, tmp_path / "whole.nii.gz")
    files = uploads(tmp_path / "whole.nii.gz", zipped_scan(tmp_path))
    assert imported(ann, "scans", images=files).outcome.n_added == 2
    bob, cy = acting(ann, "bob", "reader"), acting(ann, "cy", "reader")
    taken = {reader.actor.name: marking.take_next(reader) for reader in (bob, cy)}
    assert marking.take_next(ann) is None
    assert marking.take_next(bob) == taken["bob"] != taken["cy"]

    whole, other = sorted(taken.values(), key=lambda scan: scan.n_slices != 20)
    slices = marking.slices(bob, whole.id, 0).values()
    points = [
        (each.affine @ [x, y, 0, 1])[:3].tolist() for each in slices for _, y, x, _ in np.argwhere(each.voxels > 0)
    ]
    for _ in range(2):
        marking.save(bob, whole.id, [*points, [5000, 0, 0]])
    with pytest.raises(MedsslError, match="marked elsewhere"):
        marking.save(cy, whole.id, points)
    cases = cases_of(ann)
    assert [crop.voxels[(*crop.centre[::-1].round().astype(int), 0)] for crop in load_crops(ann, cases)] == [400, 300]
    assert len({case.patient for case in cases}) == 1
    assert "Mark 3: the point lies outside" in marking.problems(bob)[0][1]

    assert uploaded_files(ann)
    marking.save(cy, other.id, [])
    assert (uploaded_files(ann), [case.scan for case in cases_of(ann)]) == ([], [None, None])
    assert [whole_scan(ann, case.id).shape[0] for case in cases] == [20, 20]
    again = imported(ann, "scans", images=files).outcome
    assert again.summary == [
        "Sent 0 scans to the Mark page.",
        "Passed over 1 scan that the project has already.",
        "The saved marks of 1 scan are being cut again.",
    ]
    assert len(cases_of(ann)) == 2
    assert not uploaded_files(ann)


def test_a_scan_that_came_with_points_is_not_offered_for_marking(ann, tmp_path):
    scan = uploads(zipped_scan(tmp_path))
    imported(ann, "cases", table=uploads(POINTS), images=scan)
    assert (imported(ann, "scans", images=scan).outcome.n_present, marking.take_next(ann)) == (1, None)


def test_with_no_table_the_importer_gets_each_files_id(ann):
    job = imported(ann, "cases", images=uploads(*sorted((SAMPLES / "nifti").glob("*.gz"))))
    rows = steps.made_ids_csv(ann, job.id).decode().splitlines()
    assert (len(rows), rows[1]) == (4, f"benign.nii.gz,{cases_of(ann)[0].case_id}")


def test_marks_outlast_a_folder_that_is_briefly_away(empty, tmp_path):
    scan = shutil.copytree(SAMPLES / "dicom" / "scan", tmp_path / "root" / "scan")
    project = with_root(empty, scan.parent)
    imported(project, "scans", images=scan)
    away = scan.rename(tmp_path / "away")
    marking.save(project, marking.take_next(project).id, [[64, 4, -140]])
    assert (len(marking.problems(project)), cases_of(project)) == (1, [])
    away.rename(scan)
    marking.queue_uncut(project)
    assert (marking.problems(project), [case.case_id for case in cases_of(project)]) == ([], ["marked-1-1"])

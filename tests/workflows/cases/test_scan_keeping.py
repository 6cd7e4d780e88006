"""The project's own copies of whole scans, from the import that writes one to the erasure that takes it away."""

import errno
import shutil
import zipfile
from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest

from medssl.errors import MedsslError
from medssl.store import erasure, scan_copies
from medssl.store.bulk.staging import OvertakenError
from medssl.store.cases import WithdrawnError
from medssl.store.database.transactions import now
from medssl.store.folder import scan_files as files_on_disk
from medssl.worker import periodic
from medssl.workflows.admin import backups, checking, withdrawal
from medssl.workflows.cases import removal, scan_keeping
from medssl.workflows.importing import case_import, steps
from medssl.workflows.importing.case_import import import_cases
from medssl.workflows.reading import whole_scans
from sample_data.generate import write_series
from support import scans
from support.commands import SAMPLES, table
from support.importing import HEADER, POINT, acting, stored, uploaded_files, uploads, without_a_worker, zipped_scan
from support.whole_scans import scan_files, scrolled, whole_scan

OTHER_POINT = "20,-20,-160"


def import_rows(project, *rows, **options):
    return import_cases(project, table(project.folder.parent, HEADER + "\n".join(rows)), **options)


def keeping_none(project):
    return replace(project, settings=project.settings.model_copy(update={"keep_scans": False}))


@pytest.fixture
def voxels(tmp_path):
    return scans.write_noisy(tmp_path / "scan", 0, "Doe")[0]


@pytest.fixture
def two_nodules(empty, voxels):
    import_rows(empty, f"a,Doe,scan,{POINT}", f"b,Doe,scan,{OTHER_POINT}")
    return empty


def test_a_scan_is_kept_once_and_exactly_and_outlives_its_source(empty, voxels, tmp_path):
    done = import_rows(empty, f"a,Doe,scan,{POINT}")
    assert "Kept 1 whole scan for readers to scroll, in 0.1 MB of disk." in done.summary()
    again = import_rows(empty, f"a,Doe,scan,{POINT}", f"b,Doe,scan,{OTHER_POINT}")
    assert (again.n_added, again.n_scans_kept) == (1, 0)
    shutil.rmtree(tmp_path / "scan")
    (file,) = scan_files(empty)
    assert file.stat().st_size == done.n_scan_bytes < voxels.nbytes
    assert np.array_equal(whole_scan(empty, 2), voxels)
    assert [whole_scans.layout(empty, number).nodule for number in (1, 2)] == [20, 10]


@pytest.mark.parametrize("name", ["upside-down.nii.gz", "upside-down.nrrd", "upside-down.mha"])
def test_a_volume_is_kept_upright(empty, tmp_path, name):
    directions = np.diag([-1, 1, -1])
    turned, positions = scans.phantom(directions)
    scans.write_itk(tmp_path / name, turned, scans.affine_of(positions, directions))
    import_rows(empty, f"a,Doe,{name},{POINT}")
    (tmp_path / name).unlink()
    assert np.array_equal(whole_scan(empty, 1), turned[::-1, :, ::-1])


def test_a_coronal_series_is_kept_as_axial_slices(empty, tmp_path):
    directions = np.array([[1, 0, 0], [0, 0, -1], [0, 1, 0]])
    coronal, positions = scans.phantom(directions)
    write_series(tmp_path / "scan", coronal, positions, scans.SPACING)
    scans.edit(tmp_path / "scan", ImageOrientationPatient=directions[:2].ravel().tolist())
    import_rows(empty, f"a,Doe,scan,{POINT}")
    assert np.array_equal(whole_scan(empty, 1), coronal.transpose(1, 0, 2)[::-1])


def test_tilted_and_uneven_slices_keep_their_own_voxels_and_places(empty, tmp_path):
    depths = [-16, -13, -10, -7, -4, -2, 0, 2, 4, 7, 10, 13, 16]
    _, voxels = scans.write_axial(tmp_path / "scan", depths, tilt=0.3)
    import_rows(empty, f"a,Doe,scan,{POINT}")
    layout, slices = scrolled(empty, 1)
    assert np.array_equal(slices, voxels)
    assert layout.nodule == depths.index(0)
    from_corner_mm = np.array([np.multiply(each.centre, each.spacing) for each in layout.slices])
    assert scans.MARKER_MM - from_corner_mm == pytest.approx(scans.phantom(depths=depths, tilt=0.3)[1], abs=1e-3)


def test_two_scans_that_an_anonymiser_gave_one_uid_are_not_taken_for_each_other(empty, voxels, tmp_path):
    other, _ = scans.write_noisy(tmp_path / "other", 1, "Roe")
    scans.edit(tmp_path / "other", SeriesInstanceUID=scans.series_uid(tmp_path / "scan"))
    import_rows(empty, f"a,Doe,scan,{POINT}", f"b,Roe,other,{OTHER_POINT}")
    assert np.array_equal([whole_scan(empty, 1), whole_scan(empty, 2)], [voxels, other])


def test_a_damaged_slice_far_from_the_nodule_keeps_its_number_until_a_sound_copy_comes(empty, voxels, tmp_path):
    sound = {path: path.read_bytes() for path in (tmp_path / "scan").iterdir()}
    scans.edit(
        tmp_path / "scan", lambda image: image.ImagePositionPatient[2] == -180 and setattr(image, "PixelData", b"00")
    )
    assert import_rows(empty, f"a,Doe,scan,{POINT}").n_unreadable_slices == 1
    assert import_rows(empty, f"a,Doe,scan,{POINT}").n_scans_kept == 0
    layout, slices = scrolled(empty, 1)
    assert layout.slices[0].startswith("This slice cannot be shown: it cannot be read")
    assert np.array_equal(slices[1:], voxels[1:])
    for path, content in sound.items():
        path.write_bytes(content)
    import_rows(empty, f"a,Doe,scan,{POINT}")
    assert np.array_equal(whole_scan(empty, 1), voxels)
    assert len(scan_files(empty)) == 1
    with pytest.raises(MedsslError, match="been replaced"):
        whole_scans.packed_slices(empty, 1, layout.copy, 0, 1)


def test_an_upload_is_kept_when_it_is_confirmed_and_not_by_its_preview(empty, tmp_path, monkeypatch):
    without_a_worker(monkeypatch)
    ann = acting(empty, "ann")
    archive = zipped_scan(tmp_path)
    points = SAMPLES / "dicom/points.csv"
    job = steps.begin(ann, "cases", table=uploads(points), images=uploads(archive))
    assert not scan_files(empty)
    steps.confirm(ann, job)
    assert not uploaded_files(empty)
    assert stored(empty)[0].scan is None
    assert len(whole_scan(empty, 1)) == 17


def test_an_import_that_is_stopped_or_finds_the_disk_full_leaves_nothing(empty, voxels, monkeypatch):
    def stop_once_begun(done, total):
        if scan_files(empty):
            raise MedsslError("Stopped.")

    def fail(_voxels):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(case_import, "PROGRESS_EVERY_S", 0)
    with pytest.raises(MedsslError, match="Stopped"):
        import_rows(empty, f"a,Doe,scan,{POINT}", on_progress=stop_once_begun)
    for name, value in (("compress_slice", fail), ("SPARE_BYTES", 2**62)):
        monkeypatch.setattr(scan_keeping, name, value)
        with pytest.raises(MedsslError, match="no room for a whole scan"):
            import_rows(empty, f"a,Doe,scan,{POINT}")
    assert (stored(empty), scan_files(empty)) == ([], [])


def test_a_scan_goes_with_the_last_of_its_cases(two_nodules):
    copy = whole_scans.layout(two_nodules, 1).copy
    removal.remove(two_nodules, 1)
    with pytest.raises(WithdrawnError):
        whole_scans.packed_slices(two_nodules, 1, copy, 0, 1)
    assert len(whole_scan(two_nodules, 2)) == 40
    removal.remove(two_nodules, 2)
    assert (scan_files(two_nodules), two_nodules.database.read(scan_copies.files)) == ([], set())


def test_an_import_does_not_name_a_scan_that_was_erased_while_it_ran(empty, voxels, monkeypatch):
    import_rows(empty, f"a,Doe,scan,{POINT}")
    monkeypatch.setattr(case_import.CropWriter, "flush", lambda _: removal.remove(empty, 1))
    with pytest.raises(OvertakenError, match="erased while this import ran"):
        import_rows(empty, f"b,Doe,scan,{OTHER_POINT}")


def test_an_interrupted_withdrawal_keeps_the_scan_from_readers_and_backups_until_it_is_finished(two_nodules, tmp_path):
    with two_nodules.database.writing() as connection:
        erasure.withdraw(connection, stored(two_nodules)[0].patient)
    with pytest.raises(WithdrawnError):
        whole_scans.layout(two_nodules, 1)
    backups.back_up(two_nodules, tmp_path / "backup.zip")
    assert not [name for name in zipfile.ZipFile(tmp_path / "backup.zip").namelist() if name.startswith("scans")]
    with files_on_disk.new_batch(two_nodules) as import_under_way:
        files_on_disk.path_of(two_nodules, f"{import_under_way.prefix}0.slices").touch()
        withdrawal.finish(two_nodules)
        assert not list(two_nodules.folder.glob("scans/*.slices"))


def test_a_scan_is_backed_up_and_restored_and_damage_to_it_is_found(two_nodules, voxels, tmp_path):
    backups.back_up(two_nodules, tmp_path / "backup.zip")
    (file,) = scan_files(two_nodules)
    file.write_bytes(bytes(64) + file.read_bytes()[64:])
    assert [each.name for each in checking.check(two_nodules).damage] == [f"scans/{file.name}"]
    with pytest.raises(MedsslError, match="missing or damaged"):
        whole_scan(two_nodules, 1)
    shutil.rmtree(tmp_path / "scan")
    assert np.array_equal(whole_scan(backups.restore(tmp_path / "backup.zip", tmp_path / "restored"), 1), voxels)


def test_a_case_with_only_a_path_gets_a_lasting_copy_when_it_is_first_asked_for(empty, voxels, tmp_path, monkeypatch):
    without_a_worker(monkeypatch)
    import_rows(keeping_none(empty), f"a,Doe,scan,{POINT}", f"b,Doe,scan,{OTHER_POINT}")
    assert not scan_files(empty)
    assert whole_scans.layout(empty, 1).copy == whole_scans.layout(empty, 2).copy
    shutil.rmtree(tmp_path / "scan")
    periodic.finish_interrupted(empty)
    assert np.array_equal(whole_scan(empty, 2), voxels)


def test_a_file_that_has_changed_since_the_import_is_not_copied_in(empty, tmp_path):
    voxels, positions = scans.phantom()
    scans.write_itk(tmp_path / "scan.nrrd", voxels, scans.affine_of(positions))
    import_rows(keeping_none(empty), f"a,Doe,scan.nrrd,{POINT}")
    scans.write_itk(tmp_path / "scan.nrrd", voxels + 1, scans.affine_of(positions), compress=True)
    with pytest.raises(MedsslError, match="has changed since the import"):
        whole_scan(empty, 1)
    assert not scan_files(empty)


def test_a_project_that_keeps_no_scans_holds_one_for_an_hour_and_backs_up_none(empty, voxels, tmp_path, monkeypatch):
    project = keeping_none(empty)
    import_rows(project, f"a,Doe,scan,{POINT}")
    assert np.array_equal(whole_scan(project, 1), voxels)
    assert backups.back_up(project, tmp_path / "backup.zip").missing == []
    assert not [name for name in zipfile.ZipFile(tmp_path / "backup.zip").namelist() if name.startswith("scans")]
    assert np.array_equal(whole_scan(backups.restore(tmp_path / "backup.zip", tmp_path / "restored"), 1), voxels)
    monkeypatch.setattr(scan_copies, "now", lambda: now() + timedelta(minutes=61))
    periodic.finish_interrupted(project)
    assert not scan_files(project)
    shutil.rmtree(tmp_path / "scan")
    with pytest.raises(MedsslError, match="no longer where it was imported from"):
        whole_scan(project, 1)


def test_slices_that_do_not_exist_are_refused(two_nodules):
    for number, first, count in [(1, 39, 2), (1, 0, 0), (1, 0, 17), (3, 0, 1), (0, 0, 1)]:
        with pytest.raises(MedsslError, match=r"Ask for 1 to 16|no such case"):
            whole_scans.packed_slices(two_nodules, number, stored(two_nodules)[0].scan_file, first, count)

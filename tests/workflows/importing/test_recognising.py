"""A withdrawn patient is known by their voxels, and one Patient ID on everybody's scans makes nobody one patient."""

import numpy as np
import pytest

from medssl import MedsslError
from medssl.store import runs
from medssl.store.schema import cases
from medssl.workflows.admin import withdrawal
from medssl.workflows.cases import shared_ids
from medssl.workflows.cases.recognising import patient_pseudonym, scan_alias
from medssl.workflows.cases.shared_ids import MAX_STUDIES, SHARED_ID_NOTE
from medssl.workflows.importing.case_import import import_cases
from medssl.workflows.importing.screening import WITHDRAWN
from medssl.workflows.reading import marking
from support import scans
from support.commands import medssl, table
from support.importing import HEADER, POINT, import_array, send_to_mark, stored, with_root, without_a_worker

ELSEWHERE = "5,-25,-170"


@pytest.fixture
def project(empty, tmp_path, monkeypatch):
    without_a_worker(monkeypatch)
    (tmp_path / "in").mkdir()
    return with_root(empty, tmp_path / "in")


def bring(project, tmp_path, *paths, point=POINT, patient_id=""):
    rows = "".join(f"{path},{patient_id},in/{path},{point}\n" for path in paths)
    return import_cases(project, table(tmp_path, HEADER + rows))


def withdraw(project, case_id):
    return withdrawal.withdraw(project, withdrawal.look_up(project, case_id, "case").patient)


def causes(done):
    return [each.cause for each in done.left_out]


def n_patients(project):
    return len({case.patient for case in stored(project)})


def write_studies(folder, patient_id, numbers):
    names = [f"s{number}" for number in numbers]
    for name, number in zip(names, numbers, strict=True):
        scans.write_noisy(folder / name, number, patient_id, n_slices=3)
    return names


def make_format_2(project, series_uids):
    """Leave the cases only what format 2 kept: their header's patient, and the hashes of that and of their series."""
    with project.database.writing() as connection:
        for case, (patient_id, series_uid) in zip(stored(project), series_uids, strict=True):
            patient = patient_pseudonym(project, patient_id)
            values = {"patient": patient, "study": None, "aliases": [patient, scan_alias(project, series_uid)]}
            connection.execute(cases.update().filter_by(id=case.id).values(values))


def test_a_withdrawn_patients_slices_do_not_come_back_with_rounded_spacing(empty):
    images = np.random.default_rng(0).integers(-1000, 400, (3, 24, 24), np.int16)
    header = "case_id,patient_id,pixel_spacing_mm\n"
    import_array(empty, images[:1], f"{header}a,A,0.703125\n")
    withdraw(empty, "a")
    again = import_array(empty, np.stack([images[0], images[0].T, images[1]]), f"{header}x,X,0.7\ny,Y,0.7\nz,Z,0.7\n")
    assert (again.n_added, causes(again)) == (1, [WITHDRAWN] * 2)


def test_a_withdrawn_patients_scan_does_not_come_back_in_another_format(project, tmp_path):
    voxels, affine = scans.write_noisy(tmp_path / "in/theirs", 1, "MRN1")
    other, _ = scans.write_noisy(tmp_path / "in/other", 2, "MRN2")
    bring(project, tmp_path, "theirs")
    withdraw(project, "theirs")

    (folder := tmp_path / "in/converted").mkdir()
    scans.write_itk(folder / "plain.nii.gz", voxels, affine)
    scans.write_itk(folder / "upside-down.nrrd", voxels[::-1, ::-1], affine.round(1))
    scans.write_itk(folder / "other.nii.gz", other, affine)
    done = bring(project, tmp_path, *(f"converted/{path.name}" for path in folder.iterdir()), point=ELSEWHERE)
    assert (causes(done), stored(project)[-1].case_id) == ([WITHDRAWN] * 2, "converted/other.nii.gz")
    outcome = send_to_mark(project, folder)
    assert [cause for *_, cause in outcome.left_out] == ["its patient has been withdrawn"] * 2

    scans.write_itk(tmp_path / "in/part.mha", voxels[:24], affine)
    assert causes(bring(project, tmp_path, "part.mha")) == [WITHDRAWN]


def test_a_patient_withdrawn_with_only_a_scan_to_mark_does_not_come_back_as_nifti(project, tmp_path):
    voxels, affine = scans.write_noisy(tmp_path / "in/theirs", 1, "MRN1")
    send_to_mark(project, tmp_path / "in/theirs")
    withdrawal.withdraw(project, withdrawal.look_up(project, "MRN1").patient)
    scans.write_itk(tmp_path / "in/a.nii.gz", voxels, affine)
    assert causes(bring(project, tmp_path, "a.nii.gz")) == [WITHDRAWN]


def test_blank_slices_that_two_scans_share_bar_nobody(project, tmp_path):
    for seed, name in enumerate(("a.nii.gz", "b.nii.gz")):
        voxels, affine = scans.write_noisy(tmp_path / "dicom", seed, "")
        voxels[15:25] = -1000
        scans.write_itk(tmp_path / "in" / name, voxels, affine)
    bring(project, tmp_path, "a.nii.gz")
    withdraw(project, "a.nii.gz")
    assert bring(project, tmp_path, "b.nii.gz").n_added == 1


def test_a_case_of_format_2_is_known_by_its_crops_voxels_once_it_is_withdrawn(project, tmp_path):
    voxels, affine = scans.write_noisy(tmp_path / "in/theirs", 1, "MRN1")
    bring(project, tmp_path, "theirs")
    make_format_2(project, [("MRN1", "1.2.3")])
    withdraw(project, "theirs")
    affine[:3, 3] += 0.1
    scans.write_itk(tmp_path / "in/a.nii.gz", voxels, affine)
    assert causes(bring(project, tmp_path, "a.nii.gz")) == [WITHDRAWN]


def test_scans_of_a_patient_called_anonymous_are_different_patients(project, tmp_path):
    first, second, later = write_studies(tmp_path / "in", "Anonymous", range(3))
    rows = f"a1,,in/{first},{POINT}\na2,,in/{first},0,-30,-140\nb,Anonymous,in/{second},{POINT}\n"
    assert SHARED_ID_NOTE in medssl("import", project.folder, table(tmp_path, HEADER + rows)).stdout
    assert withdraw(project, "a1").case_ids == ["a1", "a2"]
    withdraw(project, "b")
    done = bring(project, tmp_path, first, later)
    assert (done.n_added, causes(done)) == (1, [WITHDRAWN])


def test_an_id_is_found_to_be_shared_once_several_imports_give_it_too_many_studies(project, tmp_path):
    *few, one_more, last = write_studies(tmp_path / "in", "SITE-7", range(MAX_STUDIES + 2))
    assert not bring(project, tmp_path, *few[:5]).notes
    assert not bring(project, tmp_path, *few[5:]).notes
    assert n_patients(project) == 1

    with project.database.writing() as connection:
        run = runs.create(connection, {}, "running", runs.Position(MAX_STUDIES, 0))
    with pytest.raises(MedsslError, match="while a run is queued or running"):
        bring(project, tmp_path, one_more)
    with project.database.writing() as connection:
        runs.update_if_active(connection, run.id, status="cancelled")

    assert list(bring(project, tmp_path, one_more).notes) == [SHARED_ID_NOTE]
    assert n_patients(project) == MAX_STUDIES + 1
    assert withdraw(project, few[0]).case_ids == [few[0]]
    assert bring(project, tmp_path, last).n_added == 1
    assert n_patients(project) == MAX_STUDIES + 2


def test_a_table_that_names_the_patient_is_believed_however_many_studies_they_have(project, tmp_path, monkeypatch):
    monkeypatch.setattr(shared_ids, "MAX_STUDIES", 2)
    *theirs, later = write_studies(tmp_path / "in", "MRN1", range(5))
    bring(project, tmp_path, theirs[0])
    assert not bring(project, tmp_path, *theirs, patient_id="MRN1").notes
    assert withdraw(project, theirs[0]).case_ids == theirs
    assert causes(bring(project, tmp_path, later)) == [WITHDRAWN]


def test_a_withdrawn_id_is_not_cleared_by_coming_back_with_many_studies(project, tmp_path, monkeypatch):
    monkeypatch.setattr(shared_ids, "MAX_STUDIES", 2)
    first, *others = write_studies(tmp_path / "in", "MRN1", range(4))
    bring(project, tmp_path, first)
    withdraw(project, first)
    assert causes(bring(project, tmp_path, *others)) == [WITHDRAWN] * 3
    assert send_to_mark(project, tmp_path / "in").n_added == 0


def test_scans_to_mark_count_towards_a_shared_id_and_their_cases_are_different_patients(project, tmp_path, monkeypatch):
    monkeypatch.setattr(shared_ids, "MAX_STUDIES", 2)
    write_studies(tmp_path / "in/monday", "SITE-7", [0, 1])
    write_studies(tmp_path / "in/tuesday", "SITE-7", [2, 3])
    assert SHARED_ID_NOTE not in send_to_mark(project, tmp_path / "in/monday").summary
    for _ in range(2):
        marking.save(project, marking.take_next(project).id, [[12, -30, -140]])
    assert SHARED_ID_NOTE in send_to_mark(project, tmp_path / "in/tuesday").summary
    assert withdraw(project, "marked-1-1").case_ids == ["marked-1-1"]
    marking.save(project, marking.take_next(project).id, [[12, -30, -140]])
    assert (n_patients(project), marking.count_waiting(project)) == (3, 1)


@pytest.mark.parametrize("route", ["table", "scans to mark"])
def test_importing_again_parts_the_scans_that_format_2_made_one_patient(project, tmp_path, route):
    names = write_studies(tmp_path / "in", "Anonymous", range(2))
    bring(project, tmp_path, *names)
    make_format_2(project, [("Anonymous", scans.series_uid(tmp_path / "in" / name)) for name in names])
    assert n_patients(project) == 1
    bring(project, tmp_path, *names) if route == "table" else send_to_mark(project, tmp_path / "in")
    assert n_patients(project) == 2

import gzip
import shutil
from pathlib import Path

import nibabel
import numpy as np
import pytest

from medssl import MedsslError
from support import scans
from support.scans import MARKER_MM, cut, cut_file, found_marker, write_itk, write_nifti

VOXELS, POSITIONS = scans.phantom()
AFFINE = scans.affine_of(POSITIONS)
IN_METRES = np.diag([1e-3, 1e-3, 1e-3, 1]) @ AFFINE
SHEARED = AFFINE @ [[1, 0, 0, 0], [0, 1, 0.3, 0], [0, 0, 1, 0], [0, 0, 0, 1]]


def is_right(crop):
    return np.array_equal(crop.voxels[..., 0], VOXELS) and np.allclose(found_marker(crop), MARKER_MM, atol=0.05)


@pytest.mark.parametrize(
    ("voxels", "header"),
    [
        ((VOXELS + 1024).astype(np.uint16) * 2, {"scl_slope": 0.5, "scl_inter": -1024}),
        (VOXELS, {"scl_slope": 0, "scl_inter": 500}),
        (VOXELS.astype(">f4"), {"scl_slope": np.nan}),
        (VOXELS, {"pixdim": np.ones(8)}),
        (VOXELS, {"qform": AFFINE}),
        (VOXELS, {"qform": AFFINE @ np.diag([-1, 1, 1, 1]), "qform_code": 0}),
        (VOXELS, {"sform": IN_METRES, "xyzt_units": 1}),
        (VOXELS[None], {"version": nibabel.Nifti2Header}),
    ],
    ids=["scaled", "slope 0", "big-endian", "stale pixdim", "both", "unset qform", "metres", "NIfTI-2 in 4D"],
)
def test_nifti_is_read_as_its_standard_says(tmp_path, voxels, header):
    assert is_right(cut_file(write_nifti(tmp_path / "a.nii", voxels, **{"sform": AFFINE, **header})))


@pytest.mark.parametrize(
    ("voxels", "header", "message"),
    [
        (VOXELS, {"qform": AFFINE @ np.diag([-1, 1, 1, 1])}, "qform and sform disagree"),
        (VOXELS, {"sform": None}, "does not say how it lies in the patient"),
        (VOXELS, {"sform": None, "pixdim": np.zeros(8)}, "the spacing is 0"),
        (VOXELS, {"sform": SHEARED}, "not at right angles"),
        (VOXELS + 1024, {}, "not CT in Hounsfield units"),
        (VOXELS / 1000, {}, "look normalised"),
        (np.where(VOXELS > 0, np.nan, VOXELS), {}, "not numbers"),
        (np.stack([VOXELS, VOXELS]), {}, "not a single 3D volume"),
        (VOXELS, {"dim": [3, 30_000, 30_000, 30_000, 1, 1, 1, 1]}, "over 1,073,741,824 voxels"),
        (VOXELS, {"dim": [3, 44, 40, 18, 1, 1, 1, 1]}, "damaged"),
    ],
)
def test_nifti_that_cannot_give_the_right_crop_is_refused(tmp_path, voxels, header, message):
    with pytest.raises(MedsslError, match=message):
        cut_file(write_nifti(tmp_path / "a.nii", voxels, **{"sform": AFFINE, **header}))


def test_a_volume_with_no_orientation_takes_a_point_in_voxels_and_claims_no_sides(tmp_path):
    crop = cut_file(write_nifti(tmp_path / "a.nii", VOXELS), [24, 19, 8], coordinates="voxel")
    assert (crop.voxels[8, 19, 24], crop.centre.round(3).tolist(), crop.placed) == (500, [24, 19, 8], False)


def test_a_packed_file_is_not_confused_with_its_unpacked_neighbour(tmp_path):
    (tmp_path / "a.nii.gz").write_bytes(
        gzip.compress(write_nifti(tmp_path / "a.nii", VOXELS, sform=AFFINE).read_bytes())
    )
    write_nifti(tmp_path / "a.nii", VOXELS - 5, sform=AFFINE)
    assert is_right(cut_file(tmp_path / "a.nii.gz"))


def rewrite(path, *changes):
    text = path.read_text()
    for old, new in changes:
        assert old in text
        text = text.replace(old, new)
    path.write_text(text)
    return path


def test_nrrd_in_ras_is_turned_into_lps(tmp_path):
    path = write_itk(tmp_path / "a.nhdr", VOXELS, scans.TO_RAS @ AFFINE)
    assert is_right(cut_file(rewrite(path, ("left-posterior", "right-anterior"))))


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("a.mhd", "ElementSpacing", "Comment", "does not give its spacing"),
        ("a.mhd", "= a.raw", "= ../a.raw", "in the header's own folder"),
        ("a.mhd", "= a.raw", "= gone.raw", "data file cannot be used: the file does not exist"),
        ("a.mhd", "44 40 17", "44 40 18", "damaged"),
        ("a.mhd", "44 40 17", "9000 9000 9000", "over 1,073,741,824 voxels"),
        ("a.nhdr", "space directions", "#", "does not give its spacing"),
        ("a.nhdr", "kinds:", 'space units: "cm" "cm" "cm"\nkinds:', "in millimetres"),
        ("a.nhdr", "left-posterior-superior", "3D-right-handed", "does not say how it lies"),
        ("a.nhdr", ": a.raw", ": ../a.raw", "in the header's own folder"),
    ],
)
def test_a_header_that_itk_would_guess_at_or_follow_elsewhere_is_refused(tmp_path, name, old, new, message):
    with pytest.raises(MedsslError, match=message):
        cut_file(rewrite(write_itk(tmp_path / name, VOXELS, AFFINE), (old, new)))


def test_luna16s_scans_are_found_by_name_in_its_zips(tmp_path):
    for folder, voxels in (("subset0", VOXELS), ("seg-lungs-LUNA16", VOXELS * 0)):
        (tmp_path / "all" / folder).mkdir(parents=True)
        write_itk(tmp_path / "all" / folder / "1.2.30.mhd", voxels, AFFINE)
    assert is_right(cut(Path(shutil.make_archive(tmp_path / "luna", "zip", tmp_path / "all")), series_uid="1.2.30"))

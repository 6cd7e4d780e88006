import shutil
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from medssl import MedsslError, ct_grids
from medssl.imaging.crop import Crop
from medssl.imaging.dicom_crop import cut_crop
from medssl.imaging.dicom_index import index_scans
from medssl.imaging.grid import network_grids
from medssl.imaging.volumes import read_volume
from sample_data.generate import write_series
from tests.commands import rows_of

MARKER_MM = np.array([12.0, -30.0, -140.0])
# The crop is asked for beside the marker, so that a flip cannot go unnoticed.
POINT_MM = MARKER_MM + np.array([3.0, -2.0, 4.0])
SIZE = (44, 40)


def scan(directions, spacing, depths, tilt=0.0):
    """Voxels of a soft ball at the marker, and each slice's position. `directions` has a row for each axis."""
    corner = MARKER_MM - (np.array(SIZE) / 2 * spacing[:2]) @ directions[:2]
    positions = corner + np.outer(depths, directions[2] + tilt * directions[1])
    in_plane = np.stack(np.meshgrid(*(np.arange(n) for n in SIZE)), axis=-1) * spacing[:2] @ directions[:2]
    distance = np.linalg.norm(positions[:, None, None] + in_plane - MARKER_MM, axis=-1)
    return np.rint(-1000 + 1500 * np.exp(-((distance / 4) ** 2))).astype(np.int16), positions


def found_marker(crop):
    weights = crop.voxels[..., 0].clip(-1000) + 1000.0
    index = [np.average(axis, weights=weights) for axis in np.indices(weights.shape)][::-1]
    return (crop.affine @ [*index, 1])[:3]


def crop_of(folder, uid, point=POINT_MM):
    with index_scans(folder, {uid}) as index:
        return cut_crop(index.slices(uid), point)


def write_axial(folder, depths=range(-16, 17, 2), tilt=0.0):
    spacing = np.array([0.8, 0.9, 2.0])
    voxels, positions = scan(np.eye(3), spacing, depths, tilt)
    return write_series(folder, voxels, positions, spacing), voxels


@given(st.integers(0, 10_000), st.sampled_from(["dicom", "nifti"]), st.booleans())
def test_a_marker_is_found_whatever_the_orientation_and_spacing(seed, form, oblique):
    rng = np.random.default_rng(seed)
    directions = np.eye(3)[rng.permutation(3)] * rng.choice([-1, 1], (3, 1))
    if oblique:
        directions = directions @ Rotation.from_rotvec(rng.normal(0, 0.15, 3)).as_matrix()
    spacing = rng.uniform([0.6, 0.6, 1.2], [1.0, 1.0, 2.5])
    voxels, positions = scan(directions, spacing, np.arange(-10, 12) * spacing[2])
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if form == "dicom":
            order = rng.permutation(len(voxels))
            crop = crop_of(folder, write_series(folder, voxels[order], positions[order], spacing, directions[:2]))
        else:
            image = sitk.GetImageFromArray(voxels)
            image.SetSpacing(spacing.tolist())
            image.SetOrigin(positions[0].tolist())
            image.SetDirection(directions.T.ravel().tolist())
            sitk.WriteImage(image, folder / "scan.nii.gz")
            crop = read_volume(folder / "scan.nii.gz", POINT_MM)
    assert found_marker(crop) == pytest.approx(MARKER_MM, abs=0.1)
    assert (crop.affine @ [*crop.centre, 1])[:3] == pytest.approx(POINT_MM, abs=0.01)
    assert (np.diag(crop.affine)[:3] / crop.spacing_mm > 0.7).all()
    assert crop.voxels.max() == voxels.max()


def test_tilted_and_unevenly_spaced_slices_come_out_in_their_true_places(tmp_path):
    uid, _ = write_axial(tmp_path, [*range(-16, 0, 2), *range(0, 14)], tilt=0.33)
    assert found_marker(crop_of(tmp_path, uid)) == pytest.approx(MARKER_MM, abs=0.2)


def test_clutter_copies_and_a_zip_change_nothing(tmp_path):
    uid, voxels = write_axial(tmp_path / "scan")
    (tmp_path / "scan" / "notes.txt").write_text("not DICOM")
    shutil.copy(tmp_path / "scan" / "008.dcm", tmp_path / "scan" / "copy")
    archive = Path(shutil.make_archive(tmp_path / "scans", "zip", tmp_path / "scan"))
    assert np.array_equal(crop_of(archive, uid).voxels[..., 0], voxels)


def test_a_missing_slice_a_damaged_one_and_a_stray_point_are_refused(tmp_path):
    uid, _ = write_axial(tmp_path)
    with pytest.raises(MedsslError, match="outside the scan"):
        crop_of(tmp_path, uid, POINT_MM * [-1, -1, 1])
    with pytest.raises(MedsslError, match="outside the scan"):
        crop_of(tmp_path, uid, POINT_MM + np.array([0, 0, 20]))
    with pytest.raises(MedsslError, match="no DICOM file"):
        crop_of(tmp_path, "1.2.3")
    middle = tmp_path / "008.dcm"
    middle.write_bytes(middle.read_bytes()[:-500])
    with pytest.raises(MedsslError, match="a slice is damaged"):
        crop_of(tmp_path, uid)
    middle.unlink()
    with pytest.raises(MedsslError, match=r"missing near the point, leaving a gap of 4\.0 mm"):
        crop_of(tmp_path, uid)


def test_the_grid_keeps_physical_size_whatever_the_spacing():
    def disc(pixel_mm):
        return np.where(np.linalg.norm(np.indices((101, 91)).T - [50, 45], axis=-1).T * pixel_mm < 8, 0, -1000)

    grids = ct_grids([disc(0.4), disc(0.9)], [0.4, 0.9])
    areas_mm2 = (grids + 1000.0).sum(axis=(1, 2)) / 1000 * (48 / 64) ** 2
    assert areas_mm2 == pytest.approx([np.pi * 64] * 2, rel=0.03)
    assert np.abs(grids - grids[:, ::-1, ::-1]).max() <= 1


def test_a_small_picture_reaches_the_network_unchanged():
    picture = np.random.default_rng(0).integers(256, size=(1, 28, 28, 3), dtype=np.uint8)
    assert np.array_equal(network_grids([Crop.plain(picture)], 1)[0], picture[0].transpose(2, 0, 1))


def test_the_lidc_scans_crops_have_the_known_values_and_match_simpleitk(real_data, tmp_path):
    archive, rows = real_data / "scans/LIDC-IDRI-0003.zip", rows_of(real_data / "scans/nodules.csv")
    shutil.unpack_archive(archive, tmp_path)
    whole = sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(tmp_path / "LIDC-IDRI-0003")))
    for row, known in zip(rows, (-22, 15, 8, -649), strict=True):
        crop = crop_of(archive, row["series_uid"], np.array([float(row[f"{axis}_mm"]) for axis in "xyz"]))
        assert crop.voxels[*np.rint(crop.centre[::-1]).astype(int)] == known
        theirs = sitk.RegionOfInterest(
            whole, crop.voxels.shape[2::-1], whole.TransformPhysicalPointToIndex(crop.affine[:3, 3])
        )
        assert np.array_equal(crop.voxels[..., 0], sitk.GetArrayFromImage(theirs).clip(-1024))
        assert crop.spacing_mm == pytest.approx(whole.GetSpacing())


def test_a_real_tilted_scan_keeps_the_value_at_the_point(real_data):
    path = real_data / "scans/head-tilted.zip"
    with zipfile.ZipFile(path) as archive:
        name = sorted(each for each in archive.namelist() if not each.endswith("/"))[8]
        image = pydicom.dcmread(archive.open(name))
    axes, (down, across) = np.reshape(image.ImageOrientationPatient, (2, 3)), image.PixelSpacing
    point = image.ImagePositionPatient + np.array([250 * across, 200 * down]) @ axes
    crop = crop_of(path, image.SeriesInstanceUID, point)
    expected = pydicom.pixels.apply_modality_lut(image.pixel_array, image)[200, 250]
    assert crop.voxels[*np.rint(crop.centre[::-1]).astype(int)] == expected

import shutil
import tempfile
import zipfile
from pathlib import Path

import highdicom
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from hypothesis import given, settings
from hypothesis import strategies as st
from pydicom import uid
from scipy import ndimage
from scipy.spatial.transform import Rotation

from medssl import ct_grids
from medssl.imaging import grid
from medssl.imaging.crop import Crop
from medssl.imaging.grid import network_grids
from medssl.learning.measurement import features
from sample_data.generate import write_series
from support import scans
from support.commands import rows_of
from support.scans import MARKER_MM, POINT_MM, cut, cut_file, found_marker, write_axial

SYNTAXES = {"RLE": uid.RLELossless, "JPEG-LS": uid.JPEGLSLossless, "JPEG 2000": uid.JPEG2000Lossless}
DICOM = ("dicom", "enhanced", *SYNTAXES)
FILES = ("a.nii.gz", "a.nrrd", "a.nhdr", "a.mha", "a.mhd")


@pytest.mark.parametrize("form", [*DICOM, *FILES, "sform", "qform"])
@settings(max_examples=6)
@given(seed=st.integers(0, 10_000))
def test_a_marker_is_found_whatever_the_format_orientation_spacing_and_coordinates(form, seed):
    rng = np.random.default_rng([seed, *form.encode()])
    directions = np.eye(3)[rng.permutation(3)] * rng.choice([-1, 1], (3, 1))
    if rng.random() < 0.5:
        directions = directions @ Rotation.from_rotvec(rng.normal(0, 0.15, 3)).as_matrix()
    spacing = rng.uniform([0.6, 0.6, 1.2], [1.0, 1.0, 2.5])
    voxels, positions = scans.phantom(directions, spacing, np.arange(-10, 12) * spacing[2])
    affine, system = scans.affine_of(positions, directions, spacing), rng.choice(["LPS", "RAS", "voxel"])
    index = np.linalg.solve(affine, [*POINT_MM, 1])[:3]
    if form in DICOM and np.linalg.det(directions) < 0:
        # A series' slices are counted along their normal.
        index[2] = len(voxels) - 1 - index[2]
    point = {"LPS": POINT_MM, "RAS": POINT_MM * [-1, -1, 1], "voxel": index}[system]
    with tempfile.TemporaryDirectory() as name:
        path = Path(name) / form
        if form in DICOM:
            order = rng.permutation(len(voxels))
            write_series(path, voxels[order], positions[order], spacing, directions[:2])
            if form == "enhanced":
                scans.make_enhanced(path)
            elif form in SYNTAXES:
                scans.recode(path, SYNTAXES[form])
        elif form in FILES:
            scans.write_itk(path, voxels, affine, compress=bool(seed % 2))
        else:
            path = scans.write_nifti(path.with_suffix(".nii"), voxels, **{form: affine})
        crop = cut_file(path, point, coordinates=system)
    # Half the smallest voxel is 0.3 mm.
    assert found_marker(crop) == pytest.approx(MARKER_MM, abs=0.1)
    assert (crop.affine @ [*crop.centre, 1])[:3] == pytest.approx(POINT_MM, abs=0.01)
    assert (np.diag(crop.affine)[:3] / crop.spacing_mm > 0.7).all()
    assert crop.voxels.max() == voxels.max()


def test_tilted_and_unevenly_spaced_slices_come_out_in_their_true_places(tmp_path):
    series, _ = write_axial(tmp_path, [*range(-16, 0, 2), *range(0, 14)], tilt=0.33)
    assert found_marker(cut(tmp_path, series_uid=series)) == pytest.approx(MARKER_MM, abs=0.2)


def test_a_project_of_slices_gets_the_axial_slice_through_the_point(tmp_path):
    series, voxels = write_axial(tmp_path)
    assert np.array_equal(cut(tmp_path, kind="CT slice", series_uid=series).voxels[..., 0], voxels[10:11])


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
        crop = cut(archive, None, **row)
        assert crop.voxels[*np.rint(crop.centre[::-1]).astype(int)] == known
        theirs = sitk.RegionOfInterest(
            whole, crop.voxels.shape[2::-1], whole.TransformPhysicalPointToIndex(crop.affine[:3, 3])
        )
        assert np.array_equal(crop.voxels[..., 0], sitk.GetArrayFromImage(theirs).clip(-1024))
        assert crop.spacing_mm == pytest.approx(whole.GetSpacing())


def test_in_a_real_tilted_scan_other_slices_pixels_lie_where_their_own_headers_say(real_data):
    path = real_data / "scans/head-tilted.zip"
    with zipfile.ZipFile(path) as archive:
        images = [pydicom.dcmread(archive.open(name)) for name in sorted(archive.namelist())[1:]]
    axes, (down, across) = np.reshape(images[0].ImageOrientationPatient, (2, 3)), images[0].PixelSpacing
    point = images[5].ImagePositionPatient + np.array([250 * across, 200 * down]) @ axes
    crop = cut(path, point, series_uid=images[0].SeriesInstanceUID)
    z, y, x = np.indices(crop.voxels.shape[:3])
    places = np.stack([x, y, z], -1) @ crop.affine[:3, :3].T + crop.affine[:3, 3]
    for plane, values, image in zip(places, crop.voxels[..., 0], images, strict=False):
        offsets = plane - image.ImagePositionPatient
        assert np.abs(offsets @ np.cross(*axes)).max() < 0.01
        columns, rows = np.moveaxis(offsets @ axes.T / [across, down], -1, 0)
        hounsfield = pydicom.pixels.apply_modality_lut(image.pixel_array, image).clip(-1024)
        assert np.abs(values - ndimage.map_coordinates(hounsfield, [rows, columns], order=1)).mean() < 1
    assert len(places) == 14


def test_a_real_enhanced_file_has_the_geometry_and_values_that_highdicom_reads(real_data):
    path = real_data / "scans/enhanced-ct.dcm"
    theirs = highdicom.imread(path).get_volume(
        apply_real_world_transform=False, apply_palette_color_lut=False, apply_icc_profile=False
    )
    crop = cut_file(path, [0.0, -200.0, -149.0])
    assert crop.spacing_mm == pytest.approx([0.388672, 0.388672, 10])
    indices = np.vstack([np.indices(crop.voxels.shape[:3]).reshape(3, -1)[::-1], np.ones(crop.voxels.size)])
    there = np.linalg.solve(theirs.affine, crop.affine @ indices)[:3]
    assert np.abs(there - np.rint(there)).max() < 0.01
    assert np.array_equal(crop.voxels.ravel(), theirs.array[*np.rint(there).astype(int)])
    assert np.ptp(crop.voxels) > 100


def test_the_statistics_measure_noise_on_the_field_that_the_networks_see():
    # Neither can import the other: `imaging` and `learning` lie side by side.
    assert features.FIELD_MM == grid.FIELD_MM

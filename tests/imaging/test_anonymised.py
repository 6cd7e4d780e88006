"""Scans as anonymisers and archives leave them."""

import runpy
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from pydicom.uid import generate_uid

from medssl import MedsslError
from medssl.workflows.importing.case_import import import_cases
from medssl.workflows.sources.scans import list_scans
from sample_data.generate import write_series
from support import scans
from support.commands import table
from support.importing import import_array
from support.scans import MARKER_MM, SPACING, cut, cut_file, edit, is_right, set_pixels, write_axial
from support.whole_scans import whole_scan


def own_series(image):
    image.SeriesInstanceUID = generate_uid()


def own_series_and_study(image):
    own_series(image)
    image.StudyInstanceUID = generate_uid()


def no_series(image):
    del image.SeriesInstanceUID


def raw_chest(padding):
    """Stored values that need an intercept of -1024: noisy air, a body, and padding outside the field."""
    values = np.random.default_rng(0).integers(0, 48, (17, 40, 44))
    values[:, 10:30] += 1024
    values[:, :4] = padding
    return values.astype(np.int16)


@pytest.mark.parametrize("padding", [-1024, -2000])
def test_padding_does_not_pass_for_air_in_a_scan_that_lacks_its_intercept(empty, tmp_path, padding):
    def store_raw(image):
        image.PixelRepresentation = 1
        set_pixels(image, raw_chest(padding)[0])

    write_axial(tmp_path / "scan")
    edit(tmp_path / "scan", store_raw, RescaleIntercept=None, RescaleSlope=None)
    with pytest.raises(MedsslError, match="no rescale intercept"):
        cut_file(tmp_path / "scan")
    converted = scans.write_itk(tmp_path / "a.nii.gz", raw_chest(padding), scans.affine_of(scans.phantom()[1]))
    with pytest.raises(MedsslError, match="1,000 too high"):
        cut_file(converted)
    with pytest.raises(MedsslError, match="1,000 too high"):
        import_array(empty, raw_chest(padding)[:1], "case_id,pixel_spacing_mm\na,0.7\n")


def test_a_scan_that_is_stored_in_hounsfield_units_needs_no_intercept(tmp_path):
    def store_hounsfield(image):
        values = image.pixel_array.astype(int) - 1024
        image.PixelRepresentation = 1
        set_pixels(image, values)

    write_axial(tmp_path)
    edit(tmp_path, store_hounsfield, RescaleIntercept=None, RescaleSlope=None)
    assert is_right(cut_file(tmp_path))


@pytest.mark.parametrize("damage", [own_series, own_series_and_study, no_series])
def test_slices_with_no_common_series_uid_are_a_series_if_they_form_one_stack(empty, tmp_path, damage):
    for name in ("a", "b"):
        write_axial(tmp_path / "in" / name)
        edit(tmp_path / "in" / name, damage)
    assert is_right(cut_file(tmp_path / "in/a"))
    listed = list_scans(tmp_path / "in").scans
    assert [(each.name, each.n_slices) for each in listed] == [("a", 17), ("b", 17)]

    points = table(tmp_path, "case_id,path,x_mm,y_mm,z_mm\none,a,12,-30,-140\n")
    import_cases(empty, points, images=tmp_path / "in")
    assert whole_scan(empty, 1)[8].max() == 500
    (tmp_path / "in/a/003.dcm").rename(tmp_path / "in/a/renamed")
    moved = Path(shutil.make_archive(tmp_path / "moved", "zip", tmp_path / "in"))
    assert [each.key for each in list_scans(moved).scans] == [each.key for each in listed]


def test_one_slices_own_uid_finds_its_whole_stack(tmp_path):
    write_axial(tmp_path)
    edit(tmp_path, own_series)
    edit(tmp_path, only="000.dcm", SeriesInstanceUID="1.2.3")
    assert is_right(cut(tmp_path, series_uid="1.2.3"))


@pytest.mark.parametrize(
    "positions",
    [
        [(0, 0, 0), (0, 0, 20), (0, 0, 40)],
        [(0, 0, 0), (30, 0, 2), (0, 0, 4)],
        [(0, 0, 0), (0, 0, 2), (0, 0, 5)],
    ],
    ids=["far apart", "off the line", "uneven"],
)
def test_single_slices_of_different_nodules_are_not_joined(tmp_path, positions):
    write_series(tmp_path, scans.phantom()[0][:3], np.array(positions), SPACING)
    edit(tmp_path, own_series)
    assert [each.n_slices for each in list_scans(tmp_path).scans] == [1, 1, 1]
    edit(tmp_path, no_series)
    with pytest.raises(MedsslError, match="do not form one stack"):
        cut_file(tmp_path, None)


@pytest.mark.parametrize("side", [-1, 1])
def test_a_crop_ends_at_a_distant_gap_and_a_near_one_refuses_it(tmp_path, side):
    write_axial(tmp_path / "far", [depth for depth in range(-40, 41, 2) if depth != 24 * side])
    kept = range(-22, 33, 2) if side < 0 else range(-32, 23, 2)
    crop = cut_file(tmp_path / "far", MARKER_MM)
    assert np.array_equal(crop.voxels[..., 0], scans.phantom(depths=kept)[0])
    assert (crop.affine @ [*crop.centre, 1])[:3] == pytest.approx(MARKER_MM)
    write_axial(tmp_path / "near", [depth for depth in range(-40, 41, 2) if depth != 14 * side])
    with pytest.raises(MedsslError, match="missing near the point"):
        cut_file(tmp_path / "near", MARKER_MM)


@pytest.mark.parametrize("with_uids", [True, False])
def test_a_folder_with_two_reconstructions_lists_them_to_choose_from(tmp_path, with_uids):
    both = tmp_path / "both"
    both.mkdir()
    for kernel, step in (("B30f", 4), ("B70f", 2)):
        write_axial(tmp_path / kernel, range(-16, 17, step))
        tags = {"ConvolutionKernel": kernel, "SliceThickness": step, "StudyInstanceUID": "1.2"}
        edit(tmp_path / kernel, None if with_uids else no_series, **tags)
        for path in (tmp_path / kernel).iterdir():
            path.rename(both / f"{kernel}{path.name}")
    for unclear in ({}, {"reconstruction": "3"}):
        with pytest.raises(MedsslError, match=r"1 \(17 slices, 2 mm, B70f\); 2 \(9 slices, 4 mm, B30f\)\. Say which"):
            cut_file(both, **unclear)
    assert is_right(cut_file(both, reconstruction="1"))
    assert len(cut_file(both, reconstruction="b30F").voxels) == 9

    write_axial(both / "abdomen", range(-300, -250, 2))
    edit(both / "abdomen", StudyInstanceUID="1.2")
    listed = list_scans(both)
    assert [(each.n_slices, each.preferred) for each in listed.reconstructions] == [(17, True), (9, False)]
    assert sorted(each.n_slices for each in listed.scans if each.preferred) == [17, 25]


def test_the_real_scan_gives_its_nodule_or_its_cause_in_each_damaged_form(real_data, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["make_scans.py", str(tmp_path)])
    runpy.run_path(str(real_data / "forms" / "make_scans.py"))
    nodule2 = (23.72, -47.65, -172.511)
    right = cut_file(real_data / "scans" / "LIDC-IDRI-0003.zip", nodule2)
    for name, n_slices in (("uid_per_slice", 27), ("no_series_uid", 27), ("far_gap", 23)):
        crop = cut_file(tmp_path / name, nodule2)
        assert np.array_equal(crop.voxels, right.voxels[:n_slices])
        assert crop.affine == pytest.approx(right.affine)
    with pytest.raises(MedsslError, match="no rescale intercept"):
        cut_file(tmp_path / "no_rescale", nodule2)

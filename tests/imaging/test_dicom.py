import os
import shutil
import time
from pathlib import Path

import numpy as np
import pydicom
import pytest
from pydicom import uid

from medssl import MedsslError
from medssl.imaging import decoder_process
from medssl.imaging.dicom import header
from medssl.imaging.files import Entry, Files
from medssl.imaging.index import ImageIndex
from medssl.workflows.importing.case_import import import_cases
from sample_data.generate import write_series
from support import scans
from support.commands import table
from support.scans import POINT_MM, SPACING, cut, cut_file, edit, is_right, set_pixels, write_axial

PYDICOM_FILES = Path(pydicom.__file__).parent / "data"


@pytest.fixture
def scan(tmp_path):
    write_axial(tmp_path / "scan")
    return tmp_path / "scan"


def test_clutter_copies_localisers_other_series_and_nested_zips_change_nothing(tmp_path):
    top = tmp_path / "disc"
    series, voxels = write_axial(folder := top / "a" / "b")
    for number, path in enumerate(np.random.default_rng(0).permutation(sorted(folder.iterdir()))):
        path.rename(folder / f"IM{number}")
    edit(folder, InstanceNumber=1, SOPInstanceUID="1.2.3")
    shutil.copy(folder / "IM8", top / "copy")
    write_series(tmp_path / "other", voxels[::-1] + 7, scans.phantom()[1], SPACING)
    write_series(tmp_path / "scout", voxels[:2], scans.phantom()[1][:2], SPACING, [(1, 0, 0), (0, 0, -1)])
    edit(tmp_path / "scout", SeriesInstanceUID=series)
    edit(tmp_path / "scout", only="000.dcm", ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"])
    shutil.copytree(tmp_path / "other", folder, dirs_exist_ok=True)
    shutil.copytree(tmp_path / "scout", top / "scout")
    shutil.copy(PYDICOM_FILES / "test_files/dicomdirtests/DICOMDIR", top)
    for name in ("._IM3", ".DS_Store", "notes.txt", "viewer.exe", "empty"):
        (folder / name).write_bytes(b"" if name == "empty" else b"\0\5\x16\7" * 99)
    assert is_right(cut(top, series_uid=series))
    (tmp_path / "outer").mkdir()
    shutil.make_archive(tmp_path / "outer/inner", "zip", top)
    assert is_right(cut(tmp_path / "outer", series_uid=series))
    assert is_right(cut(Path(shutil.make_archive(tmp_path / "all", "zip", tmp_path / "outer")), series_uid=series))
    with pytest.raises(MedsslError, match="holds 2 CT series"):
        cut_file(top)


@pytest.mark.parametrize(
    "syntax",
    [uid.ImplicitVRLittleEndian, uid.DeflatedExplicitVRLittleEndian, uid.ExplicitVRBigEndian, uid.JPEGLosslessSV1],
    ids=lambda syntax: syntax.keyword,
)
def test_other_encodings_give_the_same_voxels(scan, syntax):
    scans.recode(scan, syntax)
    assert is_right(cut_file(scan))


def test_files_with_no_preamble_are_read(scan):
    for path in scan.iterdir():
        image = pydicom.dcmread(path)
        image.preamble, image.file_meta = None, pydicom.FileMetaDataset()
        image.save_as(path, implicit_vr=True, little_endian=True)
    assert is_right(cut_file(scan))


def test_each_slice_has_its_own_slope_and_intercept_and_monochrome1_changes_no_value(scan):
    def rescale(image):
        set_pixels(image, (image.pixel_array + 100) * 2)
        image.RescaleSlope, image.RescaleIntercept = 0.5, -1124

    edit(scan, rescale, only="00[13579].dcm")
    edit(scan, PhotometricInterpretation="MONOCHROME1")
    assert is_right(cut_file(scan))


def test_bits_above_those_stored_are_ignored_and_signed_values_keep_their_sign(scan):
    def signed_12_bits(image):
        values = image.pixel_array.astype(int) - 1024
        image.PixelRepresentation, image.BitsStored, image.HighBit, image.RescaleIntercept = 1, 12, 11, 0
        set_pixels(image, values & 0x0FFF | 0x1000)

    edit(scan, signed_12_bits)
    assert is_right(cut_file(scan))


def test_padding_is_air_but_tissue_of_the_same_value_is_not(scan):
    def pad(image):
        values = image.pixel_array.copy()
        values[:3], values[20, 5] = 1030, 1030
        set_pixels(image, values)
        image.add_new("PixelPaddingValue", "US", 1030)

    edit(scan, pad)
    voxels = cut_file(scan).voxels
    assert (voxels[:, :3] == -1024).all()
    assert (voxels[:, 20, 5] == 6).all()


@pytest.mark.parametrize(
    ("only", "tags", "message"),
    [
        ("003.dcm", {"BurnedInAnnotation": "YES"}, "burnt-in text"),
        ("*", {"Modality": "MR"}, "not CT but MR"),
        ("*", {"ImageType": ["ORIGINAL", "PRIMARY", "LOCALIZER"]}, "is a localiser"),
        ("*", {"PixelSpacing": None}, "does not give its slices' position, orientation and spacing"),
        ("*", {"PixelSpacing": [0, 0]}, "the spacing is 0"),
        ("*", {"ImageOrientationPatient": [1, 0, 0, 1, 0, 0]}, "not at right angles"),
        ("*", {"RescaleIntercept": None}, "no rescale intercept"),
        ("*", {"RescaleSlope": 0}, "slope is 0"),
        ("*", {"RescaleType": "MGML"}, "not Hounsfield units"),
        ("*", {"Columns": 43}, "do not match its rows and columns"),
        ("*", {"Rows": 60_000, "Columns": 60_000}, "over 16,777,216 pixels"),
        ("*", {"NumberOfFrames": 3}, "not a position for each"),
        ("003.dcm", {"PatientID": "SOMEONE-ELSE"}, "different patients"),
        ("00[2468].dcm", {"AcquisitionNumber": 2}, "interleaves two acquisitions"),
        ("008.dcm", {"ImagePositionPatient": None}, r"missing near the point, leaving a gap of 4\.0 mm"),
        ("008.dcm", {"PixelData": None}, "it has no pixels"),
    ],
)
def test_a_series_that_cannot_give_the_right_crop_is_refused_with_its_cause(scan, only, tags, message):
    edit(scan, only=only, **tags)
    with pytest.raises(MedsslError, match=message):
        cut_file(scan)


def test_a_stray_point_an_unknown_series_and_a_damaged_or_doubled_slice_are_refused(scan):
    for point, system in ((POINT_MM, "RAS"), (POINT_MM + np.array([0, 0, 20]), "LPS"), ([3, 3, 17], "voxel")):
        with pytest.raises(MedsslError, match="outside the scan"):
            cut_file(scan, point, coordinates=system)
    with pytest.raises(MedsslError, match="no DICOM file"):
        cut(scan, series_uid="1.2.3")
    shutil.copy(scan / "008.dcm", scan / "twin")
    edit(scan, lambda image: set_pixels(image, image.pixel_array + 1), only="twin")
    with pytest.raises(MedsslError, match="two different images at one position"):
        cut_file(scan)
    (scan / "008.dcm").write_bytes((scan / "twin").read_bytes()[:-500])
    with pytest.raises(MedsslError, match="cut short"):
        cut_file(scan)


def test_a_slice_missing_far_from_the_point_costs_nothing(tmp_path):
    series, voxels = write_axial(tmp_path, [-80, *range(-60, 17, 2)])
    assert np.array_equal(cut(tmp_path, series_uid=series).voxels[..., 0], voxels[-23:])


def test_a_deflated_file_is_not_inflated_past_the_limit(scan, monkeypatch):
    scans.recode(scan, uid.DeflatedExplicitVRLittleEndian)
    monkeypatch.setattr(header, "MAX_INFLATED_BYTES", 1000)
    with pytest.raises(MedsslError, match="inflates to over"):
        cut_file(scan)


def test_a_file_that_aborts_the_decoder_costs_only_its_own_case(empty, tmp_path):
    for name in ("bad", "good"):
        write_axial(tmp_path / name, range(0, 9, 2))
        scans.recode(tmp_path / name, uid.JPEGLosslessSV1)
    path = tmp_path / "bad/002.dcm"
    # Without the marker of its Huffman table, a JPEG makes GDCM abort the process.
    path.write_bytes(path.read_bytes().replace(b"\xff\xc4", b"\xff\x00"))
    point = ",".join(map(str, POINT_MM))
    done = import_cases(empty, table(tmp_path, f"case_id,path,x_mm,y_mm,z_mm\na,bad,{point}\nb,good,{point}\n"))
    assert (done.n_added, [each.line for each in done.left_out]) == (1, [2])
    assert "decoder crashed" in done.left_out[0].cause


def test_a_decoder_that_dies_or_hangs_is_replaced(monkeypatch):
    with pytest.raises(MedsslError, match="crashed"):
        decoder_process.isolated(os._exit, 3)
    assert decoder_process.isolated(abs, -1) == 1
    with monkeypatch.context() as patch:
        patch.setattr(decoder_process, "TIME_LIMIT_S", 0.1)
        with pytest.raises(MedsslError, match="did not finish"):
            decoder_process.isolated(time.sleep, 60)
    assert decoder_process.isolated(abs, -2) == 2


def test_headers_that_were_set_aside_in_many_parts_come_back_whole(scan, monkeypatch):
    monkeypatch.setattr("medssl.imaging.index.SLICES_IN_MEMORY", 3)
    write_axial(scan / "second")
    with Files() as files:
        found = ImageIndex(files, Entry(str(scan)))
        assert [is_right(found.series(each).crop(POINT_MM)) for each in found.locations] == [True, True]


def test_each_of_pydicoms_files_imports_or_is_refused_with_its_cause(empty, tmp_path, capfd):
    paths = [path for folder in PYDICOM_FILES.glob("*_files") for path in sorted(folder.rglob("*")) if path.is_file()]
    done = import_cases(empty, table(tmp_path, "case_id,path\n" + "".join(f"{n},{p}\n" for n, p in enumerate(paths))))
    assert done.n_added + len(done.left_out) == len(paths) > 150
    assert str(PYDICOM_FILES / "test_files/CT_small.dcm") not in [each.path for each in done.left_out]
    assert all(len(each.cause) > 15 for each in done.left_out)
    assert import_cases(empty, PYDICOM_FILES).left_out
    assert capfd.readouterr() == ("", "")


def test_pydicoms_ct_slice_has_the_values_that_pydicom_gives():
    image = pydicom.dcmread(path := PYDICOM_FILES / "test_files/CT_small.dcm")
    crop = cut_file(path, None)
    assert np.array_equal(crop.voxels[0, ..., 0], pydicom.pixels.apply_modality_lut(image.pixel_array, image))
    assert crop.affine[:3, 3] == pytest.approx(image.ImagePositionPatient)

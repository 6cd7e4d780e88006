"""Sources that come with no table, or with no ids."""

import itertools
import os
import shutil

import numpy as np
import pytest
from PIL import Image

from medssl import MedsslError
from medssl.imaging import pictures
from medssl.store.project import Project
from medssl.workflows.cases.crops import load_crops
from medssl.workflows.importing.case_import import import_cases
from medssl.workflows.importing.label_import import import_labels
from medssl.workflows.importing.previews import preview_cases
from medssl.workflows.importing.records import Request
from medssl.workflows.sources import scans as whole_scans
from support import scans
from support.commands import ARRAYS, exported, medssl, rows_of, table
from support.importing import everything_in, stored
from support.scans import MARKER_MM, POINT_MM, cut_file
from support.whole_scans import whole_scan

PICTURE = np.random.default_rng(0).integers(256, size=(12, 16), dtype=np.uint8)


def save(path, values, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(values).save(path, **options)
    return path


def voxels_of(project):
    return [crop.voxels[0] for crop in load_crops(project, stored(project))]


def test_a_folder_of_pictures_imports_once_under_ids_that_hold_no_name(empty, tmp_path):
    top = tmp_path / "pictures"
    for number, name in enumerate(["Benign/Jane Doe.png", "x/John Roe.tif", "x/1.png", "y/1.png"]):
        save(top / name, PICTURE // (number + 1))
    (top / "x/Broken Name.jpg").write_bytes(b"junk")
    (top / "x/._1.png").write_bytes(b"junk")
    result = medssl("import", empty.folder, top, "--ids", tmp_path / "ids.csv", exit_code=1)
    assert "Imported 4 cases and 1 label." in result.stdout
    assert result.stderr.splitlines()[1:] == [
        "  x/Broken Name.jpg: the file is damaged, or is not a PNG, JPEG or TIFF picture."
    ]
    again = import_cases(empty, shutil.make_archive(tmp_path / "all", "zip", tmp_path, "pictures"))
    assert (again.n_added, again.n_present, again.n_labels) == (0, 4, 0)

    import_labels(empty, table(tmp_path, "case_id,label\nJohn Roe,malignant\ny\\1.png,indeterminate\n"))
    with pytest.raises(MedsslError, match="2 cases came from files of this name"):
        import_labels(empty, table(tmp_path, "case_id,label\n1,benign\n"))
    names = {row["case_id"]: row["source"] for row in rows_of(tmp_path / "ids.csv")}
    assert {names[row["case_id"]]: row["label"] for row in exported(empty, "labels")} == {
        "Benign/Jane Doe.png": "benign",
        "x/John Roe.tif": "malignant",
        "y/1.png": "indeterminate",
    }
    assert not [name for name in (b"Jane", b"John", b"Broken") if name in everything_in(empty)]


def test_file_names_become_ids_only_on_request(empty, tmp_path):
    for name in ("a/007.png", "a/007.tif"):
        save(tmp_path / "in" / name, PICTURE)
    done = import_cases(empty, tmp_path / "in", use_file_names=True)
    assert [case.case_id for case in stored(empty)] == ["a/007"]
    assert "the same name" in done.left_out[0].cause


def test_16_bit_pictures_share_one_scale_which_later_imports_keep(empty, tmp_path):
    deep = np.rint(PICTURE * (4095 / 255)).astype(np.uint16)
    save(tmp_path / "first/a.png", deep // 5)
    save(tmp_path / "first/b.tif", deep, compression="tiff_lzw")
    save(tmp_path / "second/c.png", deep // 5)
    save(tmp_path / "second/d.png", deep * 16)
    import_cases(empty, tmp_path / "first")
    done = import_cases(empty, tmp_path / "second")
    dim, bright, later = voxels_of(empty)
    assert np.array_equal(bright[..., 0], PICTURE)
    assert np.array_equal(dim, later)
    assert np.abs(dim[..., 0] - PICTURE / 5).max() < 0.6
    assert "pictures here run from 0 to 4095" in done.left_out[0].cause


def test_a_16_bit_picture_with_a_spacing_and_intercept_is_ct(tmp_path):
    values = scans.phantom()[0][8]
    path = save(tmp_path / "a.png", (values.astype(int) + 32768).astype(np.uint16))
    crop = cut_file(path, None, pixel_spacing_mm="0.7", rescale_intercept="-32768")
    assert np.array_equal(crop.voxels[0, ..., 0], values)
    assert (crop.kind, crop.spacing_mm[0]) == ("CT slice", 0.7)
    with pytest.raises(MedsslError, match="not CT in Hounsfield units"):
        cut_file(path, None, pixel_spacing_mm="0.7")


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif"])
def test_a_picture_is_turned_as_its_exif_says(tmp_path, suffix):
    exif = Image.Exif()
    exif[0x0112] = 6
    crop = cut_file(save(tmp_path / f"a.{suffix}", np.rot90(PICTURE), exif=exif, quality=100), None)
    assert np.abs(crop.voxels[0, ..., 0] - PICTURE.astype(int)).max() <= 2


def test_palettes_and_grey_join_a_colour_project_and_stacks_and_giants_are_refused(empty, tmp_path):
    colour = np.stack([PICTURE, PICTURE * 0, PICTURE * 0], -1)
    save(tmp_path / "in/b.png", PICTURE)
    Image.fromarray(colour).quantize(method=Image.Quantize.MEDIANCUT).save(tmp_path / "in/a.png")
    save(tmp_path / "in/c.tif", PICTURE, save_all=True, append_images=[Image.fromarray(PICTURE)])
    Image.new("1", (5000, 5000)).save(tmp_path / "in/d.png")
    causes = [each.cause for each in import_cases(empty, tmp_path / "in").left_out]
    assert np.array_equal(voxels_of(empty), [colour, np.stack([PICTURE] * 3, -1)])
    assert "several pictures" in causes[0]
    assert "over 16,777,216 values" in causes[1]


def test_medmnist_imports_by_itself_with_its_numbered_labels(empty, tmp_path):
    images = np.random.default_rng(0).integers(256, size=(5, 28, 28, 3), dtype=np.uint8)
    labels, parts = np.array([[2], [0], [1], [0], [2]]), {"train": slice(3), "val": slice(3, 4), "test": slice(4, 5)}
    content = {f"{split}_images": images[part] for split, part in parts.items()}
    content |= {f"{split}_labels": labels[part] for split, part in parts.items()}
    np.savez(path := tmp_path / "bloodmnist.npz", **content)
    with pytest.raises(MedsslError, match="labels run from 0 to 2, but the project has 4 classes"):
        import_cases(Project.create(tmp_path / "other", list("abcd")), path)
    import_cases(empty, path)
    assert np.array_equal(voxels_of(empty), images)
    found = {row["case_id"]: row["label"] for row in exported(empty, "labels")}
    assert [found[each] for each in ("train-000000", "train-000002", "val-000000")] == [
        "malignant",
        "indeterminate",
        "benign",
    ]


def test_a_disc_gives_its_crops_and_says_why_not_its_whole_scans_and_icons(empty, tmp_path):
    top = tmp_path / "disc"
    scans.write_axial(top / "crop")
    scans.write_axial(top / "whole", range(-100, 100, 10))
    save(top / "viewer/logo.png", PICTURE)
    done = import_cases(empty, top)
    assert done.n_added == 1
    assert [(each.path, each.cause[:27]) for each in done.left_out] == [
        ("viewer/logo.png", "it is a picture among DICOM"),
        ("whole", "the image is 200 mm across,"),
    ]
    assert scans.found_marker(next(load_crops(empty, stored(empty)))) == pytest.approx(MARKER_MM, abs=0.1)


def test_luna16s_table_needs_no_ids_and_its_uids_are_not_stored(empty, tmp_path):
    series, _ = scans.write_axial(tmp_path / "scan")
    lines = [f"{series},{x},{y},{z},5.5,benign\n" for x, y, z in (POINT_MM, MARKER_MM)]
    header = "seriesuid,coordX,coordY,coordZ,diameter_mm,label\n"
    import_cases(empty, table(tmp_path, header + "".join(lines)), images=tmp_path / "scan", keep=["diameter_mm"])
    assert import_cases(empty, table(tmp_path, header + lines[1]), images=tmp_path / "scan").n_present == 1
    assert import_labels(empty, table(tmp_path, header + lines[1].replace("benign", "malignant"))).n_labels == 1
    assert [row["label"] for row in exported(empty, "labels")] == ["benign", "malignant"]
    assert [case.kept["diameter_mm"] for case in stored(empty)] == [5.5, 5.5]
    assert series.encode() not in everything_in(empty)


def test_a_click_on_a_listed_scans_slice_imports_as_the_place_clicked(empty, tmp_path):
    top, directions = tmp_path / "in", np.array([[-1.0, 0, 0], [0, 1, 0], [0, 0, -1]])
    scans.write_axial(top / "tilted", tilt=0.3)
    voxels, positions = scans.phantom(directions)
    scans.write_itk(top / "flipped.nii.gz", voxels, scans.affine_of(positions, directions))
    archive = tmp_path / "outer/in.zip"
    shutil.make_archive(archive.with_suffix(""), "zip", top)
    listed = whole_scans.list_scans(archive.parent).scans
    assert [(each.name, each.description) for each in listed] == [
        ("in.zip/tilted", "17 slices, 2 mm"),
        ("in.zip/flipped.nii.gz", "17 slices, 2 mm"),
    ]
    text = "case_id,series_uid,path,x_mm,y_mm,z_mm\n"
    for number, each in enumerate(listed):
        scan = whole_scans.Scan.from_json(each.scan.to_json())
        planes = [whole_scans.axial_slice(scan, z) for z in (0, 8)]
        assert planes[0].affine[2, 3] == pytest.approx(MARKER_MM[2] - 16)
        _, y, x, _ = np.unravel_index(planes[1].voxels.argmax(), planes[1].voxels.shape)
        point = (planes[1].affine @ [x, y, 0, 1])[:3]
        assert point == pytest.approx(MARKER_MM, abs=0.01)
        text += (
            f"{number},{each.cells.get('series_uid', '')},{each.cells.get('path', '')},{','.join(map(str, point))}\n"
        )
    assert import_cases(empty, table(tmp_path, text), images=archive.parent).n_added == 2
    assert [whole_scan(empty, case.id)[8].max() for case in stored(empty)] == [500, 500]
    headers = whole_scans.source_headers(whole_scans.scan_of(empty, stored(empty)[0]))
    assert [header.PatientName for header in headers] == ["Synthetic^Phantom"] * 17
    archive.unlink()
    with pytest.raises(MedsslError, match="no longer where it was"):
        whole_scans.source_headers(whole_scans.scan_of(empty, stored(empty)[0]))


def test_a_preview_cuts_the_first_cases_and_stores_nothing(empty):
    seen = preview_cases(empty, Request(source=ARRAYS / "cases.csv", images=ARRAYS / "images.npz"), [ARRAYS])
    assert (seen.n_found, seen.columns) == (90, ("pixel_spacing_mm",))
    assert [tile.name for tile in seen.tiles] == [f"phantom-{number:02}" for number in range(12)]
    assert not stored(empty)
    assert not list(empty.folder.glob("crops/*"))


def test_pictures_keep_their_rows_across_batches_and_a_batch_that_crashed(empty, tmp_path, monkeypatch):
    real, calls = pictures.isolated, itertools.count()
    monkeypatch.setattr(pictures, "BATCH_FILES", 3)
    monkeypatch.setattr(pictures, "isolated", lambda *call: real(*call) if next(calls) else real(os._exit, 1))
    for number in (0, 1, 2, 3, 5, 6, 7):
        save(tmp_path / f"{number}.png", PICTURE * 0 + number)
    done = import_cases(empty, table(tmp_path, "case_id,path\n" + "".join(f"{n},{n}.png\n" for n in range(8))))
    assert [int(case.case_id) for case in stored(empty)] == [each.max() for each in voxels_of(empty)]
    assert (done.n_added, done.left_out[0].path) == (7, "4.png")

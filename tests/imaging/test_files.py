import os
import struct
import tempfile
import zipfile

import numpy as np
import pytest

from medssl import MedsslError
from medssl.imaging import files
from medssl.workflows.importing.case_import import import_cases
from medssl.workflows.importing.previews import preview_cases
from medssl.workflows.importing.records import Request
from medssl.workflows.sources.scans import list_scans
from support import scans
from support.commands import SAMPLES, table

CROP = (SAMPLES / "nifti/benign.nii.gz").read_bytes()


def zipped(path, members, **options):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, **options) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


@pytest.mark.parametrize("name", ["../a.nii.gz", "b/../../a.nii.gz", "/a.nii.gz", "..\\a.nii.gz", "C:\\a.nii.gz"])
def test_a_zip_with_a_path_that_leaves_its_folder_is_refused_whole(empty, tmp_path, name):
    archive = zipped(tmp_path / "a.zip", {"good.nii.gz": CROP, name: CROP})
    with pytest.raises(MedsslError, match="a path that leaves its folder"):
        import_cases(empty, archive)
    with pytest.raises(MedsslError, match="a path that leaves its folder"):
        import_cases(empty, table(tmp_path, "case_id,path\na,good.nii.gz\n"), images=archive)


@pytest.mark.parametrize(
    ("offset", "value", "message"), [(24, struct.pack("<I", 2**31), "200 times its size"), (8, b"\1", "has a password")]
)
def test_a_zip_is_judged_by_its_directory(empty, tmp_path, offset, value, message):
    content = bytearray(zipped(tmp_path / "a.zip", {"a.nii.gz": CROP}).read_bytes())
    start = content.rindex(b"PK\1\2") + offset
    content[start : start + len(value)] = value
    (tmp_path / "a.zip").write_bytes(content)
    with pytest.raises(MedsslError, match=message):
        import_cases(empty, tmp_path / "a.zip")


def test_too_many_files_are_refused(empty, monkeypatch):
    monkeypatch.setattr(files, "MAX_FILES", 5)
    with pytest.raises(MedsslError, match="over 5 files"):
        import_cases(empty, SAMPLES / "dicom")


def test_a_bad_zip_in_a_folder_fails_alone_and_nothing_unpacked_is_left(empty, tmp_path, monkeypatch):
    for name in ("in", "temporary"):
        (tmp_path / name).mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temporary"))
    content = zipped(tmp_path / "in/1.zip", {"x/a.nii.gz": CROP}).read_bytes()
    (tmp_path / "in/cut.zip").write_bytes(content[:-30])
    for depth in (2, 3, 4):
        content = zipped(tmp_path / f"in/{depth}.zip", {"inner.zip": content}).read_bytes()
    done = import_cases(empty, tmp_path / "in")
    assert (done.n_added, done.n_present) == (1, 2)
    assert [(each.path, each.cause[:20]) for each in done.left_out] == [
        ("4.zip/inner.zip/inner.zip/inner.zip", "zips are nested over"),
        ("cut.zip", "the zip is missing o"),
    ]
    assert not list((tmp_path / "temporary").iterdir())


@pytest.mark.skipif(os.name == "nt", reason="Links and named pipes as POSIX has them")
def test_nothing_outside_the_roots_is_read_by_any_route(empty, tmp_path):
    root, outside = tmp_path / "root", tmp_path / "root-not"
    root.mkdir()
    scans.write_axial(outside / "scan")
    scans.write_itk(outside / "a.mhd", scans.phantom()[0], np.eye(4))
    for folder in (root, outside):
        (folder / "a.nii.gz").write_bytes(CROP)
    (root / "a.mhd").write_bytes((outside / "a.mhd").read_bytes())
    for link, target in (("link.nii.gz", "a.nii.gz"), ("scan", "scan"), ("a.raw", "a.raw"), ("t.csv", "t.csv")):
        (root / link).symlink_to(outside / target)
    (root / "circle").symlink_to(root)
    os.mkfifo(root / "pipe.png")
    paths = ["../root-not/a.nii.gz", "../root-not/absent.nii", outside / "a.nii.gz", "link.nii.gz", "scan", "a.mhd"]
    text = "case_id,path\n" + "".join(f"{n},{path}\n" for n, path in enumerate([*paths, "a.nii.gz"]))
    assert len(preview_cases(empty, Request(source=table(root, text)), [root, outside]).tiles) == 6
    done = import_cases(empty, table(root, text), roots=[root])
    assert (done.n_added, ["leads outside" in each.cause for each in done.left_out]) == (1, [True] * 6)
    assert [each.name for each in preview_cases(empty, Request(source=root), [root]).tiles] == ["a.nii.gz"]
    assert [each.name for each in list_scans(root, roots=[root]).scans] == ["a.nii.gz"]
    table(outside, text, "t.csv")
    for source, images in ((root / "t.csv", None), (outside, None), (root / "table.csv", outside)):
        with pytest.raises(MedsslError, match="leads outside"):
            import_cases(empty, source, images=images, roots=[root])


def test_zips_that_are_each_small_do_not_multiply_past_the_limit(empty, tmp_path):
    inner = zipped(tmp_path / "inner.zip", {"a.dcm": bytes(4 * 2**20)}).read_bytes()
    done = import_cases(empty, zipped(tmp_path / "outer.zip", {f"{n}.zip": inner for n in range(100)}))
    assert ["200 times its size" in each.cause for each in done.left_out] == [True] * 100

"""Tables whose points lie on no nodule, or would if they were mirrored."""

import numpy as np
import pytest

from medssl.imaging.crop import Crop
from medssl.store.project import Project
from medssl.tables import Layout, TableError
from medssl.workflows.importing import records, steps
from medssl.workflows.importing.case_import import import_cases
from medssl.workflows.sources import point_check, source
from support.commands import CLASSES, medssl, rows_of
from support.importing import points_of, stored, uploads, without_a_worker
from support.scans import NODULES_MM, points_table, write_lung

MIRRORED_MM = NODULES_MM * [-1, -1, 1]
# These and their mirror images lie in clear lung.
CLEAR_MM = [[5 + 3 * number, 70, -100] for number in range(4)]
AS_RAS = {f"{axis}_ras": f"{axis}_mm" for axis in "xyz"}


@pytest.fixture
def scan(tmp_path):
    return write_lung(tmp_path / "Doe.nii")


@pytest.mark.parametrize("name", ["Doe.nii", "Doe"])
def test_ras_points_under_lps_headings_are_refused_and_the_remedy_works(empty, tmp_path, name):
    path = points_table(write_lung(tmp_path / name), MIRRORED_MM)
    with pytest.raises(TableError) as refused:
        import_cases(empty, path)
    assert str(refused.value) == (
        "The table was refused, because its points seem to be mirrored. Of the table's 4 points, 4 lie on nothing like "
        "a lung nodule. With x and y negated, as between LPS and RAS, 4 lie on a nodule. They were read as LPS, but "
        "seem to be RAS. If so, name their columns x_ras, y_ras, z_ras."
    )
    assert not stored(empty)
    assert not [each for each in empty.folder.glob("crops/**/*") if each.is_file()]
    assert import_cases(empty, path, layout=Layout(AS_RAS)).point_warning is None
    assert np.allclose(points_of(empty), NODULES_MM)


@pytest.mark.parametrize(
    ("points", "columns", "remedy"),
    [
        (NODULES_MM, "x_ras,y_ras,z_ras", "read as RAS, but seem to be LPS. If so, name their columns x_lps"),
        ([[*each, "LPS"] for each in MIRRORED_MM], "x,y,z,space", "put RAS in the column space"),
        ([[*NODULES_MM[0], "RAS"], [*MIRRORED_MM[1], "LPS"]], "x,y,z,space", "Swap LPS and RAS"),
        (NODULES_MM * [-1, 1, 1], "x_mm,y_mm,z_mm", "With x negated, 4 lie on a nodule. Change that sign"),
        (NODULES_MM * [1, -1, 1], "x_mm,y_mm,z_mm", "With y negated, 4 lie on a nodule. Change that sign"),
    ],
)
def test_a_refusal_names_the_remedy_that_suits_the_table(empty, scan, points, columns, remedy):
    with pytest.raises(TableError, match=remedy):
        import_cases(empty, points_table(scan, points, columns))


@pytest.mark.parametrize("points", [NODULES_MM, NODULES_MM[:1], [*NODULES_MM, CLEAR_MM[0]]])
def test_right_points_are_silent_and_need_no_segmenter(empty, scan, monkeypatch, points):
    monkeypatch.delattr(point_check, "is_on_nodule")
    done = import_cases(empty, points_table(scan, points))
    assert (done.n_added, done.point_warning, done.remarks) == (len(points), None, [])


@pytest.mark.parametrize(
    ("points", "said", "lines"),
    [
        ([NODULES_MM[0], *CLEAR_MM[:3]], "4 points, 3 lie on nothing like a lung nodule. Check", [3, 4, 5]),
        (MIRRORED_MM[:1], "as between LPS and RAS, 1 of those would lie on one", [2]),
        ([*NODULES_MM, *MIRRORED_MM[:3]], "as between LPS and RAS, 3 of those would lie on one", [6, 7, 8]),
    ],
)
def test_points_that_no_mirror_clearly_puts_right_are_imported_with_a_warning(empty, scan, points, said, lines):
    done = import_cases(empty, points_table(scan, points))
    assert done.n_added == len(points)
    assert said in done.summary()[1]
    assert [each.line for each in done.remarks if "nothing like" in each.cause] == lines


def test_points_in_voxels_are_checked_but_never_mirrored(empty, scan):
    voxels = (MIRRORED_MM - [-90, -90, -124]) / [1, 1, 2]
    done = import_cases(empty, points_table(scan, voxels, "i,j,k"))
    assert "4 lie on nothing like a lung nodule. Check" in done.point_warning.text


def test_points_that_mirroring_would_bring_into_the_scan_say_so(empty, tmp_path):
    scan = write_lung(tmp_path / "Doe.nii", corner_mm=(20.0, -30.0, -124.0))
    with pytest.raises(TableError, match=r"2 lie outside the scan\. With x and y negated"):
        import_cases(empty, points_table(scan, MIRRORED_MM[[0, 2]]))
    mirrored, too_high = import_cases(empty, points_table(scan, [MIRRORED_MM[0], [40, 45, 0]])).left_out
    assert mirrored.cause.endswith("With x and y negated, as between LPS and RAS, it would lie inside")
    assert "negated" not in too_high.cause


def test_a_long_table_is_refused_by_a_sample_before_its_rows_are_read(empty, scan, monkeypatch):
    monkeypatch.setattr(point_check, "N_SAMPLED", 3)
    path = points_table(scan, np.tile(MIRRORED_MM, (source.LONG_TABLE, 1)))
    with (
        source.Source.open(empty, path, if_mirrored="refuse") as opened,
        pytest.raises(TableError, match="Of 3 checked among the table's 800 points, 3 lie"),
    ):
        next(iter(opened))


def test_the_command_refuses_until_the_points_are_trusted(empty, scan):
    path = points_table(scan, MIRRORED_MM)
    with pytest.raises(ValueError, match="add --trust-points") as refused:
        medssl("import", empty.folder, path)
    assert "Doe" not in str(refused.value)
    said = medssl("import", empty.folder, path, "--trust-points").stdout
    assert "Imported 4 cases" in said
    assert "seem to be RAS" in said


def test_predict_refuses_mirrored_points_too(trained, scan):
    out = scan.parent / "out.csv"
    command = ["predict", trained.folder, points_table(scan, MIRRORED_MM), "--out", out]
    with pytest.raises(ValueError, match="seem to be mirrored"):
        medssl(*command)
    assert not out.exists()
    assert "seem to be RAS" in medssl(*command, "--trust-points").stdout
    assert len(rows_of(out)) == 4


@pytest.mark.parametrize("trust_points", [False, True])
def test_a_preview_checks_beyond_the_rows_that_it_shows(empty, scan, monkeypatch, trust_points):
    without_a_worker(monkeypatch)
    monkeypatch.setattr("medssl.workflows.importing.previews.N_TILES", 1)
    job = steps.begin(empty, "cases", table=uploads(points_table(scan, MIRRORED_MM)), images=uploads(scan))
    preview = records.get(empty, job).outcome
    assert (preview.is_mirrored, len(preview.tiles)) == (True, 1)
    assert "4 points, 4 lie on nothing" in preview.point_warning
    steps.confirm(empty, job, trust_points=trust_points)
    result = records.get(empty, job).outcome
    assert preview.point_warning in (result.summary if trust_points else result.error)
    assert len(stored(empty)) == 4 * trust_points


def test_the_real_mirrored_form_is_refused_and_the_right_ones_are_silent(real_data, tmp_path):
    scan = real_data / "scans/LIDC-IDRI-0003.zip"
    project = Project.create(tmp_path / "project", CLASSES)
    with pytest.raises(TableError, match="read as LPS, but seem to be RAS"):
        import_cases(project, real_data / "forms/mirrored.csv", images=scan)
    assert not stored(project)
    for name in ("luna25.csv", "slicer.csv", "slicer.mrk.json"):
        assert import_cases(project, real_data / "forms" / name, images=scan).point_warning is None


def test_few_real_nodules_are_taken_for_none(real_data):
    slices = np.load(real_data / "lidc2d/images.npz")["images"]
    spacings = [float(row["pixel_spacing_mm"]) for row in rows_of(real_data / "lidc2d/cases.csv")]
    crops = [Crop.plain(slices[row][None, ..., None], (spacings[row],) * 3) for row in range(0, len(slices), 20)]
    assert np.mean([point_check.is_on_nodule(crop) for crop in crops]) > 0.85

"""Tables as other tools write them, and tables that come with their images, imported from the command line."""

import shutil
import zipfile

import numpy as np
import openpyxl
import pytest
import SimpleITK as sitk

from medssl import MedsslError
from medssl.store.project import Project
from medssl.workflows.cases.recognising import patient_pseudonym
from medssl.workflows.importing.case_import import import_cases
from support import scans
from support.commands import CLASSES, SAMPLES, exported, medssl, table
from support.importing import POINTS_MM, everything_in, markups, own_table, points_of, stored

MAP = ["patient_id=study subject", "series_uid=Series", "x_mm=Left (mm),y_mm=Back (mm)", "z_mm=Head (mm)"]
LABEL_MAP = ["--map", "label=Diagnosis", "--label-map", "Primary lung cancer=malignant", "--label-map", "Lost="]


@pytest.fixture
def scan(tmp_path):
    """The folder of a small DICOM scan, and its series UID."""
    return tmp_path / "scan", scans.write_axial(tmp_path / "scan")[0]


def labels_of(project):
    return {row["case_id"]: row["label"] for row in exported(project, "labels")}


def options(name, values):
    return [word for value in values for word in (name, value)]


def fcsv(system, sign, status=""):
    header = f"# Markups fiducial file version = 4.10\n# CoordinateSystem = {system}\n"
    header += "# columns = id,x,y,z,ow,ox,oy,oz,vis,sel,lock,label,desc,associatedNodeID\n"
    lines = [f'p,{sign * x},{sign * y},{z},0,0,0,1,1,1,0,"benign, I think",,Volume1{status}\n' for x, y, z in POINTS_MM]
    return header + "".join(lines) + ("p,0,0,0,0,0,0,1,1,1,0,F-3,,,0,0\n" if status else "")


def slicer_csv(axes, sign):
    lines = [f"benign,{sign * x},{sign * y},{z},1,1,1,0,\n" for x, y, z in POINTS_MM]
    return f"label,{axes},defined,selected,visible,locked,description\n" + "".join(lines) + "F-3,0,0,0,0,1,1,0,\n"


SLICER_FILES = {
    "lps.mrk.json": markups(),
    "ras.mrk.json": markups("RAS", coordinateUnits=["mm", "UCUM", "millimeter"]),
    "numbered.fcsv": fcsv("0", -1),
    "with_status.fcsv": fcsv("LPS", 1, ",2,0"),
    "lps.csv": slicer_csv("l,p,s", 1),
    "ras.csv": slicer_csv("r,a,s", -1),
}


@pytest.mark.parametrize("name", SLICER_FILES)
def test_slicers_placed_points_are_cut_from_the_one_scan_and_their_names_are_no_classes(empty, tmp_path, scan, name):
    folder, uid = scan
    result = medssl("import", empty.folder, table(tmp_path, SLICER_FILES[name], name), "--images", folder)
    assert "Imported 2 cases and 0 labels" in result.stdout
    assert points_of(empty) == POINTS_MM
    assert len({case.patient for case in stored(empty)}) == 1
    assert uid.encode() not in everything_in(empty)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (markups(type="Line"), "a markup of the type 'Line'"),
        (markups(coordinateUnits="um"), "not in millimetres"),
        (markups("IJK"), "coordinateSystem"),
        (markups()[:-9], "is damaged"),
        (slicer_csv("l,p,s", 1) + "Total,32.5,-48,-276,2,3,3,0,\n", "Line 5 of the table: defined must be 1"),
        (fcsv("2", 1), "does not say that its points are in LPS or in RAS"),
        (fcsv("RAS", 1).replace("20.5", "far"), "Line 5 of the table: l is not a number"),
    ],
)
def test_slicers_points_are_refused_where_they_could_be_misplaced(empty, tmp_path, text, message):
    with pytest.raises(MedsslError, match=message):
        import_cases(empty, table(tmp_path, text, "points.fcsv"), images=SAMPLES / "dicom/scan")


def test_slicers_points_find_the_volume_beside_them_but_never_choose_between_scans(empty, tmp_path):
    image = sitk.GetImageFromArray(np.full((20, 60, 60), -900, np.int16))
    image.SetOrigin((-10, -50, -150))
    for name in ("ct.nrrd", "Segmentation.seg.nrrd"):
        sitk.WriteImage(image, tmp_path / name)
    points = table(tmp_path, markups(), "F.mrk.json")
    import_cases(empty, points)
    assert points_of(empty) == POINTS_MM
    sitk.WriteImage(image, tmp_path / "other.nrrd")
    with pytest.raises(MedsslError, match="there are 2 CT scans among its images"):
        import_cases(empty, points)


def test_slicers_points_are_cut_from_the_reconstruction_that_is_chosen(empty, tmp_path):
    for kernel in ("SOFT", "LUNG"):
        scans.write_axial(tmp_path / "study" / kernel)
        scans.edit(tmp_path / "study" / kernel, ConvolutionKernel=kernel)
    command = ["import", empty.folder, table(tmp_path, markups(), "F.mrk.json"), "--images", tmp_path / "study"]
    unchosen = medssl(*command, exit_code=1)
    assert "the path holds 2 CT series" in unchosen.stderr
    assert "--reconstruction" in unchosen.stdout
    medssl(*command, "--reconstruction", "soft")
    assert [case.kept["kernel"] for case in stored(empty)] == ["SOFT", "SOFT"]


@pytest.mark.parametrize(("classes", "labels"), [(CLASSES, ["malignant", "benign"]), (("0", "1"), ["1", "0"])])
def test_luna25s_ids_patients_points_and_labels_are_read(tmp_path, scan, classes, labels):
    folder, uid = scan
    project = Project.create(tmp_path / "project", classes)
    header = "PatientID,SeriesInstanceUID,StudyDate,CoordX,CoordY,CoordZ,LesionID,AnnotationID,NoduleID,label\n"
    lines = [f"{n},{uid},1999,{x},{y},{z},1,{n}_1_1999,{n}_1,{1 - n}\n" for n, (x, y, z) in enumerate(POINTS_MM)]
    import_cases(project, table(tmp_path, header + "".join(lines)), images=folder)
    assert labels_of(project) == dict(zip(["0_1_1999", "1_1_1999"], labels, strict=True))
    assert points_of(project) == POINTS_MM
    assert len({case.patient for case in stored(project)}) == 2


@pytest.mark.parametrize("form", ["csv", "xlsx", "zip"])
def test_a_table_with_its_own_headings_is_imported_once_they_are_mapped(empty, tmp_path, scan, form):
    folder, uid = scan
    source = [own_table(tmp_path, uid), "--images", folder]
    if form == "xlsx":
        book = openpyxl.Workbook()
        for line in source[0].read_text().splitlines():
            book.active.append(line.split(";"))
        book.save(tmp_path / "table.xlsx")
        source[0] = tmp_path / "table.xlsx"
    if form == "zip":
        shutil.move(source[0], folder)
        source = [shutil.make_archive(tmp_path / "all", "zip", folder)]
    command = ["import", empty.folder, *source, "--map", "case_id=Finding", *options("--map", MAP)]
    with pytest.raises(MedsslError, match=r"(?s)Line 4 of .*Line 5 of the table: 'Lost' is not a class.*--label-map"):
        medssl(*command, "--map", "label=Diagnosis")
    medssl(*command, *LABEL_MAP)
    assert labels_of(empty) == {"n1": "malignant"}
    assert points_of(empty) == POINTS_MM
    assert {case.patient for case in stored(empty)} == {patient_pseudonym(empty, "S1")}


def test_a_mapped_table_needs_no_ids_and_its_labels_can_be_corrected_with_it(empty, tmp_path, scan):
    folder, uid = scan
    path = own_table(tmp_path, uid)
    medssl("import", empty.folder, path, "--images", folder, *options("--map", MAP), *LABEL_MAP)
    path.write_text(path.read_text().replace("Lost", "benign"))
    medssl("import-labels", empty.folder, path, *options("--map", MAP), *LABEL_MAP)
    assert list(labels_of(empty).values()) == ["malignant", "benign"]
    assert uid.encode() not in everything_in(empty)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ([], r"(?s)no case_id column.*--map case_id=Finding"),
        (["--map", "case_id=Findings"], "no column headed 'Findings'"),
        (["--map", "Finding=case_id"], "Put its own name first"),
        (["--map", "Finding"], "with an equals sign"),
        (["--map", "case_id=Finding", "--map", "case_id=Series"], "two meanings"),
        (["--map", "case_id=Finding", "--label-map", "a=benign"], "no column label"),
        (["--map", "case_id=Finding,series_uid=Series,x_mm=Right,y_mm=Front,z_mm=Head"], "other coordinates than LPS"),
        (["--map", "case_id=Finding,series_uid=Series,x_ras=Right"], "no column y_ras or z_ras"),
        (["--encoding", "czech"], "no encoding named 'czech'"),
        (["--encoding", "ascii"], "not text in the encoding ascii"),
    ],
)
def test_a_mapping_that_cannot_be_right_is_refused_with_the_cause(empty, tmp_path, given, message):
    path = table(tmp_path, "Finding,Series,Right,Front,Head\nZoë,1.2.3,1,2,3\n")
    with pytest.raises(MedsslError, match=message):
        medssl("import", empty.folder, path, "--images", SAMPLES / "dicom/scan", *given)


def zipped(path, members):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


def test_the_table_inside_a_zip_is_used_and_its_paths_start_beside_it(empty, tmp_path):
    members = {
        "study/cases.csv": "label,case_id,path\nbenign,one,crops/a.nii.gz\n",
        "study/crops/a.nii.gz": (SAMPLES / "nifti/benign.nii.gz").read_bytes(),
        "study/metadata.csv": "Collection,Licence\nLung,CC BY\n",
        "__MACOSX/study/._cases.csv": "case_id,path\n",
    }
    result = medssl("import", empty.folder, zipped(tmp_path / "study.zip", members))
    assert "The table cases.csv, which came with the images, was used." in result.stdout
    assert labels_of(empty) == {"one": "benign"}


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"a.csv": "case_id,path\nx,a.nii.gz\n", "b.csv": "case_id,path\ny,a.nii.gz\n"}, "2 tables came with"),
        ({"labels.csv": "case_id,label\na,benign\n"}, "No table that came with the images was used"),
    ],
)
def test_an_import_says_why_it_used_no_table_from_among_the_images(empty, tmp_path, tables, message):
    members = tables | {"a.nii.gz": (SAMPLES / "nifti/benign.nii.gz").read_bytes()}
    assert message in medssl("import", empty.folder, zipped(tmp_path / "study.zip", members)).stdout
    assert [case.case_id[:5] for case in stored(empty)] == ["case-"]


def test_a_folders_table_is_named_and_not_used(empty):
    assert "The folder's table cases.csv was not used" in medssl("import", empty.folder, SAMPLES / "nifti").stdout
    assert {case.case_id[:5] for case in stored(empty)} == {"case-"}


def test_options_for_a_table_are_refused_where_there_is_none(empty):
    with pytest.raises(MedsslError, match="holds no single table"):
        medssl("import", empty.folder, SAMPLES / "pictures", "--map", "case_id=Finding")


def test_a_whole_scan_with_no_table_is_sent_to_the_import_page(empty, tmp_path):
    scans.write_axial(tmp_path / "whole", range(-100, 100, 10))
    assert (
        "offers them to readers for marking" in medssl("import", empty.folder, tmp_path / "whole", exit_code=1).stdout
    )


def test_the_real_forms_give_the_crops_of_the_plain_table(real_data, tmp_path):
    scan = tmp_path / "scan"
    shutil.unpack_archive(real_data / "scans/LIDC-IDRI-0003.zip", scan)
    own = ["--map", "case_id=Finding", *options("--map", MAP), *LABEL_MAP, "--label-map", "Benign nodule=benign"]
    forms = {"luna25.csv": [], "slicer.csv": [], "slicer.mrk.json": [], "own_headings.csv": own}
    found = {}
    for name, given in ({"../scans/nodules.csv": []} | forms).items():
        project = Project.create(tmp_path / f"project-{len(found)}", CLASSES)
        medssl("import", project.folder, real_data / "forms" / name, "--images", scan, *given)
        found[name] = ([case.crop_digest for case in stored(project)], list(labels_of(project).values()))
    digests = found["../scans/nodules.csv"][0]
    assert len(set(digests)) == 4
    assert found["luna25.csv"] == (digests, ["malignant", "malignant", "benign", "benign"])
    assert found["own_headings.csv"] == (digests, ["malignant", "malignant", "benign"])
    assert found["slicer.csv"] == found["slicer.mrk.json"] == (digests, [])

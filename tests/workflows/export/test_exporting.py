import shutil
from dataclasses import replace

import highdicom as hd
import nibabel
import numpy as np
import pydicom
import pytest
from pydicom.sr.codedict import codes
from scipy.spatial.transform import Rotation

from medssl import MedsslError
from medssl.imaging.crop import Crop
from medssl.store.accounts.actors import Actor
from medssl.store.cases import in_use
from medssl.store.project import Project
from medssl.store.schema import activity
from medssl.workflows.cases.crops import load_crops
from medssl.workflows.export import exporting
from medssl.workflows.export.dicom_sr import write_reports
from medssl.workflows.export.nifti import write_crops
from medssl.workflows.export.structured_report import ReportedFinding, Reporter
from medssl.workflows.importing import case_import, label_import
from medssl.workflows.importing.case_import import Incoming
from medssl.workflows.reading import reading
from medssl.workflows.reading.answers import Answer
from support.commands import CLASSES, SAMPLES, exported, medssl, rows_of, table

AWKWARD_IDS = [
    "../up",
    "a/b",
    "a\\b",
    "a_b",
    "A_B",
    "CON",
    "nul.1",
    ".hidden",
    "-rf",
    "=1+1",
    "é" * 150,
    "é" * 151,
    "007",
]


def crops_of(project):
    with project.database.reading() as connection:
        return list(load_crops(project, in_use(connection)))


def oblique_crop(seed):
    random, affine = np.random.default_rng(seed), np.eye(4)
    affine[:3, :3] = Rotation.from_rotvec(random.normal(0, 0.2, 3)).as_matrix() * [0.6, 0.8, 2.5]
    affine[:3, 3] = random.normal(0, 100, 3)
    return Crop(random.integers(-1000, 400, (5, 6, 7, 1), np.int16), affine, np.array([2.3, 4.1, 1.0]))


def test_crops_keep_their_geometry_under_safe_names_and_import_again(empty, tmp_path):
    crops = [oblique_crop(seed) for seed in range(len(AWKWARD_IDS))]
    case_import.add_cases(empty, map(Incoming, AWKWARD_IDS, [None] * len(crops), crops))
    medssl("export", empty.folder, "--crops", out := tmp_path / "out" / "crops")
    names = [row["path"] for row in rows_of(out / "cases.csv")]
    assert {path for path in out.parent.rglob("*") if path.is_file()} == {out / name for name in [*names, "cases.csv"]}
    assert [name.removesuffix(".nii.gz") for name in names] == [
        *("_._up~1", "a_b~2", "a_b~3", "a_b", "A_B~5", "_CON~6", "_nul.1~7", "_hidden~8", "_rf~9", "_1+1~10"),
        *("é" * 60 + "~11", "é" * 60 + "~12", "007"),
    ]
    for name, crop in zip(names, crops, strict=True):
        image = nibabel.load(out / name)
        assert np.array_equal(np.asarray(image.dataobj).T, crop.voxels[..., 0])
        for affine in (image.get_sform(), image.get_qform()):
            assert np.diag([-1, -1, 1, 1]) @ affine == pytest.approx(crop.affine, abs=1e-3)

    other = Project.create(tmp_path / "other", CLASSES)
    assert case_import.import_cases(other, out / "cases.csv").n_added == len(crops)
    for again, crop in zip(crops_of(other), crops, strict=True):
        assert np.array_equal(again.voxels, crop.voxels)
        assert again.centre == pytest.approx(crop.centre, abs=1e-3)


def test_a_refused_export_writes_nothing(labelled, tmp_path):
    (tmp_path / "used").mkdir()
    (tmp_path / "used" / "old.nii.gz").touch()
    for arguments, message in [
        (["--crops", tmp_path / "used"], "not an empty folder"),
        (["--crops", labelled.folder / "out"], "inside the project"),
        (["--crops", tmp_path / "new", "--sr", tmp_path / "new" / "sr"], "of its own"),
        (["--bundle", tmp_path / "new"], "No run has finished"),
    ]:
        with pytest.raises(MedsslError, match=message):
            medssl("export", labelled.folder, "--labels", tmp_path / "labels.csv", *arguments)
    with pytest.raises(MedsslError, match="no case here is linked to a DICOM scan"):
        medssl("export", labelled.folder, "--sr", tmp_path / "new")
    assert {path.name for path in tmp_path.iterdir()} == {"project", "used"}


def test_exports_need_a_researcher_and_are_recorded(labelled, tmp_path):
    reader = replace(labelled, actor=Actor("ann", "reader"))
    for export in (write_crops, write_reports, lambda project, _: exporting.download_csv(project, "log")):
        with pytest.raises(MedsslError, match="needs the role 'researcher'"):
            export(reader, tmp_path / "out")
    assert exporting.download_csv(replace(labelled, actor=Actor("bo", "researcher")), "labels").count(b"\n") == 42
    with labelled.database.reading() as connection:
        recorded = connection.execute(activity.select().where(activity.c.action == "exported")).all()
    assert [(row.actor, row.detail) for row in recorded] == [("bo", "labels: 41 rows")]


def answer(project, reader="ann", **fields):
    desk = reading.ReaderSession(reader, "tab")
    showing = reading.begin(project, desk).showing
    reading.submit(project, desk, Answer(operation=showing.id, case=showing.case.id, seconds=1, **fields))


def test_no_text_reaches_a_spreadsheet_as_a_formula(empty):
    case_import.add_cases(empty, [Incoming("=1+1", None, oblique_crop(0))])
    answer(empty, "@ann", label="benign", note="+cmd|x; =2;3")
    row = exported(empty, "log")[-1]
    assert (row["case_id"], row["reader"], row["note"]) == ("'=1+1", "'@ann", "'+cmd|x;' =2;3")


def region_of(path):
    report = hd.sr.srread(path)
    (group,) = report.content.get_planar_roi_measurement_groups()
    return report, group, group.roi.ContentSequence[0].ReferencedSOPSequence[0]


def test_a_report_reads_back_with_its_label_its_size_and_its_point(empty, tmp_path):
    scan, images = tmp_path / "scan", {}
    scan.mkdir()
    for path in (SAMPLES / "dicom" / "scan").iterdir():
        image = pydicom.dcmread(path)
        image.SpecificCharacterSet, image.PatientName = "ISO_IR 100", "Müller^Zoë"
        image.save_as(scan / path.name)
        images[image.SOPInstanceUID] = image
    case_import.import_cases(empty, SAMPLES / "dicom" / "points.csv", images=scan)
    answer(empty, label="malignant", callipers=[{"plane": "axial", "start": (1, 2, 3), "end": (11, 2, 3)}])
    medssl("export", empty.folder, "--sr", tmp_path / "sr")

    report, group, source = region_of(tmp_path / "sr" / "phantom-scan.dcm")
    image = images[source.ReferencedSOPInstanceUID]
    assert report.ContentTemplateSequence[0].TemplateIdentifier == "1500"
    assert (report.PatientName, report.StudyInstanceUID) == ("Müller^Zoë", image.StudyInstanceUID)
    assert group.tracking_identifier == "phantom-scan"
    assert [each.value.meaning for each in group.get_qualitative_evaluations()] == ["malignant"]
    assert group.get_measurements(name=codes.SCT.LongAxis)[0].value == pytest.approx(
        10 * image.PixelSpacing[1], abs=0.01
    )
    steps_mm = np.reshape(image.ImageOrientationPatient, (2, 3)) * np.array(image.PixelSpacing)[::-1, None]
    point_mm = image.ImagePositionPatient + (group.roi.value[0] - 0.5) @ steps_mm
    assert point_mm == pytest.approx([64, 4, -140], abs=0.01)

    shutil.rmtree(scan)
    with pytest.raises(MedsslError, match="No scan could be read again"):
        medssl("export", empty.folder, "--sr", tmp_path / "again")
    assert not (tmp_path / "again").exists()


def test_each_report_on_the_lidc_scan_points_at_its_nodule(empty, real_data, tmp_path):
    shutil.unpack_archive(real_data / "scans" / "LIDC-IDRI-0003.zip", tmp_path / "lidc")
    gone = shutil.copytree(SAMPLES / "dicom", tmp_path / "gone")
    case_import.import_cases(empty, real_data / "scans" / "nodules.csv", images=tmp_path / "lidc")
    case_import.import_cases(empty, gone / "points.csv", images=gone / "scan")
    label_import.import_labels(empty, table(tmp_path, "case_id,label\nnodule2,not a nodule\n"))
    shutil.rmtree(gone)
    medssl("export", empty.folder, "--sr", tmp_path / "sr", exit_code=1)
    assert [row["case_id"] for row in rows_of(tmp_path / "sr" / "left_out.csv")] == ["phantom-scan"]

    images = {each.SOPInstanceUID: each for each in map(pydicom.dcmread, (tmp_path / "lidc").rglob("*.dcm"))}
    for number, expected_hu in enumerate([-22, 15, 8, -649], 1):
        _, group, source = region_of(tmp_path / "sr" / f"nodule{number}.dcm")
        image, (column, row) = images[source.ReferencedSOPInstanceUID], group.roi.value[0].astype(int)
        assert image.pixel_array[row, column] * image.RescaleSlope + image.RescaleIntercept == expected_hu
        assert (group.finding_type is None) == (number == 2)


def test_a_report_names_the_frame_of_a_multi_frame_scan_and_gives_the_probabilities(real_data, tmp_path):
    image = pydicom.dcmread(real_data / "scans" / "enhanced-ct.dcm", stop_before_pixels=True)
    corner_mm = np.array(image.PerFrameFunctionalGroupsSequence[1].PlanePositionSequence[0].ImagePositionPatient)
    chances = {"benign+" * 9: 0.25, "bösartig\\sehr": 0.75}
    finding = ReportedFinding("case", hd.UID(), corner_mm, None, [], chances, extrapolated=True, run=3)
    Reporter([image], hd.UID()).report(finding, 1).save_as(tmp_path / "report.dcm")
    _, group, source = region_of(tmp_path / "report.dcm")
    assert (source.ReferencedFrameNumber, group.roi.value.tolist()) == (2, [[0.5, 0.5]])
    found = {each.name.meaning: each.value for each in group.get_measurements()}
    assert found == {f"Probability of {'benign+' * 6}beni...": 0.25, "Probability of bösartig/sehr": 0.75}
    assert [each.value.meaning for each in group.get_qualitative_evaluations()] == ["Extrapolated"]

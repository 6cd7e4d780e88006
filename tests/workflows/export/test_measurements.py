"""Measurements as a table, as masks and in DICOM reports."""

import csv
import io

import highdicom as hd
import nibabel
import numpy as np
import pytest
from pydicom.sr.codedict import codes

from medssl import MedsslError
from medssl.imaging.measurement import DOUBTS
from medssl.store import cases
from medssl.store.accounts import audit_log
from medssl.workflows.admin import withdrawal
from medssl.workflows.cases import outlining
from medssl.workflows.cases.measurements import measurement_of
from medssl.workflows.cases.measuring import measure_missing
from medssl.workflows.export import measurement_table
from medssl.workflows.importing import case_import
from medssl.workflows.importing.case_import import Incoming
from support.balls import BALL_CENTRE, add_balls, ball
from support.commands import SAMPLES, exported, medssl, rows_of, table


def test_the_table_has_each_nodules_size_and_place_and_its_mask_lies_on_its_crop(empty, tmp_path):
    add_balls(empty, [14, 0])
    case_import.add_cases(empty, [Incoming("=a/b", None, ball(9))])
    outputs = [word for name in ("measurements", "masks", "crops") for word in (f"--{name}", tmp_path / name)]
    assert "Measuring 3 cases first" in medssl("export", empty.folder, *outputs).stderr

    large, lung, small = rows = rows_of(tmp_path / "measurements")
    first_columns = ["case_id", "long_axis_mm", "short_axis_mm", "mean_diameter_mm", "volume_mm3", "mean_hu"]
    assert list(large)[:6] == first_columns
    assert small["case_id"] == "'=a/b"
    for row, diameter_mm in ((large, 14), (small, 9)):
        assert float(row["mean_diameter_mm"]) == pytest.approx(diameter_mm, abs=1.5)
        assert float(row["volume_mm3"]) == pytest.approx(np.pi / 6 * diameter_mm**3, rel=0.4)
        assert float(row["mean_hu"]) > -300
        assert (float(row["solid_fraction"]), float(row["calcified_fraction"])) == (1, 0)
        centre_mm = [float(row[f"centre_{axis}_mm"]) for axis in "xyz"]
        assert centre_mm == pytest.approx((ball(diameter_mm).affine @ [*BALL_CENTRE, 1])[:3], abs=0.6)
        assert (row["unsure"], row["unsure_reason"]) == ("0", "")
        assert len(row["long_axis_mm"].partition(".")[2]) <= 2
    assert (lung["unsure"], lung["unsure_reason"]) == ("1", DOUBTS[measurement_of(empty, 2).doubt])

    listed = rows_of(tmp_path / "masks" / "masks.csv")
    names = [row.pop("path") for row in listed]
    assert listed == rows
    assert names == [row["path"] for row in rows_of(tmp_path / "crops" / "cases.csv")]
    for name, row in zip(names, rows, strict=True):
        mask, crop = (nibabel.load(tmp_path / folder / name) for folder in ("masks", "crops"))
        assert (mask.shape, mask.get_data_dtype()) == (crop.shape, np.uint8)
        assert np.array_equal(mask.get_sform(), crop.get_sform())
        assert np.array_equal(mask.get_qform(), crop.get_qform())
        assert crop.get_fdata()[mask.get_fdata() == 1].mean() == pytest.approx(float(row["mean_hu"]), abs=0.06)
    recorded = [each.detail for each in empty.database.read(audit_log.newest, 3)]
    assert recorded == ["crops: 3 files", "masks: 3 files", "measurements: 3 rows"]


def test_a_slice_has_no_volume_and_the_app_gives_what_is_measured_so_far(empty):
    add_balls(empty, [8, 10], is_volume=False)
    measure_missing(empty, empty.database.read(cases.in_use)[:1])
    done, waiting = csv.DictReader(io.StringIO(measurement_table.download_measurements(empty).decode()))
    assert (waiting["long_axis_mm"], waiting["unsure"]) == ("", "1")
    assert waiting["unsure_reason"] == measurement_table.NOT_MEASURED
    first, second = exported(empty, "measurements")
    assert first == done
    assert (float(second["long_axis_mm"]), second["volume_mm3"]) == (pytest.approx(10, abs=1.5), "")


def test_a_case_that_cannot_be_measured_has_an_empty_row_and_no_mask(empty, tmp_path):
    add_balls(empty, [8], is_volume=False)
    (file,) = (empty.folder / "crops").glob("*.safetensors")
    add_balls(empty, [10], is_volume=False)
    file.unlink()
    assert "1 cases could not be" in medssl("export", empty.folder, "--masks", tmp_path / "out", exit_code=1).stderr
    rows = rows_of(tmp_path / "out" / "masks.csv")
    assert [(row["path"], bool(row["mean_hu"])) for row in rows] == [("", False), ("ball-10.nii.gz", True)]


def test_a_case_that_is_withdrawn_during_the_measuring_is_not_exported(empty, monkeypatch):
    add_balls(empty, [8, 10], is_volume=False)
    features_of_crops = outlining.features_of_crops

    def withdraw_meanwhile(crops, device):
        withdrawal.withdraw(empty, withdrawal.look_up(empty, "ball-8").patient)
        return features_of_crops(crops, device)

    monkeypatch.setattr(outlining, "features_of_crops", withdraw_meanwhile)
    assert [row["case_id"] for row in exported(empty, "measurements")] == ["ball-10"]


@pytest.mark.parametrize("option", ["--measurements", "--masks"])
def test_a_project_without_ct_is_refused_before_anything_is_written(empty, option, tmp_path):
    arguments = ("export", empty.folder, "--labels", tmp_path / "labels.csv", option, tmp_path / "out")
    with pytest.raises(MedsslError, match="no cases to measure"):
        medssl(*arguments)
    case_import.import_cases(empty, SAMPLES / "pictures")
    with pytest.raises(MedsslError, match=r"Only CT is measured\. This project's cases are \w+ pictures"):
        medssl(*arguments)
    assert [path.name for path in tmp_path.iterdir()] == ["project"]


def test_a_report_has_the_automatic_measurements_apart_from_the_readers(empty, tmp_path):
    (on_it,) = rows_of(SAMPLES / "dicom" / "points.csv")
    beside = on_it | {"case_id": "beside", "x_mm": "47", "y_mm": "-9"}
    points = table(tmp_path, "\n".join(map(",".join, [on_it, on_it.values(), beside.values()])))
    case_import.import_cases(empty, points, images=SAMPLES / "dicom" / "scan")
    medssl("export", empty.folder, "--sr", tmp_path / "sr")

    rows = exported(empty, "measurements")
    assert [row["unsure"] for row in rows] == ["0", "1"]
    for row in rows:
        content = hd.sr.srread(tmp_path / "sr" / f"{row['case_id']}.dcm").content
        (readers,) = content.get_planar_roi_measurement_groups()
        (group,) = content.get_image_measurement_groups()
        assert readers.get_measurements() == []
        assert (group.tracking_uid, group.method) == (readers.tracking_uid, codes.SCT.Automated)
        *found, core = group.get_measurements()
        assert (core.name.meaning, core.value) == ("Mean attenuation inside the rim", float(row["core_hu"]))
        assert [(each.name.value, each.name.scheme_designator, each.unit.value, each.value) for each in found] == [
            ("103339001", "SCT", "mm", float(row["long_axis_mm"])),
            ("103340004", "SCT", "mm", float(row["short_axis_mm"])),
            ("118565006", "SCT", "mm3", float(row["volume_mm3"])),
            ("112031", "DCM", "[hnsf'U]", float(row["mean_hu"])),
        ]
        assert found[-1].derivation == codes.SCT.Mean
        for each in found:
            (name,) = hd.sr.utils.find_content_items(each[0], name=codes.DCM.AlgorithmName)
            assert name.value == "medssl automatic outline"
        caveats = [(each.name.meaning, each.value.meaning) for each in group.get_qualitative_evaluations()]
        assert caveats == [("Unsure outline", row["unsure_reason"])] * int(row["unsure"])

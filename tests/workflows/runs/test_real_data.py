"""The commands on real images. These skip unless MEDSSL_TEST_DATA is set."""

import numpy as np
import pandas as pd
import pytest

from medssl.workflows.benchmark.datasets import load_dataset
from support.commands import medssl, report_of, rows_of
from support.simulation.indeterminate import read_and_fit


def test_the_commands_correct_a_biased_draw_of_real_slices(real_data, tmp_path):
    folder, project = real_data / "lidc2d", tmp_path / "project"
    cases = pd.read_csv(folder / "cases.csv").merge(pd.read_csv(folder / "truth.csv")[["case_id", "label"]])
    role = cases.merge(pd.read_csv(folder / "draws.csv"), how="left")["favour_malignant.7"]
    for name, chosen in (("pool", role.isin(["L", "U"])), ("test", role == "T")):
        cases[chosen].drop(columns="label").to_csv(tmp_path / f"{name}.csv")
        np.savez(tmp_path / f"{name}.npz", np.load(folder / "images.npz")["images"][chosen])
    cases[role == "L"].to_csv(tmp_path / "labels.csv")
    medssl("init", project, "--classes", "benign,malignant")
    medssl("import", project, tmp_path / "pool.csv", "--images", tmp_path / "pool.npz")
    medssl("import-labels", project, tmp_path / "labels.csv")
    medssl("train", project)
    medssl("predict", project, tmp_path / "test.csv", "--images", tmp_path / "test.npz", "--out", tmp_path / "p.csv")
    p, malignant = pd.read_csv(tmp_path / "p.csv").p_malignant.to_numpy(), cases.label == "malignant"
    share = report_of(project)["prevalence"]["malignant"]
    assert -np.log(np.where(malignant[role == "T"], p, 1 - p)).mean() < 0.45
    assert share["estimate"] == pytest.approx(malignant[role.isin(["L", "U"])].mean(), abs=0.07)


def test_the_default_meets_its_targets_over_the_ten_favour_malignant_draws(real_data, tmp_path):
    folder = real_data / "lidc2d"
    medssl(
        "benchmark",
        folder,
        "--draws",
        folder / "draws.csv",
        "--scenario",
        "favour_malignant",
        "--out",
        tmp_path / "s.csv",
    )
    scores = pd.read_csv(tmp_path / "s.csv")
    assert len(scores) == 10
    assert scores.auc.mean() >= 0.90
    assert scores.log_loss.mean() <= 0.38
    assert scores.share_error.mean() <= 0.036
    assert scores.covered.mean() >= 0.8


def test_avoiding_indeterminate_nodules_is_not_reported_as_preferring_malignant_ones(real_data):
    found = read_and_fit(load_dataset(real_data / "lidc2d"), seed=0)
    assert found.ratio_interval[2, 0, 0] < 1 < found.ratio_interval[2, 0, 1]
    assert found.informative_p < 0.05


def test_a_model_trained_on_nifti_crops_scores_points_in_a_dicom_scan(real_data, tmp_path):
    project, scans = tmp_path / "project", real_data / "scans"
    pd.read_csv(real_data / "lidc3d/truth.csv")[::3].to_csv(tmp_path / "labels.csv")
    medssl("init", project, "--classes", "benign,malignant")
    assert "Imported 514 cases" in medssl("import", project, real_data / "lidc3d/cases.csv").stdout
    points = [scans / "nodules.csv", "--images", scans / "LIDC-IDRI-0003.zip"]
    assert "Imported 4 cases" in medssl("import", project, *points).stdout
    medssl("import-labels", project, tmp_path / "labels.csv")
    medssl("train", project, "--steps", 40)
    assert report_of(project)["quality"]["corrected"]["figures"]["auc"]["estimate"] > 0.65
    medssl("predict", project, *points, "--out", tmp_path / "p.csv")
    assert [row["case_id"] for row in rows_of(tmp_path / "p.csv")] == [f"nodule{n}" for n in (1, 2, 3, 4)]

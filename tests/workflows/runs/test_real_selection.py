"""Real nodules, chosen and imported as real studies do. These skip unless MEDSSL_TEST_DATA is set."""

import numpy as np
import pandas as pd
import pytest

from support.commands import medssl, report_of, rows_of


class Study:
    """A project of one draw's real slices."""

    def __init__(self, real_data, folder, draw):
        source = real_data / "lidc2d"
        cases = pd.read_csv(source / "cases.csv").merge(pd.read_csv(source / "truth.csv"))
        for name in ("draws.csv", "draws_by_looks.csv"):
            cases = cases.merge(pd.read_csv(source / name), how="left")
        self.cases = cases.assign(role=cases[draw])
        self.images = np.load(source / "images.npz")["images"]
        self.folder, self.project = folder, folder / "project"
        medssl("init", self.project, "--classes", "benign,malignant")

    def add(self, cases, images):
        cases[["case_id", "patient_id", "pixel_spacing_mm"]].to_csv(self.folder / "cases.csv", index=False)
        np.savez(self.folder / "images.npz", images)
        return medssl("import", self.project, self.folder / "cases.csv", "--images", self.folder / "images.npz").stdout

    def train(self, labelled):
        labelled[["case_id", "label"]].to_csv(self.folder / "labels.csv", index=False)
        medssl("import-labels", self.project, self.folder / "labels.csv")
        medssl("train", self.project)
        return report_of(self.project)

    def extrapolated(self):
        medssl("export", self.project, "--predictions", self.folder / "p.csv")
        return np.array([row["extrapolated"] == "1" for row in rows_of(self.folder / "p.csv")])


def assert_holds(report, cases):
    found = report["prevalence"]["malignant"]
    assert found["low"] < (cases.label == "malignant").mean() < found["high"]


def test_nodules_too_small_for_a_workup_are_marked_as_extrapolated(real_data, tmp_path):
    study = Study(real_data, tmp_path, "workup_only.7")
    pool = study.cases[study.cases.role.isin(["L", "U"])]
    study.add(pool, study.images[pool.index])
    report = study.train(pool[pool.role == "L"])
    assert_holds(report, pool)
    assert report["prevalence"]["malignant"]["estimate"] == pytest.approx((pool.label == "malignant").mean(), abs=0.05)
    marked = study.extrapolated()
    assert marked[pool.diameter_mm < 6].mean() > 0.6
    assert marked[pool.diameter_mm > 12].mean() < 0.1


def test_an_unread_import_from_a_noisier_scanner_is_marked_and_the_interval_holds(real_data, tmp_path):
    study = Study(real_data, tmp_path, "favour_malignant.7")
    pool, later = (study.cases[study.cases.role.isin(roles)] for roles in (["L", "U"], ["T"]))
    study.add(pool, study.images[pool.index])
    study.train(pool[pool.role == "L"])
    noise = np.random.default_rng(0).normal(60, 200, study.images[later.index].shape)
    study.add(later, (study.images[later.index] + noise).astype(np.int16))
    assert study.extrapolated()[len(pool) :].mean() > 0.8
    medssl("train", study.project)
    assert_holds(report_of(study.project), pd.concat([pool, later]))
    assert study.extrapolated()[len(pool) :].all()


def test_nodules_imported_five_times_are_not_five_times_the_evidence(real_data, tmp_path):
    study = Study(real_data, tmp_path, "at_random.7")
    once = study.cases[study.cases.role.isin(["L", "U"])][:260]
    copies = pd.concat(once.assign(case_id=once.case_id + f"-{n}", patient_id=once.case_id + f"-{n}") for n in range(5))
    assert "same image" in study.add(copies, study.images[copies.index])
    chances = np.where(copies.label == "malignant", 0.5, 0.1)
    report = study.train(copies[np.random.default_rng(0).random(len(copies)) < chances])
    assert report["n_equal_images"] == 1300
    assert_holds(report, copies)

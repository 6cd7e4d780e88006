"""Results of formats 1 to 3 are upgraded once, show what they did, and say what they did not allow for."""

import errno
import os
import shutil
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file

from medssl.report import sentences
from medssl.store.folder.arrays import read_arrays, write_arrays
from medssl.store.migrations import fourth_results
from medssl.store.project import Project
from medssl.store.schema import outdated_results
from medssl.workflows.admin import backups, checking, moving
from medssl.workflows.analysis import what_if
from medssl.workflows.cases.crops import load_crop
from medssl.workflows.runs import reporting, retraining
from medssl.workflows.runs.models import Model
from support.commands import exported, medssl, report_of


def unpacked(tmp_path, number):
    shutil.unpack_archive(Path(__file__).parent / f"format-{number}.zip", tmp_path)
    return tmp_path / "project"


def result_files(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.glob("runs/*/*/*")}


def is_pending(project):
    with project.database.reading() as connection:
        return connection.scalar(outdated_results.select()) is not None


def full_disk(*_):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def test_its_interval_is_said_to_be_possibly_too_narrow_until_it_is_retrained(tmp_path):
    project = Project.open(unpacked(tmp_path, 2))
    result = reporting.published(project)
    assert "may be too narrow until it is retrained" in medssl("report", project.folder).stdout
    medssl("report", project.folder, "--html", tmp_path / "report.html")
    assert "may be too narrow" in (tmp_path / "report.html").read_text("utf-8")
    assert {row["extrapolated"] for row in exported(project, "predictions")} == {""}
    estimate, low, high = result.evaluation.at_threshold(1, result.own["corrected"][:, 1] > 0.5)["specificity"]
    assert low < estimate <= high
    assert (result.run.settings["phi"], retraining.reused_settings(project).phi) == ("auto", "auto")
    assert result.report.settings["phi"] == "mm"

    medssl("train", project.folder, "--steps", 5)
    assert not any("too narrow" in each for each in sentences.cautions(reporting.published(project).report))


def test_a_result_of_format_1_gains_weights_by_class_and_the_counts_of_its_log(tmp_path):
    project = Project.open(unpacked(tmp_path, 1))
    result = reporting.published(project)
    report = result.report
    weights = result.own["weights"]
    prevalence = [each.estimate for each in report.prevalence.values()]
    assert weights @ result.pool.one_hot / report.n_cases == pytest.approx(prevalence, abs=0.02)
    assert report.effective_size == pytest.approx(weights.sum() ** 2 / (weights @ weights), rel=0.02)
    assumed = what_if.assume(result, "malignant", prevalence[1])
    assert assumed.phi == pytest.approx(result.pool.counts / (report.n_cases * np.array(prevalence)))

    # The fixture has 24 imported labels, two cases answered in Browse, a skip, and an answer that was undone.
    pattern = report.pattern
    assert (pattern.routes, pattern.skip_reasons) == ({"import": 24, "browse": 2}, {"Not sure": 1})
    assert (pattern.n_skipped, pattern.n_never_shown) == (1, 21)
    counts = {each.name: (each.n_answered, each.n_picked, each.n_skipped) for each in pattern.readers}
    assert counts == {"imported": (24, 24, 0), "simulated 1": (2, 2, 1), "simulated 2": (1, 1, 0)}
    medssl("report", project.folder, "--html", tmp_path / "report.html")


def test_a_model_of_format_3_loses_only_its_rough_size_and_still_judges_new_cases(tmp_path):
    folder = unpacked(tmp_path, 3)
    (path,) = folder.glob("runs/1/final-*/model.safetensors")
    before = result_files(folder)
    arrays = load_file(path)
    project = Project.open(folder)
    assert not is_pending(project)
    changed = [name for name, content in result_files(folder).items() if content != before[name]]
    assert [folder / name for name in changed if name.name != "report.json"] == [path]
    np.testing.assert_equal(load_file(path), arrays | {"measures": arrays["measures"][:, 1:]})
    # A kill before the commit has the file upgraded again.
    assert fourth_results._model(path) is None

    known = load_crop(project, 1)
    brighter = replace(known, voxels=known.voxels + np.int16(500))
    model = Model.load(reporting.published(project).folder, "cpu")
    assert model.score([known, brighter]).extrapolated.tolist() == [False, True]


def test_the_upgrade_of_a_model_hides_no_damage(tmp_path):
    folder = unpacked(tmp_path, 3)
    (path,) = folder.glob("runs/1/final-*/model.safetensors")
    measures = load_file(path)["measures"]
    path.write_bytes(path.read_bytes().replace(measures.tobytes(), (measures + 1).tobytes()))
    assert [folder / each.name for each in checking.check(Project.open(folder)).damage] == [path]


@pytest.mark.processes
def test_an_upgrade_that_is_killed_between_two_files_is_finished_by_the_next_opening(tmp_path):
    folder = unpacked(tmp_path / "killed", 1)
    before = result_files(folder)
    program = (
        "import os; from medssl.cli import main; from medssl.store.migrations import fourth_results as upgrade\n"
        "write = upgrade.write_whole\n"
        "upgrade.write_whole = lambda *file: (write(*file), os.kill(os.getpid(), 9)); main()"
    )
    assert subprocess.run([sys.executable, "-c", program, "check", folder], check=False).returncode == -signal.SIGKILL
    assert [path.name for path, content in result_files(folder).items() if content != before[path]] == ["report.json"]

    project = Project.open(folder)
    undisturbed = Project.open(unpacked(tmp_path / "undisturbed", 1))
    assert not is_pending(project)
    assert not checking.check(project).damage
    assert report_of(folder) == report_of(undisturbed.folder)
    np.testing.assert_equal(reporting.published(project).own, reporting.published(undisturbed).own)


def test_a_folder_that_takes_no_writes_shows_its_result_and_its_backup_is_upgraded(tmp_path, database, monkeypatch):
    folder = unpacked(tmp_path, 1)
    before = result_files(folder)
    with monkeypatch.context() as patch:
        patch.setattr(fourth_results, "write_whole", full_disk)
        project = moving.move(folder, database) if database else Project.open(folder)
        shown = (report_of(folder), exported(project, "predictions"))
        assert not checking.check(project).damage
        assert not backups.back_up(project, tmp_path / "b.zip").missing
    assert result_files(folder) == before

    for later in (backups.restore(tmp_path / "b.zip", tmp_path / "restored"), Project.open(folder)):
        assert not later.unwritten
        assert not is_pending(later)
        assert (report_of(later.folder), exported(later, "predictions")) == shown


def test_a_lost_file_is_reported_and_is_upgraded_once_it_is_put_back(tmp_path):
    folder = unpacked(tmp_path, 2)
    (path,) = folder.glob("runs/1/final-*/cases.safetensors")
    content = path.read_bytes()
    path.write_bytes(content[:-9])
    assert [folder / each.name for each in checking.check(Project.open(folder)).damage] == [path]

    path.write_bytes(content)
    assert not checking.check(Project.open(folder)).damage
    assert "imputed" in load_file(path)

    # Once the upgrade is over, a file of the old format is no longer the project's.
    path.write_bytes(content)
    assert [folder / each.name for each in checking.check(Project.open(folder)).damage] == [path]


@pytest.mark.parametrize("is_damaged", [False, True])
def test_cases_scored_later_are_upgraded_without_hiding_earlier_damage(tmp_path, is_damaged):
    folder = unpacked(tmp_path, 2)
    (result,) = folder.glob("runs/1/final-*")
    own = load_file(result / "cases.safetensors")
    later = {name: own[name][:2] for name in reporting.PER_CASE if name in own}
    write_arrays(result, "later.safetensors", later, {"last_case": "48"})
    if is_damaged:
        path = result / "later.safetensors"
        path.write_bytes(path.read_bytes()[:-8] + bytes(8))

    assert len(checking.check(Project.open(folder)).damage) == is_damaged
    arrays, notes = read_arrays(result, "later.safetensors", ["extrapolated"])
    assert (arrays["extrapolated"].tolist(), notes) == ([False, False], {"last_case": "48"})

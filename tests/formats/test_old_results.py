"""A result that version 0.2 saved is shown as it was, and says what it did not allow for."""

import shutil
from pathlib import Path

from medssl.report import sentences
from medssl.store.project import Project
from medssl.worker import periodic
from medssl.workflows.runs import reporting
from support.commands import exported, medssl

FIXTURE = Path(__file__).parent / "format-2.zip"


def test_its_interval_is_said_to_be_possibly_too_narrow_until_it_is_retrained(tmp_path):
    shutil.unpack_archive(FIXTURE, tmp_path)
    project = Project.open(tmp_path / "project")
    result = reporting.published(project)
    assert "may be too narrow until it is retrained" in medssl("report", project.folder).stdout
    medssl("report", project.folder, "--html", tmp_path / "report.html")
    assert "may be too narrow" in (tmp_path / "report.html").read_text("utf-8")
    assert {row["extrapolated"] for row in exported(project, "predictions")} == {""}
    estimate, low, high = result.evaluation.at_threshold(1, result.own["corrected"][:, 1] > 0.5)["specificity"]
    assert low < estimate <= high
    assert (result.run.settings["phi"], periodic.reused_settings(project).phi) == ("mm", "auto")

    medssl("train", project.folder, "--steps", 5)
    assert not any("too narrow" in each for each in sentences.cautions(reporting.published(project).report))

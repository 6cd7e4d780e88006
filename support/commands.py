"""Running `medssl` commands in the test's own process, and reading what they write."""

import csv
import json
from pathlib import Path

from typer.testing import CliRunner

from medssl.cli import app

ROOT = Path(__file__).parents[1]
SAMPLES = ROOT / "sample_data"
ARRAYS = SAMPLES / "arrays"
CLASSES = ("benign", "indeterminate", "malignant")


def medssl(*arguments, exit_code=0):
    """Run a command, check its exit code, and return its result."""
    result = CliRunner().invoke(app, [str(each) for each in arguments], catch_exceptions=False)
    assert result.exit_code == exit_code, result.output
    return result


def report_of(folder):
    """Return a project's latest report, as parsed JSON."""
    return json.loads(medssl("report", folder, "--json").stdout)


def rows_of(path):
    """Return a CSV file's rows as dicts."""
    with path.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def exported(project, what):
    """Return the rows that `medssl export --<what>` writes."""
    path = project.folder.parent / f"{what}.csv"
    medssl("export", project.folder, f"--{what}", path)
    return rows_of(path)


def table(folder, text, name="table.csv"):
    """Write a table into the folder, and return its path."""
    (folder / name).write_text(text, "utf-8")
    return folder / name

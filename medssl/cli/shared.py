"""The arguments and the output that several commands have in common."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from medssl.errors import MedsslError

if TYPE_CHECKING:
    from medssl.store.project import Project
    from medssl.tables import Layout
    from medssl.workflows.sources.source import RowNote

Folder = Annotated[Path, Argument(metavar="DIR", help="The project's folder.")]
# These two are text, because a Path would lose the second slash of https://.
Cases = Annotated[
    str,
    Argument(metavar="SOURCE", help="A table or 3D Slicer's points; or a folder, zip, .npz or PACS of images."),
]
Scans = Annotated[
    str | None,
    Option(
        "--images",
        metavar="PATH",
        help="A table's .npz or .npy, folder or zip; or a DICOMweb URL, with any token in MEDSSL_DICOMWEB_TOKEN.",
    ),
]
ColumnMap = Annotated[
    list[str] | None,
    Option("--map", metavar="NAME=HEADING", help="Which column is which, as in case_id=Finding. Repeat it."),
]
LabelMap = Annotated[
    list[str] | None,
    Option("--label-map", metavar="LABEL=CLASS", help="Which label is which, as in 'Benign nodule=benign'. Repeat it."),
]
Encoding = Annotated[str | None, Option(metavar="NAME", help="The encoding of a CSV table, such as cp1250.")]
Reconstruction = Annotated[
    str | None,
    Option(metavar="CHOICE", help="Where a path holds several series: the number or kernel of the one meant."),
]
TrustPoints = Annotated[
    bool, Option("--trust-points", help="Take the points as they are, even if they seem to be mirrored.")
]
Device = Annotated[str, Option(help="auto, cpu, cuda or cuda:N. auto is a GPU that passes its check, or else the CPU.")]
Port = Annotated[int | None, Option(min=1, max=65535, help="By default 8501, or the next that is free.")]
Browser = Annotated[bool, Option(help="Open the sign-in link in a browser.")]

_REMEDIES = {
    "columns": "If the table has other headings, say which column is which, as in --map case_id=Finding.",
    "labels": 'If the table has its own words for the classes, say which is which: --label-map "Benign nodule=benign".',
    "outcomes": 'Say which diagnosis is which outcome, as in --outcome-map "Adenocarcinoma=malignant". '
    'For text that means no outcome, leave the right side empty: --outcome-map "Non-diagnostic=".',
    "points": "--map renames columns without a change to the file, as in --map x_ras=x_mm,y_ras=y_mm,z_ras=z_mm. "
    "If the points are right as they are, add --trust-points.",
}


def open_project(folder: Path) -> "Project":
    """Open a project for whoever runs the command."""
    from medssl.store.project import Project

    return Project.open(folder)


def require_named_gpu(device: str) -> None:
    """Refuse a GPU that was asked for and is missing or faulty, before any work begins."""
    if device.startswith("cuda"):
        from medssl.learning.devices.choice import choose_device

        choose_device(device)


@contextmanager
def table_layout(
    columns: ColumnMap = None, labels: LabelMap = None, encoding: Encoding = None, reconstruction: Reconstruction = None
) -> Iterator["Layout"]:
    """Give the options as a layout. A refusal of the table within the block gains the option that may put it right."""
    from medssl.tables import Layout, TableError, parse_columns, parse_labels

    try:
        yield Layout(parse_columns(columns or ()), parse_labels(labels or ()), encoding, reconstruction)
    except TableError as error:
        if error.remedy:
            raise MedsslError(f"{error}\n{_REMEDIES[error.remedy]}") from error
        raise


def list_left_out(left_out: Sequence["RowNote"]) -> None:
    """List the rows that were left out, and fail if there are any."""
    if left_out:
        list_rows("Left out", left_out)
        raise typer.Exit(1)


def list_rows(heading: str, rows: Sequence["RowNote"]) -> None:
    """Print each row's place and cause under a heading."""
    if rows:
        say(f"{heading} {len(rows):,}:")
    for row in rows:
        line = f"line {row.line}{f' ({row.path})' if row.path else ''}"
        say(f"  {line if row.line else row.path or '.'}: {row.cause}.")


def say(text: str) -> None:
    """Print to the standard error, which keeps the standard output fit for a pipe."""
    print(text, file=sys.stderr, flush=True)


def announce_measuring(project: "Project") -> None:
    """Say why a command will take longer than usual, if there are cases to measure."""
    from medssl.workflows.cases.measurements import count_unmeasured

    if n_cases := count_unmeasured(project):
        say(f"Measuring {n_cases:,} cases first.")


def catch_up_on_scoring(project: "Project") -> None:
    """Score the cases that the published model has yet to, since no worker need be running."""
    from medssl.workflows.runs import retraining

    if run := retraining.run_behind_on_scoring(project):
        from medssl.workflows.runs.predicting import score_new_cases

        score_new_cases(project, run.id)

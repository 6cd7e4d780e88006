"""The arguments and the output that several commands have in common."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

if TYPE_CHECKING:
    from medssl.store.project import Project
    from medssl.workflows.sources import LeftOut

Folder = Annotated[Path, Argument(metavar="DIR", help="The project's folder.")]
TablePath = Annotated[Path, Argument(metavar="TABLE", help="A CSV or xlsx table with a case_id column.")]
# These two are text, because a Path would lose the second slash of https://.
Cases = Annotated[
    str,
    Argument(metavar="SOURCE", help="A table; or a folder, zip, .npz or PACS with a case to each image."),
]
Scans = Annotated[
    str | None,
    Option(
        "--images",
        metavar="PATH",
        help="A table's .npz or .npy, folder or zip; or a DICOMweb URL, with any token in MEDSSL_DICOMWEB_TOKEN.",
    ),
]
Images = Annotated[Path | None, Option(help="An .npz or .npy, DICOM scans (folder or zip), or where paths start.")]
Port = Annotated[int | None, Option(min=1, max=65535, help="By default 8501, or the next that is free.")]
Browser = Annotated[bool, Option(help="Open the sign-in link in a browser.")]
Seed = Annotated[int, Option(help="Of the folds, the batches and the resampling.")]
Device = Annotated[str, Option(help="auto, cpu, cuda or cuda:N.")]
Steps = Annotated[int | None, Option(help="Per fold and stage. By default it follows from the data and device.")]


def open_project(folder: Path) -> "Project":
    from medssl.store.project import Project

    return Project.open(folder)


def list_left_out(left_out: Sequence["LeftOut"]) -> None:
    if left_out:
        say(f"Left out {len(left_out):,}:")
        for case in left_out:
            line = f"line {case.line}{f' ({case.path})' if case.path else ''}"
            say(f"  {line if case.line else case.path or '.'}: {case.cause}.")
        raise typer.Exit(1)


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)

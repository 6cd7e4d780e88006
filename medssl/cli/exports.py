"""The command that writes a project out for other tools."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from medssl.cli.shared import Folder, open_project

if TYPE_CHECKING:
    pass


def export(
    folder: Folder,
    labels: Annotated[Path | None, Option(help="One row for each labelled case.")] = None,
    log: Annotated[Path | None, Option(help="Every showing, label and skip.")] = None,
    predictions: Annotated[Path | None, Option(help="Each case's out-of-fold probabilities.")] = None,
) -> None:
    """Write CSV files."""
    from medssl.workflows import exporting

    for path, n_rows in exporting.export(
        open_project(folder), labels=labels, events=log, predictions=predictions
    ).items():
        print(f"Wrote {n_rows:,} rows to '{path}'.")

"""Commands that bring cases, labels, outcomes and metadata in."""

import gc
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from medssl.cli.shared import (
    Cases,
    ColumnMap,
    Encoding,
    Folder,
    LabelMap,
    Reconstruction,
    Scans,
    TrustPoints,
    list_left_out,
    list_rows,
    open_project,
    table_layout,
)

if TYPE_CHECKING:
    from medssl.workflows.importing.summary import Imported


def import_cases(
    folder: Folder,
    source: Cases,
    images: Scans = None,
    columns: ColumnMap = None,
    labels: LabelMap = None,
    encoding: Encoding = None,
    reconstruction: Reconstruction = None,
    keep: Annotated[list[str] | None, Option(help="Further columns to store; by default none are.")] = None,
    ids: Annotated[Path | None, Option(metavar="FILE", help="A CSV to write: the id made for each image.")] = None,
    use_file_names: Annotated[
        bool, Option("--use-file-names", help="Take the images' names as ids. Only if they identify nobody.")
    ] = False,
    correct_patients: Annotated[
        bool, Option("--correct-patients", help="Move stored cases to the patient that the table now gives.")
    ] = False,
    lock: Annotated[bool, Option("--lock", help="Lock these patients into the test set, for good.")] = False,
    trust_points: TrustPoints = False,
) -> None:
    """Add the cases of a table, or one case for each image."""
    from rich.console import Console
    from rich.progress import Progress

    from medssl.tables import check_writable, write_table
    from medssl.workflows.importing import case_import
    from medssl.workflows.importing.screening import OTHER_PATIENT

    # An import keeps a few objects for each case, and the collector would go through them all again and again.
    gc.set_threshold(100_000)
    project = open_project(folder)
    if ids:
        check_writable(ids, Path(source))
    with (
        table_layout(columns, labels, encoding, reconstruction) as layout,
        Progress(console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()) as progress,
    ):
        bar = progress.add_task("Importing", total=None)
        done = case_import.import_cases(
            project,
            source,
            images=images,
            layout=layout,
            keep=[name for names in keep or [] for name in names.split(",")],
            use_file_names=use_file_names,
            correct_patients=correct_patients,
            lock=lock,
            if_mirrored="warn" if trust_points else "refuse",
            on_progress=lambda count, total: progress.update(bar, completed=count, total=total),
        )
    _print_summary(done)
    if done.n_labels and source.lower().endswith(".npz") and not all(map(str.isdecimal, project.classes)):
        print(f"The file's labels were read as {', '.join(f'{k} = {name}' for k, name in enumerate(project.classes))}.")
    if ids:
        write_table(ids, ["source", "case_id"], done.made_ids)
        print(f"Wrote {len(done.made_ids):,} ids to '{ids}'.")
    elif done.n_same:
        print("--ids FILE lists the id that each has here.")
    elif done.made_ids and not use_file_names:
        print("The cases' ids are keyed hashes, since names can identify patients. --ids FILE lists them.")
    if any(each.cause == OTHER_PATIENT for each in done.left_out):
        print("If the table's patients are right, --correct-patients moves the stored cases to them.")
    if done.other_labels:
        print("`medssl import-labels` corrects labels.")
    if done.reconstructions:
        print("--reconstruction chooses among a path's series for every row, by number or kernel.")
    if any(each.is_whole_scan for each in done.left_out):
        print(
            "Whole scans need their nodules' points. Give a table of them, or import the scans on the app's Import "
            "page, which offers them to readers for marking."
        )
    list_rows("To check", done.remarks)
    list_left_out(done.left_out)


def import_labels(
    folder: Folder,
    table: Annotated[Path, Argument(metavar="TABLE", help="A CSV or xlsx table.")],
    columns: ColumnMap = None,
    labels: LabelMap = None,
    encoding: Encoding = None,
    overrule: Annotated[
        bool, Option("--overrule", help="Also apply labels that the project once had, and people have changed since.")
    ] = False,
) -> None:
    """Add or correct labels, from the columns case_id, label and, optionally, reader."""
    from medssl.workflows.importing import label_import

    project = open_project(folder)
    with table_layout(columns, labels, encoding) as layout:
        done = label_import.import_labels(project, table, layout, overrule=overrule)
    _print_summary(done)
    if done.n_outdated:
        print("If the table is right, --overrule applies those labels too.")
    list_rows("To check", done.remarks)


def import_outcomes(
    folder: Folder,
    table: Annotated[Path, Argument(metavar="TABLE", help="A CSV or xlsx table.")],
    columns: ColumnMap = None,
    diagnoses: Annotated[
        list[str] | None,
        Option(
            "--outcome-map",
            "--label-map",
            metavar="TEXT=OUTCOME",
            help="Which diagnosis is which outcome, as in Adenocarcinoma=malignant. Repeat it.",
        ),
    ] = None,
    encoding: Encoding = None,
    overrule: Annotated[
        bool, Option("--overrule", help="Also apply outcomes that the project has replaced, or has a later one for.")
    ] = False,
) -> None:
    """Add or correct outcomes, from the columns case_id, outcome and, optionally, source and date."""
    from medssl.tables import TableError
    from medssl.workflows.importing.outcomes import outcome_import

    project = open_project(folder)
    with table_layout(columns, diagnoses, encoding) as layout:
        try:
            done = outcome_import.import_outcomes(project, table, layout, overrule=overrule)
        except TableError as error:
            # One diagnosis may fill thousands of rows.
            raise error.by_cause() from None
    _print_summary(done)
    if done.plan.n_outdated:
        print("If the table is right, --overrule applies those outcomes too.")
    list_rows("To check", done.remarks)


def import_columns(
    folder: Folder,
    table: Annotated[Path, Argument(metavar="TABLE", help="A CSV or xlsx table with case_id.")],
    keep: Annotated[list[str] | None, Option(help="The columns to store: age,brock. No other is.")] = None,
    columns: ColumnMap = None,
    encoding: Encoding = None,
    clear_empty: Annotated[
        bool, Option("--clear-empty", help="An empty cell takes the stored value away. By default it leaves it.")
    ] = False,
    skip_unknown: Annotated[
        bool, Option("--skip-unknown", help="Pass over the rows of cases that the project does not have.")
    ] = False,
) -> None:
    """Add or correct the metadata of cases that the project has."""
    from medssl.workflows.importing import column_import

    gc.set_threshold(100_000)
    project = open_project(folder)
    names = [name for each in keep or [] for name in each.split(",")]
    with table_layout(columns, None, encoding) as layout:
        done = column_import.import_columns(
            project, table, layout, keep=names, clear_empty=clear_empty, skip_unknown=skip_unknown
        )
    _print_summary(done)
    list_rows("To check", done.remarks)


def drop_columns(
    folder: Folder,
    columns: Annotated[str, Argument(metavar="COLUMNS", help="The metadata columns to drop: age,brock.")],
    erase: Annotated[
        bool, Option("--erase", help="Also erase the earlier values, which are otherwise kept for reruns.")
    ] = False,
) -> None:
    """Take metadata columns away from every case."""
    from medssl.wording import counted
    from medssl.workflows.importing import column_import

    n_cases = column_import.drop_columns(open_project(folder), columns.split(","), erase=erase)
    print(f"Dropped the values of {counted(n_cases, 'case')}.")
    if erase:
        print("The earlier values are erased too. Backups and saved reports are as they were.")
    else:
        print("The earlier values are kept, so that runs can be repeated. --erase erases them.")


def _print_summary(done: "Imported") -> None:
    print(*done.summary(), sep="\n")
    if done.is_encoding_guessed:
        print("If accented letters came out wrong, import it again with its encoding, as in --encoding cp1250.")

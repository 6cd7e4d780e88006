"""Commands that bring cases and labels in."""

import gc
import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from medssl.cli.shared import Cases, Folder, Scans, TablePath, list_left_out, open_project


def import_cases(
    folder: Folder,
    source: Cases,
    images: Scans = None,
    keep: Annotated[list[str] | None, Option(help="Further columns to store; by default none are.")] = None,
    ids: Annotated[Path | None, Option(metavar="FILE", help="A CSV to write: the id made for each image.")] = None,
    use_file_names: Annotated[
        bool, Option("--use-file-names", help="Take the images' names as ids. Only if they identify nobody.")
    ] = False,
    correct_patients: Annotated[
        bool, Option("--correct-patients", help="Move stored cases to the patient that the table now gives.")
    ] = False,
) -> None:
    """Add the cases of a table, or one case for each image."""
    from rich.console import Console
    from rich.progress import Progress

    from medssl.workflows import importing
    from medssl.workflows.admitting import OTHER_PATIENT
    from medssl.workflows.tables import check_writable, write_table

    # An import keeps a few objects for each case, and the collector would go through them all again and again.
    gc.set_threshold(100_000)
    project = open_project(folder)
    if ids:
        check_writable(ids, Path(source))
    with Progress(console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()) as progress:
        bar = progress.add_task("Importing", total=None)
        done = importing.import_cases(
            project,
            source,
            images=images,
            keep=[name for names in keep or [] for name in names.split(",")],
            use_file_names=use_file_names,
            correct_patients=correct_patients,
            on_progress=lambda count, total: progress.update(bar, completed=count, total=total),
        )
    print(f"Imported {done.n_added:,} cases and {done.n_labels:,} labels.{_already(done.n_present, 'cases')}")
    if done.n_same:
        print(f"{done.n_same:,} of those are there under another id: the same scan and point, or file and image.")
    if done.new_kind:
        print(f"Each case of this project is now a {done.new_kind}.")
    if done.unused:
        print(f"Columns not used: {', '.join(done.unused)}. Patients go in patient_id, and labels in label.")
    if done.n_labels and source.lower().endswith(".npz") and not all(map(str.isdecimal, project.classes)):
        print(f"The file's labels were read as {', '.join(f'{k} = {name}' for k, name in enumerate(project.classes))}.")
    if done.n_without_patient:
        print(
            f"{done.n_without_patient:,} of the new cases have no patient_id, so each counts as a patient of its own."
        )
    if done.n_corrected:
        print(f"Moved {done.n_corrected:,} cases to another patient. Train again: earlier runs used the old grouping.")
    if ids:
        write_table(ids, ["source", "case_id"], done.made_ids)
        print(f"Wrote {len(done.made_ids):,} ids to '{ids}'.")
    elif done.n_same:
        print("--ids FILE lists the id that each has here.")
    elif done.made_ids and not use_file_names:
        print("The cases' ids are keyed hashes, since names can identify patients. --ids FILE lists them.")
    if any(each.cause == OTHER_PATIENT for each in done.left_out):
        print("If the table's patients are right, --correct-patients moves the stored cases to them.")
    list_left_out(done.left_out)


def import_labels(folder: Folder, table: TablePath) -> None:
    """Add labels from the columns case_id, label and, optionally, reader."""
    from medssl.workflows import importing

    done = importing.import_labels(open_project(folder), table)
    print(f"Imported {done.n_labels:,} labels.{_already(done.n_present, 'labels')}")
    if done.n_withdrawn:
        print(f"{done.n_withdrawn:,} labels were passed over, because their cases have been withdrawn.")


def _already(count: int, noun: str) -> str:
    return f" {count:,} {noun} were already there." if count else ""

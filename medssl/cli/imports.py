"""Commands that bring cases and labels in."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from medssl.cli.shared import Folder, Images, TablePath, list_left_out, open_project

if TYPE_CHECKING:
    pass


def import_cases(
    folder: Folder,
    table: TablePath,
    images: Images = None,
    keep: Annotated[list[str] | None, Option(help="Further columns to store; by default none are.")] = None,
) -> None:
    """Add the cases of a table."""
    from medssl.workflows import importing

    columns = [name for names in keep or [] for name in names.split(",")]
    done = importing.import_cases(open_project(folder), table, images=images, keep=columns)
    print(f"Imported {done.n_added:,} cases and {done.n_labels:,} labels.{_already(done.n_present, 'cases')}")
    if done.n_without_patient:
        print(f"{done.n_without_patient:,} of them have no patient_id, so each counts as a patient of its own.")
    list_left_out(done.left_out)


def import_labels(folder: Folder, table: TablePath) -> None:
    """Add labels from the columns case_id, label and, optionally, reader."""
    from medssl.workflows import importing

    done = importing.import_labels(open_project(folder), table)
    print(f"Imported {done.n_labels:,} labels.{_already(done.n_present, 'labels')}")


def _already(count: int, noun: str) -> str:
    return f" {count:,} {noun} were already there." if count else ""

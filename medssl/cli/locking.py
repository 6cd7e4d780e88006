"""The command for the locked test set."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from medssl.cli.shared import ColumnMap, Encoding, Folder, open_project, table_layout
from medssl.errors import MedsslError

if TYPE_CHECKING:
    from medssl.workflows.evaluation.locking import LockedSet


def lock(
    folder: Folder,
    table: Annotated[
        Path | None, Argument(metavar="[TABLE]", help="Lock the patients of this table's case_id or patient_id.")
    ] = None,
    fraction: Annotated[float | None, Option(help="Lock this fraction of the patients, drawn at random.")] = None,
    seed: Annotated[int | None, Option(help="The seed of that draw. By default it is 0.")] = None,
    whole_import: Annotated[int | None, Option("--import", metavar="N", help="Lock this import's patients.")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Say what would be locked, and lock nothing.")] = False,
    columns: ColumnMap = None,
    encoding: Encoding = None,
) -> None:
    """Describe the test set, or lock patients into it. No model sees them, and they can never be unlocked."""
    from medssl.tables import table_bytes
    from medssl.workflows.evaluation import locking

    if sum(each is not None for each in (table, fraction, whole_import)) > 1:
        raise MedsslError("Give only one of a table, --fraction and --import.")
    if seed is not None and fraction is None:
        raise MedsslError("--seed is the seed of a random draw, so it needs --fraction.")
    project = open_project(folder)
    choice: locking.LockChoice
    with table_layout(columns, None, encoding) as layout:
        if table:
            choice = locking.ListedPatients(table_bytes(table), layout)
        elif fraction is not None:
            choice = locking.RandomPatients(fraction, seed or 0)
        elif whole_import is not None:
            choice = locking.WholeImport(whole_import)
        else:
            _describe(locking.describe(project))
            return
        plan = locking.preview(project, choice) if dry_run else locking.lock(project, choice)
    print(*plan.sentences(is_done=not dry_run), sep="\n")


def _describe(found: "LockedSet") -> None:
    from medssl.report.text_tables import text_table

    print(*found.sentences(), sep="\n")
    for header, rows in found.tables().values():
        print(f"\n{text_table(header, rows)}")

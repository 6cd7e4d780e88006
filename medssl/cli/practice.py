"""The command for practice cases."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from medssl.cli.shared import ColumnMap, Encoding, Folder, LabelMap, open_project, table_layout


def practice_cases(
    folder: Folder,
    table: Annotated[Path | None, Argument(metavar="[TABLE]", help="A CSV or xlsx table.")] = None,
    remove: Annotated[
        list[str] | None, Option(metavar="CASE_ID", help="Stop giving this case to readers. Repeat it.")
    ] = None,
    columns: ColumnMap = None,
    labels: LabelMap = None,
    encoding: Encoding = None,
) -> None:
    """List the practice cases, or set some from the columns case_id, reference and, optionally, explanation."""
    from medssl.report.text_tables import text_table
    from medssl.workflows.reading import practice, practice_table

    project = open_project(folder)
    unwanted = [practice.look_up(project, case_id) for case_id in remove or ()]
    if table:
        with table_layout(columns, labels, encoding) as layout:
            print(*practice_table.import_practice_cases(project, table, layout), sep="\n")
    for number in unwanted:
        print(practice.remove(project, number))
    rows = [
        ["retired" if each.retired else str(each.position), each.case_id, each.reference, each.explanation]
        for each in practice.listed(project)
    ]
    print(text_table(["Order", "Case", "Reference", "Explanation"], rows) if rows else "There are no practice cases.")

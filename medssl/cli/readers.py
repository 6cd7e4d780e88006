"""Commands about the readers' work."""

from medssl.cli.shared import Folder, open_project


def progress(folder: Folder) -> None:
    """Print each reader's progress and pace."""
    import pandas as pd

    from medssl.workflows.reading.progress_table import progress_table

    table = progress_table(open_project(folder))
    if table.rows:
        print(pd.DataFrame(table.rows, dtype=object).fillna("").to_string(index=False), end="\n\n")
    print(table.note)

"""The rows of outcomes.csv: each case's outcome, with who imported it and what it replaced."""

from collections import defaultdict
from collections.abc import Sequence

from medssl.store import cases, outcomes
from medssl.store.project import Project
from medssl.workflows.cases.label_table import SEPARATOR
from medssl.workflows.export.reads_table import utc
from medssl.workflows.importing.outcomes.cells import COLUMNS


def outcomes_table(project: Project) -> tuple[Sequence[str], list[list[object]]]:
    """Return the header, and a row for each case whose outcome stands."""
    with project.database.reading() as connection:
        standing = outcomes.current(connection)
        patients = cases.by_case_id(connection, "patient")
        histories = defaultdict(list)
        for row in outcomes.history(connection):
            histories[row.case].append(row)
    rows: list[list[object]] = []
    for number in standing:
        *earlier, last = histories[number]
        replaced = SEPARATOR.join(each.outcome or outcomes.RETRACTED for each in earlier)
        rows.append([last.case_id, last.outcome, last.source, last.date, patients[last.case_id]])
        rows[-1] += [last.actor, utc(last.at), replaced]
    return COLUMNS, rows

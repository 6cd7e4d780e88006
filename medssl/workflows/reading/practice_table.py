"""Setting practice cases from a table. Every row is good and is applied, or none is."""

from dataclasses import replace
from pathlib import Path

from medssl.errors import MedsslError
from medssl.store.database.transactions import Connection
from medssl.store.project import Project
from medssl.store.reading.practice import every
from medssl.tables import Faults, Layout, Row, Table, one_spelling, parse_table, table_bytes
from medssl.workflows.cases.case_names import CaseNames
from medssl.workflows.reading import practice
from medssl.workflows.reading.practice import Reference
from medssl.workflows.sources.listing import printable

COLUMNS = ("case_id", "reference", "explanation")


def import_practice_cases(project: Project, path: Path, layout: Layout | None = None) -> list[str]:
    """Add or change the table's practice cases, leave any others as they are, and return sentences on what was done.

    A table with no column of explanations keeps those that are stored.
    """
    project.require("admin")
    faults = Faults()
    table = _parse(project, table_bytes(path), layout or Layout(), faults)
    if len(table.rows) > practice.MAX_CASES:
        raise MedsslError(
            f"The table has {len(table.rows):,} rows. A project can have {practice.MAX_CASES} practice cases."
        )
    with project.database.writing() as connection:
        saved = practice.save_checked(connection, project, _references(connection, project, table, faults))
    sentences = [saved.sentence(), *table.notes]
    if unused := [printable(name) for name in table.columns if name not in (*COLUMNS, "label")]:
        sentences.append(f"Columns not used: {', '.join(unused)}. Explanations go in explanation.")
    return sentences


def _parse(project: Project, content: bytes, layout: Layout, faults: Faults) -> Table:
    """Read the reference answers as the table's labels, so that they are matched and mapped as labels are."""
    as_headed = parse_table(content, replace(layout, labels={}), Faults(), project.classes)
    as_headed.require("reference")
    columns = layout.columns | {"label": layout.columns.get("reference", "reference")}
    return parse_table(content, replace(layout, columns=columns), faults, project.classes)


def _references(connection: Connection, project: Project, table: Table, faults: Faults) -> list[Reference]:
    """Return one reference for each case, or refuse the table with all its bad rows."""
    names = CaseNames(project, connection)
    stored = {each.case: each.explanation for each in every(connection)}
    found: dict[int, Reference] = {}
    rows: dict[int, Row] = {}

    def read(row: Row) -> None:
        case = names.case_of(row)
        if case.withdrawn_at:
            raise row.error("this case has been withdrawn or removed")
        if not (answer := row.label(project.answers)):
            raise row.error("reference is empty")
        explanation = one_spelling(row.cells.get("explanation", stored.get(case.id, "")))
        if fault := practice.fault_in_explanation(explanation):
            raise row.error(fault)
        given = Reference(case.id, answer, explanation)
        first = rows.setdefault(case.id, row)
        if found.setdefault(case.id, given) != given:
            raise row.error(f"line {first.line} gives this case another reference or explanation. Keep one of them")

    faults.sift(table.rows, read)
    for number, refusal in practice.refusals(connection, found).items():
        faults.add(rows[number].error(f"this case {refusal}"))
    faults.refuse()
    return list(found.values())

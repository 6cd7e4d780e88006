"""Importing a table of labels for cases that the project has. Every row is good and is applied, or none is."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from medssl.errors import MedsslError
from medssl.store import log
from medssl.store.accounts import audit_log, users
from medssl.store.consensus import Consensus
from medssl.store.database.transactions import Connection
from medssl.store.project import Project
from medssl.store.reading import practice
from medssl.tables import GUESSED_ENCODINGS, Faults, Layout, Row, Table, column_name, parse_table, table_bytes
from medssl.workflows.cases import label_table
from medssl.workflows.cases.case_names import CaseNames
from medssl.workflows.importing.label_plan import UNNAMED_READER, GivenLabel, LabelPlan, log_plan, plan_labels
from medssl.workflows.importing.summary import PRACTICE_CASE, ImportedLabels
from medssl.workflows.sources.listing import printable
from medssl.workflows.sources.source import RowNote


def import_labels(
    project: Project, path: Path, layout: Layout | None = None, *, overrule: bool = False
) -> ImportedLabels:
    """Log a table's labels, and pass over the rows that have none.

    A case that was imported with no id may be named by its file, or by its row of a LUNA16 table.

    Args:
        overrule: Also apply the labels that the project once had, and that people have changed since.
    """
    project.require("researcher")
    source = LabelTable(project, path, layout or Layout())
    with project.database.writing() as connection:
        project.check_classes_remain()
        before = log.consensus_of_cases(connection)
        known_readers = users.names_in_log(connection)
        plan = plan_labels(connection, source.labels(connection), before, overrule=overrule)
        log_plan(connection, plan)
        after = log.consensus_of_cases(connection)
        if plan.rulings:
            audit_log.record(connection, project.actor, "corrected labels", f"{len(plan.rulings):,} cases")
    touched = {given.case for given in (*plan.answers, *plan.rulings)} | {event.case for event in plan.retracted}
    had_label = {case for case in touched if case in before and before[case].label}
    disputed_before = {case for case in had_label if before[case].state == "disputed"}
    disputed_after = {case for case in touched if after[case].state == "disputed"}
    return ImportedLabels(
        n_labels=len(plan.answers) + len(plan.rulings),
        n_present=len(plan.present),
        new_readers=sorted({given.reader for given in plan.answers if given.reader} - known_readers),
        n_revised=len(plan.revised),
        n_rulings=len(plan.rulings),
        n_renamed=len({(event.case, event.reader) for event in plan.retracted}),
        n_outdated=len(plan.outdated),
        n_outvoted=sum(given.label != after[given.case].label for given in plan.answers),
        n_relabelled=sum(before[case].label != after[case].label for case in had_label),
        n_disputed=len(disputed_after - disputed_before),
        n_settled=len(disputed_before - disputed_after),
        n_withdrawn=source.n_withdrawn,
        n_practice=len(source.of_practice_cases),
        n_unlabelled_rows=source.n_unlabelled,
        remarks=sorted([*_without_effect(plan, after), *source.of_practice_cases], key=lambda note: note.line or 0),
        unused=_unused_columns(source.table),
        notes=source.table.notes,
        is_encoding_guessed=source.table.is_encoding_guessed,
    )


class LabelTable:
    """This is a table of labels, with its cases and readers matched to the project's.

    Attributes:
        n_withdrawn: The rows whose cases have been withdrawn or removed, once `labels` has been called.
        n_unlabelled: Likewise, the rows with no label.
        of_practice_cases: Likewise, a note on each row that labels a practice case.
    """

    def __init__(self, project: Project, path: Path, layout: Layout) -> None:
        self._project = project
        self._encoding = layout.encoding
        self._faults = Faults()
        self.table = parse_table(table_bytes(path), layout, self._faults, project.classes)
        self.table.require("label")
        _refuse_reading_log(self.table)
        self.n_withdrawn = 0
        self.n_unlabelled = 0
        self.of_practice_cases: list[RowNote] = []

    def labels(self, connection: Connection) -> list[GivenLabel]:
        """Return one label for each case and reader, or refuse the table with all its bad rows."""
        names = CaseNames(self._project, connection)
        readers = _ReaderNames(users.everyone(connection), users.names_in_log(connection), self._encoding)
        practice_cases = practice.numbers(connection)
        found: dict[tuple[int, str | None], GivenLabel] = {}

        def read(row: Row) -> None:
            if not row.optional("label") and not row.label(self._project.answers):
                self.n_unlabelled += 1
                return
            case = names.case_of(row)
            label = row.label(self._project.answers)
            assert label
            if case.withdrawn_at:
                self.n_withdrawn += 1
                return
            if case.id in practice_cases:
                self.of_practice_cases.append(RowNote(row.line, PRACTICE_CASE))
                return
            name = row.optional("reader")
            reader = readers.stored(name) if name and users.folded(name) != UNNAMED_READER else None
            given = GivenLabel(case.id, label, reader, row.line, readers.misread(name) if name else None)
            if (first := found.setdefault((case.id, reader), given)).label != label:
                advice = "Name each reader in a reader column" if not reader else "Keep one of them"
                raise row.error(f"line {first.line} gives this case another label. {advice}")

        # A row may have both a wrong label and an unknown case.
        self._faults.sift(self.table.rows, lambda row: row.label(self._project.answers))
        self._faults.sift(self.table.rows, read)
        self._faults.refuse()
        return _unnamed_beside_named(list(found.values()))


class _ReaderNames:
    """This makes one reader of names that differ only by letter case or spaces, in a table or against the project."""

    def __init__(self, accounts: Collection[str], in_log: Collection[str], encoding: str | None) -> None:
        self._exact = {*accounts, *in_log}
        self._spellings = {users.folded(name): name for name in (*sorted(in_log), *sorted(accounts))}
        self._imported = {users.folded(name): name for name in sorted(in_log) if name not in accounts}
        self._encoding = encoding

    def stored(self, name: str) -> str:
        if name in self._exact:
            return name
        return self._spellings.setdefault(users.folded(name), " ".join(name.split()))

    def misread(self, name: str) -> str | None:
        """Return the name that the log got when this table was imported without its encoding, if it was."""
        if not self._encoding or name.isascii():
            return None
        for guess in GUESSED_ENCODINGS:
            with suppress(UnicodeError):
                garbled = users.folded(name.encode(self._encoding).decode(guess))
                if garbled != users.folded(name) and garbled in self._imported:
                    return self._imported[garbled]
        return None


def _refuse_reading_log(table: Table) -> None:
    if {"event", "action", "undoes"} <= set(table.columns):
        raise MedsslError(
            "The table is an exported reading log, whose rulings and undone answers would count as reads. "
            "Import the exported labels instead."
        )


def _unused_columns(table: Table) -> tuple[str, ...]:
    """The columns of medssl's own export go without saying, and a table with no ids is read for its points."""
    expected = ("reader", *map(column_name, label_table.COLUMNS))
    return tuple(printable(name) for name in table.columns if table.has_ids and name not in expected)


def _unnamed_beside_named(labels: list[GivenLabel]) -> list[GivenLabel]:
    """Where a table has several answers to a case, the one without a name is one more answer, and no ruling."""
    named = {given.case for given in labels if given.reader}
    return [
        given if given.reader or given.case not in named else replace(given, reader=UNNAMED_READER) for given in labels
    ]


def _without_effect(plan: LabelPlan, after: dict[int, Consensus]) -> list[RowNote]:
    """List the corrections that do not give their case its label."""
    remarks = [
        RowNote(given.line, f"this reader's answer is corrected, but the case's label is {after[given.case].label!r}")
        for given in plan.revised
        if given.label != after[given.case].label
    ]
    for given in plan.outdated:
        standing = after[given.case]
        stored = standing.answers.get(given.reader) if given.reader else standing.label
        change = f"changed to {stored!r}" if stored else "undone"
        cause = f"not applied, since the project had this {'answer' if given.reader else 'label'}, and it was {change}"
        remarks.append(RowNote(given.line, cause))
    return remarks

"""Importing a table of labels for cases that the project has. Every row is good and is applied, or none is."""

from collections.abc import Collection
from contextlib import suppress
from functools import partial
from pathlib import Path

from medssl.errors import MedsslError
from medssl.store.accounts import audit_log, users
from medssl.store.bulk.staged_log import staged_log
from medssl.store.bulk.staging import persist, staged
from medssl.store.database.transactions import Connection
from medssl.store.project import Project
from medssl.store.reading import practice
from medssl.tables import (
    GUESSED_ENCODINGS,
    KEY,
    Faults,
    Layout,
    Row,
    Table,
    TableError,
    column_name,
    once_for_each,
    parse_table,
    table_bytes,
)
from medssl.workflows.cases import label_table
from medssl.workflows.cases.case_names import CaseNames
from medssl.workflows.importing.given_labels import GivenLabels, Reader
from medssl.workflows.importing.label_plan import UNNAMED_READER, Authority
from medssl.workflows.importing.label_staging import StagedLabels
from medssl.workflows.importing.summary import PRACTICE_CASE, ImportedLabels
from medssl.workflows.sources.listing import printable
from medssl.workflows.sources.source import RowNote


class UnwantedRulingError(MedsslError):
    """A label would overrule a reader, and the importer has not agreed to that. Nothing was added."""


def import_labels(
    project: Project, path: Path, layout: Layout | None = None, *, overrule: bool = False, may_rule: bool = True
) -> ImportedLabels:
    """Log a table's labels, and pass over the rows that have none. Answers that are given meanwhile come before them.

    A case that was imported with no id may be named by its file, or by its row of a LUNA16 table.

    Args:
        overrule: Also apply the labels that the project once had, and that people have changed since.
        may_rule: If not, refuse the table where a label that names no reader would be logged as a ruling.
    """
    project.require("researcher")
    source = LabelTable(project, path, layout or Layout())
    return persist(partial(_apply, project, source, "overrule" if overrule else "correct", may_rule=may_rule))


def _apply(project: Project, source: "LabelTable", authority: Authority, *, may_rule: bool) -> ImportedLabels:
    with staged(project) as stage, staged_log(stage) as new_events:
        known_readers = project.database.read(users.names_in_log)
        labels = StagedLabels(project, new_events, project.database.read(source.labels), authority)
        with stage.publishing() as connection:
            project.check_classes_remain()
            tally = labels.publish(connection)
            if n_rulings := tally.counts["n_rulings"]:
                if not may_rule:
                    raise UnwantedRulingError("The table would overrule a reader's answer. Nothing was added.")
                audit_log.record(connection, project.actor, "corrected labels", f"{n_rulings:,} cases")
    return ImportedLabels(
        **tally.as_fields(),
        new_readers=sorted(tally.readers.keys() - known_readers),
        n_withdrawn=source.n_withdrawn,
        n_practice=len(source.of_practice_cases),
        n_unlabelled_rows=source.n_unlabelled,
        remarks=sorted([*tally.remarks, *source.of_practice_cases], key=lambda note: note.line or 0),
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

    def labels(self, connection: Connection) -> GivenLabels:
        """Return one label for each case and reader, or refuse the table with all its bad rows."""
        names = _ReaderNames(users.everyone(connection), users.names_in_log(connection), self._encoding)
        practice_cases = practice.numbers(connection)
        label_of = once_for_each("label", lambda row: row.label(self._project.answers))
        case_of = once_for_each(KEY, CaseNames(self._project, connection).case_of)
        reader_of = once_for_each("reader", names.of)
        found = GivenLabels()
        self.n_withdrawn = 0
        self.n_unlabelled = 0
        self.of_practice_cases = []

        def read(row: Row) -> None:
            try:
                label = label_of(row)
            except TableError as error:
                # The row may have an unknown case too.
                self._faults.add(error)
                case_of(row)
                return
            if not label:
                self.n_unlabelled += 1
            elif (case := case_of(row)).withdrawn_at:
                self.n_withdrawn += 1
            elif case.id in practice_cases:
                self.of_practice_cases.append(RowNote(row.line, PRACTICE_CASE))
            else:
                found.add(row.line, case.id, case.case_id, label, reader_of(row))

        self._faults.sift(self.table.rows, read)
        for first, other in found.settle():
            advice = "Name each reader in a reader column" if not other.reader else "Keep one of them"
            self._faults.add(Row(other.line, {}).error(f"line {first.line} gives this case another label. {advice}"))
        self._faults.refuse()
        return found


class _ReaderNames:
    """This makes one reader of names that differ only by letter case or spaces, in a table or against the project."""

    def __init__(self, accounts: Collection[str], in_log: Collection[str], encoding: str | None) -> None:
        self._exact = {*accounts, *in_log}
        self._spellings = {users.folded(name): name for name in (*sorted(in_log), *sorted(accounts))}
        self._imported = {users.folded(name): name for name in sorted(in_log) if name not in accounts}
        self._encoding = encoding

    def of(self, row: Row) -> Reader:
        """Return the reader that a row names."""
        if not (name := row.optional("reader")):
            return Reader()
        return Reader(None if users.folded(name) == UNNAMED_READER else self._stored(name), self._misread(name))

    def _stored(self, name: str) -> str:
        if name in self._exact:
            return name
        return self._spellings.setdefault(users.folded(name), " ".join(name.split()))

    def _misread(self, name: str) -> str | None:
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

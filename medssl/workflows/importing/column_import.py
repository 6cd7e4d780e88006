"""Adding, correcting and dropping the metadata of cases that the project has. All of a table is applied, or none."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from medssl.errors import MedsslError
from medssl.store import erasure
from medssl.store.accounts import audit_log
from medssl.store.bulk.staging import persist, staged
from medssl.store.database.transactions import Connection
from medssl.store.metadata import history
from medssl.store.project import Project
from medssl.tables import KEY, Faults, Layout, Row, TableError, column_name, parse_table, table_bytes, to_number
from medssl.wording import counted, first_few
from medssl.workflows.cases.case_names import CaseNames
from medssl.workflows.importing.metadata import NEVER_KEPT, is_number, refuse_identifiers
from medssl.workflows.importing.summary import Imported
from medssl.workflows.sources.listing import printable
from medssl.workflows.sources.source import RowNote

MAX_COLUMNS = 200
# A table may name a case by its file, so its ids are never stored either.
IDENTIFIERS = (KEY, *NEVER_KEPT)


@dataclass(frozen=True)
class ColumnChange:
    """What a table does to one column.

    Attributes:
        values: The new value of each case that gets one, by its number. None takes the value away.
        n_corrected, n_cleared: Of those, the cases that had another value, and those that are left with none.
        n_without: The cases in use that have no value afterwards.
        first_text: The first line that holds no number, where most lines hold one.
    """

    name: str
    values: dict[int, str | float | None]
    is_numeric: bool
    n_corrected: int
    n_cleared: int
    n_without: int
    first_text: int | None

    def describe(self) -> str:
        """Say what changes, and give no value."""
        n_new = len(self.values) - self.n_corrected - self.n_cleared
        counts = ((n_new, "new"), (self.n_corrected, "corrected"), (self.n_cleared, "cleared"))
        changes = ", ".join(f"{count:,} {verb}" for count, verb in counts if count) or "no change"
        gaps = f" That leaves {counted(self.n_without, 'case')} without a value." if self.n_without else ""
        cause = f" It counts as text, because line {self.first_text} holds no number." if self.first_text else ""
        return f"{printable(self.name)} ({'numbers' if self.is_numeric else 'text'}): {changes}.{gaps}{cause}"


@dataclass(frozen=True, kw_only=True)
class ImportedColumns(Imported):
    """This says what a table of metadata changed, or would change. `n_added` counts the cases concerned.

    Attributes:
        n_rows: The rows of cases in use.
        n_withdrawn: The rows whose cases have been withdrawn or removed.
        unusable: In a preview, why each column that cannot be stored cannot be.
    """

    changes: Sequence[ColumnChange]
    n_rows: int
    n_withdrawn: int
    unusable: Sequence[str] = ()

    def details(self) -> list[str]:
        """Return the summary without its headline, which holds for a preview too."""
        return self.summary()[1:]

    def _sentences(self) -> list[str]:
        headline = f"Changed the metadata of {counted(self.n_added, 'case')}."
        sentences = [headline if self.n_added else "Nothing changed: the table has no new value."]
        sentences += [*(each.describe() for each in self.changes), *self.unusable]
        if self.n_withdrawn:
            sentences.append(f"Rows passed over because their cases were withdrawn or removed: {self.n_withdrawn:,}.")
        if self.unused:
            sentences.append(f"Columns that were not stored: {first_few(self.unused)}.")
        return sentences


def import_columns(
    project: Project,
    path: Path,
    layout: Layout | None = None,
    *,
    keep: Sequence[str],
    clear_empty: bool = False,
    skip_unknown: bool = False,
) -> ImportedColumns:
    """Store the columns in `keep` with the cases that the table names.

    Args:
        clear_empty: An empty cell takes the stored value away. Otherwise it leaves that as it is.
        skip_unknown: Pass over the rows of cases that the project does not have, and do not refuse the table.
    """
    project.require("researcher")
    source = _ColumnTable(project, path, layout or Layout(), clear_empty=clear_empty, skip_unknown=skip_unknown)
    if not (names := _names(keep)):
        raise MedsslError(f"Name the columns to store. The table has {first_few(source.offered, 20) or 'none'}.")
    source.table.require(*names)
    refuse_identifiers(names, IDENTIFIERS)
    changes = persist(partial(_store_columns, project, source, names))
    return source.result(changes, unused=tuple(printable(name) for name in source.offered if name not in names))


def preview_columns(project: Project, path: Path, layout: Layout | None = None) -> ImportedColumns:
    """Return what each of a table's columns would change, and store nothing. Unknown cases are listed as remarks."""
    project.require("researcher")
    source = _ColumnTable(project, path, layout or Layout(), clear_empty=False, skip_unknown=True)
    if len(source.offered) > MAX_COLUMNS:
        raise MedsslError(f"The table has over {MAX_COLUMNS} columns. Leave out those that you will not store.")
    project.database.read(source.match)
    source.faults.refuse()
    changes = []
    unusable = []
    for name in source.offered:
        faults = Faults()
        change = source.change_of(name, faults)
        try:
            faults.refuse()
        except TableError as error:
            lines = first_few([fault.line for fault in error.faults])
            unusable.append(f"{printable(name)} cannot be stored (line {lines}): {error.faults[0].cause}.")
        else:
            changes.append(change)
    return source.result(changes, unusable=unusable)


def drop_columns(project: Project, columns: Sequence[str], *, erase: bool = False) -> int:
    """Take columns away from every case, and return how many cases had any.

    Args:
        erase: Also take them out of the earlier versions, so that a run that used them can no longer be repeated.
    """
    project.require("researcher")
    if not (names := _names(columns)):
        raise MedsslError("Name the columns to drop.")
    n_changed = persist(partial(_drop_columns, project, names, erase=erase))
    if erase:
        erasure.scrub_database(project)
    return n_changed


def _store_columns(project: Project, source: "_ColumnTable", names: Sequence[str]) -> list[ColumnChange]:
    with staged(project) as stage:
        project.database.read(source.match)
        changes = [source.change_of(name, source.faults) for name in names]
        source.faults.refuse()
        after = _changed(source.stored, changes)
        if len({name for values in (source.stored | after).values() for name in values}) > MAX_COLUMNS:
            raise MedsslError(f"A project holds up to {MAX_COLUMNS} metadata columns. Drop some, or store fewer.")
        history.change(stage, source.stored, after)
        with stage.publishing() as connection:
            if after:
                detail = f"{first_few([each.name for each in changes if each.values])}: {counted(len(after), 'case')}"
                audit_log.record(connection, project.actor, "changed metadata", detail)
    return changes


def _drop_columns(project: Project, names: Sequence[str], *, erase: bool) -> int:
    with staged(project) as stage:
        before = project.database.read(history.present)
        known = {name for values in before.values() for name in values}
        # A column that was dropped earlier can still be erased.
        earlier = project.database.read(history.changed_since, 0, max(before, default=0))
        if unknown := [name for name in names if name not in known and name not in earlier]:
            others = first_few(sorted(known), 20) or "none"
            raise MedsslError(f"No case has the column {first_few(unknown)}. The project has {others}.")
        after = {
            number: {name: value for name, value in values.items() if name not in names}
            for number, values in before.items()
            if not values.keys().isdisjoint(names)
        }
        history.change(stage, before, after)
        with stage.publishing() as connection:
            if erase:
                history.forget(connection, names)
            if after or erase:
                action = f"{'erased' if erase else 'dropped'} metadata"
                audit_log.record(connection, project.actor, action, first_few(names))
    return len(after)


class _ColumnTable:
    """This is a table of metadata, with its rows matched to the project's cases once `match` has been called."""

    def __init__(self, project: Project, path: Path, layout: Layout, *, clear_empty: bool, skip_unknown: bool) -> None:
        self._project = project
        self._clear_empty = clear_empty
        self._skip_unknown = skip_unknown
        self.faults = Faults()
        self.table = parse_table(table_bytes(path), layout, self.faults, project.classes)
        self.offered = [name for name in self.table.columns if name not in IDENTIFIERS]
        self.stored: dict[int, history.Values] = {}
        self._rows: list[tuple[int, Row]] = []
        self._remarks: list[RowNote] = []
        self._n_withdrawn = 0

    def match(self, connection: Connection) -> None:
        """Find each row's case, and read what the cases have now."""
        names = CaseNames(self._project, connection)
        self.stored = history.present(connection)
        self._rows = []
        self._remarks = []
        self._n_withdrawn = 0
        first_lines: dict[int, int] = {}
        for row in self.table.rows:
            try:
                case = names.case_of(row)
            except TableError as error:
                if self._skip_unknown:
                    self._remarks.append(RowNote(row.line, f"not stored: {error.faults[0].cause}"))
                else:
                    self.faults.add(error)
                continue
            if case.withdrawn_at:
                self._n_withdrawn += 1
                continue
            if (first := first_lines.setdefault(case.id, row.line)) != row.line:
                self._remarks.append(RowNote(row.line, f"line {first} is this case too"))
            self._rows.append((case.id, row))

    def change_of(self, name: str, faults: Faults) -> ColumnChange:
        """Work out what one column would change, and add its bad cells to `faults`."""
        stored = {number: values[name] for number, values in self.stored.items() if name in values}
        has_numbers = bool(stored) and not any(isinstance(value, str) for value in stored.values())
        cells = self._cells(name, faults, only_numbers=has_numbers)
        texts = {number: text for number, (_, text) in cells.items() if text or self._clear_empty}
        # The whole column decides, so that correcting its last stray word makes numbers of the rest.
        whole = stored | texts
        words = {text for text in set(whole.values()) if isinstance(text, str)}
        is_numeric = has_numbers or all(map(is_number, words))
        numbers: dict[object, float | None] = {text: to_number(text) for text in words} if is_numeric else {}
        new = {number: numbers.get(value, value) for number, value in whole.items()}
        values = {number: value for number, value in new.items() if value != stored.get(number)}
        n_cleared = sum(value is None for value in values.values())
        odd_lines = [] if is_numeric else [line for line, text in cells.values() if text and not is_number(text)]
        return ColumnChange(
            name,
            values,
            is_numeric,
            n_corrected=len(values.keys() & stored.keys()) - n_cleared,
            n_cleared=n_cleared,
            n_without=len(self.stored) - sum(value is not None for value in new.values()),
            first_text=odd_lines[0] if 0 < len(odd_lines) < len(texts) / 2 else None,
        )

    def result(
        self, changes: Sequence[ColumnChange], unused: tuple[str, ...] = (), unusable: Sequence[str] = ()
    ) -> ImportedColumns:
        """Return the summary of these changes."""
        return ImportedColumns(
            changes=changes,
            n_rows=len(self._rows),
            n_added=len({number for each in changes for number in each.values}),
            n_withdrawn=self._n_withdrawn,
            unusable=unusable,
            remarks=self._remarks,
            unused=unused,
            notes=self.table.notes,
            is_encoding_guessed=self.table.is_encoding_guessed,
        )

    def _cells(self, name: str, faults: Faults, *, only_numbers: bool) -> dict[int, tuple[int, str | None]]:
        """Return each case's line and text. A case may have several rows if they agree."""
        cells: dict[int, tuple[int, str | None]] = {}
        for number, row in self._rows:
            try:
                text = row.optional(name)
                line, first = cells.setdefault(number, (row.line, text))
                if first != text:
                    raise row.error(f"line {line} is this case too, with another {name}. Keep one of them")
                if only_numbers and text and to_number(text) is None:
                    raise row.error(f"the project's {name} holds numbers. Write this one as 0.7 or 0,7, with no unit")
            except TableError as error:
                faults.add(error)
        return cells


def _names(columns: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(filter(None, map(column_name, columns))))


def _changed(stored: dict[int, history.Values], changes: Sequence[ColumnChange]) -> dict[int, history.Values]:
    """Return the whole metadata of each case that the changes concern."""
    after = {number: dict(stored[number]) for number in {number for each in changes for number in each.values}}
    for change in changes:
        for number, value in change.values.items():
            if value is None:
                del after[number][change.name]
            else:
                after[number][change.name] = value
    return after

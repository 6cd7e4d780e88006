"""A table of outcomes, with its rows matched to the project's cases."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cache
from pathlib import Path

from medssl.store.database.transactions import Connection
from medssl.store.outcomes import RETRACTED, Outcome, benign_and_malignant
from medssl.store.project import Project
from medssl.store.reading import practice
from medssl.tables import KEY, Faults, Layout, Row, TableError, column_name, parse_table, table_bytes
from medssl.tables.dates import DateColumn
from medssl.workflows.cases.case_names import CaseNames
from medssl.workflows.importing.outcomes.cells import (
    COLUMNS,
    HISTOLOGY,
    Diagnoses,
    is_not_known,
    source_named,
    what_is_allowed,
)
from medssl.workflows.sources.listing import printable
from medssl.workflows.sources.source import RowNote


@dataclass(frozen=True)
class GivenOutcome:
    """What a line of the table says of the case with this number. An `outcome` of None takes the case's back."""

    case: int
    line: int
    outcome: Outcome | None


@dataclass
class MatchedOutcomes:
    """One outcome for each case of the study that the table gives one, and what became of the other rows.

    Attributes:
        n_repeated: The rows whose case has its outcome from another row.
    """

    given: list[GivenOutcome] = field(default_factory=list)
    remarks: list[RowNote] = field(default_factory=list)
    n_withdrawn: int = 0
    n_practice: int = 0
    n_not_known: int = 0
    n_repeated: int = 0


class OutcomeTable:
    """This reads a table's cells at once, so that only the matching of its cases needs a transaction."""

    def __init__(self, project: Project, path: Path, layout: Layout) -> None:
        self._project = project
        self._faults = Faults()
        diagnoses = Diagnoses(project.classes, layout.labels)
        self.table = parse_table(table_bytes(path), replace(layout, labels={}), self._faults, project.classes)
        self.table.require(KEY, "outcome")
        dates = DateColumn(self.table.rows, "date")
        source_of = cache(source_named)
        # By line. A row that takes an outcome back has None, and a row with no outcome is left out.
        self._stated: dict[int, Outcome | None] = {}
        self._not_known: set[int] = set()

        def read(row: Row) -> None:
            if (name := diagnoses.of(row)) is None:
                self._not_known.add(row.line)
            elif name == RETRACTED and name not in project.classes:
                self._stated[row.line] = None
            else:
                day = None if is_not_known(row.cells.get("date", "")) else dates.of(row)
                self._stated[row.line] = Outcome(name, source_of(row.cells.get("source", "")), day)

        self._faults.sift(self.table.rows, read)

    @property
    def unused(self) -> tuple[str, ...]:
        """Return the columns that are not read. Those of medssl's own export go without saying."""
        return tuple(printable(name) for name in self.table.columns if name not in map(column_name, COLUMNS))

    def matched(self, connection: Connection) -> MatchedOutcomes:
        """Return the outcomes, or refuse the table with all its bad rows."""
        names = CaseNames(self._project, connection)
        practice_cases = practice.numbers(connection)
        found = MatchedOutcomes(n_not_known=len(self._not_known))
        by_case = defaultdict(list)

        def match(row: Row) -> None:
            case = names.case_of(row)
            if case.withdrawn_at:
                found.n_withdrawn += 1
            elif case.id in practice_cases:
                found.n_practice += 1
                found.remarks.append(RowNote(row.line, "not imported, since this is a practice case"))
            elif row.line in self._stated:
                by_case[case.id].append(GivenOutcome(case.id, row.line, self._stated[row.line]))

        self._faults.sift((row for row in self.table.rows if row.line not in self._not_known), match)
        for rows in by_case.values():
            found.given.append(rows[0] if len(rows) == 1 else self._one_of(rows, found.remarks))
            found.n_repeated += len(rows) - 1
        self._refuse_bad_rows()
        return found

    def _refuse_bad_rows(self) -> None:
        try:
            self._faults.refuse()
        except TableError as error:
            if error.remedy != "outcomes":
                raise
            allowed = what_is_allowed(self._project.classes)
            headline = f"Nothing is imported until each diagnosis is mapped to an outcome. {allowed}"
            raise TableError(headline, faults=error.faults, remedy=error.remedy) from None

    def _one_of(self, rows: Sequence[GivenOutcome], remarks: list[RowNote]) -> GivenOutcome:
        """Of a case's rows, a malignant one outweighs the benign ones dated before it. The others must agree."""
        benign, malignant = benign_and_malignant(self._project.classes)
        proof = max((row for row in rows if _name(row) == malignant), key=_day, default=None)
        standing = []
        for row in rows:
            if proof and _name(row) == benign and date.min < _day(row) < _day(proof):
                remarks.append(RowNote(row.line, f"not imported, since a later row finds this case {malignant}"))
            else:
                standing.append(row)
        for row in standing:
            if _name(row) != _name(standing[0]):
                cause = f"line {standing[0].line} gives this case another outcome. Keep one of them"
                self._faults.add(Row(row.line, {}).error(cause))
        return max(standing, key=lambda row: (bool(row.outcome and row.outcome.source == HISTOLOGY), _day(row)))


def _name(row: GivenOutcome) -> str | None:
    return row.outcome.outcome if row.outcome else None


def _day(row: GivenOutcome) -> date:
    return (row.outcome and row.outcome.date) or date.min

"""The columns and embeddings that a run's model reads beside the image, from the project or from a table."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np

from medssl.errors import MedsslError
from medssl.learning.settings import RunSettings
from medssl.learning.tabular.encoding import ColumnCode
from medssl.learning.tabular.fusion import Fusion
from medssl.learning.tabular.inputs import SideInputs, Value
from medssl.learning.tabular.leaks import check_columns, refuse_if_answer
from medssl.stats.pool import UNLABELLED
from medssl.store import cases, outcomes
from medssl.store.cases import Case
from medssl.store.folder import embeddings
from medssl.store.folder.embeddings import StoredEmbeddings
from medssl.store.project import Project
from medssl.tables import KEY, Row, Table, one_spelling, read_each
from medssl.workflows.cases.missing_column import missing_column
from medssl.workflows.runs.inputs.embedding_files import EmbeddingFile
from medssl.workflows.runs.snapshot import Snapshot


def add_embeddings(project: Project, file: Path | IO[bytes]) -> str:
    """Copy the embeddings of the project's cases into it, and return the name that a run's settings take.

    Rows of other ids are not kept, since no withdrawal could find them. The project's own copy, which a report's
    command names, is used as it is.
    """
    project.require("researcher")
    if isinstance(file, Path) and file.is_file() and file.resolve() == _own_copy(project, file.stem):
        return file.stem
    given = EmbeddingFile.read(file)
    with project.database.reading() as connection:
        needed = cases.in_study(connection)
        known = [case for case in cases.in_use(connection) if case.case_id in given.rows]
    if n_missing := sum(case.case_id not in given.rows for case in needed):
        n_unknown = len(given.rows) - len(known)
        hint = f" {n_unknown:,} of its ids match no case: spell them as they were imported." if n_unknown else ""
        raise MedsslError(
            f"The file has no embedding for {n_missing:,} of the {len(needed):,} cases, and a run needs one for "
            f"each, labelled or not.{hint}"
        )
    numbers = np.array([case.id for case in known], np.int64)
    return embeddings.store(project, numbers, given.of([case.case_id for case in known]))


def _own_copy(project: Project, name: str) -> Path:
    return (project.folder / embeddings.file_of(name)).resolve()


def stored_embeddings(project: Project) -> list[StoredEmbeddings]:
    """Return the embeddings in the project. Pages offer only these, so a visitor cannot name a path on the server."""
    project.require("researcher")
    return embeddings.listed(project)


def of_cases(project: Project, settings: RunSettings, chosen: Sequence[Case]) -> SideInputs:
    """Return what a run with these settings reads of some of the project's cases."""
    project.require("researcher")
    columns = {name: [case.kept.get(name) for case in chosen] for name in settings.features}
    numbers = [case.id for case in chosen]
    vectors = embeddings.read(project, settings.embeddings, numbers) if settings.embeddings else None
    return SideInputs(len(chosen), columns, vectors)


def for_training(project: Project, settings: RunSettings, snapshot: Snapshot) -> SideInputs:
    """Return the inputs of a run's cases, or refuse those that it cannot learn from."""
    if not (inputs := of_cases(project, settings, snapshot.cases)):
        return inputs
    if unknown := [name for name in settings.features if name not in snapshot.column_names]:
        raise missing_column(unknown[0], snapshot.column_names)
    check_columns(inputs, snapshot.pool)
    _refuse_outcomes_in_disguise(project, inputs, snapshot)
    if inputs.embeddings is not None and (n_missing := np.isnan(inputs.embeddings[:, 0]).sum()):
        raise MedsslError(
            f"The embeddings lack {n_missing:,} of the {inputs.n_cases:,} cases, which came after them. "
            "Start a run with a file that has every case."
        )
    return inputs


def _refuse_outcomes_in_disguise(project: Project, inputs: SideInputs, snapshot: Snapshot) -> None:
    """A run on reads is evaluated against the outcomes too, so it must not read them either."""
    last = snapshot.position.last_outcome
    known = {case: each.outcome for case, each in project.database.read(outcomes.current, last).items()}
    numbers: dict[str | None, int] = {name: k for k, name in enumerate(sorted(set(known.values())))}
    answers = np.array([numbers.get(known.get(case.id), UNLABELLED) for case in snapshot.cases])
    for name, values in inputs.columns.items():
        refuse_if_answer(name, values, answers, "outcome")


@dataclass(frozen=True)
class TableInputs:
    """Gives what a model reads of new cases: the columns of their table, and the embeddings of a file."""

    codes: Sequence[ColumnCode]
    embeddings: EmbeddingFile | None

    @classmethod
    def of(cls, fusion: Fusion | None, table: Table, path: Path | None) -> "TableInputs":
        """Refuse a table or a file that does not suit the model, before any image is read."""
        codes = fusion.codes if fusion else []
        if missing := [code.name for code in codes if code.name not in table.columns]:
            raise MedsslError(
                f"The model reads {', '.join(missing)} beside the image, so the cases need a table with such columns. "
                "Leave a cell empty where its value is not known."
            )
        if bool(path) != bool(fusion and fusion.reads_embeddings):
            raise MedsslError(
                "The model reads no embeddings. Leave out --embeddings."
                if path
                else "The model reads embeddings beside the image. Give those of these cases with --embeddings."
            )
        file = EmbeddingFile.read(path) if path else None
        if file and not any(one_spelling(row.cells[KEY]) in file.rows for row in table.rows):
            raise MedsslError("No id in the file of embeddings is a case_id of these cases.")
        inputs = cls(codes, file)
        read_each(table.rows, inputs._values)
        return inputs

    def of_rows(self, rows: Sequence[Row]) -> SideInputs:
        """Return the inputs of some of the table's rows."""
        cells = [self._values(row) for row in rows]
        columns = {code.name: [each[place] for each in cells] for place, code in enumerate(self.codes)}
        vectors = self.embeddings.of([row.text(KEY) for row in rows]) if self.embeddings else None
        return SideInputs(len(rows), columns, vectors)

    def _values(self, row: Row) -> list[Value]:
        return [
            row.number(code.name) if code.levels is None and row.optional(code.name) else row.optional(code.name)
            for code in self.codes
        ]

"""An import's cases on their way into the tables. They wait in a file, so that many take no more memory than few."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

import sqlalchemy as sa

from medssl.store import cases, log
from medssl.store.bulk.staging import StagedChange
from medssl.store.database.dialects import PlainRow
from medssl.store.database.transactions import now
from medssl.store.schema import bookmarks, imports, queue
from medssl.store.schema import cases as cases_table

_FIELDS = tuple(cases.NewCase.__annotations__)
_JSON_FIELDS = {column.name for column in cases_table.c if isinstance(column.type, sa.JSON)}
_LAST_IMPORT = sa.select(sa.func.coalesce(sa.func.max(imports.c.id), 0))


class NewCases:
    """This holds the cases of one import, which are numbered in the order that they are added.

    Attributes:
        numbers: The number that each will have, by its case id.
    """

    def __init__(self, file: IO[str], last_number: int) -> None:
        self._file = file
        self._last_before = last_number
        self._import_id = 0
        self.numbers: dict[str, int] = {}

    def add(self, case: cases.NewCase) -> None:
        """Take one more case."""
        self.numbers[case.case_id] = self._last_before + len(self.numbers) + 1
        values = [json.dumps(value) if name in _JSON_FIELDS else value for name, value in vars(case).items()]
        self._file.write(f"{json.dumps(values)}\n")

    def stage(self, stage: StagedChange, kind: str, labels: Mapping[int, str]) -> None:
        """Stage the cases, each at a random place in the reading queue.

        Args:
            labels: By number, the one answer that some of them come with. The caller logs those.
        """
        if not self.numbers:
            return
        self._import_id = stage.database.read(lambda connection: connection.execute(_LAST_IMPORT).scalar_one()) + 1
        stage.insert(imports, ("id", "at", "kind"), [(self._import_id, now().isoformat(" "), kind)])
        self._file.seek(0)
        numbered = zip(self.numbers.values(), self._file, strict=True)
        rows = ((number, self._import_id, *json.loads(line)) for number, line in numbered)
        stage.insert(cases_table, ("id", "import_id", *_FIELDS), rows)
        stage.insert(queue, ("case", "place", "second_read_draw", "n_answers", "state", "label"), self._queued(labels))

    def publish(self, connection: sa.Connection) -> None:
        """Record the import's moment, which the design of the study goes by."""
        if not self.numbers:
            return
        moment = imports.update().filter_by(id=self._import_id)
        connection.execute(moment.values(at=now(), after_event=log.last_number(connection)))
        # Some of the new places are behind the readers.
        connection.execute(bookmarks.delete())

    def _queued(self, labels: Mapping[int, str]) -> Iterator[PlainRow]:
        draws = cases.queue_generator.random((len(self.numbers), 2))
        for number, draw in zip(self.numbers.values(), draws, strict=True):
            summary = (1, "labelled", labels[number]) if number in labels else (0, "unread", None)
            yield number, *draw.tolist(), *summary


@contextmanager
def new_cases(folder: Path, last_number: int) -> Iterator[NewCases]:
    """Yield an empty `NewCases` for the project in this folder. Its file has no name, so nothing is ever left of it."""
    with TemporaryFile("w+", encoding="ascii", dir=folder) as file:
        yield NewCases(file, last_number)

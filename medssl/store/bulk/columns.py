"""The study's cases, diameters and answers, each as a few long columns."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from medssl.store.consensus import ANSWERS
from medssl.store.locking.locks import LOCKED
from medssl.store.log import COUNTS
from medssl.store.schema import cases, events, measurements, queue


@dataclass(frozen=True)
class CaseColumns:
    """The cases in the study, in order.

    Attributes:
        labels: The readers' consensus, or None.
    """

    numbers: Sequence[int]
    patients: Sequence[str]
    labels: Sequence[str | None]
    metadata: Sequence[dict[str, Any]]


@dataclass(frozen=True)
class AnswerColumns:
    """The answers that stand, oldest first, so a reader's last one to a case is their present one."""

    cases: Sequence[int]
    readers: Sequence[str]
    labels: Sequence[str]


def study_cases(connection: sa.Connection, *, locked: bool = False) -> CaseColumns:
    """Return either the locked cases or the others, of those in the study, which have a row in the queue."""
    query = sa.select(cases.c.id, cases.c.patient, queue.c.label, sa.cast(cases.c.kept, sa.Text))
    query = query.where(cases.c.id.in_(LOCKED) if locked else cases.c.id.not_in(LOCKED))
    numbers, patients, labels, texts = _columns(connection, query.join_from(cases, queue).order_by(cases.c.id))
    # One document is parsed several times as fast as a document for each case.
    return CaseColumns(numbers, patients, labels, json.loads(f"[{','.join(texts)}]"))


def answers(connection: sa.Connection) -> AnswerColumns:
    """Return the answers that count and were not retracted, even those to cases that have since left the study."""
    undone = sa.select(events.c.undoes).where(events.c.undoes.is_not(None))
    stands = events.c.action.in_(ANSWERS) & COUNTS & events.c.label.is_not(None) & events.c.id.not_in(undone)
    query = sa.select(*events.c["case", "reader", "label"]).where(stands).order_by(events.c.id)
    return AnswerColumns(*_columns(connection, query))


def measured(connection: sa.Connection, figure: str) -> dict[int, float | None]:
    """Return one figure of every measured case, by the case's number."""
    query = sa.select(measurements.c.case, measurements.c.figures[figure].as_float())
    return dict(zip(*_columns(connection, query), strict=True))


def _columns(connection: sa.Connection, query: sa.Select) -> list[list[Any]]:
    # The driver's tuples are what is wanted, and wrapping each in a row would double the time.
    with connection.execute(query) as result:
        rows = result.cursor.fetchall()
    return [[row[place] for row in rows] for place in range(len(query.selected_columns))]

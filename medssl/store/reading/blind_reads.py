"""The answers that readers gave without knowing one another's, which are what agreement is measured on."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

import sqlalchemy as sa

from medssl.store.log import IS_ANSWER, NAMES, NOT_RETRACTED
from medssl.store.schema import cases, events, queue, second_reads


class Read(NamedTuple):
    """One reader's answer to a case, with their answers to the reading form."""

    reader: str
    label: str
    form: dict[str, Any] | None


@dataclass(frozen=True)
class SharedCase:
    """A case with the latest blind read of each of its readers, of whom there are at least two."""

    patient: str
    reads: list[Read]


def shared_cases(connection: sa.Connection, *, double_read: float) -> list[SharedCase]:
    """Return the cases in use that two or more readers answered blind.

    A case that got its second read only because its label was in doubt is no fair sample, and is left out.

    Args:
        double_read: The fraction of cases that the queue gives a second reader, in doubt or not.
    """
    answered_twice = sa.select(events.c.case).where(IS_ANSWER).group_by(events.c.case).having(sa.func.count() > 1)
    is_fair = (queue.c.second_read_draw < double_read) | queue.c.case.not_in(sa.select(second_reads.c.case))
    wanted = sa.select(queue.c.case, cases.c.patient).join(cases).where(is_fair, queue.c.case.in_(answered_twice))
    patients = {row[0]: row[1] for row in connection.execute(wanted)}
    query = (
        sa.select(*events.c["case", "id", "reader", "route", "label", "form", "undoes"])
        .where(events.c.case.in_(answered_twice))
        .where(IS_ANSWER | (events.c.action == "retracted") | (events.c.route == "adjudication"))
        .order_by(events.c.case, events.c.id)
    )
    by_case = groupby(connection.execute(query), itemgetter(0))
    found = (SharedCase(patients[case], _blind_reads(rows)) for case, rows in by_case if case in patients)
    return [each for each in found if len(each.reads) > 1]


def every_reader(connection: sa.Connection) -> set[str]:
    """Return everyone with an answer to a case in use."""
    in_use = sa.exists().where(queue.c.case == events.c.case)
    has_answered = sa.exists().where(events.c.reader == NAMES.c.reader, IS_ANSWER, NOT_RETRACTED, in_use)
    return set(connection.scalars(sa.select(NAMES.c.reader).where(has_answered)))


def _blind_reads(rows: Iterable[sa.Row]) -> list[Read]:
    """Return each reader's last answer to one case, as it stood before an adjudication could sway them.

    Opening a case to adjudicate it shows every answer so far, so those are final, and its adjudicator is no longer
    blind. A reader who comes later still is. Leaving them out would take reads from just the disputed cases.
    """
    live: dict[int, Read] = {}
    swayed: set[str] = set()
    for _, number, reader, route, label, form, undoes in rows:
        if route == "adjudication":
            swayed.update([reader], (read.reader for read in live.values()))
        elif undoes:
            # An import retracts an answer only to log it again under its reader's right name.
            if reader not in swayed or route == "import":
                live.pop(undoes, None)
        elif reader not in swayed:
            live[number] = Read(reader, label, form)
    return list({read.reader: read for read in live.values()}.values())

"""How many cases are in each state for a reader, counted without going through the queue for each of them.

A case that wants a read is free, unless the reader has had to do with it, it is leased, or its label is in doubt. So
the queue is counted once for everybody, and each reader's counts are corrected from those few cases and their answers.
"""

from collections import Counter
from dataclasses import dataclass

import sqlalchemy as sa

from medssl.store.consensus import ANSWERS
from medssl.store.log import COUNTS, NOT_RETRACTED
from medssl.store.queue import MINE
from medssl.store.reading import repeats
from medssl.store.reading.serving import AVAILABILITY, IS_OPEN, Availability, CaseRequest, reads_wanted
from medssl.store.schema import events, leases, queue, second_reads
from medssl.store.settings import ProjectSettings

# A case that is drawn for a repeat is two reads' work.
_N_READS = sa.case((repeats.IS_DRAWN, 2), else_=1)
_TOTALS = sa.select(
    sa.func.count(), sa.func.count().filter(IS_OPEN), sa.func.coalesce(sa.func.sum(_N_READS).filter(IS_OPEN), 0)
).select_from(queue)
_MY_CASES = sa.select(events.c.case).where(events.c.reader == sa.bindparam("reader", type_=sa.Text))
_ANSWERED_TOTALS = _TOTALS.where(
    queue.c.case.in_(_MY_CASES.where(events.c.action.in_(ANSWERS), COUNTS, NOT_RETRACTED)), queue.c.n_answers > 0
)
_IS_SKIP = events.c.action == "skipped"
_IS_ADJUDICATION = events.c.route == "adjudication"
_MAY_NOT_BE_FREE = sa.union_all(
    _MY_CASES.where(_IS_SKIP | _IS_ADJUDICATION), sa.select(leases.c.case), sa.select(second_reads.c.case)
)
_exceptions = (
    sa.select(
        AVAILABILITY.label("availability"),
        MINE.where(_IS_SKIP, ~_IS_ADJUDICATION).label("is_skipped"),
        _N_READS.label("n_reads"),
    )
    .where(queue.c.case.in_(_MAY_NOT_BE_FREE))
    .subquery()
)
_KIND = _exceptions.c["availability", "is_skipped"]
_EXCEPTIONS: sa.Select = sa.select(*_KIND, sa.func.count(), sa.func.sum(_exceptions.c.n_reads)).group_by(*_KIND)


@dataclass(frozen=True)
class Demand:
    """What the study still wants, from whomever.

    Attributes:
        cutoff: The lowest draw among the cases that are repeated.
        n_open: The cases that want another read. With their repeats, they are `n_reads` for one reader.
    """

    settings: ProjectSettings
    cutoff: float
    n_cases: int
    n_open: int
    n_reads: int


@dataclass(frozen=True)
class Standing:
    """Where one reader stands with the cases of the study.

    Attributes:
        counts: The cases by their `serving.availability`.
        n_skipped: Those that they have skipped as a reader, and not answered.
        n_reads_left: Those that they have not skipped and may yet be given, and the repeats that these will bring.
        n_short_of_reads: Those that they have answered, and that still want another reader's answer.
    """

    counts: Counter[Availability]
    n_skipped: int
    n_reads_left: int
    n_short_of_reads: int


def demand(connection: sa.Connection, settings: ProjectSettings) -> Demand:
    """Count the queue. The result serves every reader within this transaction."""
    cutoff = repeats.cutoff(connection, settings.repeat_read)
    return Demand(settings, cutoff, *connection.execute(_TOTALS, reads_wanted(settings) | {"cutoff": cutoff}).one())


def of_reader(connection: sa.Connection, reader: str, wanted: Demand) -> Standing:
    """Return where one reader stands."""
    values = CaseRequest(reader, wanted.settings).values() | {"cutoff": wanted.cutoff}
    n_answered, n_answered_open, n_reads_done = connection.execute(_ANSWERED_TOTALS, values).one()
    n_free = wanted.n_open - n_answered_open
    counts: Counter[Availability] = Counter(
        {"answered": n_answered, "complete": wanted.n_cases - n_answered - n_free, "free": n_free}
    )
    n_skipped = 0
    n_reads_left = wanted.n_reads - n_reads_done
    for availability, is_skipped, n_cases, n_reads in connection.execute(_EXCEPTIONS, values):
        if is_skipped and availability != "answered":
            n_skipped += n_cases
        if availability in ("answered", "complete"):
            continue
        counts["free"] -= n_cases
        counts[availability] += n_cases
        if is_skipped or availability not in ("free", "held"):
            n_reads_left -= n_reads
    n_short_of_reads = 0 if wanted.settings.readers_per_case == "all" else n_answered_open
    return Standing(counts, n_skipped, n_reads_left, n_short_of_reads)

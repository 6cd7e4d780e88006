"""Simulated readers who answer at once on a real server, and a check of the log against them."""

import time
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import cycle, islice

import sqlalchemy as sa

from medssl.imaging.phantom.nodule import CLASSES
from medssl.store.project import Project
from medssl.store.schema import cases, events
from support.tab import Tab


@dataclass(frozen=True)
class Given:
    """A confirmed answer. `wait_s` runs from when it was due, so a slow answer also counts against the next."""

    reader: str
    case_id: str
    label: str
    wait_s: float


def read_together(tabs: Sequence[Tab], starts_s: Sequence[float], *, every_s: float, count: int) -> list[Given]:
    """Each tab answers `count` cases on a fixed timetable."""
    begun = time.perf_counter() + 0.2

    def read(tab: Tab, start_s: float) -> list[Given]:
        given = []
        for turn, label in enumerate(islice(cycle(CLASSES), count)):
            due = begun + start_s + turn * every_s
            time.sleep(max(0, due - time.perf_counter()))
            given.append(Given(tab.viewer["reader"], tab.answer(label), label, time.perf_counter() - due))
            tab.fetch_ahead()
        return given

    with ThreadPoolExecutor(len(tabs)) as threads:
        return [each for own in threads.map(read, tabs, starts_s) for each in own]


def discrepancies(project: Project, given: Sequence[Given]) -> int:
    """Confirmed answers that the log lacks, and logged ones that nobody gave or that it has twice."""
    query = sa.select(events.c.reader, cases.c.case_id, events.c.label).join(cases).where(events.c.action == "labelled")
    with project.database.reading() as connection:
        logged = Counter(map(tuple, connection.execute(query)))
    logged.subtract((each.reader, each.case_id, each.label) for each in given)
    return sum(map(abs, logged.values()))

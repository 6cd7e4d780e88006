"""Lists to pick a case from. They show a reader's own answers and nobody else's, so second reads stay blind."""

from collections.abc import Iterable
from dataclasses import dataclass

from numpy.typing import NDArray

from medssl.imaging.display import thumbnail
from medssl.store import cases, log, queue
from medssl.store.project import Project
from medssl.workflows.cases.crops import load_crops
from medssl.workflows.reading import progress

MAX_HISTORY = 1000


@dataclass(frozen=True)
class Card:
    """A case in the Browse page's grid. `case` is its number."""

    case: int
    case_id: str
    thumbnail: NDArray
    own_answer: str | None


def count(project: Project, reader: str, wanted: queue.Filter) -> int:
    """Count the cases that pass a filter."""
    _require_visible(project, wanted.kept)
    return project.database.read(queue.count_browsed, reader, wanted)


def cards(project: Project, reader: str, wanted: queue.Filter, *, start: int, limit: int) -> list[Card]:
    """Return one page of the cases that pass a filter."""
    _require_visible(project, wanted.kept)
    is_listed = lists_answers(project, reader)
    with project.database.reading() as connection:
        numbers = queue.browse(connection, reader, wanted, start=start, limit=limit)
        found = [cases.get(connection, number) for number in numbers]
        answers = [log.answers_to(connection, number) for number in numbers]
    own = [next((each.label for each in given if each.reader == reader), None) for given in answers]
    return [
        Card(case.id, case.case_id, thumbnail(crop), label if is_listed else None)
        for case, crop, label in zip(found, load_crops(project, found), own, strict=True)
    ]


def lists_answers(project: Project, reader: str) -> bool:
    """Return whether a list may show the reader's own answers, which it may not while a repeat read can still come.

    It is all of them or none, since a gap in the list would tell the reader which cases to remember.
    """
    if not project.settings.repeat_read:
        return True
    own = progress.own_progress(project, reader)
    return not (own.n_left or own.n_skipped)


def kept_names(project: Project) -> list[str]:
    """Return the names of the metadata columns. A reader gets only those that the study shows to readers."""
    names = project.database.read(cases.kept_names)
    if project.actor.may_act_as("researcher"):
        return names
    return [name for name in names if name in project.settings.shown_metadata]


def kept_values(project: Project, name: str) -> list:
    """Return a metadata column's values, sorted. If any is text, only those that are text are listed."""
    _require_visible(project, [name])
    values = project.database.read(cases.kept_values, name)
    return sorted([each for each in values if isinstance(each, str)] or values)


def history(project: Project, reader: str, search: str = "") -> list[log.LoggedEvent]:
    """Return the reader's present answers, newest first, out of their last MAX_HISTORY."""
    return project.database.read(log.current_answers, reader=reader, search=search, limit=MAX_HISTORY)


def _require_visible(project: Project, names: Iterable[str]) -> None:
    # A column may hold a risk score or an earlier rating, and filtering by it tells as much as showing it.
    if not set(names) <= set(project.settings.shown_metadata):
        project.require("researcher")

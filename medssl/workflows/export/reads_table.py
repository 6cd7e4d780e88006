"""The rows of reads.csv: each read that stands, with all that its reader gave."""

from collections.abc import Iterable, Sequence
from datetime import datetime

from medssl.store import cases, log
from medssl.store.log import LoggedEvent
from medssl.store.project import Project
from medssl.store.reading import practice

COLUMNS = (
    *("reader", "case_id", "label", "kind", "at", "seconds", "confidence", "note"),
    *("long_axis_mm", "short_axis_mm", "mean_diameter_mm", "route", "event"),
)
# No other column begins with this, so a question may have any name.
FORM_PREFIX = "form_"
_KINDS = {"labelled": "read", "excluded": "read", "repeated": "repeat", "adjudicated": "adjudication"}


def reads_table(project: Project) -> tuple[Sequence[str], list[list[object]]]:
    """Return the header, and a row for each reader's present answer, each repeat read and each ruling in force."""
    with project.database.reading() as connection:
        left_out = {*cases.withdrawn_numbers(connection), *practice.numbers(connection)}
        events = log.everything(connection)
    undone = {event.undoes for event in events}
    standing = {}
    for event in events:
        if (kind := _KINDS.get(event.action)) and event.id not in undone and event.case not in left_out:
            # A case has one ruling, whoever gave it.
            standing[event.case, kind, None if kind == "adjudication" else event.reader] = event
    reads = sorted(standing.values(), key=lambda event: event.id)
    header = (*COLUMNS, *form_columns(project, events))
    return header, [list(map((cells_of(event) | {"kind": _KINDS[event.action]}).get, header)) for event in reads]


def form_columns(project: Project, events: Iterable[LoggedEvent]) -> list[str]:
    """Return a column for each present question, and then for each removed one that some event answers."""
    present = [question.name for question in project.settings.questions]
    answered = [name for event in events for name in event.form or ()]
    return [FORM_PREFIX + name for name in dict.fromkeys(present + answered)]


def cells_of(event: LoggedEvent) -> dict[str, object]:
    """Return what the tables say of an event, by column."""
    cells = vars(event) | {"event": event.id, "at": utc(event.at)}
    lines = event.callipers or []
    for axis, line in zip(("long_axis", "short_axis"), lines, strict=False):
        # Formats 1 to 3 name no origin, since every calliper was drawn.
        cells |= {f"{axis}_mm": line["mm"], f"{axis}_origin": line.get("origin", "drawn")}
    if len(lines) == 2:
        cells["mean_diameter_mm"] = mean_diameter_mm(lines[0]["mm"], lines[1]["mm"])
    return cells | {FORM_PREFIX + name: value for name, value in (event.form or {}).items()}


def mean_diameter_mm(long_mm: float, short_mm: float) -> float:
    """Return the mean of two axes to one decimal, as Lung-RADS has it. A half goes up, as it does in the viewer.

    >>> mean_diameter_mm(6.5, 5.4), mean_diameter_mm(6.5, 6.0)
    (6.0, 6.3)
    """
    return (round(100 * long_mm) + round(100 * short_mm) + 10) // 20 / 10


def utc(time: datetime | None) -> str | None:
    """Return a time of the log as the tables write it."""
    return f"{time.isoformat(timespec='milliseconds')}Z" if time else None

"""The team's progress as the one table that the app and `medssl progress` both show."""

from dataclasses import dataclass

from medssl.store.project import Project
from medssl.workflows.reading.progress import ReaderProgress, team_progress

Row = dict[str, str | float | None]


@dataclass(frozen=True)
class ProgressTable:
    """A row for each reader, and what must be known to read them."""

    rows: list[Row]
    note: str


def progress_table(project: Project) -> ProgressTable:
    """Return the table. It has columns for practice and repeats only where the study has these."""
    team = team_progress(project)
    if not team:
        return ProgressTable([], "Nobody has read a case in the app yet, and no reader has an account.")
    has_repeats = bool(project.settings.repeat_read) or any(each.n_repeated for each in team)
    notes = ["Time left is at each reader's median pace."]
    if team[0].is_shared:
        notes.append("Readers share the cases, so each has at most this much left.")
    if has_repeats:
        notes.append("Repeats count among the cases read and left.")
    return ProgressTable([_row(each, has_repeats=has_repeats) for each in team], " ".join(notes))


def _row(progress: ReaderProgress, *, has_repeats: bool) -> Row:
    row: Row = {
        "Reader": progress.reader,
        "Read": progress.n_read,
        "Skipped": progress.n_skipped,
        "Left": progress.n_left,
    }
    if has_repeats:
        row["Repeats"] = progress.n_repeated
    if progress.n_practice:
        row["Practice"] = f"{progress.n_practised} of {progress.n_practice}"
    row["Median (s)"] = None if progress.median_seconds is None else round(progress.median_seconds, 1)
    row["Time left"] = progress.time_left
    row["Last active (UTC)"] = f"{progress.last_active:%Y-%m-%d %H:%M}" if progress.last_active else "Never"
    return row

"""What the Import page shows before anything is stored. It needs the decoders, so the worker makes it."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from medssl.errors import MedsslError
from medssl.imaging.display import preview_planes
from medssl.imaging.files import Files
from medssl.store import outcomes
from medssl.store.project import Project
from medssl.tables import KEY, Survey, TableError
from medssl.tables.survey import MAX_VALUES
from medssl.wording import counted, first_few
from medssl.workflows.importing.column_import import ImportedColumns, preview_columns
from medssl.workflows.importing.label_import import LabelTable
from medssl.workflows.importing.label_plan import plan_labels
from medssl.workflows.importing.label_staging import LabelTally
from medssl.workflows.importing.metadata import NEVER_KEPT
from medssl.workflows.importing.outcomes.cells import NOT_KNOWN
from medssl.workflows.importing.outcomes.outcome_import import ImportedOutcomes, preview_import
from medssl.workflows.importing.places import as_uploaded
from medssl.workflows.importing.records import JobOutcome, ListedRow, Reconstruction, Request, Tile
from medssl.workflows.importing.screening import Screening
from medssl.workflows.importing.summary import Imported, unused_columns
from medssl.workflows.sources import scans
from medssl.workflows.sources.source import RowNote, Source
from medssl.workflows.sources.source_tables import survey_source

N_TILES = 12
# Pathologists have many more words than readers have labels.
MAX_DIAGNOSES = 200

Found = TypeVar("Found", bound=Imported)


class _EnoughError(Exception):
    """A preview has read as much of its source as it needs."""


def preview_cases(project: Project, request: Request, roots: Sequence[Path]) -> JobOutcome:
    """Cut the first cases as an import would, and store nothing. It gives up after as many failures.

    Whole scans that came with no table are offered for marking, and not left out.
    """
    project.require("researcher")
    tiles: list[Tile] = []

    def stop_in_time(source: Source) -> None:
        if max(len(tiles), source.n_done - len(tiles)) >= N_TILES:
            raise _EnoughError

    try:
        with Source.open(
            project,
            request.source,
            request.images,
            layout=request.layout,
            roots=roots,
            if_mirrored="warn",
            on_step=stop_in_time,
        ) as source:
            source.checks_first = True
            had_kind = source.kind
            screening = Screening(project, source)
            with suppress(_EnoughError):
                for row, case in screening:
                    pictures = preview_planes(case.crop, marked=True)
                    name = row.cells.get("point_name") or as_uploaded(row.cells[KEY])
                    tiles.append(Tile(name=name, caption=case.label or "", pictures=pictures))
    except TableError as error:
        return _refused(error, _survey(project, request, roots))
    summary = list(source.notes)
    if source.kind and not had_kind:
        summary.append(f"A project holds one kind of image. Each case of this one will be a {source.kind}.")
    if screening.unused:
        summary.append(unused_columns(screening.unused))
    table = source.table
    outcome = JobOutcome(
        is_preview=True,
        summary=summary,
        left_out=listed([each for each in source.left_out if not is_markable(each)]),
        remarks=listed(source.remarks),
        n_found=len(table.rows),
        tiles=tiles,
        survey=_survey(project, request, roots),
        columns=() if table.listed else tuple(each for each in table.columns if each not in (KEY, *NEVER_KEPT)),
        series_choices=source.reconstructions or request.series_choices,
    )
    if warning := source.point_warning:
        outcome.point_warning = warning.text
        outcome.is_mirrored = warning.is_mirrored
    if to_mark := [each for each in source.left_out if is_markable(each)]:
        in_source = scans.list_scans(request.source, roots=roots)
        whole = [each for each in in_source.scans if each.needs_point]
        outcome = _with_scans(outcome, whole, in_source.reconstructions, roots)
        if not whole:
            outcome.left_out += listed(to_mark)
    return outcome


def preview_scans(request: Request, roots: Sequence[Path]) -> JobOutcome:
    """Show the middle slice of the first scans, and the reconstructions to choose from."""
    found = scans.list_scans(request.source, roots=roots)
    outcome = JobOutcome(is_preview=True, n_found=len(found.scans), left_out=listed(found.left_out))
    return _with_scans(outcome, found.scans, found.reconstructions, roots)


def preview_labels(project: Project, request: Request, roots: Sequence[Path]) -> JobOutcome:
    """Check a table as an import would, and store nothing. Only one that raises a question waits for its owner."""
    project.require("researcher")
    try:
        source = LabelTable(project, request.source, request.layout)
        with project.database.reading() as connection:
            labels = source.labels(connection)
            tally = LabelTally()
            for part in labels.parts():
                tally.add(plan_labels(connection, part, "correct"))
    except TableError as error:
        return _refused(error, _survey(project, request, roots))
    summary = list(source.table.notes)
    if readers := sorted(labels.readers()):
        summary.append(f"Readers: {first_few(readers)}.")
    if n_rulings := tally.counts["n_rulings"]:
        summary.append(
            f"This will overrule the readers of {counted(n_rulings, 'case')}, since a label that names no reader "
            "is a ruling. To count the table as one more reader, give it a reader column."
        )
    if n_outdated := tally.counts["n_outdated"]:
        summary.append(
            f"The table has {counted(n_outdated, 'label')} that the project had before, and that people have "
            "changed since. It may be out of date."
        )
    survey = _survey(project, request, roots)
    raises_question = n_rulings or n_outdated or (survey and survey.guessed_encoding)
    return JobOutcome(
        is_preview=bool(raises_question or request.n_replies),
        summary=summary,
        n_found=len(labels),
        survey=survey,
        n_outdated=n_outdated,
    )


def preview_outcomes(project: Project, request: Request, roots: Sequence[Path]) -> JobOutcome:
    """Say what a table of outcomes would change, and store nothing."""
    project.require("researcher")
    understood = (*outcomes.choices(project.classes), outcomes.RETRACTED, *NOT_KNOWN)
    survey = _survey(project, request, roots, understood, MAX_DIAGNOSES)

    def details(found: ImportedOutcomes) -> JobOutcome:
        return JobOutcome(summary=found.summary(), n_found=len(found.matched.given), n_outdated=found.plan.n_outdated)

    return _preview_table(partial(preview_import, project, request.source, request.layout), details, survey)


def preview_metadata(project: Project, request: Request, roots: Sequence[Path]) -> JobOutcome:
    """Say what each column of a table would change, and store nothing."""
    project.require("researcher")
    survey = _survey(project, request, roots)

    def details(found: ImportedColumns) -> JobOutcome:
        columns = tuple(each.name for each in found.changes)
        return JobOutcome(summary=found.details(), n_found=found.n_rows, columns=columns)

    return _preview_table(partial(preview_columns, project, request.source, request.layout), details, survey)


def is_markable(left_out: RowNote) -> bool:
    """Tell whether this is a whole scan that came with no table. A row that lacks its point is the table's fault."""
    return left_out.is_whole_scan and left_out.line is None


def listed(rows: Sequence[RowNote]) -> list[ListedRow]:
    """Return the notes as the page lists them."""
    return [(each.line, each.path and as_uploaded(each.path), each.cause) for each in rows]


def refusal(error: TableError) -> JobOutcome:
    """Return the error with its bad rows as a list, which may be long."""
    headline = error.headline or "The table was refused whole, because one of its rows cannot be used."
    return JobOutcome(error=headline, left_out=[(fault.line, None, fault.cause) for fault in error.faults])


def _preview_table(
    check: Callable[[], Found], details: Callable[[Found], JobOutcome], survey: Survey | None
) -> JobOutcome:
    """Return what checking a table finds, or why it is refused, with the survey by which it can be read otherwise."""
    try:
        found = check()
    except TableError as error:
        return _refused(error, survey)
    return details(found).model_copy(update={"is_preview": True, "remarks": listed(found.remarks), "survey": survey})


def _refused(error: TableError, survey: Survey | None) -> JobOutcome:
    """Keep the job open if the table has headings, so that its owner can say which is which."""
    return refusal(error).model_copy(update={"survey": survey, "is_preview": survey is not None})


def _survey(
    project: Project,
    request: Request,
    roots: Sequence[Path],
    understood: Sequence[str] = (),
    max_values: int = MAX_VALUES,
) -> Survey | None:
    """If the chosen encoding fails, the owner still needs the form in which to choose another."""
    understood = understood or project.answers
    without_encoding = replace(request.layout, encoding=None)
    with Files(roots) as files:
        survey = survey_source(files, request.source, request.layout, understood, max_values)
        return survey or survey_source(files, request.source, without_encoding, understood, max_values)


def _with_scans(
    outcome: JobOutcome,
    offered: Sequence[scans.MarkableScan],
    reconstructions: Sequence[scans.MarkableScan],
    roots: Sequence[Path],
) -> JobOutcome:
    tiles = [Tile(name=as_uploaded(each.name), caption=each.description, pictures=[]) for each in offered[:N_TILES]]
    for tile, each in zip(tiles, offered, strict=False):
        with suppress(MedsslError):
            tile.pictures = preview_planes(scans.axial_slice(each.scan, each.n_slices // 2, roots=roots), marked=False)
    keys = {each.key for each in offered}
    choices = [
        Reconstruction(key=each.key, name=f"{as_uploaded(each.name)}: {each.description}", is_preferred=each.preferred)
        for each in reconstructions
        if each.key in keys
    ]
    return outcome.model_copy(update={"n_scans": len(offered), "scan_tiles": tiles, "reconstructions": choices})

"""What the Import page shows before anything is stored. It needs the decoders, so the worker makes it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from medssl.errors import MedsslError
from medssl.imaging.display import preview_planes
from medssl.imaging.files import Files
from medssl.store.project import Project
from medssl.tables import Survey, TableError
from medssl.workflows.importing import case_import, label_import
from medssl.workflows.importing.places import as_uploaded
from medssl.workflows.importing.records import ListedRow, Outcome, Reconstruction, Request, Tile
from medssl.workflows.importing.summary import counted, some_names, unused_columns
from medssl.workflows.sources import scans
from medssl.workflows.sources.source import RowNote
from medssl.workflows.sources.source_tables import survey_source

N_TILES = 12


def preview_cases(project: Project, request: Request, roots: Sequence[Path]) -> Outcome:
    """Cut the first cases. Whole scans that came with no table are offered for marking, and not left out."""
    try:
        found = case_import.preview(
            project, request.source, images=request.images, layout=request.layout, roots=roots, limit=N_TILES
        )
    except TableError as error:
        return _refused(project, request, roots, error)
    summary = list(found.notes)
    if found.new_kind:
        summary.append(f"A project holds one kind of image. Each case of this one will be a {found.new_kind}.")
    if found.unused:
        summary.append(unused_columns(found.unused))
    to_mark = [each for each in found.left_out if is_markable(each)]
    outcome = Outcome(
        is_preview=True,
        summary=summary,
        left_out=listed([each for each in found.left_out if not is_markable(each)]),
        remarks=listed(found.remarks),
        n_found=found.n_cases,
        tiles=[
            Tile(name=as_uploaded(case.name), caption=case.label or "", pictures=preview_planes(case.crop, marked=True))
            for case in found.cases
        ],
        survey=_survey(project, request, roots),
        columns=found.columns,
        unused=found.unused,
        series_choices=found.reconstructions or request.series_choices,
    )
    if to_mark:
        in_source = scans.list_scans(request.source, roots=roots)
        whole = [each for each in in_source.scans if each.needs_point]
        outcome = _with_scans(outcome, whole, in_source.reconstructions, roots)
        if not whole:
            outcome.left_out += listed(to_mark)
    return outcome


def preview_scans(request: Request, roots: Sequence[Path]) -> Outcome:
    found = scans.list_scans(request.source, roots=roots)
    outcome = Outcome(is_preview=True, n_found=len(found.scans), left_out=listed(found.left_out))
    return _with_scans(outcome, found.scans, found.reconstructions, roots)


def preview_labels(project: Project, request: Request, roots: Sequence[Path]) -> Outcome:
    try:
        found = label_import.preview_labels(project, request.source, request.layout)
    except TableError as error:
        return _refused(project, request, roots, error)
    summary = list(found.notes)
    if found.readers:
        summary.append(f"Readers: {some_names(found.readers)}.")
    if found.n_rulings:
        summary.append(
            f"This will overrule the readers of {counted(found.n_rulings, 'case')}, since a label that names no reader "
            "is a ruling. To count the table as one more reader, give it a reader column."
        )
    if found.n_outdated:
        summary.append(
            f"The table has {counted(found.n_outdated, 'label')} that the project had before, and that people have "
            "changed since. It may be out of date."
        )
    survey = _survey(project, request, roots)
    raises_question = found.n_rulings or found.n_outdated or (survey and survey.guessed_encoding)
    return Outcome(
        is_preview=bool(raises_question or request.n_replies),
        summary=summary,
        n_found=found.n_labels,
        survey=survey,
        n_outdated=found.n_outdated,
    )


def is_markable(left_out: RowNote) -> bool:
    """A table's row that lacks its point is a fault of the table. A whole scan that came with no table is not."""
    return left_out.is_whole_scan and left_out.line is None


def listed(rows: Sequence[RowNote]) -> list[ListedRow]:
    return [(each.line, each.path and as_uploaded(each.path), each.cause) for each in rows]


def refusal(error: TableError) -> Outcome:
    """Return the error with its bad rows as a list, which may be long."""
    headline = error.headline or "The table was refused whole, because one of its rows cannot be used."
    return Outcome(error=headline, left_out=[(fault.line, None, fault.cause) for fault in error.faults])


def _refused(project: Project, request: Request, roots: Sequence[Path], error: TableError) -> Outcome:
    """Keep the job open if the table has headings, so that its owner can say which is which."""
    survey = _survey(project, request, roots)
    return refusal(error).model_copy(update={"survey": survey, "is_preview": survey is not None})


def _survey(project: Project, request: Request, roots: Sequence[Path]) -> Survey | None:
    """If the chosen encoding fails, the owner still needs the form in which to choose another."""
    without_encoding = replace(request.layout, encoding=None)
    with Files(roots) as files:
        survey = survey_source(files, request.source, request.layout, project.answers)
        return survey or survey_source(files, request.source, without_encoding, project.answers)


def _with_scans(
    outcome: Outcome,
    offered: Sequence[scans.MarkableScan],
    reconstructions: Sequence[scans.MarkableScan],
    roots: Sequence[Path],
) -> Outcome:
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

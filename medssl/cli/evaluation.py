"""The command that judges the model, the readers and columns of scores against the outcomes."""

import gc
from typing import Annotated

from typer import Option

from medssl.cli.shared import Folder, catch_up_on_scoring, open_project


def evaluate(
    folder: Folder,
    score: Annotated[str | None, Option(metavar="COLUMN", help="A numeric column, higher for disease.")] = None,
    reader: Annotated[str | None, Option(metavar="NAME", help="One reader, or consensus.")] = None,
    threshold: Annotated[
        str | None, Option(metavar="T", help="The lowest value or class that is positive, such as 0.3 or 4A.")
    ] = None,
    by: Annotated[str | None, Option(metavar="COLUMN", help="Subgroups by size, scanner or any column.")] = None,
    positive: Annotated[
        list[str] | None, Option(metavar="OUTCOME", help="The outcomes that count as disease. By default malignant.")
    ] = None,
    given: Annotated[
        list[str] | None, Option(metavar="COLUMNS", help="More that verification may have depended on: age,smoker.")
    ] = None,
    test_set: Annotated[
        bool, Option("--test-set", "--locked", help="Evaluate on the locked cases. This is logged.")
    ] = False,
    json: Annotated[bool, Option("--json", help="Print all of it as JSON.")] = False,
) -> None:
    """Print the accuracy of the model and the readers against the outcomes, corrected for verification bias."""
    # A large study is read as many small objects, which the collector would go through again and again.
    gc.set_threshold(100_000)
    from medssl.report.evaluation.tables import as_text
    from medssl.workflows.evaluation import evaluating
    from medssl.workflows.evaluation.lineup import EvaluationRequest

    request = EvaluationRequest(
        score=None if score is None else _column(score),
        reader=reader,
        threshold=threshold,
        positive=_listed(positive),
        given=[_column(name) for name in _listed(given)],
        by=_column(by) if by else None,
    )
    project = open_project(folder)
    if test_set:
        from medssl.workflows.evaluation import locked_set

        catch_up_on_scoring(project)
        report = locked_set.evaluate(project, request)
    else:
        report = evaluating.evaluate(project, request)
    print(report.model_dump_json(indent=2) if json else as_text(report))


def _column(heading: str) -> str:
    # Imported only when a column is named, since it loads the readers of spreadsheets.
    from medssl.tables import column_name

    return column_name(heading)


def _listed(texts: list[str] | None) -> list[str]:
    """Return the names in an option that may be repeated, and may list several with commas."""
    return [name.strip() for text in texts or () for name in text.split(",") if name.strip()]

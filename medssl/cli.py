"""The `medssl` command. Each command imports its workflow when it runs, which keeps `--help` quick."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from medssl.errors import MedsslError

if TYPE_CHECKING:
    from medssl.learning.settings import RunSettings
    from medssl.store.project import Project
    from medssl.workflows.sources import LeftOut

# Typer's own tracebacks print local variables, which may hold patient identifiers.
app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)

Folder = Annotated[Path, Argument(metavar="DIR", help="The project's folder.")]
TablePath = Annotated[Path, Argument(metavar="TABLE", help="A CSV table with a case_id column.")]
Images = Annotated[Path | None, Option(help="An .npz or .npy, DICOM scans (folder or zip), or where paths start.")]
Port = Annotated[int | None, Option(min=1, max=65535, help="By default 8501, or the next that is free.")]
Browser = Annotated[bool, Option(help="Open the sign-in link in a browser.")]
Seed = Annotated[int, Option(help="Of the folds, the batches and the resampling.")]
Device = Annotated[str, Option(help="auto, cpu, cuda or cuda:N.")]
Steps = Annotated[int | None, Option(help="Per fold and stage. By default it follows from the data and device.")]


@app.callback()
def medssl() -> None:
    """Label lung nodules, measure the bias in what gets labelled, and train a model that corrects it."""


@app.command()
def demo(
    folder: Folder = Path("medssl-demo"),
    serve: Annotated[bool, Option(help="Open the app; otherwise train here and stop.")] = True,
    port: Port = None,
    browser: Browser = True,
) -> None:
    """Make a project of synthetic nodules with biased labels, train on it and open it."""
    from medssl.learning.settings import RunSettings
    from medssl.ui.server import serve_project
    from medssl.workflows import reporting, training
    from medssl.workflows.demo import open_demo

    _say(f"Preparing the synthetic demo in '{folder}'.")
    project = open_demo(folder)
    if not reporting.published(project, provisional=False):
        (training.launch if serve else _train_here)(project, RunSettings())
    if serve:
        serve_project(project, port=port, browser=browser)


@app.command()
def init(
    folder: Folder,
    classes: Annotated[str, Option(help="2 to 20 names.")] = "benign,indeterminate,malignant",
    labels_are: Annotated[str, Option(help="suspicion (a reader's) or confirmed (a diagnosis).")] = "suspicion",
    double_read: Annotated[float, Option(help="The share of cases that a second reader gets, blind.")] = 0.1,
    show_predictions: Annotated[bool, Option(help="Show readers the model's prediction, and log it.")] = False,
) -> None:
    """Start an empty project."""
    from medssl.store.project import Project

    options = {"labels_are": labels_are, "double_read": double_read, "show_predictions": show_predictions}
    project = Project.create(folder, classes.split(","), **options)
    print(f"Created '{folder}' with the classes {', '.join(project.classes)}. Next: medssl import")


@app.command("import")
def import_cases(
    folder: Folder,
    table: TablePath,
    images: Images = None,
    keep: Annotated[list[str] | None, Option(help="Further columns to store; by default none are.")] = None,
) -> None:
    """Add the cases of a table."""
    from medssl.workflows import importing

    columns = [name for names in keep or [] for name in names.split(",")]
    done = importing.import_cases(_open(folder), table, images=images, keep=columns)
    print(f"Imported {done.n_added:,} cases and {done.n_labels:,} labels.{_already(done.n_present, 'cases')}")
    if done.n_without_patient:
        print(f"{done.n_without_patient:,} of them have no patient_id, so each counts as a patient of its own.")
    _list_left_out(done.left_out)


@app.command()
def import_labels(folder: Folder, table: TablePath) -> None:
    """Add labels from the columns case_id, label and, optionally, reader."""
    from medssl.workflows import importing

    done = importing.import_labels(_open(folder), table)
    print(f"Imported {done.n_labels:,} labels.{_already(done.n_present, 'labels')}")


@app.command()
def serve(
    folder: Folder,
    port: Port = None,
    reader: Annotated[list[str] | None, Option(help="Gets a link; repeat for each. By default, your login.")] = None,
    browser: Browser = False,
) -> None:
    """Run the app and its worker, and print a sign-in link."""
    from medssl.ui.server import serve_project

    serve_project(_open(folder), port=port, readers=reader or (), browser=browser)


@app.command()
def train(
    folder: Folder,
    method: Annotated[str, Option(help="debiased, ipw, supervised, ssl, safe-ssl or cadr.")] = "debiased",
    phi: Annotated[str, Option(help="mm, rates, balanced, mcar, mm-online, mm-online-gradient or mle.")] = "mm",
    rates: Annotated[str | None, Option(help="benign=0.9,malignant=0.1, malignant=5-15% or a preset.")] = None,
    unsupervised: Annotated[str, Option(help="fixmatch, pseudo-label or entropy.")] = "fixmatch",
    network: Annotated[str, Option(help="auto, rays, cnn, resnet, densenet or timm:NAME.")] = "auto",
    weights: Annotated[Path | None, Option(help="A .safetensors file for the network to start from.")] = None,
    threshold_power: Annotated[float, Option(help="β in the threshold 0.95 (φ_k / max φ)^β.")] = 0.0,
    phi_prior: Annotated[tuple[float, float], Option(help="A Beta prior on φ, for mle.")] = (1.0, 1.0),
    steps: Steps = None,
    seed: Seed = 0,
    device: Device = "auto",
) -> None:
    """Estimate the bias and train a corrected model on the labels so far."""
    from medssl.learning.settings import RunSettings
    from medssl.stats.presets import read_rates

    project = _open(folder)
    settings = RunSettings(
        method=method,
        phi=phi,
        rates=read_rates(rates, project.classes, project.settings.labels_are) if rates else None,
        unsupervised=unsupervised,
        network=network,
        weights=str(weights.resolve()) if weights else None,
        threshold_power=threshold_power,
        phi_prior=phi_prior,
        steps=steps,
        seed=seed,
        device=device,
    )
    _train_here(project, settings)


@app.command()
def report(folder: Folder, json: Annotated[bool, Option("--json", help="Print all of it as JSON.")] = False) -> None:
    """Print the newest result."""
    from medssl.workflows import reporting, verdicts

    found = reporting.require_published(_open(folder), provisional=True).report
    print(found.model_dump_json(indent=2) if json else verdicts.summary(found))


@app.command()
def agreement(folder: Folder) -> None:
    """Print how well the readers agree."""
    from medssl.workflows.agreement import NONE_YET, team_agreement

    if found := team_agreement(_open(folder)):
        sentences = f"{found.sentence} {found.ordinal_sentence}".strip()
        print(sentences, found.pairs().to_string(), found.by_reader().to_string(index=False), sep="\n\n")
    else:
        print(NONE_YET)


@app.command()
def predict(
    folder: Folder, table: TablePath, out: Annotated[Path, Option(help="The CSV to write.")], images: Images = None
) -> None:
    """Write calibrated probabilities for new cases."""
    project = _open(folder)
    from medssl.workflows import predicting

    done = predicting.predict(project, table, out, images=images)
    print(f"Wrote {done.n_cases:,} cases to '{out}'." if done.n_cases else "No case could be scored.")
    _list_left_out(done.left_out)


@app.command()
def export(
    folder: Folder,
    labels: Annotated[Path | None, Option(help="One row for each labelled case.")] = None,
    log: Annotated[Path | None, Option(help="Every showing, label and skip.")] = None,
    predictions: Annotated[Path | None, Option(help="Each case's out-of-fold probabilities.")] = None,
) -> None:
    """Write CSV files."""
    from medssl.workflows import exporting

    for path, n_rows in exporting.export(_open(folder), labels=labels, events=log, predictions=predictions).items():
        print(f"Wrote {n_rows:,} rows to '{path}'.")


@app.command()
def benchmark(
    source: Annotated[Path, Argument(help="A fully labelled table, a folder with cases.csv, or a MedMNIST .npz.")],
    images: Images = None,
    truth: Annotated[Path | None, Option(help="A table of case_id and label, if SOURCE has no labels.")] = None,
    draws: Annotated[Path | None, Option(help="A table of L, U and T, in place of simulated labelling.")] = None,
    scenario: Annotated[list[str] | None, Option(help="A name, or chances: benign=0.1,malignant=0.5.")] = None,
    method: Annotated[list[str] | None, Option(help="default, all, or choices joined by +: ssl+entropy.")] = None,
    n_draws: Annotated[int | None, Option(min=1, max=1000, help="By default 3, or all in --draws.")] = None,
    out: Annotated[Path | None, Option(help="A CSV for every draw's scores.")] = None,
    steps: Steps = None,
    seed: Seed = 0,
    device: Device = "auto",
) -> None:
    """Hide labels in a fully labelled set, and compare methods. Repeat --scenario and --method for several."""
    from medssl.learning.settings import RunSettings
    from medssl.workflows.benchmark.datasets import load_dataset
    from medssl.workflows.benchmark.draws import make_draws, read_draws
    from medssl.workflows.benchmark.scoring import run_benchmark, tabulate
    from medssl.workflows.tables import check_writable, write_table

    settings = RunSettings(steps=steps, seed=seed, device=device)
    if out:
        check_writable(out, source, truth, draws)
    data, scenarios = load_dataset(source, images=images, truth=truth), scenario or []
    chosen = read_draws(draws, data, scenarios, n_draws) if draws else make_draws(data, scenarios, n_draws, seed)
    scores = []
    for score in run_benchmark(data, chosen, method or [], settings):
        _say(f"{score.scenario}, draw {score.draw}, {score.method}: {score.seconds:.1f} s")
        scores.append(score)
        # Written as it goes, so that an interruption loses only the run in hand.
        if out:
            write_table(out, list(vars(score)), [list(vars(each).values()) for each in scores])
    print(tabulate(scores))


@app.command()
def worker(folder: Folder, attached: Annotated[bool, Option(hidden=True)] = False) -> None:
    """Train the runs that the app queues. `serve` starts one itself."""
    from medssl.workflows.worker import work

    work(_open(folder), attached=attached)


def main() -> None:
    # A Windows console or pipe may have no φ.
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    try:
        app(prog_name="medssl")
    except MedsslError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        # Its own text has the path, which may hold a patient's name.
        sys.exit(f"Error: a file could not be read or written: {error.strerror}.")


def _open(folder: Path) -> "Project":
    from medssl.store.project import Project

    return Project.open(folder)


def _train_here(project: "Project", settings: "RunSettings") -> None:
    from medssl.workflows import reporting, training, verdicts

    run = training.begin_here(project, settings)
    _say(f"Run {run.id} has started.")
    from medssl.workflows.runner import execute

    execute(project, run.id, lambda found: _say(f"Provisional: {verdicts.share_sentence(found)}"))
    print(verdicts.summary(reporting.require_published(project).report))


def _list_left_out(left_out: Sequence["LeftOut"]) -> None:
    if left_out:
        _say(f"Left out {len(left_out):,}:")
        for case in left_out:
            _say(f"  line {case.line}{f' ({case.path})' if case.path else ''}: {case.cause}.")
        raise typer.Exit(1)


def _already(count: int, noun: str) -> str:
    return f" {count:,} {noun} were already there." if count else ""


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)

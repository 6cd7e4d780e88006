"""Commands that train, and that read the result."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from medssl.cli.shared import (
    Cases,
    ColumnMap,
    Device,
    Encoding,
    Folder,
    Reconstruction,
    Scans,
    TrustPoints,
    announce_measuring,
    list_left_out,
    list_rows,
    open_project,
    require_named_gpu,
    say,
    table_layout,
)

if TYPE_CHECKING:
    from medssl.learning.settings import RunSettings
    from medssl.store.project import Project

Seed = Annotated[int, Option(help="Of the folds, the batches and the resampling.")]
Network = Annotated[str, Option(help="auto, measured, rays, cnn, resnet, densenet, torchvision:NAME or timm:NAME.")]
Steps = Annotated[int | None, Option(help="Per fold and stage. By default it follows from the data and device.")]
Embeddings = Annotated[Path | None, Option(help="A vector for each case_id: .npz, .safetensors or a table.")]
Merges = Annotated[list[str] | None, Option(help="Classes to count as one: 4+5=suspicious,rest=other.")]


def train(
    folder: Folder,
    target: Annotated[str, Option(help="reads or outcomes. auto takes the outcomes if there are enough.")] = "auto",
    method: Annotated[str, Option(help="debiased, ipw, supervised, ssl, safe-ssl or cadr.")] = "debiased",
    phi: Annotated[str, Option(help="auto, mm, rates, balanced, mcar, mm-online, mm-online-gradient or mle.")] = "auto",
    merge: Merges = None,
    score: Annotated[str, Option(help="Columns of your own model's out-of-fold scores. Nothing is trained.")] = "",
    features: Annotated[str, Option(help="Metadata columns for the model to read: age,diameter_mm.")] = "",
    embeddings: Embeddings = None,
    rates: Annotated[str | None, Option(help="benign=0.9,malignant=0.1, malignant=5-15% or a preset.")] = None,
    chosen_by: Annotated[str, Option(help="Metadata columns that alone decided what was labelled: age,size.")] = "",
    all_labelled: Annotated[list[str] | None, Option(help="A class of which every case was labelled.")] = None,
    unsupervised: Annotated[str, Option(help="fixmatch, pseudo-label or entropy.")] = "fixmatch",
    network: Network = "auto",
    weights: Annotated[Path | None, Option(help="A .safetensors file for the network to start from.")] = None,
    threshold_power: Annotated[float, Option(help="β in the threshold 0.95 (φ_k / max φ)^β.")] = 0.0,
    phi_prior: Annotated[tuple[float, float], Option(help="A Beta prior on φ, for mle.")] = (1.0, 1.0),
    steps: Steps = None,
    seed: Seed = 0,
    device: Device = "auto",
) -> None:
    """Estimate the bias and train a corrected model on the labels so far."""
    from medssl.learning.settings import RunSettings
    from medssl.stats.rates.presets import read_rates
    from medssl.tables import column_name
    from medssl.workflows.runs.inputs.side_inputs import add_embeddings
    from medssl.workflows.runs.targets import target_for

    project = open_project(folder)
    chosen = target_for(project, RunSettings(target=target).target)
    if chosen.reason:
        say(f"Training on the {chosen.name}: {chosen.reason}." + " Choose with --target." * (target == "auto"))
    merged = chosen.parse_merge(merge or ())
    settings = RunSettings(
        target=target,
        method=method,
        phi=phi,
        merge=merged.groups,
        rates=read_rates(rates, merged, chosen.meaning) if rates else None,
        chosen_by=tuple(column_name(name) for name in chosen_by.split(",") if name.strip()),
        scores=tuple(column_name(name) for name in score.split(",") if name.strip()),
        features=tuple(dict.fromkeys(column_name(name) for name in features.split(",") if name.strip())),
        embeddings=add_embeddings(project, embeddings) if embeddings else None,
        all_labelled=tuple(all_labelled or ()),
        unsupervised=unsupervised,
        network=network,
        weights=str(weights.resolve()) if weights else None,
        threshold_power=threshold_power,
        phi_prior=phi_prior,
        steps=steps,
        seed=seed,
        device=device,
    )
    train_here(project, settings)


def report(
    folder: Folder,
    json: Annotated[bool, Option("--json", help="Print all of it as JSON.")] = False,
    html: Annotated[Path | None, Option(metavar="FILE", help="Write it as one self-contained page.")] = None,
    run: Annotated[int | None, Option(min=1, max=10**9, help="A finished run. By default, the published one.")] = None,
    by: Annotated[str | None, Option(metavar="COLUMN", help="Print subgroups: by size, scanner or a column.")] = None,
) -> None:
    """Print the published result, or write it as a report."""
    from medssl.report import sentences
    from medssl.workflows.runs import reporting

    project = open_project(folder)
    if run:
        result = reporting.result_of(project, reporting.finished_run(project, run))
    else:
        result = reporting.require_published(project, provisional=True)
    if html:
        from medssl.ui.html_report import write_report

        write_report(project, result, html)
        say(f"Wrote the report of run {result.run.id} to '{html}'.")
    if by is not None:
        from medssl.workflows.analysis.by_subgroup import subgroup_report

        groups = subgroup_report(project, result, by)
        print(groups.model_dump_json(indent=2) if json else groups.as_text(result.report.focus))
        for notice in filter(None, [*sentences.cautions(result.report), sentences.out_of_date(result.report)]):
            say(notice)
    elif json or not html:
        print(result.report.model_dump_json(indent=2) if json else sentences.summary(result.report))


def start_round(
    folder: Folder,
    reads: Annotated[int | None, Option(help="Start a round of this many cases.")] = None,
    learning: Annotated[bool, Option("--learning", help="Favour uncertain cases. By default it is an audit.")] = False,
    close: Annotated[bool, Option("--close", help="Stop the open round.")] = False,
    out: Annotated[Path | None, Option(help="A CSV of its cases, to fill in for import-labels.")] = None,
) -> None:
    """Draw cases at random for readers to answer first, or show how the open round stands."""
    from medssl.workflows.analysis import rounds

    project = open_project(folder)
    if close and (going := rounds.current(project)):
        rounds.close(project, going.round.id)
        print(f"Closed round {going.round.id}. Its answers count from the next run.")
    if reads is not None:
        rounds.start(project, "learning" if learning else "audit", reads)
    going = rounds.current(project)
    print(rounds.describe(going) if going else "No round is open. Start one with --reads N.")
    if out:
        print(f"Wrote its {rounds.write_cases(project, out):,} cases to '{out}'.")


def follow_up(
    folder: Folder,
    cases: Annotated[int | None, Option(help="Start a follow-up audit of this many cases.")] = None,
    close: Annotated[bool, Option("--close", help="Stop the open one.")] = False,
    out: Annotated[Path | None, Option(help="A CSV of its unverified cases, to fill in for import-outcomes.")] = None,
) -> None:
    """Draw unverified cases at random to follow up, or show how the open follow-up audit stands."""
    from medssl.workflows.analysis import follow_up as audits
    from medssl.workflows.analysis import rounds

    project = open_project(folder)
    if close and (going := audits.current(project)):
        rounds.close(project, going.round.id)
        print(f"Closed it. {rounds.describe(going)} Those count from the next run on outcomes.")
    if cases is not None:
        audits.start(project, cases)
    going = audits.current(project)
    print(rounds.describe(going) if going else "No follow-up audit is open. Start one with --cases N.")
    if out:
        print(f"Wrote the {audits.write_cases(project, out):,} cases to follow up to '{out}'.")


def agreement(
    folder: Folder,
    merge: Merges = None,
    json: Annotated[bool, Option("--json", help="Print all of it as JSON.")] = False,
) -> None:
    """Print how well the readers agree, with one another and with themselves."""
    from medssl.report.agreement import as_json_text, as_text
    from medssl.workflows.analysis.agreement import self_agreement, team_agreement

    project = open_project(folder)
    merged = project.parse_merge(merge or [])
    show = as_json_text if json else as_text
    print(show(team_agreement(project, merged), self_agreement(project, merged), merged))


def predict(
    folder: Folder,
    source: Cases,
    out: Annotated[Path, Option(help="The CSV to write.")],
    images: Scans = None,
    embeddings: Embeddings = None,
    columns: ColumnMap = None,
    encoding: Encoding = None,
    reconstruction: Reconstruction = None,
    trust_points: TrustPoints = False,
    device: Device = "auto",
) -> None:
    """Write calibrated probabilities for new cases."""
    project = open_project(folder)
    from medssl.workflows.runs import predicting

    with table_layout(columns, None, encoding, reconstruction) as layout:
        done = predicting.predict(
            project,
            source,
            out,
            images=images,
            embeddings=embeddings,
            layout=layout,
            if_mirrored="warn" if trust_points else "refuse",
            device=device,
        )
    print(f"Wrote {done.n_cases:,} cases to '{out}'." if done.n_cases else "No case could be scored.")
    if done.point_warning:
        print(done.point_warning.text)
    if done.n_incomplete:
        print(
            f"{done.n_incomplete:,} lack a value or an embedding that the model reads, and are marked as extrapolated."
        )
    if n_unlike := done.n_extrapolated - done.n_incomplete:
        print(f"{n_unlike:,} look like none of the cases that the model learnt from, and are marked as extrapolated.")
    list_rows("To check", done.remarks)
    list_left_out(done.left_out)


def benchmark(
    source: Annotated[Path, Argument(help="A fully labelled table, a folder with cases.csv, or a MedMNIST .npz.")],
    images: Annotated[
        Path | None, Option(help="An .npz or .npy, DICOM scans (folder or zip), or where paths start.")
    ] = None,
    truth: Annotated[Path | None, Option(help="A table of case_id and label, if SOURCE has no labels.")] = None,
    draws: Annotated[list[Path] | None, Option(help="A table of L, U and T, in place of simulated labelling.")] = None,
    scenario: Annotated[list[str] | None, Option(help="A name, or chances: benign=0.1,malignant=0.5.")] = None,
    method: Annotated[list[str] | None, Option(help="default, all, or choices joined by +: ssl+entropy.")] = None,
    n_draws: Annotated[int | None, Option(min=1, max=1000, help="By default 3, or all in --draws.")] = None,
    out: Annotated[Path | None, Option(help="A CSV for every draw's scores.")] = None,
    steps: Steps = None,
    seed: Seed = 0,
    device: Device = "auto",
) -> None:
    """Hide labels in a fully labelled set, and compare methods. Repeat --scenario, --method and --draws for several."""
    from medssl.learning.settings import RunSettings
    from medssl.tables import check_writable, write_table
    from medssl.workflows.benchmark.datasets import load_dataset
    from medssl.workflows.benchmark.draws import make_draws, read_draws
    from medssl.workflows.benchmark.scoring import Skipped, run_benchmark, tabulate

    settings = RunSettings(steps=steps, seed=seed, device=device)
    if out:
        check_writable(out, source, truth, *draws or ())
    data = load_dataset(source, images=images, truth=truth)
    scenarios = scenario or []
    chosen = read_draws(draws, data, scenarios, n_draws) if draws else make_draws(data, scenarios, n_draws, seed)
    scores = []
    skipped = []
    for score in run_benchmark(data, chosen, method or [], settings):
        if isinstance(score, Skipped):
            say(f"{score.scenario}, draw {score.draw} is left out. {score.cause}")
            skipped.append(score)
            continue
        say(f"{score.scenario}, draw {score.draw}, {score.method}: {score.seconds:.1f} s")
        scores.append(score)
        # Written as it goes, so that an interruption loses only the run in hand.
        if out:
            write_table(out, list(vars(score)), [list(vars(each).values()) for each in scores])
    print(tabulate(scores, skipped))


def train_here(project: "Project", settings: "RunSettings") -> None:
    """Train a run in this process, and print its summary."""
    from medssl.report import prevalence, sentences
    from medssl.workflows.runs import reporting, training

    require_named_gpu(settings.device)
    run = training.begin_here(project, settings)
    say(f"Run {run.id} has started.")
    announce_measuring(project)
    from medssl.workflows.runs.runner import execute

    execute(project, run.id, lambda found: say(f"Provisional: {prevalence.headline(found)}"))
    print(sentences.summary(reporting.result_of(project, reporting.finished_run(project, run.id)).report))

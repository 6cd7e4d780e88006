"""Commands that take data out of a project."""

from pathlib import Path
from typing import Annotated

from typer import Exit, Option, confirm, prompt

from medssl.cli.shared import Folder, announce_measuring, catch_up_on_scoring, open_project, say
from medssl.errors import MedsslError


def export(
    folder: Folder,
    labels: Annotated[Path | None, Option(metavar="FILE", help="CSV: one row for each labelled case.")] = None,
    reads: Annotated[Path | None, Option(metavar="FILE", help="CSV: one row for each read, with its form.")] = None,
    outcomes: Annotated[Path | None, Option(metavar="FILE", help="CSV: one row for each outcome.")] = None,
    log: Annotated[Path | None, Option(metavar="FILE", help="CSV: every showing, label and skip.")] = None,
    predictions: Annotated[Path | None, Option(metavar="FILE", help="CSV: out-of-fold probabilities.")] = None,
    measurements: Annotated[Path | None, Option(metavar="FILE", help="CSV: each nodule's size and density.")] = None,
    crops: Annotated[Path | None, Option(metavar="FOLDER", help="Each case's image as NIfTI.")] = None,
    masks: Annotated[Path | None, Option(metavar="FOLDER", help="Each nodule's outline as NIfTI.")] = None,
    sr: Annotated[Path | None, Option(metavar="FOLDER", help="DICOM reports, which name the patients.")] = None,
    bundle: Annotated[Path | None, Option(metavar="FOLDER", help="The calibrated model, for MONAI.")] = None,
) -> None:
    """Write labels, measurements, crops, reports or the model for other tools."""
    from medssl.report.sentences import out_of_date
    from medssl.workflows.export import exporting, measurement_table
    from medssl.workflows.export import folders as export_folders
    from medssl.workflows.runs import reporting

    project = open_project(folder)
    wanted = {"labels": labels, "reads": reads, "outcomes": outcomes, "log": log, "predictions": predictions}
    tables = {name: path for name, path in wanted.items() if path}
    files = [path for path in (*tables.values(), measurements) if path]
    folders = [path for path in (crops, masks, sr, bundle) if path]
    if not files and not folders:
        raise MedsslError(
            "Give at least one of --labels, --reads, --outcomes, --log, --predictions, --measurements, --crops, "
            "--masks, --sr and --bundle."
        )
    export_folders.check_outputs(
        project, files, folders, needs_run=bool(predictions or bundle), needs_network=bool(bundle)
    )
    if measurements or masks:
        if cause := measurement_table.refusal(project):
            raise MedsslError(cause)
        announce_measuring(project)
    if predictions or sr:
        catch_up_on_scoring(project)
    for name, path in tables.items():
        print(f"Wrote {exporting.write_csv(project, name, path):,} rows to '{path}'.")
    if predictions and (notice := exporting.predictions_notice(reporting.require_published(project).report)):
        say(notice)
    n_unmeasured = 0
    if measurements:
        written = measurement_table.write_measurements(project, measurements)
        print(f"Wrote {written.n_cases:,} rows to '{measurements}'.")
        n_unmeasured = written.n_unmeasured
    if masks:
        from medssl.workflows.export.nifti import write_masks

        written = write_masks(project, masks)
        print(f"Wrote {written.n_cases - written.n_unmeasured:,} masks and masks.csv to '{masks}'.")
        n_unmeasured = max(n_unmeasured, written.n_unmeasured)
    if n_unmeasured:
        say(f"{n_unmeasured:,} cases could not be measured, and their rows are empty. Run `medssl check`.")
    if crops:
        from medssl.workflows.export.nifti import write_crops

        print(f"Wrote {write_crops(project, crops):,} crops and cases.csv to '{crops}'.")
    if bundle:
        from medssl.workflows.export.bundle import write_bundle

        print(f"Wrote the model of run {write_bundle(project, bundle)} to '{bundle}'.")
        if stale := out_of_date(reporting.require_published(project).report):
            say(stale)
    if sr:
        from medssl.workflows.export.dicom_sr import LEFT_OUT_FILE, write_reports

        done = write_reports(project, sr)
        print(f"Wrote {done.n_written:,} reports to '{sr}'. Like their scans, they name the patients.")
        if done.n_not_dicom:
            print(f"{done.n_not_dicom:,} cases have none, because they are not linked to a DICOM scan.")
        if done.n_left_out:
            say(f"Left out {done.n_left_out:,} cases whose scans cannot be used. {LEFT_OUT_FILE} there says why.")
            raise Exit(1)
    if n_unmeasured:
        raise Exit(1)


def withdraw(
    folder: Folder,
    by: Annotated[str, Option(help="What you will give: patient (their id), case (an id) or pseudonym.")] = "patient",
    yes: Annotated[bool, Option("--yes", help="Do not ask before erasing.")] = False,
) -> None:
    """Erase a patient's images. It asks for their id, or reads it from a pipe, to keep it out of shell history."""
    from medssl.workflows.admin import upload_search, withdrawal

    if by not in withdrawal.WAYS:
        raise MedsslError("--by takes patient, case or pseudonym. The id itself is asked for afterwards.")
    project = open_project(folder)
    found = withdrawal.look_up(project, prompt(withdrawal.WAYS[by], err=True), by)
    if not (yes or found.withdrawn):
        say("\n".join(found.facts()))
        confirm("Erase this patient's images for good?", abort=True, err=True)
    done = withdrawal.withdraw(project, found.patient, search=upload_search.holds_patient)
    print("The patient is withdrawn.", *done.facts(), sep="\n")

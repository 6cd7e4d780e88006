"""Commands that take data out of a project."""

from pathlib import Path
from typing import Annotated

from typer import Exit, Option, confirm, prompt

from medssl.cli.shared import Folder, open_project, say
from medssl.errors import MedsslError


def export(
    folder: Folder,
    labels: Annotated[Path | None, Option(metavar="FILE", help="CSV: one row for each labelled case.")] = None,
    log: Annotated[Path | None, Option(metavar="FILE", help="CSV: every showing, label and skip.")] = None,
    predictions: Annotated[Path | None, Option(metavar="FILE", help="CSV: out-of-fold probabilities.")] = None,
    crops: Annotated[Path | None, Option(metavar="FOLDER", help="Each case's image as NIfTI.")] = None,
    sr: Annotated[Path | None, Option(metavar="FOLDER", help="DICOM reports, which name the patients.")] = None,
    bundle: Annotated[Path | None, Option(metavar="FOLDER", help="The calibrated model, for MONAI.")] = None,
) -> None:
    """Write labels, crops, reports or the model for other tools."""
    from medssl.workflows.export import exporting
    from medssl.workflows.export import folders as export_folders
    from medssl.workflows.runs import reporting, retraining

    project = open_project(folder)
    tables = {name: path for name, path in (("labels", labels), ("log", log), ("predictions", predictions)) if path}
    folders = [path for path in (crops, sr, bundle) if path]
    if not tables and not folders:
        raise MedsslError("Give at least one of --labels, --log, --predictions, --crops, --sr and --bundle.")
    export_folders.check_outputs(project, list(tables.values()), folders, needs_run=bool(predictions or bundle))
    if (predictions or sr) and (run := retraining.run_behind_on_scoring(project)):
        from medssl.workflows.runs.predicting import score_new_cases

        score_new_cases(project, run.id)
    for name, path in tables.items():
        print(f"Wrote {exporting.write_csv(project, name, path):,} rows to '{path}'.")
    if predictions and (notice := exporting.predictions_notice(reporting.require_published(project).report)):
        say(notice)
    if crops:
        from medssl.workflows.export.nifti import write_crops

        print(f"Wrote {write_crops(project, crops):,} crops and cases.csv to '{crops}'.")
    if bundle:
        from medssl.workflows.export.bundle import write_bundle

        print(f"Wrote the model of run {write_bundle(project, bundle)} to '{bundle}'.")
    if sr:
        from medssl.workflows.export.dicom_sr import LEFT_OUT_FILE, write_reports

        done = write_reports(project, sr)
        print(f"Wrote {done.n_written:,} reports to '{sr}'. Like their scans, they name the patients.")
        if done.n_not_dicom:
            print(f"{done.n_not_dicom:,} cases have none, because they are not linked to a DICOM scan.")
        if done.n_left_out:
            say(f"Left out {done.n_left_out:,} cases whose scans cannot be used. {LEFT_OUT_FILE} there says why.")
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

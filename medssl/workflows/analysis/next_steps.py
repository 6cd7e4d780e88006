"""The most useful thing to do next."""

from dataclasses import dataclass

from medssl.errors import MedsslError
from medssl.report.schema import Report
from medssl.store.project import Project
from medssl.workflows.analysis import rounds
from medssl.workflows.reading import progress
from medssl.workflows.runs import training

# A prevalence whose interval is wider than this is worth an audit.
WIDE = 0.12
# Retraining is worth suggesting once the labels have grown by this fraction.
GROWTH = 0.1


@dataclass(frozen=True)
class NextStep:
    """A suggestion: its reason, the words on its link, and the page that the link opens."""

    why: str
    action: str
    page: str


def next_step(project: Project, report: Report | None) -> NextStep:
    """Return what the project's actor should do next, given the published report if there is one."""
    tally = progress.tally(project)
    is_researcher = project.actor.may_act_as("researcher")
    if not tally.n_cases and is_researcher:
        return NextStep("The project has no cases yet.", "Import cases", "import")
    if (going := rounds.current(project)) and not going.is_complete:
        return NextStep(f"{rounds.describe(going)} Its cases come first in the queue.", "Read them", "read")
    if is_researcher and (step := _for_researcher(project, report, tally)):
        return step
    if tally.n_labelled < tally.n_cases:
        return NextStep(f"{tally.n_cases - tally.n_labelled:,} cases have no label yet.", "Read cases", "read")
    if is_researcher:
        return NextStep("Every case has a label.", "See the predictions", "predictions")
    if not tally.n_cases:
        return NextStep("The project has no cases yet. A researcher can import some.", "Open the queue", "read")
    return NextStep("Every case has a label.", "Review your answers", "history")


def _for_researcher(project: Project, report: Report | None, tally: progress.Tally) -> NextStep | None:
    if (run := training.latest_run(project)) and run.active:
        return NextStep("A run is under way.", "Watch it", "train")
    if not report:
        try:
            training.check_ready(project)
        except training.MergeWouldHelpError as error:
            if tally.n_labelled < tally.n_cases:
                return NextStep(str(error), "Read cases", "read")
            return NextStep(str(error), "Merge classes and train", "train")
        except MedsslError as error:
            return NextStep(str(error), "Read cases", "read")
        return NextStep("There are enough labels for a first run.", "Train", "train")
    changed = report.labels_since > GROWTH * report.n_labelled or report.cases_since or report.withdrawn_since
    if changed and not report.newer_run:
        return NextStep("The project has changed since the last run.", "Train again", "train")
    if tally.n_disputed:
        return NextStep(f"Readers disagree on {tally.n_disputed:,} cases.", "Adjudicate them", "agreement")
    name, widest = max(report.prevalence.items(), key=lambda item: item[1].high - item[1].low)
    if tally.n_labelled < tally.n_cases and widest.high - widest.low > WIDE:
        why = f"The prevalence of {name} could be anywhere from {widest.low:.0%} to {widest.high:.0%}."
        return NextStep(f"{why} An audit would narrow it.", "Plan an audit", "bias")
    return None

"""The most useful thing for a researcher to do next."""

from dataclasses import dataclass

from medssl.errors import MedsslError
from medssl.report.schema import Report
from medssl.store import queue
from medssl.store.project import Project
from medssl.wording import counted
from medssl.workflows.analysis import follow_up, rounds
from medssl.workflows.reading import marking, progress
from medssl.workflows.runs import retraining, targets, training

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
    """Return what a researcher should do next, given the published report if there is one."""
    project.require("researcher")
    tally = progress.tally(project)
    if not tally.n_cases and marking.count_waiting(project):
        return NextStep("The project has whole scans, but no nodule is marked yet.", "Mark the nodules", "mark")
    if not tally.n_cases:
        return NextStep("The project has no cases yet.", "Import cases", "import")
    if (going := rounds.current(project)) and not going.is_complete:
        if report and project.settings.labels_are == "confirmed" and not report.on_outcomes:
            return NextStep(f"{rounds.describe(going)} Follow them up, and import their labels.", "List them", "bias")
        return NextStep(f"{rounds.describe(going)} Its cases come first in the queue.", "Read them", "read")
    if step := _for_the_result(project, report, tally):
        return step
    if n_unlabelled := tally.n_cases - tally.n_labelled:
        return NextStep(f"There is no label yet on {counted(n_unlabelled, 'case')}.", "Read cases", "read")
    return _for_the_reading(project, tally) or NextStep("Every case has a label.", "See the predictions", "predictions")


def _for_the_reading(project: Project, tally: progress.Tally) -> NextStep | None:
    """Return what is left for the actor once every case has a label, since a case may want several readers."""
    if n_left := progress.own_progress(project, project.actor.name).n_left:
        return NextStep(f"Every case has a label. Your own queue has {counted(n_left, 'case')}.", "Read cases", "read")
    return _adjudication(project, tally)


def _adjudication(project: Project, tally: progress.Tally) -> NextStep | None:
    if n_ready := tally.n_disputed - progress.count_disputes_waiting(project):
        return NextStep(f"Readers disagree on {counted(n_ready, 'case')}.", "Adjudicate", "agreement")
    return None


def _for_the_result(project: Project, report: Report | None, tally: progress.Tally) -> NextStep | None:
    if (run := training.latest_run(project)) and run.active:
        return NextStep("A run is under way.", "Watch it", "train")
    if not report and targets.target_for(project, "auto").name == "outcomes":
        try:
            training.check_ready(project)
        except MedsslError as error:
            return NextStep(str(error), "Import outcomes", "import")
        return NextStep("There are enough outcomes for a first run.", "Train", "train")
    if not report:
        try:
            training.check_ready(project)
        except training.MergeWouldHelpError as error:
            if tally.n_labelled < tally.n_cases:
                return NextStep(str(error), "Read cases", "read")
            return NextStep(str(error), "Merge classes and train", "train")
        except MedsslError as error:
            if tally.n_labelled < tally.n_cases:
                return NextStep(str(error), "Read cases", "read")
            return _for_the_reading(project, tally) or NextStep(str(error), "Import more cases", "import")
        return _adjudication(project, tally) or NextStep("There are enough labels for a first run.", "Train", "train")
    if not report.newer_run:
        if not report.on_outcomes and retraining.next_target(project) == "outcomes":
            return NextStep("There are now enough outcomes to train on.", "Train on them", "train")
        if _has_changed(report):
            return NextStep("The project has changed since the last run.", "Train again", "train")
    if report.on_outcomes and (going := follow_up.current(project)) and not going.is_complete:
        return NextStep(f"{rounds.describe(going)} Follow up the others, and import theirs.", "List them", "bias")
    if step := _adjudication(project, tally):
        return step
    name, widest = max(report.prevalence.items(), key=lambda item: item[1].high - item[1].low)
    can_draw = (
        report.n_labelled < tally.n_cases - report.n_locked
        if report.on_outcomes
        else bool(project.database.read(queue.open_to_rounds))
    )
    if can_draw and widest.high - widest.low > WIDE:
        why = f"The prevalence of {name} could be anywhere from {widest.low:.0%} to {widest.high:.0%}."
        if report.needs_follow_up:
            return NextStep(f"{why} Following up cases drawn at random would narrow it.", "Plan the follow-up", "bias")
        return NextStep(f"{why} An audit would narrow it.", "Plan an audit", "bias")
    return None


def _has_changed(report: Report) -> bool:
    n_reads = report.reads.n_read if report.reads else report.n_labelled
    has_grown = report.labels_since > GROWTH * n_reads or report.outcomes_since > GROWTH * report.n_labelled
    return (
        has_grown
        or report.rule_changed_since
        or bool(report.cases_since or report.withdrawn_since or report.columns_since or report.locked_since)
    )

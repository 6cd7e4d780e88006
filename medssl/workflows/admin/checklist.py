"""The steps that set a study up, each ticked from the project as it stands."""

from dataclasses import dataclass

from medssl.store.project import Project
from medssl.store.reading import practice
from medssl.wording import counted
from medssl.workflows.accounts import team
from medssl.workflows.reading import marking, progress


@dataclass(frozen=True)
class SetUpStep:
    """One step: the words on its link, the page that the link opens, and how the step stands."""

    action: str
    page: str
    is_done: bool
    detail: str
    is_optional: bool = False


@dataclass(frozen=True)
class Checklist:
    """The steps in order. `has_begun` says that some case has been labelled or skipped."""

    steps: list[SetUpStep]
    has_begun: bool

    @property
    def n_needed(self) -> int:
        """Return how many steps are not optional."""
        return sum(not step.is_optional for step in self.steps)

    @property
    def n_done(self) -> int:
        """Return how many of the needed steps are done."""
        return sum(step.is_done and not step.is_optional for step in self.steps)

    @property
    def is_over(self) -> bool:
        """Return whether it has no more use. Until reading begins, it still offers the optional steps."""
        return self.has_begun and self.n_done == self.n_needed


def set_up_checklist(project: Project) -> Checklist:
    """Return the steps as they stand."""
    project.require("admin")
    tally = progress.tally(project)
    steps = [_study(project), _cases(project, tally), _readers(project), _practice(project)]
    return Checklist(steps, has_begun=tally.n_unanswered < tally.n_cases)


def _study(project: Project) -> SetUpStep:
    settings = project.settings
    wanted = {"a title": settings.title, "instructions": settings.instructions}
    missing = " and ".join(name for name, text in wanted.items() if not text.strip())
    classes = f"Readers choose from: {', '.join(settings.classes)}."
    return SetUpStep("Set up the study", "study", not missing, f"It needs {missing}. {classes}" if missing else classes)


def _cases(project: Project, tally: progress.Tally) -> SetUpStep:
    if tally.n_cases:
        return SetUpStep("Import cases", "import", True, f"The study has {counted(tally.n_cases, 'case')}.")
    if n_scans := marking.count_waiting(project):
        detail = f"The study has {counted(n_scans, 'whole scan')}. Each nodule that is marked becomes a case."
        return SetUpStep("Mark the nodules", "mark", False, detail)
    return SetUpStep(
        "Import cases", "import", False, "Bring scans with a table of nodules, crops, or whole scans to mark."
    )


def _readers(project: Project) -> SetUpStep:
    # Every role can read, the admin's too.
    others = [each for each in team.members(project) if each.enabled and each.name != project.actor.name]
    wanted = project.settings.readers_per_case
    if not others:
        return SetUpStep(
            "Invite readers", "team", False, "Nobody else has an account. Each reader gets a link of their own."
        )
    if wanted != "all" and len(others) + 1 < wanted:
        detail = f"The study asks for {wanted} readers for each case, and with you there are {len(others) + 1}."
        return SetUpStep("Invite readers", "team", False, detail)
    n_signed_in = sum(each.last_sign_in is not None for each in others)
    detail = f"You have {counted(len(others), 'colleague')} on the team. Signed in so far: {n_signed_in:,}."
    return SetUpStep("Invite readers", "team", True, detail)


def _practice(project: Project) -> SetUpStep:
    n_served = sum(not each.retired for each in project.database.read(practice.every))
    detail = "Readers do these first, and see the reference answer. They count in no result."
    if n_served:
        detail = f"Readers begin with {counted(n_served, 'practice case')}."
    return SetUpStep("Add practice cases", "study", bool(n_served), detail, is_optional=True)

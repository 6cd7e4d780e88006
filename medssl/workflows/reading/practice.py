"""Choosing the practice cases, under rules that keep the choice from falsifying the study.

A case leaves the study only while nothing has happened to it, so no answer, skip or random draw is lost with it. It
goes back only while nothing has come of its absence. Otherwise it is retired, and stays out without being served.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from medssl.errors import MedsslError
from medssl.imaging.crop import Crop
from medssl.store import cases
from medssl.store.accounts import audit_log
from medssl.store.database.transactions import Connection
from medssl.store.project import Project
from medssl.store.reading import practice
from medssl.store.reading.practice import PracticeCase
from medssl.tables import has_control_character, one_spelling
from medssl.wording import counted
from medssl.workflows.cases.crops import load_crop

MAX_CASES = 200
MAX_EXPLANATION = 1000

_STAYS_IN: dict[practice.ReasonToStayIn, str] = {
    "answered": "it has a label, which the study would lose",
    "verified": "it has or has had an outcome, and the study must count every case that was verified",
    "shown": "it has been shown to a reader, and the study must count what became of that",
    "drawn": "an audit or a learning round has drawn it",
    "duplicate": "another case of the study has the very same image, and readers would know its answer",
}
_STAYS_OUT: dict[practice.ReasonToStayOut, str] = {
    "shown": "a reader has been shown it",
    "round": "an audit or a learning round has gone on without it",
    "run": "a training run has gone on without it",
}


@dataclass(frozen=True)
class Reference:
    """What readers are to be told of the case with this number."""

    case: int
    answer: str
    explanation: str = ""


@dataclass(frozen=True)
class Saved:
    """How many practice cases were added, were changed, and were already as given."""

    n_added: int
    n_changed: int
    n_same: int

    def sentence(self) -> str:
        """Say what was done."""
        return f"Practice cases added: {self.n_added}. Changed: {self.n_changed}. Already as given: {self.n_same}."


@dataclass(frozen=True)
class OpenedCase:
    """A case as the admin sees it. `practice` is None while it is still one of the study's."""

    case_id: str
    crop: Crop
    practice: PracticeCase | None


def listed(project: Project) -> list[PracticeCase]:
    """Return the practice cases, retired ones too, in the order that readers are given them."""
    project.require("admin")
    return project.database.read(practice.every)


def look_up(project: Project, case_id: str) -> int:
    """Return the number of the case with this id, which must be in use."""
    project.require("admin")
    case = project.database.read(cases.identities).get(one_spelling(case_id).strip())
    if not case or case.withdrawn_at:
        raise MedsslError("The project has no case with this id. It may have been removed or withdrawn.")
    return case.id


def draw(project: Project, n_cases: int, *, seed: int | None = None) -> list[int]:
    """Return up to this many cases, at random among those that could become practice cases. Nothing is changed."""
    project.require("admin")
    if not (free := project.database.read(practice.candidates)):
        raise MedsslError("No case is left that nobody has been shown. Import some more, without labels.")
    drawn: list[int] = np.random.default_rng(seed).permutation(free)[:n_cases].tolist()
    return drawn


def open_case(project: Project, number: int) -> OpenedCase:
    """Return a practice case, or a case that could become one. Any other is refused, so its image stays unseen."""
    project.require("admin")
    with project.database.reading() as connection:
        case = cases.get_in_use(connection, number)
        _require_free(connection, number)
        found = practice.get(connection, number)
    return OpenedCase(case.case_id, load_crop(project, number), found)


def save(project: Project, reference: Reference) -> Saved:
    """Make a case a practice case, or change what readers are told of one."""
    project.require("admin")
    if reference.answer not in project.answers:
        raise MedsslError(f"Choose the reference answer. This project's answers are {', '.join(project.answers)}.")
    if fault := fault_in_explanation(reference.explanation):
        raise MedsslError(f"Not saved: {fault}.")
    with project.database.writing() as connection:
        cases.get_in_use(connection, reference.case, "Not saved: that case")
        _require_free(connection, reference.case)
        return save_checked(connection, project, [reference])


def remove(project: Project, number: int) -> str:
    """Stop giving a practice case to readers, put it back into the study if that is safe, and say which was done."""
    project.require("admin")
    with project.database.writing() as connection:
        case_id = cases.get_in_use(connection, number).case_id
        if not (found := practice.get(connection, number)):
            return f"{case_id} is in the study, and is not a practice case."
        if not (reason := practice.reason_to_stay_out(connection, number)):
            practice.put_back(connection, number)
            _record(connection, project, f"put case number {number} back into the study")
            return f"{case_id} is back in the study."
        if not found.retired:
            practice.retire(connection, number)
            _record(connection, project, f"retired case number {number}")
        return f"{case_id} is retired: readers no longer get it. It stays out of the study, since {_STAYS_OUT[reason]}."


def refusals(connection: Connection, numbers: Collection[int]) -> dict[int, str]:
    """Say why each of these cases cannot become a practice case, for those that cannot."""
    reasons = practice.reasons_to_stay_in(connection, list(numbers))
    return {number: f"cannot be a practice case, since {_STAYS_IN[reason]}" for number, reason in reasons.items()}


def fault_in_explanation(explanation: str) -> str:
    """Say why an explanation cannot be stored, or nothing if it can."""
    if len(explanation) > MAX_EXPLANATION:
        return f"the explanation has over {MAX_EXPLANATION:,} characters"
    return "the explanation holds a control character" if has_control_character(explanation) else ""


def save_checked(connection: Connection, project: Project, references: Sequence[Reference]) -> Saved:
    """Store references within the transaction in which they, their cases and the actor's role were checked."""
    stored = {each.case: each for each in practice.every(connection)}
    n_wanted = len(stored.keys() | {each.case for each in references})
    if n_wanted > MAX_CASES:
        raise MedsslError(
            f"That would make {counted(n_wanted, 'practice case')}. A project can have {MAX_CASES}, with those that "
            "are retired."
        )
    done: Counter[str] = Counter()
    for each in references:
        explanation = "\n".join(each.explanation.strip().splitlines())
        before = stored.get(each.case)
        if before and (before.reference, before.explanation, before.retired) == (each.answer, explanation, False):
            continue
        (practice.change if before else practice.add)(connection, each.case, each.answer, explanation)
        verb = "changed" if before else "added"
        done[verb] += 1
        _record(connection, project, f"{verb} case number {each.case}, with the reference answer {each.answer}")
    return Saved(done["added"], done["changed"], len(references) - done.total())


def _require_free(connection: Connection, number: int) -> None:
    if refusal := refusals(connection, [number]).get(number):
        raise MedsslError(f"This case {refusal}.")


def _record(connection: Connection, project: Project, detail: str) -> None:
    """The audit log outlives a withdrawal, so it gets neither the case's id nor its explanation."""
    audit_log.record(connection, project.actor, "changed practice cases", detail)

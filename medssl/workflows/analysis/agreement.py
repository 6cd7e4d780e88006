"""Agreement between a project's readers, and of each with themselves, from their own blind answers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from medssl.report.agreement import MAX_PAIRED_READERS, Level, QuestionAgreement, SelfAgreement, TeamAgreement
from medssl.stats.agreement import Agreement, interval_alpha, measure_agreement, nominal_alpha
from medssl.stats.kappa import Weighting, pairwise_kappas, repeat_kappas
from medssl.stats.merging import Merge
from medssl.store import log
from medssl.store.consensus import EXCLUSIONS
from medssl.store.locking import locks
from medssl.store.project import Project
from medssl.store.reading import blind_reads, repeats
from medssl.store.reading.blind_reads import SharedCase
from medssl.store.study.questions import Question

MAX_RULINGS = 1000

_OfPatient = TypeVar("_OfPatient", SharedCase, repeats.RepeatPair)


@dataclass(frozen=True)
class _Coding:
    """How answers become numbers: the classes after any merge, then the exclusions.

    Attributes:
        ordered: Whether the classes make a scale. Two do not, since every miss is then as far as any other.
    """

    merge: Merge
    ordered: bool

    @classmethod
    def of(cls, project: Project, merge: Merge | None) -> "_Coding":
        merge = merge or Merge.of({}, project.classes)
        return cls(merge, project.settings.ordered and merge.keeps_order and len(merge.classes) > 2)

    @property
    def answers(self) -> tuple[str, ...]:
        return (*self.merge.classes, *EXCLUSIONS)

    @property
    def weightings(self) -> tuple[Weighting, ...]:
        return ("quadratic", "linear", "plain") if self.ordered else ("plain",)

    def numbers(self, labels: Sequence[str]) -> NDArray:
        """Return each answer's number, or -1 for a class that the project no longer has."""
        known = {each: self.answers.index(self.merge.label(each)) for each in (*self.merge.source, *EXCLUSIONS)}
        return np.array([known.get(label, -1) for label in labels], np.int8)

    def for_kappa(self, table: NDArray) -> tuple[NDArray, int]:
        """Return the answers that κ compares, and how many different ones there can be."""
        return (self._ratings(table), len(self.merge.classes)) if self.ordered else (table, len(self.answers))

    def among_classes(self, table: NDArray, patients: NDArray) -> Agreement | None:
        """Measure agreement on the scale. Three classes around `indeterminate` are one, whatever the settings say."""
        classes = self.merge.classes
        if self.ordered or (len(classes) == 3 and classes[1].casefold() == "indeterminate"):
            return measure_agreement(self._ratings(table), patients, len(classes))
        return None

    def _ratings(self, table: NDArray) -> NDArray:
        """An exclusion has no place on a scale, so there it counts as no answer."""
        return np.where(table < len(self.merge.classes), table, -1)


def team_agreement(project: Project, merge: Merge | None = None, *, with_locked: bool = True) -> TeamAgreement | None:
    """Measure the readers' agreement, or return None if no case has two answers."""
    project.require("researcher")
    settings = project.settings
    with project.database.reading() as connection:
        double_read = settings.double_read if settings.readers_per_case == 1 else 1
        shared = blind_reads.shared_cases(connection, double_read=double_read)
        everyone = blind_reads.every_reader(connection)
    if not (shared := shared if with_locked else _unlocked(project, shared)):
        return None
    coding = _Coding.of(project, merge)
    reads = [read for case in shared for read in case.reads]
    readers = sorted({read.reader for read in reads})
    columns = {reader: column for column, reader in enumerate(readers)}
    rows = np.repeat(np.arange(len(shared)), [len(case.reads) for case in shared])
    table = np.full((len(shared), len(readers)), -1, np.int8)
    table[rows, [columns[read.reader] for read in reads]] = coding.numbers([read.label for read in reads])
    patients = _numbered([case.patient for case in shared])
    if not (agreement := measure_agreement(table, patients, len(coding.answers))):
        return None
    kappas = None
    if len(readers) <= MAX_PAIRED_READERS:
        compared, n_answers = coding.for_kappa(table)
        found = pairwise_kappas(compared, patients, n_answers, coding.weightings)
        kappas = {(readers[first], readers[second]): kappa for (first, second), kappa in found.items()}
    return TeamAgreement(
        agreement=agreement,
        among_classes=coding.among_classes(table, patients),
        ordered=coding.ordered,
        readers=readers,
        lone_readers=sorted(everyone - set(readers)),
        answers=coding.answers,
        kappas=kappas,
        questions=[_on_question(each, shared, patients) for each in settings.questions if each.kind != "text"],
    )


def self_agreement(project: Project, merge: Merge | None = None, *, with_locked: bool = True) -> SelfAgreement | None:
    """Measure each reader's agreement with themselves, or return None if there is no repeat read."""
    project.require("researcher")
    pairs = project.database.read(repeats.pairs)
    if not (pairs := pairs if with_locked else _unlocked(project, pairs)):
        return None
    coding = _Coding.of(project, merge)
    table = coding.numbers([label for pair in pairs for label in (pair.first, pair.repeat)]).reshape(-1, 2)
    patients = _numbered([pair.patient for pair in pairs])
    if not (agreement := measure_agreement(table, patients, len(coding.answers))):
        return None
    readers, numbers = np.unique([pair.reader for pair in pairs], return_inverse=True)
    compared, n_answers = coding.for_kappa(table)
    kappas = repeat_kappas(numbers, compared, patients, n_answers, coding.weightings)
    by_reader = {str(readers[number]): kappa for number, kappa in kappas.items()}
    return SelfAgreement(agreement, coding.among_classes(table, patients), coding.ordered, by_reader)


def rulings(project: Project, search: str = "") -> Sequence[log.LoggedEvent]:
    """Return the newest MAX_RULINGS rulings that stand, on cases with `search` in their id."""
    project.require("researcher")
    return project.database.read(log.current_rulings, search=search, limit=MAX_RULINGS)


def _unlocked(project: Project, found: Sequence[_OfPatient]) -> list[_OfPatient]:
    """Leave out the locked test set, which is of whole patients."""
    locked = {case.patient for case in project.database.read(locks.study_cases) if case.is_locked} if found else set()
    return [each for each in found if each.patient not in locked]


def _on_question(question: Question, shared: Sequence[SharedCase], patients: NDArray) -> QuestionAgreement:
    """Measure agreement on a choice or a number. Answers from when the question was of another kind are left out."""
    is_choice = question.kind == "choice"
    rows = []
    values = []
    for row, case in enumerate(shared):
        given = [read.form.get(question.name) for read in case.reads if read.form]
        given = [each for each in given if isinstance(each, str if is_choice else (int, float))]
        if len(given) > 1:
            rows += [row] * len(given)
            values += given
    level: Level = "nominal" if is_choice else "interval"
    if not rows:
        return QuestionAgreement(question.name, level, 0, np.full(3, np.nan))
    answered, cases = np.unique(rows, return_inverse=True)
    measure = nominal_alpha if is_choice else interval_alpha
    return QuestionAgreement(question.name, level, len(answered), measure(cases, np.array(values), patients[answered]))


def _numbered(names: Sequence[str]) -> NDArray:
    return np.unique(names, return_inverse=True)[1]

"""Whether a run learns from the reads or from the outcomes, and which classes it then has."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from medssl.errors import MedsslError
from medssl.learning.folds import N_FOLDS
from medssl.report.phrases import as_adjective
from medssl.stats.merging import Groups, Merge, listed
from medssl.stats.pool import MIN_LABELS_PER_CLASS, Pool
from medssl.stats.rates.presets import LabelMeaning
from medssl.store import outcomes
from medssl.store.consensus import EXCLUDED, EXCLUSIONS
from medssl.store.database.transactions import Connection
from medssl.store.project import Project
from medssl.store.runs import Position, TargetName
from medssl.wording import counted
from medssl.workflows.runs.snapshot import count_read

# With fewer of some class, a run on outcomes would replace a useful result by one that says almost nothing.
ENOUGH_OUTCOMES = 20


@dataclass(frozen=True)
class Target:
    """What a run's labels are.

    Attributes:
        classes: Before any merge.
        reason: Why this target is used. It is empty where the project has no outcomes, and so no choice.
    """

    name: TargetName
    classes: tuple[str, ...]
    meaning: LabelMeaning
    reason: str = ""

    def merge(self, groups: Groups) -> Merge:
        """Return a saved merge of these classes."""
        self._require_classes()
        return Merge.of(groups, self.classes)

    def parse_merge(self, texts: str | Sequence[str]) -> Merge:
        """Read a merge of these classes, such as `4+5=suspicious`."""
        self._require_classes()
        return Merge.parse(texts, self.classes, reserved=(*EXCLUSIONS, EXCLUDED))

    def _require_classes(self) -> None:
        if not self.classes:
            raise MedsslError("The project has no outcomes. Import some with `medssl import-outcomes`.")
        if len(self.classes) < 2:
            raise MedsslError(f"Every outcome is '{self.classes[0]}'. A run needs outcomes of two classes.")


def target_for(project: Project, asked: str) -> Target:
    """Return the target that a run would have if it began now. `asked` is `auto`, `reads` or `outcomes`."""
    project.require("researcher")
    return project.database.read(choose, project, asked)


def choose(connection: Connection, project: Project, asked: str) -> Target:
    """Return the target that was asked for or, for `auto`, the outcomes if there are enough."""
    counts = _counts(connection, project, None)
    enough = _has_enough(counts) or (len(counts) > 1 and sum(counts.values()) > count_read(connection))
    name: TargetName = "outcomes" if asked == "outcomes" or (asked == "auto" and enough) else "reads"
    return _target(project, name, asked, counts)


def frozen(connection: Connection, project: Project, position: Position, asked: str) -> Target:
    """Return the target of a run that has begun, with the classes that the outcomes had then."""
    return _target(project, position.target, asked, _counts(connection, project, position.last_outcome))


def require_outcomes(pool: Pool, classes: Sequence[str]) -> None:
    """Refuse a pool whose outcomes are too few, or of too few patients, to learn from."""
    for k, (name, count) in enumerate(zip(classes, pool.counts.tolist(), strict=True)):
        if count < MIN_LABELS_PER_CLASS:
            merge = " Or merge classes." * (len(classes) > 2)
            raise MedsslError(
                f"The outcome '{name}' is known for {counted(count, 'case')}, and a run on outcomes needs "
                f"{MIN_LABELS_PER_CLASS} of each class. Import more outcomes, or train on the reads.{merge}"
            )
        if len(np.unique(pool.patients[pool.labels == k])) < 2:
            raise MedsslError(f"Every outcome '{name}' is of one patient. Import some of other patients too.")
    if (n_patients := len(np.unique(pool.patients[pool.labelled]))) < N_FOLDS:
        raise MedsslError(f"The outcomes are of {n_patients} patients. Import those of at least {N_FOLDS}.")


def _counts(connection: Connection, project: Project, last: int | None) -> dict[str, int]:
    if not (counts := outcomes.counts(connection, last, with_locked=False)):
        return {}
    names = outcomes.classes(connection, project.classes, last, with_locked=False)
    return {name: counts.get(name, 0) for name in names}


def _has_enough(counts: Mapping[str, int]) -> bool:
    return len(counts) > 1 and min(counts.values()) >= ENOUGH_OUTCOMES


def _target(project: Project, name: TargetName, asked: str, counts: Mapping[str, int]) -> Target:
    found = listed([f"{count:,} {as_adjective(each)}" for each, count in counts.items()]) if counts else ""
    if not counts:
        reason = ""
    elif asked != "auto":
        reason = "its settings name them as the target"
    elif name == "reads":
        reason = f"the outcomes are {found}, and the default needs {ENOUGH_OUTCOMES} each of at least two classes"
    elif _has_enough(counts):
        reason = f"there are at least {ENOUGH_OUTCOMES} of each class ({found})"
    else:
        reason = "more cases have an outcome than a read"
    if name == "outcomes":
        return Target(name, tuple(counts), "confirmed", reason)
    return Target(name, tuple(project.classes), project.settings.labels_are, reason)

"""A project's cases and labels as they stood at one point in the log."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from medssl.errors import MedsslError
from medssl.stats.merging import Merge
from medssl.stats.pool import MIN_LABELS_PER_CLASS, UNLABELLED, Pool
from medssl.store import cases, log, outcomes, queue
from medssl.store.bulk import columns
from medssl.store.cases import Case
from medssl.store.consensus import EXCLUDED, EXCLUSIONS
from medssl.store.database.transactions import Connection
from medssl.store.locking import locks
from medssl.store.metadata import history
from medssl.store.runs import Position
from medssl.store.study import scales
from medssl.workflows.runs.reads import Reads


@dataclass(frozen=True)
class Snapshot:
    """The cases of a run. `cases` and `pool` match row for row, and `classes` has the extra one if it is modelled.

    Withdrawn, practice and locked cases are left out, even of a snapshot from before they became so.
    The labels are in the classes that `merge` makes. They are the outcomes if that is the position's target, and
    the snapshot then has the `reads` too. A read is no diagnosis, so "not a nodule" takes no case out of such a pool.
    """

    cases: Sequence[Case]
    pool: Pool
    classes: tuple[str, ...]
    merge: Merge
    position: Position
    reads: Reads | None = None

    @classmethod
    def take(cls, connection: Connection, merge: Merge, position: Position) -> "Snapshot":
        """Read the cases and labels as they stood at a position."""
        locked = locks.ever_locked(connection)
        rows = [
            case
            for case in history.as_of(
                connection, cases.in_study(connection, position.last_case), position.metadata_version
            )
            if case.id not in locked
        ]
        labels = log.current_labels(connection, position.last_event, position.scale)
        reads = None
        if position.target == "outcomes":
            reads = Reads([labels.get(row.id) for row in rows], scales.get(connection, position.scale).classes)
            labels = {case: each.outcome for case, each in outcomes.current(connection, position.last_outcome).items()}
        pool = _pool([labels.get(row.id) for row in rows], [row.patient for row in rows], merge)
        if pool.n_set_aside:
            rows = [row for row in rows if labels.get(row.id) not in EXCLUSIONS]
        return cls(rows, pool, (*merge.classes, EXCLUDED)[: pool.n_classes], merge, position, reads)

    @cached_property
    def numbers(self) -> NDArray:
        """Return the cases' numbers."""
        return np.array([case.id for case in self.cases])

    @cached_property
    def column_names(self) -> set[str]:
        """Return the names of the metadata columns in which some case has a value."""
        return {name for case in self.cases for name in case.kept}

    def true_prevalence(self) -> NDArray | None:
        """Return each class's true prevalence, which is known only where every case is synthetic, in these classes."""
        truth = Counter(case.synthetic_truth for case in self.cases)
        counts = [sum(truth[name] for name in members) for members in self.merge.members.values()]
        return np.array(counts) / len(self.cases) if sum(counts) == len(self.cases) else None


def count_read(connection: Connection) -> int:
    """Count the cases that have a consensus today, and are not locked."""
    return len(queue.labels_with_patients(connection))


def present_pool(connection: Connection, merge: Merge) -> Pool:
    """Return today's labels, quickly and in no order. The unlabelled cases' patients are not looked up."""
    rows = queue.labels_with_patients(connection)
    n_unlabelled = len(queue.open_to_rounds(connection))
    labels, patients = ([row[column] for row in rows] for column in (0, 1))
    return _pool(labels + [None] * n_unlabelled, patients + [""] * n_unlabelled, merge)


def present_outcomes(connection: Connection, merge: Merge) -> Pool:
    """Return the pool of a run on today's outcomes, without reading each case whole as a snapshot does."""
    study = columns.study_cases(connection)
    known = {case: each.outcome for case, each in outcomes.current(connection).items()}
    return _pool([known.get(number) for number in study.numbers], study.patients, merge)


def _pool(labels: Sequence[str | None], patients: Sequence[str], merge: Merge) -> Pool:
    if not labels:
        raise MedsslError("The project has no cases yet to train on. Import some first.")
    classes = merge.classes
    numbers: dict[str | None, int] = {name: classes.index(merge.label(name)) for name in merge.source}
    numbers |= dict.fromkeys(EXCLUSIONS, len(classes)) | {None: UNLABELLED}
    if gone := set(labels) - set(numbers):
        raise MedsslError(f"Cases are labelled '{gone.pop()}', which medssl.toml no longer lists. Put it back.")
    y = np.array([numbers[label] for label in labels])
    groups = np.array(patients)
    # Dropping the junk that readers happened to see would leave the unseen junk counted as nodules.
    junk = y == len(classes)
    modelled = bool(junk.sum() >= MIN_LABELS_PER_CLASS and len(set(groups[junk])) > 1)
    kept = modelled | ~junk
    groups = np.unique(groups[kept], return_inverse=True)[1]
    return Pool(y[kept], groups, len(classes) + modelled, has_extra_class=modelled, n_set_aside=int((~kept).sum()))

"""The log of a snapshot's outcomes, turned into what the statistics need to know about how they came to be.

The queue's order, skips and reading audits decide what is read, and not what is verified, so none of them is here.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from medssl.report.schema import RoundRead
from medssl.stats.design.history import History
from medssl.stats.design.samples import Design
from medssl.store import cases, outcomes, rounds
from medssl.store.database.transactions import Connection
from medssl.store.project import Project
from medssl.workflows.cases.subgroups import MISSING, POOLED, by_values
from medssl.workflows.runs.snapshot import Snapshot
from medssl.workflows.runs.timeline import round_sample

UNNAMED = {MISSING: "an unnamed source", POOLED: "rarer sources"}


@dataclass(frozen=True)
class Verifying:
    """How a snapshot's outcomes came to be.

    Attributes:
        sources: The outcomes, counted by how they are known.
    """

    design: Design
    rounds: list[RoundRead]
    sources: dict[str, int]

    @classmethod
    def read(cls, connection: Connection, project: Project, snapshot: Snapshot) -> "Verifying":
        """Read the outcomes up to the snapshot's last, with the follow-up audits that had begun by then."""
        last = snapshot.position.last_outcome
        verified = snapshot.pool.labelled
        # Every draw counts. Cancers are found first, so the first to be answered are no random part of the list.
        read = [
            round_sample(project, snapshot, each, order, order)
            for each in rounds.follow_ups(connection)
            if each.last_outcome < last and len(order := np.array(rounds.draws(connection, each.id)))
        ]
        samples = [sample for sample, summary in read if summary.n_answered]
        from_round = verified & np.any([np.zeros_like(verified), *(each.drawn for each in samples)], axis=0)
        logged = {each.case: each.at for each in reversed(outcomes.history(connection)) if each.number <= last}
        first_at = np.array([logged[case.id].timestamp() if case.id in logged else np.inf for case in snapshot.cases])
        imported = cases.import_times(connection)
        never = np.full(len(verified), np.inf)
        history = History(
            imported_at=np.array([imported[case.import_id].timestamp() for case in snapshot.cases]),
            places=np.zeros(len(verified)),
            queued_at=never,
            labelled_at=np.where(verified, first_at, np.inf),
            decided_at=never,
            from_round=from_round,
            skipped_in_round=np.zeros_like(verified),
        )
        sources = _sources(
            outcomes.current(connection, last), snapshot.numbers[verified], snapshot.pool.patients[verified]
        )
        return cls(history.design(samples), [summary for _, summary in read], sources)


def source_names(sources: Sequence[str | None], patients: NDArray) -> NDArray:
    """Return what to call each case's source. It is free text, so one that few patients share is not named."""
    found = by_values(sources, patients)
    return np.array([UNNAMED.get(name, name) for name in found.names], object)[found.codes]


def _sources(known: dict[int, outcomes.Outcome], numbers: NDArray, patients: NDArray) -> dict[str, int]:
    names = source_names([known[number].source for number in numbers.tolist()], patients)
    return dict(Counter(names).most_common())

"""The reading log of a snapshot, turned into what the statistics need to know about how its labels came to be."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from medssl.report.schema import RoundRead
from medssl.stats.design.history import History, reached_part
from medssl.stats.design.propensity import Offers
from medssl.stats.design.rounds import regrouped
from medssl.stats.design.samples import Design, Sample
from medssl.stats.pool import among_real
from medssl.store import cases, log, queue, rounds
from medssl.store.consensus import ANSWERS
from medssl.store.database.transactions import Connection
from medssl.store.project import Project
from medssl.workflows.runs.snapshot import Snapshot

# The routes on which it was up to a reader which cases got a label.
IN_APP_CHOICES = ("queue", "browse")
CHOICES = (*IN_APP_CHOICES, "import")


@dataclass(frozen=True)
class Timeline:
    """How a snapshot's labels came to be.

    Attributes:
        events: Those of its cases that were not retracted. Their `row` is the case's in the pool.
    """

    events: pd.DataFrame
    design: Design
    rounds: list[RoundRead]

    @classmethod
    def read(cls, connection: Connection, project: Project, snapshot: Snapshot, last_event: int) -> "Timeline":
        """Read the log up to an event, with the rounds that had begun by then."""
        everything = pd.DataFrame(log.timeline(connection, last_event), columns=log.Step._fields)
        everything["row"] = pd.Index(snapshot.numbers).get_indexer(everything.case)
        events = everything[(everything.row >= 0) & ~everything.id.isin(everything.undoes)]
        answers = events[events.action.isin(ANSWERS)].drop_duplicates("row")
        firsts = events.drop_duplicates("row")
        decisions = events[events.route.isin(IN_APP_CHOICES) & events.action.isin([*ANSWERS, "skipped"])]

        def when(chosen: pd.DataFrame) -> NDArray:
            return chosen.groupby("row").id.min().reindex(range(len(snapshot.cases))).to_numpy(float, na_value=np.inf)

        # Time is told by event numbers, and an import falls between two.
        latest = everything["at"].cummax()
        n_earlier = {number: latest.searchsorted(at) for number, at in cases.import_times(connection).items()}
        for number, event in cases.import_places(connection).items():
            n_earlier[number] = everything.id.searchsorted(event, "right")
        ids = np.r_[0, everything.id]
        before = {number: ids[count] + 0.5 for number, count in n_earlier.items()}
        last_counted = everything.id.to_numpy().max(initial=0)
        begun = [each for each in rounds.every(connection) if each.last_event < last_counted]
        ends = [each.last_event for each in begun[1:]] + [last_event]
        in_round = pd.Series(False, everything.index)
        read = []
        for each, end in zip(begun, ends, strict=False):
            order = np.array(rounds.draws(connection, each.id))
            if not len(order):
                continue
            own = _events_of_round(everything, order, everything.id.between(each.last_event + 1, end))
            in_round |= own
            read.append(round_sample(project, snapshot, each, order, everything.case[own]))
        places = queue.places(connection)
        history = History(
            imported_at=np.array([before[case.import_id] for case in snapshot.cases]),
            places=np.array([places[case.id] for case in snapshot.cases]),
            queued_at=when(firsts[firsts.route == "queue"]),
            labelled_at=when(answers),
            decided_at=when(decisions),
            from_round=np.isfinite(when(answers[in_round[answers.index]])),
            skipped_in_round=np.isfinite(when(events[(events.route == "round") & (events.action == "skipped")])),
        )
        design = history.design([sample for sample, _ in read if sample.drawn.any()])
        return cls(events, design, [summary for _, summary in read])

    @cached_property
    def decisions(self) -> pd.DataFrame:
        """Return each reader's one decision on each case, but for a round's answers. An answer outweighs a skip."""
        events = self.events[self.events.route.isin(CHOICES) & self.events.action.isin([*ANSWERS, "skipped"])]
        events = events.assign(taken=events.action != "skipped")
        taken = events.groupby(["reader", "row"]).taken.transform("any")
        decisions = events.assign(taken=taken).drop_duplicates(["reader", "row"])
        return decisions[~(decisions.taken & self.design.from_round[decisions.row])]

    def offers(self, decisions: pd.DataFrame) -> list[Offers]:
        """Return what these decisions chose among: the cases that the queue showed and, for picked ones, all others.

        The log cannot say whether the cases that others labelled were still there to pick, so both are tried.
        """
        imported = self.design.strata // 2
        queued = decisions[decisions.route == "queue"]
        picked = np.zeros(len(imported), bool)
        picked[decisions.row[decisions.taken & (decisions.route != "queue")]] = True
        pickable = np.full(len(imported), picked.any())
        pickable[queued.row] = False

        def among(rest: NDArray) -> Offers:
            cases = np.r_[queued.row, np.flatnonzero(rest)]
            strata = 2 * imported[cases] + (np.arange(len(cases)) < len(queued))
            return Offers(cases, strata, np.r_[queued.taken.to_numpy(bool), picked[rest]])

        others = ~picked & pickable & self._labelled
        return [among(pickable), among(pickable & ~others)] if others.any() else [among(pickable)]

    @cached_property
    def _labelled(self) -> NDArray:
        return np.isin(np.arange(len(self.design.strata)), self.events.row[self.events.action.isin(ANSWERS)])


def _events_of_round(events: pd.DataFrame, drawn: NDArray, during: pd.Series) -> pd.Series:
    """Mark what a round showed and got. That includes imported labels, where they were meant for it.

    They were if most of them are of its draws, or most of its draws have an answer. A table that only happens to
    label a few of the draws is its reader's choice.
    """
    in_app = during & (events.route == "round")
    imported = during & (events.route == "import") & events.case.isin(drawn)
    answered = events.case[(in_app | imported) & events.action.isin(ANSWERS)].nunique()
    is_aimed = imported.sum() > (during & (events.route == "import")).sum() / 2
    return in_app | (imported & (is_aimed or answered > len(drawn) / 2))


def round_sample(
    project: Project, snapshot: Snapshot, which: rounds.Round, order: NDArray, shown: ArrayLike
) -> tuple[Sample, RoundRead]:
    """Return a round as a sample of the snapshot, given its draws in `order` and the cases that it has `shown`."""
    pool = snapshot.pool
    numbers = snapshot.numbers
    saved = rounds.read_frozen(project, which)
    waiting = numbers[~pool.labelled]
    reached = reached_part(order, np.isin(order, shown), ~np.isin(order, waiting))
    covered = numbers <= which.last_case
    rows = np.minimum(numbers, which.last_case) - 1
    predictions = regrouped(saved.predictions[rows], saved.members, list(snapshot.merge.members.values())) + 1e-9
    sample = Sample(
        covered=covered,
        frozen=covered & saved.frozen[rows],
        chances=saved.chances[rows] * len(reached) / len(order),
        drawn=np.isin(numbers, reached),
        predictions=among_real(predictions, pool.n_classes),
    )
    n_unanswered = int(np.isin(reached, waiting).sum())
    counts = {"n_drawn": len(order), "n_answered": len(reached) - n_unanswered, "n_unanswered": n_unanswered}
    return sample, RoundRead(id=which.id, kind=which.kind, **counts)

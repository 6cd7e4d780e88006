"""Where each imported case had gone when a run began, and how the run's own cases had been read."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from medssl.report.paper.schema import CaseCounts, ReadCounts
from medssl.store import cases, log
from medssl.store.consensus import ANSWERS, EXCLUSIONS, Consensus, consensus_label
from medssl.store.database.transactions import Connection
from medssl.store.locking import locks
from medssl.store.log import LoggedEvent
from medssl.store.runs import Position
from medssl.store.study import scales


@dataclass(frozen=True)
class Census:
    """The counts of a snapshot, which must be taken in the same transaction."""

    cases: CaseCounts
    reads: ReadCounts

    @classmethod
    def take(cls, connection: Connection, position: Position) -> "Census":
        """Count the cases and their reads as they stood at a position."""
        reasons = _reasons_for_leaving_out(connection)
        imported = range(1, position.last_case + 1)
        logged = log.histories(connection, [number for number in imported if number not in reasons])
        histories = [[event for event in events if event.id <= position.last_event] for events in logged.values()]
        scale = scales.get(connection, position.scale).classes
        agreed = [consensus_label(events, scale) for events in histories]
        labels = Counter(each.label for each in agreed if each.label)
        states = Counter(each.state for each in agreed)
        counts = CaseCounts(
            n_imported=position.last_case,
            left_out=Counter(reasons[number] for number in imported if number in reasons),
            answers={label: labels[label] for label in sorted(labels) if label not in EXCLUSIONS},
            exclusions={label: labels[label] for label in EXCLUSIONS},
            n_skipped=states["skipped"],
            n_unread=states["unread"],
        )
        return cls(counts, _count_reads(histories, agreed))


def _reasons_for_leaving_out(connection: Connection) -> dict[int, str]:
    reasons = dict.fromkeys(locks.ever_locked(connection), "locked as a test set")
    reasons |= dict.fromkeys(cases.numbers_out_of_study(connection), "practice cases")
    gone = (case for case in cases.identities(connection).values() if case.withdrawn_at)
    return reasons | {case.id: "removed" if case.removed else "withdrawn" for case in gone}


def _count_reads(histories: Sequence[Sequence[LoggedEvent]], agreed: Sequence[Consensus]) -> ReadCounts:
    reads: list[LoggedEvent] = []
    n_adjudicated = 0
    for events in histories:
        undone = {event.undoes for event in events}
        live = [event for event in events if event.id not in undone]
        latest = {event.reader: event for event in live if event.action in ANSWERS}
        reads += latest.values()
        n_adjudicated += bool(latest) and any(event.action == "adjudicated" for event in live)
    in_app = [read for read in reads if read.route != "import"]
    return ReadCounts(
        n_readers=len({read.reader for read in reads}),
        n_reads=len(reads),
        cases_by_readers=Counter(sorted(len(each.answers) for each in agreed if each.answers)),
        n_adjudicated=n_adjudicated,
        n_disputed=sum(each.state == "disputed" for each in agreed),
        n_imported=len(reads) - len(in_app),
        n_saw_prediction=sum(bool(read.prediction_visible) for read in in_app),
        n_saw_outline=sum(bool(read.outline_visible) for read in in_app),
        n_unrecorded=sum(None in (read.prediction_visible, read.outline_visible) for read in in_app),
    )

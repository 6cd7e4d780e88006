"""The one rule from a case's reads to its label."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    import sqlalchemy as sa

    from medssl.store.log import LoggedEvent

# Answers in every project. The model learns both as one extra class.
EXCLUSIONS = ("not a nodule", "unreadable")
EXCLUDED = "excluded"
ANSWERS = ("labelled", "excluded")
# The names of the demo's readers begin with this.
SIMULATED_READER = "Simulated reader"

State = Literal["unread", "skipped", "labelled", "disputed"]


@dataclass(frozen=True)
class Consensus:
    """What a case's events amount to.

    Attributes:
        answers: Each reader's latest answer, with the readers in the order that they came.
        label: What training uses. The case has r = 1 exactly when there is one.
    """

    answers: dict[str, str]
    label: str | None
    state: State


def consensus_label(events: Sequence["LoggedEvent | sa.Row"]) -> Consensus:
    """Return what one case's events, in order, amount to.

    An adjudication decides. Otherwise the commonest answer does, and in a tie the earliest reader's.
    A retracted event counts as never having happened. A tie keeps a label because leaving the hard cases
    unlabelled would itself be a selection. The demo's simulated readers count as having come after every person.
    """
    undone = {event.undoes for event in events}
    live = [event for event in events if event.id not in undone]
    answers = {event.reader: event.label for event in live if event.action in ANSWERS and event.label}
    if not answers:
        return Consensus(answers, None, "skipped" if any(event.action == "skipped" for event in live) else "unread")
    if rulings := [event.label for event in live if event.action == "adjudicated"]:
        return Consensus(answers, rulings[-1], "labelled")
    people_first = sorted(answers, key=lambda reader: reader.startswith(SIMULATED_READER))
    label, votes = Counter(answers[reader] for reader in people_first).most_common(1)[0]
    return Consensus(answers, label, "labelled" if 2 * votes > len(answers) else "disputed")

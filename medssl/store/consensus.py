"""The one rule from a case's reads to its label."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NamedTuple

if TYPE_CHECKING:
    import sqlalchemy as sa

    from medssl.store.log import Act, LoggedEvent

# Answers in every project. The model learns both as one extra class.
EXCLUSIONS = ("not a nodule", "unreadable")
EXCLUDED = "excluded"
ANSWERS = ("labelled", "excluded")
# The names of the demo's readers begin with this.
SIMULATED_READER = "Simulated reader"
# With no majority, a median stands undisputed if more than this fraction of the answers are within one class of it.
NEAR_FRACTION = 0.75

State = Literal["unread", "skipped", "labelled", "disputed"]


class Summary(NamedTuple):
    """What a case's row in the queue holds of its consensus."""

    n_answers: int
    state: State
    label: str | None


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

    @property
    def summary(self) -> Summary:
        """Return the part that the queue holds."""
        return Summary(len(self.answers), self.state, self.label)


def consensus_label(events: Sequence["LoggedEvent | Act | sa.Row"], scale: Sequence[str] = ()) -> Consensus:
    """Return what one case's events, in order, amount to.

    An adjudication decides. Otherwise the median does where the classes are in order, and else the commonest answer.
    A retracted event counts as never having happened. A tie keeps a label because leaving the hard cases
    unlabelled would itself be a selection.

    Args:
        scale: The classes from low to high, or none if they have no order.
    """
    undone = {event.undoes for event in events}
    live = [event for event in events if event.id not in undone]
    answers = {event.reader: event.label for event in live if event.action in ANSWERS and event.label}
    if not answers:
        return Consensus(answers, None, "skipped" if any(event.action == "skipped" for event in live) else "unread")
    if rulings := [event.label for event in live if event.action == "adjudicated"]:
        return Consensus(answers, rulings[-1], "labelled")
    # In a tie, the earliest reader's answer is the commonest. The demo's simulated readers come after every person.
    people_first = sorted(answers, key=lambda reader: reader.startswith(SIMULATED_READER))
    label, votes = Counter(answers[reader] for reader in people_first).most_common(1)[0]
    # An answer with a majority is also the median.
    if 2 * votes > len(answers):
        return Consensus(answers, label, "labelled")
    if scale:
        return _ordered_consensus(answers, scale, events[0].case_id)
    return Consensus(answers, label, "disputed")


def _ordered_consensus(answers: dict[str, str], scale: Sequence[str], case_id: str) -> Consensus:
    """Return the consensus of answers that have no majority, whatever order they came in."""
    given = list(answers.values())
    ranks = _ranks(given, scale)
    is_split = 2 * len(ranks) == len(given) or (bool(ranks) and len(set(_middle(ranks))) > 1)
    people = [answer for reader, answer in answers.items() if not reader.startswith(SIMULATED_READER)]
    label = _median(people if is_split and people else given, scale, case_id)
    # On a scale of three, every class is within one of the middle, so nearness shows nothing.
    if is_split or label not in scale or len(scale) <= 3:
        return Consensus(answers, label, "disputed")
    n_near = sum(abs(rank - scale.index(label)) <= 1 for rank in ranks)
    return Consensus(answers, label, "labelled" if n_near > NEAR_FRACTION * len(given) else "disputed")


def _median(given: Sequence[str], scale: Sequence[str], case_id: str) -> str:
    """Return the class midway between the two middle ratings, unless most of the answers are exclusions.

    >>> _median(["1", "5", "4"], "12345", "a"), _median(["2", "4", "unreadable"], "12345", "a")
    ('4', '3')
    """
    ranks = _ranks(given, scale)
    if 2 * len(ranks) < len(given):
        votes = Counter(answer for answer in given if answer not in scale)
        return _toss((answer for answer in votes if votes[answer] == max(votes.values())), case_id)
    total = sum(_middle(ranks))
    return _toss({scale[total // 2], scale[(total + 1) // 2]}, case_id)


def _ranks(given: Sequence[str], scale: Sequence[str]) -> list[int]:
    """Return the places on the scale of the answers that have one, from low to high."""
    return sorted(scale.index(answer) for answer in given if answer in scale)


def _middle(ranks: Sequence[int]) -> tuple[int, int]:
    """Return the two middle ranks, which in an odd number of them are the same one."""
    return ranks[(len(ranks) - 1) // 2], ranks[len(ranks) // 2]


def _toss(candidates: Iterable[str], case_id: str) -> str:
    """Choose by a fair coin that always falls the same way for one case, even if the scale is turned round."""
    return min(candidates, key=lambda answer: hashlib.sha256(f"{case_id}\n{answer}".encode()).digest())

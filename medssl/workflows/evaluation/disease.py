"""Which outcomes count as disease, and how the readers' classes rank as suspicion of it."""

from collections.abc import Sequence
from dataclasses import dataclass

from medssl.errors import MedsslError

# The names that say what they are, from the most telling.
DISEASE_WORDS = ("malignant", "cancer", "diseased", "disease", "abnormal", "positive", "suspicious", "present", "yes")
SUSPICION = ("benign", "indeterminate", "malignant")


@dataclass(frozen=True)
class Ranking:
    """Some classes as a score.

    Attributes:
        steps: From the least suspicious to the most. The classes of one step have the same rank.
        usual_step: The lowest step that is a positive result, unless a threshold is given.
        is_assumed: Nothing says that the classes are in this order, but the order that they are listed in.
    """

    steps: tuple[tuple[str, ...], ...]
    usual_step: int
    is_assumed: bool = False

    @property
    def ranks(self) -> dict[str, int]:
        """Return each class's step."""
        return {name: rank for rank, step in enumerate(self.steps) for name in step}

    @property
    def thresholds(self) -> list[str]:
        """Return a class for each threshold. At the lowest step, every case would be positive."""
        return [step[0] for step in self.steps[1:]]

    def in_words(self, rank: int) -> str:
        """Say which answers are positive at a threshold.

        >>> ranking_of(["1", "2", "3", "4A", "4B", "4X"], ["malignant"], is_ordered=True).in_words(3)
        '4A or above'
        """
        return " or ".join(self.steps[rank]) + " or above" * (rank < len(self.steps) - 1)


def find_class(text: str, classes: Sequence[str]) -> str | None:
    """Return the class that a user's text names, in either letter case."""
    return next((name for name in classes if name.casefold() == text.strip().casefold()), None)


def positive_outcomes(
    wanted: Sequence[str], outcomes: Sequence[str], classes: Sequence[str], *, is_ordered: bool
) -> tuple[str, ...]:
    """Return the outcomes that count as disease.

    Unless some are `wanted`, that is the one whose name says so, or else the upper half of the classes.

    >>> positive_outcomes([], "1345", "12345", is_ordered=True)
    ('4', '5')
    """
    listed = ", ".join(outcomes)
    for text in wanted:
        if not find_class(text, outcomes):
            raise MedsslError(f"No case has the outcome '{text}'. The outcomes are {listed}.")
    if chosen := {find_class(text, outcomes) for text in wanted}:
        if len(chosen) == len(outcomes):
            raise MedsslError(f"That makes every outcome a disease. Leave out at least one of {listed}.")
        return tuple(name for name in outcomes if name in chosen)
    if named := _named_as_disease(outcomes):
        return (named,)
    if is_ordered or len(classes) == 2:
        rising = _rising(classes, [_named_as_disease(classes) or ""])
        if upper := tuple(name for name in outcomes if name in rising[_middle(rising) :]):
            return upper
    raise MedsslError(f"Say which of the outcomes count as disease, with --positive or on the page: {listed}.")


def ranking_of(classes: Sequence[str], positive: Sequence[str], *, is_ordered: bool) -> Ranking:
    """Rank the classes by how much they suggest the `positive` outcomes.

    A class that is itself such an outcome is the usual threshold. Otherwise the first class above the middle is.
    Classes with no order say only whether a reader named the disease.
    """
    own = [name for name in classes if find_class(name, positive)]
    if {name.casefold() for name in classes} == set(SUSPICION):
        classes = sorted(classes, key=lambda name: SUSPICION.index(name.casefold()))
        is_ordered = True
    if own:
        rising = _rising(classes, own)
        if is_ordered and set(rising[-len(own) :]) == set(own):
            return Ranking(tuple((name,) for name in rising), len(rising) - len(own))
        return Ranking((tuple(name for name in classes if name not in own), tuple(own)), 1)
    named = _named_as_disease(classes)
    rising = _rising(classes, [named or ""])
    # The outcomes are benign and malignant, and a scale of suspicion rises towards the second.
    if find_class("benign", positive):
        rising.reverse()
    is_assumed = not is_ordered and not (named and len(classes) == 2)
    return Ranking(tuple((name,) for name in rising), _middle(rising), is_assumed)


def _named_as_disease(names: Sequence[str]) -> str | None:
    return next(filter(None, (find_class(word, names) for word in DISEASE_WORDS)), None)


def _rising(classes: Sequence[str], diseased: Sequence[str]) -> list[str]:
    """Turn round a scale that begins with the disease."""
    return list(reversed(classes) if classes[0] in diseased else classes)


def _middle(scale: Sequence[str]) -> int:
    return (len(scale) + 1) // 2

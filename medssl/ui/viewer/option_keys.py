"""The keys that choose a class, or an option of a question. No key contradicts the name that it chooses."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from medssl.store.consensus import EXCLUSIONS

DIGITS = "1234567890"
# The viewer has no other use for these.
SPARE_LETTERS = "qwryghj"
# Each exclusion's key, and the one that it takes where a class has that letter, as Lung-RADS 4X does.
_EXCLUSION_KEYS = (("n", "v"), ("x", "z"))
_NUMBER = re.compile(r"(?P<number>(?:(?<!\w)[-−])?\d*[.,]?\d+)(?:\s?(?P<letter>[a-z])\b)?")


@dataclass(frozen=True)
class OptionKey:
    """How an option is chosen.

    Attributes:
        key: Where several options share it, each press chooses the next of them.
        then: A letter that picks this option among those, when it follows the key.
    """

    label: str
    key: str
    then: str | None = None


def option_keys(labels: Sequence[str]) -> list[OptionKey]:
    """Give each label the digit in its name. One without a number goes by its place, and any other takes a letter.

    >>> [each.key + (each.then or "") for each in option_keys(["0", "3", "4A", "4X", "10", "other"])]
    ['0', '3', '4a', '4x', 'q', '6']
    """
    named = {label: found for label in labels if (found := _NUMBER.search(label.lower()))}
    keys = {label: found["number"] for label, found in named.items() if found["number"] in set(DIGITS)}
    for label, digit in zip(labels, DIGITS, strict=False):
        if label not in named and digit not in keys.values():
            keys[label] = digit
    for label in labels:
        allowed = SPARE_LETTERS if label in named else DIGITS + SPARE_LETTERS
        free = (key for key in allowed if key not in keys.values())
        keys.setdefault(label, next(free, SPARE_LETTERS[-1]))
    letters = {label: found["letter"] for label, found in named.items() if keys[label] in DIGITS}

    def letter_of(label: str) -> str | None:
        others = [letters.get(other) for other in labels if other != label and keys[other] == keys[label]]
        return letters.get(label) if others and letters.get(label) not in others else None

    return [OptionKey(label, keys[label], letter_of(label)) for label in labels]


def answer_keys(classes: Sequence[str]) -> list[OptionKey]:
    """Return the keys of the classes, and then those of the exclusions."""
    numbered = (found["letter"] for name in classes if (found := _NUMBER.search(name.lower())))
    in_names = {*numbered, *map(str.lower, classes)}
    exclusions = zip(EXCLUSIONS, _EXCLUSION_KEYS, strict=True)
    return option_keys(classes) + [
        OptionKey(label, other if key in in_names else key) for label, (key, other) in exclusions
    ]

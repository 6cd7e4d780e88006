"""What the cells of a table of outcomes mean. A diagnosis is never guessed from its words."""

import re
from collections.abc import Mapping, Sequence

from medssl.errors import MedsslError
from medssl.store.outcomes import RETRACTED, choices
from medssl.tables import Row, has_control_character, one_spelling
from medssl.tables.layout import label_key
from medssl.tables.rows import NO_VALUE, class_named

# Those of an export, which can be imported again. An import reads the first four.
COLUMNS = ("case_id", "outcome", "source", "date", "patient", "imported_by", "imported_at", "earlier_outcomes")
NOT_KNOWN = NO_VALUE | {"pending", "awaited", "unknown", "not known", "tbd", "?"}
MAX_QUOTED = 60
MAX_SOURCE = 30

HISTOLOGY = "histology"
FOLLOW_UP = "follow-up"
OTHER_SOURCE = "other"
_SOURCE_WORDS = {
    HISTOLOGY: "histology histological histopathology pathology pathological biopsy resection surgery lobectomy "
    "segmentectomy pneumonectomy autopsy",
    FOLLOW_UP: "followup fu stable stability resolved resolution growth surveillance",
}
# These change nothing beside one of those. Any other word, such as "no" or "declined", may.
_QUALIFIERS = (
    "ct guided core needle surgical wedge vats lung transthoracic transbronchial percutaneous bronchoscopic "
    "imaging clinical radiological on at for after by over year years month months"
)
# A report's date or number.
_TELLING = re.compile(r"\d{1,4}[./-]\d{1,2}[./-]\d|\d{5}|(?:19|20)\d\d|\d[ ./-]*[A-Za-z]{3,9}[ ,./-]*\d\d")


def is_not_known(text: str) -> bool:
    """Tell whether a cell says that there is nothing to tell yet."""
    return label_key(text) in NOT_KNOWN


class Diagnoses:
    """This reads the column of outcomes, with what the user says that its own words mean."""

    def __init__(self, classes: Sequence[str], meanings: Mapping[str, str]) -> None:
        self._names = (*choices(classes), RETRACTED)
        self._meanings: dict[str, str | None] = {}
        for text, given in meanings.items():
            name = class_named(given, self._names)
            if given and not name:
                raise MedsslError(f"The map names {_quoted(given)}, which is no outcome. {what_is_allowed(classes)}")
            if self._meanings.setdefault(label_key(text), name) != name:
                raise MedsslError(f"The map gives {_quoted(text)} two meanings. Give it one.")

    def of(self, row: Row) -> str | None:
        """Return the row's outcome, RETRACTED, or None where it has none."""
        text = row.cells["outcome"]
        if (key := label_key(text)) in self._meanings:
            return self._meanings[key]
        if (name := class_named(text, self._names)) or key in NOT_KNOWN:
            return name
        raise row.error(f"{_quoted(text)} is not mapped to an outcome", "outcomes")


def what_is_allowed(classes: Sequence[str]) -> str:
    """Return the sentence that lists a project's possible outcomes."""
    return f"This project's outcomes can be {', '.join(choices(classes))}."


def source_named(text: str) -> str | None:
    """Return the source that a cell names. A few words of another kind are kept, but no number and no long text.

    >>> [source_named(text) for text in ("CT-guided biopsy", "Stable on follow-up, 2 years", "PET", "Lab no. 4711", "")]
    ['histology', 'follow-up', 'PET', 'other', None]
    """
    if is_not_known(text):
        return None
    words = set(re.findall(r"[^\W\d]+", re.sub(r"follow\W*up|\bf/u\b", "followup", text.casefold())))
    words -= set(_QUALIFIERS.split())
    for source, known in _SOURCE_WORDS.items():
        if words and words <= set(known.split()):
            return source
    is_plain = len(text) <= MAX_SOURCE and not re.search(r"\d", text) and not has_control_character(text)
    return " ".join(one_spelling(text).split()) if is_plain else OTHER_SOURCE


def _quoted(text: str) -> str:
    if len(text) > MAX_QUOTED:
        return f"a diagnosis of over {MAX_QUOTED} characters"
    return "a diagnosis with a date or a long number in it" if _TELLING.search(text) else repr(text)

"""Checks of the text that sets a study up. Each raises a ValueError, as a pydantic validator does."""

import unicodedata
from collections.abc import Iterable


def one_line(text: str, limit: int, subject: str, *, required: bool = False) -> str:
    r"""Return the text with single, plain spaces, since a word processor's may be of other kinds.

    >>> one_line(" Part\u00a0solid ", 20, "an option")
    'Part solid'
    """
    line = paragraphs(" ".join(text.split()), limit, subject)
    if required and not line:
        raise ValueError(f"{subject} is empty")
    return line


def paragraphs(text: str, limit: int, subject: str) -> str:
    """Return the text with one kind of line ending, and no space at either end."""
    text = "\n".join(text.strip().splitlines())
    if len(text) > limit:
        raise ValueError(f"{subject} has {len(text):,} characters, and the limit is {limit:,}")
    if any(unicodedata.category(character) in ("Cc", "Cs") for character in set(text) - set("\n\t")):
        raise ValueError(f"{subject} holds a control character")
    return text


def folded(name: str) -> str:
    """Return a form that is the same for names which differ only in letter case or in how an accent is encoded."""
    return unicodedata.normalize("NFC", name).casefold()


def check_distinct(names: Iterable[str], plural: str) -> None:
    """Refuse two names that a reader or a spreadsheet would take for one."""
    seen = set()
    for name in names:
        if folded(name) in seen:
            raise ValueError(f"two {plural} have the same name, '{name}'")
        seen.add(folded(name))

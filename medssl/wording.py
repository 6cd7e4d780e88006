"""Counts and lists as sentences give them."""

from collections.abc import Sequence


def counted(count: int, noun: str) -> str:
    """Return a count with its noun.

    >>> counted(1, "case"), counted(1200, "label")
    ('1 case', '1,200 labels')
    """
    return f"{count:,} {noun}{'s' * (count != 1)}"


def first_few(items: Sequence[object], limit: int = 10) -> str:
    """Return the first items, and how many more there are.

    >>> first_few([4, 7, 9], limit=2)
    '4, 7 and 1 more'
    """
    more = f" and {len(items) - limit:,} more" if len(items) > limit else ""
    return ", ".join(map(str, items[:limit])) + more

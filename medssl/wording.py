"""Counts and lists as sentences give them."""

from collections.abc import Sequence


def counted(count: int, noun: str) -> str:
    """Return a count with its noun.

    >>> counted(1, "case"), counted(1200, "label")
    ('1 case', '1,200 labels')
    """
    return f"{count:,} {noun}{'s' * (count != 1)}"


def disk_size(n_bytes: int) -> str:
    """Return a size in the unit that suits it.

    >>> disk_size(20_000), disk_size(24_930_000), disk_size(2_500_000_000)
    ('0.1 MB', '24.9 MB', '2.5 GB')
    """
    return f"{n_bytes / 1e9:,.1f} GB" if n_bytes >= 1e9 else f"{max(n_bytes / 1e6, 0.1):.1f} MB"


def first_few(items: Sequence[object], limit: int = 10) -> str:
    """Return the first items, and how many more there are.

    >>> first_few([4, 7, 9], limit=2)
    '4, 7 and 1 more'
    """
    more = f" and {len(items) - limit:,} more" if len(items) > limit else ""
    return ", ".join(map(str, items[:limit])) + more

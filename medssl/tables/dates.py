"""Dates as people save them. A date may identify a patient, so no error quotes one."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from functools import cache

from medssl.tables.rows import NO_VALUE, Row

# Spreadsheets show an empty date as a day in 1899 or 1900.
FIRST_YEAR = 1970
_TIME = re.compile(r"(?:T|,?\s+)\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?\s*(?:[AP]M)?\s*(?:Z|UTC|[+-]\d\d:?\d\d)?$", re.I)
_YEAR_FIRST = re.compile(r"(\d{4})[./-] ?(\d{1,2})[./-] ?(\d{1,2})\.?|(\d{4})(\d\d)(\d\d)")
# With hyphens and a short year, the year could as well be the first number.
_YEAR_LAST = re.compile(r"(\d{1,2})[./] ?(\d{1,2})[./] ?(\d{4}|\d\d)\.?|(\d{1,2})-(\d{1,2})-(\d{4})")
_WITH_MONTH_NAMES = [f"{order} {year}" for order in ("%d %b", "%d %B", "%b %d", "%B %d") for year in ("%Y", "%y")] + [
    "%Y %b %d"
]
_ADVICE = "Write it as year-month-day"


class DateColumn:
    """This reads one column's dates. Whether the day or the month comes first is settled by the whole column."""

    def __init__(self, rows: Iterable[Row], name: str) -> None:
        self._name = name
        self._readings = cache(_readings)
        found = map(self._readings, {row.cells.get(name, "") for row in rows})
        self._orders = {order for readings in found if len(readings) == 1 for order in readings} - {"either"}
        # It may already be tomorrow where the table was written.
        self._latest = datetime.now(UTC).date() + timedelta(days=1)

    def of(self, row: Row) -> date | None:
        """Return a row's date, or None if it gives none."""
        text = row.cells.get(self._name, "")
        if text.casefold() in NO_VALUE:
            return None
        readings = self._readings(text)
        if not readings:
            raise row.error(f"{self._name} is not a whole date. {_ADVICE}, or format the column as dates")
        if len(readings) > 1 and len(self._orders) != 1:
            others = "the column has both orders" if self._orders else "no other row settles it"
            raise row.error(f"{self._name} could have its day or its month first, and {others}. {_ADVICE}")
        (found,) = (each for order, each in readings.items() if len(readings) == 1 or order in self._orders)
        if found > self._latest:
            raise row.error(f"{self._name} is in the future")
        if found.year < FIRST_YEAR:
            raise row.error(f"{self._name} is before {FIRST_YEAR}")
        return found


def _readings(text: str) -> dict[str, date]:
    """Return each date that a cell could mean, by whether it has the day or the month first.

    >>> _readings("31.12.2024"), _readings("5-Mar-24 14:30")
    ({'day': datetime.date(2024, 12, 31)}, {'either': datetime.date(2024, 3, 5)})
    >>> list(_readings("1/2/24")), _readings("March 2024")
    (['day', 'month'], {})
    """
    text = _TIME.sub("", " ".join(text.split()))
    if match := _YEAR_FIRST.fullmatch(text):
        return _existing(either=tuple(map(int, filter(None, match.groups()))))
    if match := _YEAR_LAST.fullmatch(text):
        first, second, year = map(int, filter(None, match.groups()))
        year += 2000 * (year < 100)
        if first == second:
            return _existing(either=(year, first, second))
        return _existing(day=(year, second, first), month=(year, first, second))
    words = " ".join(re.split(r"[\s,./-]+", re.sub(r"(?<=\d)(?:st|nd|rd|th)\b", "", text)))
    for form in _WITH_MONTH_NAMES:
        with suppress(ValueError):
            return {"either": datetime.strptime(words, form).replace(tzinfo=UTC).date()}
    return {}


def _existing(**numbers: tuple[int, ...]) -> dict[str, date]:
    found = {}
    for order, (year, month, day) in numbers.items():
        with suppress(ValueError):
            found[order] = date(year, month, day)
    return found

"""The table of labelled against unlabelled cases, as a paper prints it."""

import pandas as pd

from medssl.report.paper.schema import Characteristic, Characteristics, Quartiles
from medssl.report.phrases import capitalised
from medssl.report.words import Words

NO_FIGURE = "–"


def characteristics(found: Characteristics, words: Words) -> pd.DataFrame:
    """Tabulate the two groups. A column is named in the first of its rows."""
    rows = [
        ("Cases", "", *(f"{count:,}" for count in found.n_cases), ""),
        ("Patients", "", *(f"{count:,}" for count in found.n_patients), ""),
    ]
    previous = None
    for row in found.rows:
        difference = NO_FIGURE if row.difference is None else f"{row.difference:z.2f}"
        level = "median (quartiles)" if row.level is None else row.level
        rows.append(("" if row.name == previous else row.name, level, *_cells(row, found.n_cases), difference))
        previous = row.name
    groups = map(capitalised, (words.labelled, words.unlabelled))
    return pd.DataFrame(rows, columns=["Characteristic", "Value", *groups, "Standardised difference"])


def _cells(row: Characteristic, n_cases: tuple[int, int]) -> list[str]:
    if row.counts:
        pairs = zip(row.counts, n_cases, strict=True)
        return [f"{count:,} ({count / total:.0%})" if total else NO_FIGURE for count, total in pairs]
    return [_spread(each) for each in row.quartiles or (None, None)]


def _spread(quartiles: Quartiles | None) -> str:
    if not quartiles:
        return NO_FIGURE
    low, median, high = (f"{each:.12g}" for each in quartiles)
    return f"{median} ({low} to {high})"

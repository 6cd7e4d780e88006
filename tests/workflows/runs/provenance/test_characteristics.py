import numpy as np
import pytest

from medssl.stats.pool import UNLABELLED, Pool
from medssl.workflows.runs.provenance.characteristics import characteristics_of

# Twenty labelled cases, forty unlabelled ones, and five that readers excluded.
POOL = Pool(np.repeat([0, 1, UNLABELLED, 2], [10, 10, 40, 5]), np.arange(65), 3, has_extra_class=True)


def rows_of(values):
    metadata = [{} if value is None else {"column": value} for value in values]
    return {row.level: row for row in characteristics_of(POOL, metadata, None).rows}


def test_numbers_have_quartiles_a_standardised_difference_and_a_count_of_gaps():
    rows = rows_of([*range(20), *range(10, 30), *[None] * 20, *[1000] * 5])
    assert rows[None].quartiles == ((4.75, 9.5, 14.25), (14.75, 19.5, 24.25))
    assert rows[None].difference == pytest.approx(-10 / 35**0.5)
    assert rows["not recorded"].counts == (0, 20)


def test_rare_values_are_pooled():
    rows = rows_of(["F"] * 15 + ["Ward 9"] * 5 + ["F"] * 10 + ["M"] * 35)
    assert {level: row.counts for level, row in rows.items()} == {"F": (15, 10), "M": (0, 30), "rarer values": (5, 0)}
    assert rows["F"].difference == pytest.approx(0.5 / 0.1875**0.5)


def test_neither_record_numbers_nor_a_few_patients_values_are_shown():
    assert list(rows_of(range(7001, 7066))) == ["rarer values"]
    few = rows_of([*range(9), *[None] * 11, *range(45)])[None]
    assert (few.quartiles[0], few.difference) == (None, None)

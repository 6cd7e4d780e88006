from datetime import date

import pytest

from medssl.tables import Row, TableError
from medssl.tables.dates import DateColumn


def read(*cells):
    rows = [Row(line, {"date": cell}) for line, cell in enumerate(cells, 2)]
    return list(map(DateColumn(rows, "date").of, rows))


@pytest.mark.parametrize(
    "cell",
    [
        *("2024-12-31", "2024/12/31", "20241231", "2024-12-31 08:15:00", "2024-12-31T23:15:00.000Z", "2024. 12. 31."),
        *("31.12.2024", "31. 12. 2024", "31/12/24", "12/31/2024 1:05 PM", "31-12-2024"),
        *("31-Dec-24", "31st December 2024", "Dec 31, 2024"),
    ],
)
def test_a_date_is_read_as_people_save_it(cell):
    assert read(cell, "", "N/A") == [date(2024, 12, 31), None, None]


def test_the_column_settles_whether_the_day_comes_first():
    assert read("01/02/2024", "13/02/2024")[0] == date(2024, 2, 1)
    assert read("01/02/2024", "02/13/2024")[0] == date(2024, 1, 2)
    assert read("03/03/2024") == [date(2024, 3, 3)]


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["01.02.2024", "2024-02-13", "03.03.2024"], "no other row settles it"),
        (["01/02/2024", "13/02/2024", "02/13/2024"], "has both orders"),
        (["2024-02-30"], "not a whole date"),
        (["March 2024"], "not a whole date"),
        (["45657"], "not a whole date"),
        (["21-03-15"], "not a whole date"),
        (["2999-01-01"], "in the future"),
        (["1899-12-30"], "before 1970"),
    ],
)
def test_a_doubtful_date_is_refused_by_its_line_and_not_quoted(cells, cause):
    with pytest.raises(TableError, match=f"Line 2 .*{cause}") as refusal:
        read(*cells)
    assert cells[0] not in str(refusal.value)

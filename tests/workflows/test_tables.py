import pytest

from medssl import MedsslError
from medssl.workflows.tables import read_table, write_table
from tests.commands import CLASSES, rows_of, table

SAVED_AS = {
    "decomposed accents": "case_id,label,x_mm\n007,benign,-1.5\nZoe\u0308,,2\n".encode(),
    "clean": b"case_id,label,x_mm\n007,benign,-1.5\nZo\xc3\xab,,2\n",
    "semicolons and decimal commas": "case_id;label;x_mm\r\n007;benign;-1,5\r\nZoë;;2\r\n".encode("cp1252"),
    "unicode text": "case_id\tlabel\tx_mm\r\n007\tbenign\t-1.5\r\nZoë\t\t2\r\n".encode("utf-16"),
    "title, case and empty rows": (
        "Nodules, March\n\nCase ID,LABEL,X mm,\n,,,\n007, Benign ,−1.5,\n\nZoë,NA,2,\n,,,\n".encode("utf-8-sig")
    ),
    "quoted with a row index": '"","case_id","label","x_mm"\n"1","007","benign","-1,5"\n"2","Zoë",NA,2'.encode(),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_table_reads_the_same_however_it_was_saved(form, tmp_path):
    (tmp_path / "t.csv").write_bytes(SAVED_AS[form])
    found = [
        (row.text("case_id"), row.label(CLASSES), row.number("x_mm")) for row in read_table(tmp_path / "t.csv").rows
    ]
    assert found == [("007", "benign", -1.5), ("Zoë", None, 2)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no case_id column"),
        ("id,label\na,benign\n", "no case_id column"),
        ("case_id,label\n", "no rows"),
        ("case_id,label,Label\na,b,c\n", "two columns named label"),
        ("Title\ncase_id,x_mm\na,1\nb,1,5\n", "Line 4 of the table: it has 3 cells under 2 headings"),
        ("case_id,x_mm,\na,1,5\n", "Line 2 of the table: it has 3 cells under 2 headings"),
        ('case_id,label\n"a,benign\nb,benign\n', "quotes do not pair up"),
    ],
)
def test_a_table_that_cannot_be_read_says_why(text, message, tmp_path):
    with pytest.raises(MedsslError, match=message):
        read_table(table(tmp_path, text))


def test_formulas_are_written_as_text_and_read_back_unchanged(tmp_path):
    ids = ["=1+1", "@sum", "-a", 'say "hi", twice']
    write_table(tmp_path / "t.csv", ["case_id", "x"], [(each, -1.5) for each in ids])
    assert rows_of(tmp_path / "t.csv")[0] == {"case_id": "'=1+1", "x": "-1.5"}
    assert [row.text("case_id") for row in read_table(tmp_path / "t.csv").rows] == ids

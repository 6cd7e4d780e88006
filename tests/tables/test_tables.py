import openpyxl
import pytest

from medssl import MedsslError
from medssl.tables import PointColumns, read_each, read_table, write_table
from support.commands import CLASSES, rows_of, table

SAVED_AS = {
    "decomposed accents": "case_id,label,x_mm\n007,benign,-1.5\nZoe\u0308,,2\n".encode(),
    "clean": b"case_id,label,x_mm\n007,benign,-1.5\nZo\xc3\xab,,2\n",
    "semicolons and decimal commas": "case_id;label;x_mm\r\n007;benign;-1,5\r\nZoë;;2\r\n".encode("cp1252"),
    "unicode text": "case_id\tlabel\tx_mm\r\n007\tbenign\t-1.5\r\nZoë\t\t2\r\n".encode("utf-16"),
    "title, case and empty rows": (
        "Nodules, March\n\nCase ID,LABEL,X mm,\n,,,\n007, Benign ,−1.5,\n\nZoë,NA,2,\n,,,\n".encode("utf-8-sig")
    ),
    "a heading on two lines": 'case_id,label,"x\n(mm)"\n007,benign,-1.5\nZoë,,2\n'.encode(),
    "quoted with a row index": '"","case_id","label","x_mm"\n"1","007","benign","-1,5"\n"2","Zoë",NA,2'.encode(),
}


def points_in(path):
    parsed = read_table(path)
    return read_each(parsed.rows, PointColumns.of(parsed).read)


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
    ids = ["=1+1", "@sum", "-a", "a;=b", 'say "hi", twice']
    write_table(tmp_path / "t.csv", ["case_id", "x"], [(each, -1.5) for each in ids])
    assert rows_of(tmp_path / "t.csv")[0] == {"case_id": "'=1+1", "x": "-1.5"}
    assert [row.text("case_id") for row in read_table(tmp_path / "t.csv").rows] == ids


def test_a_workbook_reads_as_excel_shows_it(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes on this study"])
    sheet = book.create_sheet()
    for row in (["March"], [], ["Case ID", "patient_id", "x_mm"], [7, "0042", -1.5], [], [12.0, None, "2,5"]):
        sheet.append(row)
    sheet["A4"].number_format = "000"
    sheet.merge_cells("B4:B6")
    book.save(path := tmp_path / "t.xlsx")
    found = [
        (row.line, row.text("case_id"), row.text("patient_id"), row.number("x_mm")) for row in read_table(path).rows
    ]
    assert found == [(4, "007", "0042", -1.5), (6, "12", "0042", 2.5)]
    sheet["A6"] = 12345678901234567
    book.save(path)
    with pytest.raises(MedsslError, match="Line 6 of the table: a spreadsheet has rounded case_id"):
        read_table(path).rows[1].text("case_id")
    book.copy_worksheet(sheet)
    book.save(path)
    with pytest.raises(MedsslError, match="2 sheets of cases"):
        read_table(path)
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(MedsslError, match="workbook is damaged"):
        read_table(path)


@pytest.mark.parametrize(
    ("header", "more", "values", "in_voxels"),
    [
        ("x_mm,y_mm,z_mm", "", [1, 2, 3], False),
        ("coordX,coordY,coordZ", "", [1, 2, 3], False),
        ("X (RAS),Y (RAS),Z (RAS)", "", [-1, -2, 3], False),
        ("r,a,s", "", [-1, -2, 3], False),
        ("x_mm,y_mm,z_mm,frame", ",ras", [-1, -2, 3], False),
        ("x_mm,y_mm,z_mm,space", ",RAS+", [-1, -2, 3], False),
        ("x_mm,y_mm,z_mm,frame", ",right-anterior-superior", [-1, -2, 3], False),
        ("x_mm,y_mm,z_mm,Coordinate system (Slicer)", ",RAS mm", [-1, -2, 3], False),
        ("x_mm,y_mm,z_mm,frame,note", ",17,KRAS positive", [1, 2, 3], False),
        ("R (mm),A (mm),S (mm)", "", [-1, -2, 3], False),
        ("L (mm),P (mm),S (mm)", "", [1, 2, 3], False),
        ("Position X,Position Y,Position Z,coordinates", ",LPS", [1, 2, 3], False),
        ("x,y,z,coordinates", ",Voxel", [1, 2, 3], True),
        ("voxel_z,voxel_y,voxel_x", "", [3, 2, 1], True),
        ("i,j,k,x_lps,y_lps,z_lps", ",4,5,6", [4, 5, 6], False),
    ],
)
def test_points_are_in_the_coordinates_that_the_table_names(tmp_path, header, more, values, in_voxels):
    (point,) = points_in(table(tmp_path, f"case_id,{header}\na,1,2,3{more}\n"))
    assert (point.values.tolist(), point.in_voxels) == (values, in_voxels)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("case_id,x,y,z\na,1,2,3\n", "does not say what x, y, z are measured in"),
        ("Points in RAS\ncase_id,x_mm,y_mm,z_mm\na,1,2,3\n", "the title mentions RAS"),
        ("case_id,x_mm,y_mm,z_mm,coordinates\na,1,2,3,RAI\n", "must be LPS, RAS or voxel"),
        ("case_id,x_mm,y_mm,z_mm,coordinates\na,1,2,3,RAS\nb,1,2,3,\n", "Line 3 of the table: it does not say"),
        ("case_id,x_ras,y_ras,z_ras,space\na,1,2,3,LPS\n", "both LPS and RAS"),
        ("points_in_ras\ncase_id,x_mm,y_mm,z_mm\na,1,2,3\n", "the title mentions RAS"),
        ("case_id,x_mm,y_mm,z_mm,note\na,1,2,3,from Slicer (RAS)\n", "the column note mentions RAS"),
        ("case_id,x_mm,y_mm,z_mm,space\na,1,2,3,scanner\n", "its space is none of them"),
        ("case_id,Position X,Position Y,Position Z\na,1,2,3\n", "does not say what position_x"),
        ("case_id,seedX,seedY,seedZ\na,1,2,3\n", "seems to give points in seedx, seedy, seedz"),
        ("case_id,row,col,slice\na,1,2,3\n", "seems to give points in row, col, slice"),
        ("case_id;centroid\na;(1.5, -2, 3)\n", "seems to give points in centroid"),
        ("case_id,x_cm,y_cm,z_cm\na,1,2,3\n", "in centimetres"),
        ("case_id,x_mm,y_mm\na,1,2\n", "no column z_mm"),
    ],
)
def test_points_in_doubtful_coordinates_are_refused(tmp_path, text, message):
    with pytest.raises(MedsslError, match=message):
        points_in(table(tmp_path, text))


def test_an_id_is_the_same_with_invisible_padding_and_is_refused_with_control_codes(tmp_path):
    padded, coloured = read_table(table(tmp_path, "case_id\nleft\xa0lobe\0\0\n\x1b[32mright\n")).rows
    assert padded.text("case_id") == "left lobe"
    with pytest.raises(MedsslError, match="Line 3 of the table: case_id holds a control character"):
        coloured.text("case_id")

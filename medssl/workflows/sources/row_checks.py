"""What every row of a table of cases must have. The faults are gathered, so that one refusal lists them all."""

from functools import partial

from medssl.tables import CALIBRATION, HOW, KEY, Faults, PointColumns, Row, Table


def check_rows(table: Table, faults: Faults, *, has_arrays: bool) -> None:
    """Refuse the table with all its bad rows, before any image is looked for.

    Each case id must be given once, and no id may have been spoilt by a spreadsheet.
    """
    first_lines: dict[str, int] = {}

    def check_case_id(row: Row) -> None:
        if (first := first_lines.setdefault(row.text(KEY), row.line)) != row.line:
            raise row.error(f"its case_id is on line {first} too")

    if table.has_ids:
        faults.sift(table.rows, check_case_id)
    if "patient_id" in table.columns:
        faults.sift(table.rows, lambda row: row.optional("patient_id"))
    if has_arrays:
        _check_calibration(table, faults)
    else:
        _check_places(table, faults)
    faults.refuse()


def _check_places(table: Table, faults: Faults) -> None:
    """Check that each row says which file or series its image is, and where the finding lies in a series."""
    points = PointColumns.of(table)
    names_images = "path" in table.columns or "series_uid" in table.columns

    def check_place(row: Row) -> None:
        point = points.read(row)
        if row.cells.get("path") or not names_images:
            return
        if not row.optional("series_uid"):
            raise row.error(f"{'path' if 'path' in table.columns else 'series_uid'} is empty")
        if not point:
            raise row.error(f"it has a series_uid but no point. Points take three columns. {HOW}", "columns")

    faults.sift(table.rows, check_place)


def _check_calibration(table: Table, faults: Faults) -> None:
    """Check that the spacings and the intercept are numbers, in each row that says its image is CT."""

    def check_number(row: Row, column: str) -> None:
        if row.optional("pixel_spacing_mm") and row.optional(column):
            row.number(column)

    for column in CALIBRATION:
        if column in table.columns:
            faults.sift(table.rows, partial(check_number, column=column))

"""Tables as people save them, and tables that are safe to open in a spreadsheet."""

from medssl.tables.coordinates import AS_GIVEN, HOW, LPS_TO_RAS, MIRRORS, Mirror, PointColumns, with_made_names
from medssl.tables.layout import POINT_COLUMNS, Layout, parse_columns, parse_labels
from medssl.tables.read import is_table, locates_images, parse_table, read_table, table_bytes
from medssl.tables.rows import (
    CALIBRATION,
    KEY,
    MAX_TEXT,
    Faults,
    Row,
    Rows,
    Table,
    TableError,
    column_name,
    has_control_character,
    once_for_each,
    one_spelling,
    read_each,
    to_number,
)
from medssl.tables.sheets import GUESSED_ENCODINGS
from medssl.tables.survey import Survey, survey_table
from medssl.tables.write import check_writable, csv_bytes, write_table

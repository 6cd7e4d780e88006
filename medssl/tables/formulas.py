"""The guard against text that a spreadsheet would run. The exported bundle has it too, so it imports no library."""

import re

# A spreadsheet that splits at semicolons or tabs finds the starts of cells inside ours too.
_CELL_START = r"(^|[;\t\r\n])"
# A spreadsheet runs a cell that starts with one of these, unless an apostrophe comes first.
_FORMULA_START = r'(?=[\s"]*[=+@-])'
_FORMULA = re.compile(_CELL_START + _FORMULA_START)
_ESCAPED_FORMULA = re.compile(f"{_CELL_START}'{_FORMULA_START}")


def escape_formula(cell: object) -> object:
    """Return a cell with an apostrophe before each formula in it. A cell that is not text is returned as it is.

    >>> escape_formula("=1;@a"), escape_formula(-1)
    ("'=1;'@a", -1)
    """
    return _FORMULA.sub(r"\1'", cell) if isinstance(cell, str) else cell


def unescape_formula(cell: str) -> str:
    """Return a cell without the apostrophes that `escape_formula` put in it."""
    return _ESCAPED_FORMULA.sub(r"\1", cell) if "'" in cell else cell

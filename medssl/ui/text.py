"""Users' text on a page."""

import re


def plain(text: object) -> str:
    r"""Escape everything that Streamlit would read as Markdown, a colour, an icon or a formula.

    >>> print(plain("![x](y) $1"))
    \!\[x\]\(y\) \$1
    """
    return re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", str(text))

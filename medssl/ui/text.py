"""Text on a page, which stays text whatever a user has put into it."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import streamlit as st

from medssl.errors import MedsslError


def plain(text: object) -> str:
    r"""Escape everything that Streamlit would read as Markdown, a colour, an icon or a formula.

    >>> print(plain("![x](y) $1"))
    \!\[x\]\(y\) \$1
    """
    return re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", str(text))


def show_list(items: Sequence[str]) -> None:
    """Draw the items, if there are any, as a bulleted list."""
    if items:
        st.markdown("\n".join(f"- {plain(item)}" for item in items))


@contextmanager
def showing_errors() -> Iterator[None]:
    """Show a refusal where it happened, and go on with the rest of the page."""
    try:
        yield
    except MedsslError as error:
        st.error(plain(error))

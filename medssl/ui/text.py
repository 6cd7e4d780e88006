"""Users' text and pictures on a page."""

import base64
import io
import re

from numpy.typing import NDArray
from PIL import Image


def plain(text: object) -> str:
    r"""Escape everything that Streamlit would read as Markdown, a colour, an icon or a formula.

    >>> print(plain("![x](y) $1"))
    \!\[x\]\(y\) \$1
    """
    return re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", str(text))


def png_url(pixels: NDArray) -> str:
    """A picture that travels inside the page. Streamlit would serve an array from a URL that any reader can fetch."""
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "PNG")
    return f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"

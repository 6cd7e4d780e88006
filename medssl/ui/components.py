"""Browser components, built from the files in static/, and the format in which bytes are sent to them."""

import json
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import streamlit as st

from medssl.ui.streamlit_internals import PAGE

STATIC = Path(__file__).parent / "static"


@cache
def component(name: str, *files: str) -> Callable[..., Any]:
    """Register a component once for the server. An inline one is one module, so its scripts are joined in order."""

    def joined(suffix: str) -> str:
        return "\n".join((STATIC / file).read_text("utf-8") for file in files if file.endswith(suffix))

    script = f"const STREAMLIT = {json.dumps(PAGE)};\n{joined('.js')}"
    return st.components.v2.component(
        f"medssl_{name}", html=joined(".html") or None, css=joined(".css") or None, js=script
    )


def pack(header: Mapping[str, object], *parts: bytes) -> bytes:
    """Write a line of JSON and then the parts, as static/unpack.js reads them. Only all-bytes data stays bytes."""
    return b"".join([json.dumps(header).encode(), b"\n", *parts])

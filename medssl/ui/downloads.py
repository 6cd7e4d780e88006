"""Downloads that travel inside the page. `st.download_button` serves from a URL that any signed-in user can fetch."""

import json
import secrets
from collections.abc import Callable
from functools import cache
from pathlib import Path

import streamlit as st

from medssl.errors import MedsslError
from medssl.ui.text import plain

# Streamlit drops a message of over 200 MB.
MAX_DOWNLOAD_BYTES = 190 * 10**6


@st.fragment
def offer_download(label: str, file_name: str, make_bytes: Callable[[], bytes], *, key: str = "") -> None:
    """A button that saves a file. `make_bytes` runs only when it is pressed, and nothing else reruns."""
    if not st.button(label, key=f"download_{key or file_name}", icon=":material/download:"):
        return
    try:
        content = make_bytes()
        if len(content) > MAX_DOWNLOAD_BYTES:
            raise MedsslError(f"The file is over {MAX_DOWNLOAD_BYTES // 10**6} MB. Write it with a command instead.")
    except MedsslError as error:
        st.error(plain(error))
        return
    header = json.dumps({"click": secrets.token_hex(8), "name": file_name})
    _component()(data=header.encode() + b"\n" + content, height=0)


@cache
def _component() -> Callable[..., object]:
    script = (Path(__file__).parent / "static" / "download.js").read_text("utf-8")
    return st.components.v2.component("medssl_download", js=script)

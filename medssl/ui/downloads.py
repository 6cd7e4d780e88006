"""Downloads that travel inside the page. `st.download_button` serves from a URL that any signed-in user can fetch."""

import secrets
from collections.abc import Callable

import streamlit as st

from medssl.errors import MedsslError
from medssl.ui.components import component, pack
from medssl.ui.text import showing_errors

# Streamlit drops a message of over 200 MB.
MAX_DOWNLOAD_BYTES = 190 * 10**6


@st.fragment
def offer_download(label: str, file_name: str, make_bytes: Callable[[], bytes], *, key: str = "") -> None:
    """Draw a button that saves a file. `make_bytes` runs only when it is pressed, and nothing else reruns."""
    if not st.button(label, key=f"download_{key or file_name}", icon=":material/download:"):
        return
    with showing_errors():
        content = make_bytes()
        if len(content) > MAX_DOWNLOAD_BYTES:
            raise MedsslError(f"The file is over {MAX_DOWNLOAD_BYTES // 10**6} MB. Write it with a command instead.")
        data = pack({"click": secrets.token_hex(8), "name": file_name}, content)
        component("download", "unpack.js", "download.js")(data=data, height=0)

"""The Streamlit entry point. `medssl serve DIR` runs it, and so does `MEDSSL_PROJECT=DIR streamlit run app.py`."""

import streamlit as st
from starlette.middleware import Middleware

from medssl.errors import MedsslError
from medssl.ui.gate import Gate
from medssl.ui.server import lifespan
from medssl.ui.session import current_project, current_reader, reader_keys
from medssl.ui.text import plain

PAGES = ("overview", "read", "browse", "history", "agreement", "train", "bias", "predictions")


def main() -> None:
    st.set_page_config(page_icon="🫁", layout="wide")
    st.html("<style>.stMainBlockContainer { padding: 3.6rem 2rem 0.5rem; max-width: 1500px }</style>")
    page = st.navigation([st.Page(f"pages/{name}.py", title=name.title()) for name in PAGES], position="top")
    notes = [f":gray-badge[Signed in as {plain(current_reader())}]"]
    if current_project().settings.synthetic:
        notes.append(
            ":orange-badge[Synthetic demo: computer-made nodules, labelled by a simulated reader. No patient data.]"
        )
    st.markdown(" ".join(notes))
    try:
        page.run()
    except MedsslError as error:
        st.error(plain(error))


# Streamlit finds this by reading the source: built any other way, the app starts without its gate. And given a
# script instead of a function, it would serve the files in pages/ without going through `main`.
app = st.App(main, middleware=[Middleware(Gate, keys=reader_keys())], lifespan=lifespan)

"""The Streamlit entry point. `medssl serve DIR` runs it, and so does `MEDSSL_PROJECT=DIR streamlit run app.py`."""

from itertools import chain

import streamlit as st
from starlette.middleware import Middleware

from medssl.store.accounts.actors import Role
from medssl.ui import tab
from medssl.ui.auth.middleware import AuthMiddleware
from medssl.ui.server import lifespan, wait_until_warm
from medssl.ui.session import current_project
from medssl.ui.streamlit_internals import PAGE_STYLE
from medssl.ui.text import showing_errors
from medssl.ui.viewer import case_routes, scan_routes

# The menus of the top bar. Each line names a script in pages/, and the least role that gets it.
PAGES: dict[str, dict[str, Role]] = {
    "": {
        "overview": "reader",
        "read": "reader",
        "browse": "reader",
        "history": "reader",
        "mark": "reader",
        "agreement": "researcher",
        "bias": "researcher",
    },
    "Model": {
        "train": "researcher",
        "predictions": "researcher",
        "runs": "researcher",
        "evaluation": "researcher",
    },
    "Project": {
        "study": "admin",
        "import": "researcher",
        "export": "researcher",
        "withdraw": "admin",
        "team": "admin",
    },
}


def main() -> None:
    """Run the page that the tab asks for, if its user's role has that page."""
    wait_until_warm()
    st.set_page_config(page_icon="🫁", layout="wide")
    st.html(PAGE_STYLE)
    actor = current_project().actor
    menus = {
        menu: [
            st.Page(f"pages/{name}.py", title=name.title()) for name, role in pages.items() if actor.may_act_as(role)
        ]
        for menu, pages in PAGES.items()
    }
    page = st.navigation({menu: pages for menu, pages in menus.items() if pages}, position="top")
    # This asks for a rerun at once after a reload. A tab that did not yet know its page would land on the first.
    tab.sync([each.url_path for pages in menus.values() for each in pages])
    with showing_errors():
        tab.enter(page.url_path)
        page.run()


# Streamlit finds this by reading the source: built any other way, the app starts with no sign-in. And given a
# script instead of a function, it would serve the files in pages/ without going through `main`.
app = st.App(
    main,
    routes=[*case_routes.ROUTES, *scan_routes.ROUTES],
    middleware=[Middleware(AuthMiddleware, pages=list(chain(*PAGES.values())))],
    lifespan=lifespan,
)

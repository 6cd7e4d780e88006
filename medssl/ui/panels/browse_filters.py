"""The Browse page's filters."""

import streamlit as st

from medssl.store.project import Project
from medssl.store.queue import Filter, Status
from medssl.ui.text import plain
from medssl.workflows.reading import browsing

MAX_CHOICES = 1000
STATUSES: dict[Status, str] = {
    "unlabelled": "No label yet",
    "unanswered": "Not answered by me",
    "skipped": "Skipped by me",
    "answered": "Answered by me",
    "any": "All",
}


def remember_filter() -> None:
    """Keep the filters' values while a case is open, since Streamlit forgets a widget that is not drawn."""
    for key in [each for each in st.session_state if str(each).startswith("browse_")]:
        st.session_state[key] = st.session_state[key]


def choose_filter(project: Project) -> Filter:
    """Draw the filters, and return what they are set to."""

    def first_page() -> None:
        st.session_state.browse_page = 1

    columns = st.columns(4)
    kept = {}
    status = columns[0].selectbox(
        "Show", list(STATUSES), format_func=STATUSES.__getitem__, key="browse_status", on_change=first_page
    )
    search = columns[1].text_input("Case id contains", max_chars=200, key="browse_search", on_change=first_page)
    names = browsing.kept_names(project)
    name = columns[2].selectbox("Filter by", names, None, key="browse_by", on_change=first_page) if names else None
    if name and len(found := browsing.kept_values(project, name)) < 2:
        columns[3].caption("Every case that has this column has the same value.")
    elif name:
        options = {"key": f"browse_value_{name}", "on_change": first_page}
        if isinstance(found[0], str):
            kept[name] = columns[3].selectbox(plain(name), found[:MAX_CHOICES], **options)  # type: ignore[call-overload]
        else:
            ends = (found[0], found[-1])
            kept[name] = columns[3].slider(plain(name), *ends, ends, **options)  # type: ignore[call-overload]
    return Filter(status, search.strip(), kept)

"""The Browse page's filters."""

from typing import Any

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


def choose_filter(project: Project) -> Filter:
    """Draw the filters, and return what they ask for. Changing one goes back to the first page."""
    # They are not drawn while a case is open, and Streamlit would then forget them.
    options: dict[str, Any] = {"persist_state": "page", "on_change": lambda: st.session_state.update(browse_page=1)}
    columns = st.columns(4)
    # Where several people read each case, one that has a label may still want this reader's answer.
    first = list(STATUSES).index("unlabelled" if project.settings.readers_per_case == 1 else "unanswered")
    status = columns[0].selectbox("Show", STATUSES, first, STATUSES.__getitem__, key="browse_status", **options)
    search = columns[1].text_input("Case id contains", max_chars=200, key="browse_search", **options)
    names = browsing.kept_names(project)
    name = columns[2].selectbox("Filter by", names, None, key="browse_by", **options) if names else None
    metadata = {}
    if name and len(found := browsing.kept_values(project, name)) < 2:
        columns[3].caption("Every case that has this column has the same value.")
    elif name and isinstance(found[0], str):
        metadata[name] = columns[3].selectbox(plain(name), found[:MAX_CHOICES], key=f"browse_value_{name}", **options)
    elif name:
        ends = (found[0], found[-1])
        metadata[name] = columns[3].slider(plain(name), *ends, ends, key=f"browse_value_{name}", **options)
    return Filter(status, search.strip(), metadata)

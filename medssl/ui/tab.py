"""The server's half of keeping a browser tab alive when it outlives its Streamlit session.

After a restart, a long network gap or a change of role, Streamlit gives the tab a new, empty session and does not
rerun the page. So every page carries a hidden component, static/tab.js, which sends a report. That reruns the page,
and tells the new session what the old one knew.
"""

import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import streamlit as st
from pydantic import BaseModel, Field, ValidationError

from medssl.errors import MedsslError
from medssl.store.database.transactions import DatabaseUnavailableError
from medssl.ui.auth.responses import TEMPLATES
from medssl.ui.components import component
from medssl.ui.session import current_project
from medssl.ui.text import plain
from medssl.ui.viewer.case_viewer import close_viewer
from medssl.workflows.reading import reading
from medssl.workflows.reading.answers import Answer
from medssl.workflows.reading.recording import Receipt


class _TabReport(BaseModel):
    """What a tab says of itself. Streamlit sends the latest report again with every rerun.

    Attributes:
        id: New for each report.
        name: Whom the page was drawn for. `role` is their role at that time.
        page: The URL path of the page, without its slash.
        held: The id of the showing or the scan that the tab has open there.
        answer: One that was never confirmed, and whose viewer has gone.
    """

    id: str = Field(max_length=80)
    name: str
    role: str
    page: str
    held: str | None = Field(None, max_length=80)
    answer: Answer | None = None


def sync(allowed_pages: Sequence[str]) -> None:
    """Take the tab's report, and draw the banner that answers it. This comes before every page."""
    project = current_project()
    actor = project.actor
    report = _read_report()
    is_stale = report is not None and (report.name, report.role) != (actor.name, actor.role)
    if report and not is_stale and report.id != st.session_state.get("heard"):
        if report.answer:
            _hand_in(report.answer)
        st.session_state.reopened = (report.page, report.held)
        st.session_state.heard = report.id
    reply = {
        "name": actor.name,
        "role": actor.role,
        "pages": list(allowed_pages),
        # Not Streamlit's own id of the session, which is part of what lets a socket into it.
        "session": st.session_state.setdefault("session", uuid.uuid4().hex),
        "heard": st.session_state.get("heard"),
        "confirmed": st.session_state.get("confirmed"),
    }
    st.html(TEMPLATES.get_template("banner.html").render(person=actor, synthetic=project.settings.synthetic, tab=reply))
    if is_stale:
        # The widgets hold what was typed by someone else, or with other rights. The tab now loads the page afresh.
        st.stop()


def enter(page: str) -> None:
    """Note which page is about to run. Whatever the tab had on another is put away, and its case is freed."""
    if st.session_state.get("page") != page:
        close_viewer()
        st.session_state.page_state = {}
        st.session_state.page = page
    if receipt := st.session_state.pop("receipt", None):
        if receipt.saved:
            st.toast(plain(receipt.sentence))
        else:
            warn(receipt.sentence)


def warn(problem: object) -> None:
    """Show a problem until it is dismissed. It floats, since a viewer that was pushed down would be built anew."""
    st.toast(plain(problem), icon=":material/warning:", duration="infinite")


def page_state() -> dict[str, Any]:
    """Return a dict that lasts until the tab goes to another page."""
    return st.session_state.page_state


@contextmanager
def reopened() -> Iterator[str | None]:
    """Give the id of what the tab has open on this page, once after each reconnection or reload, and else None.

    If another rerun interrupts the block, that rerun is given the id again.
    """
    page, held = st.session_state.get("reopened", (None, None))
    yield held if page == st.session_state.page else None
    st.session_state.pop("reopened", None)


def acknowledge(receipt: Receipt) -> None:
    """Tell the tab and its reader what became of an answer whose viewer is not there to hear it."""
    st.session_state.receipt = receipt
    st.session_state.confirmed = receipt.operation


def _read_report() -> _TabReport | None:
    sent = component("tab", "outbox.js", "tab.js")(key="tab", on_report_change=lambda: None).get("report")
    try:
        return _TabReport.model_validate(sent) if sent else None
    except ValidationError:
        st.error("This tab sent something garbled. Close it, and open medssl in a new one.")
        st.stop()


def _hand_in(answer: Answer) -> None:
    try:
        acknowledge(reading.hand_in(current_project(), answer))
    except DatabaseUnavailableError as error:
        # It is not confirmed, so the tab will send it again.
        st.toast(plain(f"Your last answer is not saved yet. {error}"))
    except MedsslError as error:
        acknowledge(Receipt(answer.operation, saved=False, sentence=f"Not saved. {error}"))

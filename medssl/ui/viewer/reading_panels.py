"""The viewer as the pages use it: on a queue of cases, or on one that the reader picked from a list."""

from collections.abc import Callable, Mapping, Sequence

import pandas as pd
import streamlit as st

from medssl.errors import MedsslError
from medssl.store.cases import WithdrawnError
from medssl.store.log import Route
from medssl.ui import tab
from medssl.ui.session import current_project
from medssl.ui.viewer.viewer import current_sitting, end_sitting, resume_sitting, show_viewer, start_sitting
from medssl.workflows.reading import progress, reading


def is_seated(route: Route) -> bool:
    """Return whether the tab is at this page's desk, in this session or in the one before."""
    with tab.reopened() as showing_id:
        sitting = current_sitting()
        # A session that has heard from the viewer may be a step ahead of it, as after an undo whose reply was lost.
        is_ahead = sitting is not None and sitting.confirmed is not None
        if showing_id and not is_ahead:
            _resume(route, showing_id)
        # If the case has had its answer by now, a queue goes on with its next.
        if showing_id and route in reading.QUEUES and not current_sitting():
            start_sitting(route)
    return current_sitting() is not None


def queue_desk(route: Route, when_empty: Callable[[progress.Tally], None]) -> None:
    """Show the case that is open, or else the next in the route's queue."""

    @st.fragment
    def desk() -> None:
        turn = show_viewer().turn
        if not turn.showing:
            when_empty(turn.tally)

    if not (is_seated(route) and _keeps_its_case(route)):
        start_sitting(route)
    desk()


def offer_skips_again(route: Route, label: str) -> None:
    def bring_back() -> None:
        start_sitting(route, skips_after=progress.log_position(current_project()))

    st.button(label, on_click=bring_back)


def pick(route: Route, case: int | None = None) -> None:
    """Open a case, or the next in the route's queue. This is for a button's callback."""
    try:
        start_sitting(route, case=case)
    except MedsslError as error:
        tab.warn(error)


def table_to_pick_from(route: Route, rows: Sequence[Mapping[str, str | None]], numbers: Sequence[int]) -> None:
    """Draw a table whose "Case" cells are buttons that open the cases with these numbers."""

    def open_clicked() -> None:
        # The table reports a row's position, so it is read against the list that the reader was looking at.
        pick(route, numbers[st.session_state.clicked_case.row])

    buttons = st.column_config.ButtonColumn(alignment="left", key="clicked_case", on_click=open_clicked)
    st.dataframe(pd.DataFrame(rows), hide_index=True, column_config={"Case": buttons})


def picked_desk(route: Route) -> None:
    """If a case has been picked, show it in place of the rest of the page until it is answered or put back."""

    @st.fragment
    def desk() -> None:
        if not show_viewer().turn.showing or st.button("← Back without answering", type="tertiary"):
            leave_desk()

    if not is_seated(route):
        return
    if not _keeps_its_case(route):
        leave_desk()
    desk()
    st.stop()


def leave_desk() -> None:
    """Go back to the rest of the page, which then says what became of the last answer."""
    sitting = current_sitting()
    if sitting and sitting.turn.receipt and not sitting.desk.is_queue:
        tab.acknowledge(sitting.turn.receipt)
    end_sitting()
    st.rerun()


def _keeps_its_case(route: Route) -> bool:
    """Renew the desk's showing, if it has one that still wants an answer."""
    sitting = current_sitting()
    return bool(sitting and sitting.turn.showing and _resume(route, sitting.turn.showing.id))


def _resume(route: Route, showing_id: str) -> bool:
    try:
        return resume_sitting(route, showing_id)
    except WithdrawnError as error:
        tab.warn(error)
        return False

"""The viewer as the pages use it: on a queue of cases, or on one that the reader picked from a list."""

from collections.abc import Callable, Mapping, Sequence

import streamlit as st

from medssl.errors import MedsslError
from medssl.store.cases import WithdrawnError
from medssl.store.log import Route
from medssl.ui import tab
from medssl.ui.session import current_project
from medssl.ui.viewer.case_viewer import (
    close_viewer,
    draw_viewer,
    holding_answers,
    open_viewer,
    resume_viewer,
    viewer_state,
)
from medssl.workflows.reading import progress, reading


def has_viewer_open(route: Route) -> bool:
    """Return whether the tab has this page's viewer open, in this session or in the one before."""
    with holding_answers(), tab.reopened() as showing_id:
        state = viewer_state()
        # A session that has heard from the viewer may be a step ahead of it, as after an undo whose reply was lost.
        is_ahead = state is not None and state.confirmed is not None
        if showing_id and not is_ahead:
            _resume(route, showing_id)
        # If the case has had its answer by now, a queue goes on with its next.
        if showing_id and route in reading.QUEUES and not viewer_state():
            open_viewer(route)
    return viewer_state() is not None


def show_queue(route: Route, when_empty: Callable[[progress.Tally], None]) -> None:
    """Show the case that is open, or else the next in the route's queue."""

    @st.fragment
    def viewer() -> None:
        current = draw_viewer()
        if not current.showing:
            when_empty(current.tally)

    with holding_answers():
        if not (has_viewer_open(route) and _keeps_its_case(route)):
            open_viewer(route)
    viewer()


def offer_skips_again(route: Route, label: str) -> None:
    """Draw a button that brings back the cases which this reader has skipped so far."""

    def bring_back() -> None:
        open_viewer(route, skips_after=progress.log_position(current_project()))

    st.button(label, on_click=bring_back)


def pick(route: Route, case: int | None = None) -> None:
    """Open a case, or the next in the route's queue. This is for a button's callback."""
    try:
        open_viewer(route, case=case)
    except MedsslError as error:
        tab.warn(error)


def table_to_pick_from(route: Route, rows: Sequence[Mapping[str, str | None]], numbers: Sequence[int]) -> None:
    """Draw a table whose "Case" cells are buttons that open the cases with these numbers."""

    def open_clicked() -> None:
        # The table reports a row's position, so it is read against the list that the reader was looking at.
        pick(route, numbers[st.session_state.clicked_case.row])

    def open_chosen() -> None:
        number = st.session_state.chosen_case
        st.session_state.chosen_case = None
        if number:
            pick(route, number)

    # No key presses a button in a table's cell, so the same cases are offered in a list.
    case_ids = {number: str(row["Case"]) for number, row in zip(numbers, rows, strict=True)}
    st.selectbox(
        "Open a case",
        case_ids,
        index=None,
        format_func=case_ids.__getitem__,
        key="chosen_case",
        on_change=open_chosen,
        placeholder="Choose it here, or click it below",
        width=320,
    )
    buttons = st.column_config.ButtonColumn(alignment="left", key="clicked_case", on_click=open_clicked)
    st.dataframe(rows, hide_index=True, column_config={"Case": buttons})


def show_picked_case(route: Route) -> None:
    """If a case has been picked, show it in place of the rest of the page until it is answered or put back."""

    @st.fragment
    def viewer() -> None:
        if not draw_viewer().showing or st.button("← Back without answering", type="tertiary"):
            leave_viewer()

    with holding_answers():
        if not has_viewer_open(route):
            return
        if not _keeps_its_case(route):
            leave_viewer()
    viewer()
    st.stop()


def leave_viewer() -> None:
    """Go back to the rest of the page, which then says what became of the last answer."""
    with holding_answers():
        state = viewer_state()
        if state and state.current.receipt and not state.session.is_queue:
            tab.acknowledge(state.current.receipt)
        close_viewer()
    st.rerun()


def _keeps_its_case(route: Route) -> bool:
    """Renew the viewer's showing, if it has one that still wants an answer."""
    state = viewer_state()
    return bool(state and state.current.showing and _resume(route, state.current.showing.id))


def _resume(route: Route, showing_id: str) -> bool:
    try:
        return resume_viewer(route, showing_id)
    except WithdrawnError as error:
        tab.warn(error)
        return False

"""The viewer as the pages use it: on a queue of cases, or on one that the reader picked from a list."""

from collections.abc import Callable

import streamlit as st

from medssl.errors import MedsslError
from medssl.store.log import Route
from medssl.ui.session import current_project
from medssl.ui.text import plain
from medssl.ui.viewer import show_viewer, start_sitting
from medssl.workflows import reading


def queue_desk(route: Route, when_empty: Callable[[reading.Tally], None]) -> None:
    @st.fragment
    def desk() -> None:
        turn = show_viewer().turn
        if not turn.showing:
            when_empty(turn.tally)

    start_sitting(route)
    desk()


def offer_skips_again(route: Route, label: str) -> None:
    def bring_back() -> None:
        start_sitting(route, skips_after=reading.log_position(current_project()))

    st.button(label, on_click=bring_back)


def pick(route: Route, case: int) -> None:
    st.session_state[f"picked_{route}"] = case


def picked_desk(route: Route) -> None:
    """If a case has been picked, show it in place of the rest of the page until it is answered or put back."""
    key = f"picked_{route}"

    @st.fragment
    def desk() -> None:
        sitting = show_viewer()
        if not sitting.turn.showing or st.button("← Back without answering", type="tertiary"):
            reading.leave(current_project(), sitting.desk)
            st.session_state.pop(key, None)
            st.rerun()

    if key not in st.session_state:
        return
    try:
        start_sitting(route, case=st.session_state[key])
    except MedsslError as error:
        del st.session_state[key]
        st.warning(plain(error))
        return
    desk()
    st.stop()

"""Pick a case from thumbnails."""

import streamlit as st

from medssl.imaging.display import png_url
from medssl.ui.panels.browse_filters import choose_filter
from medssl.ui.session import current_project, current_reader
from medssl.ui.streamlit_internals import CARD_STYLE
from medssl.ui.text import plain
from medssl.ui.viewer.reading_panels import pick, show_picked_case
from medssl.wording import counted
from medssl.workflows.reading import browsing, progress

COLUMNS = 8
PER_PAGE = 24

project = current_project()
reader = current_reader()
show_picked_case("browse")

st.title("Browse")
wanted = choose_filter(project)
if not (n_found := browsing.count(project, reader, wanted)):
    st.info("No case matches these filters." if progress.tally(project).n_cases else "This project has no cases yet.")
    st.stop()

n_pages = -(-n_found // PER_PAGE)
st.session_state.browse_page = min(st.session_state.get("browse_page", 1), n_pages)
cards = browsing.cards(project, reader, wanted, start=(st.session_state.browse_page - 1) * PER_PAGE, limit=PER_PAGE)
st.html(CARD_STYLE)
for start in range(0, len(cards), COLUMNS):
    for column, card in zip(st.columns(COLUMNS), cards[start : start + COLUMNS], strict=False):
        caption = plain(f"{card.case_id}: {card.own_answer}" if card.own_answer else card.case_id)
        label = f"![]({png_url(card.thumbnail)}){caption}"
        column.button(
            label, key=f"card_{card.case}", on_click=pick, args=("browse", card.case), width="stretch", wrap=True
        )
st.pagination(n_pages, key="browse_page", persist_state="page")
st.caption(f"{counted(n_found, 'case')}. The reading log records which page each answer was given on.")

"""A reader's own answers, to look at again and revise."""

import streamlit as st

from medssl.ui.session import current_project, current_reader
from medssl.ui.viewer.reading_panels import show_picked_case, table_to_pick_from
from medssl.workflows.reading import browsing, forms

show_picked_case("history")

st.title("Your answers")
search = st.text_input("Case id contains", max_chars=200, width=320, key="history_search", persist_state="page").strip()
if not (answers := browsing.history(current_project(), current_reader(), search)) and search:
    st.info("You have answered no case with that in its id.")
    st.stop()
if not answers:
    st.info("You have not answered any case yet.")
    st.page_link("pages/read.py", label="Read cases →")
    st.stop()

has_forms = any(each.form for each in answers)
rows = [
    {
        "Case": each.case_id,
        "Answer": each.label,
        **({"Form": forms.in_words(each.form)} if has_forms else {}),
        "Confidence": each.confidence or "",
        "Size (mm)": " × ".join(f"{line['mm']:.1f}" for line in each.callipers or ()),
        "Outline": "seen" if each.outline_visible else "",
        "Note": each.note or "",
        "When (UTC)": f"{each.at:%Y-%m-%d %H:%M}",
    }
    for each in answers
]
st.write("Open a case to look at it again. A new answer replaces your earlier one, and the log keeps both.")
if not browsing.lists_answers(current_project(), current_reader()):
    rows = [{name: row[name] for name in ("Case", "When (UTC)")} for row in rows]
    st.caption("This study lists your answers once no case is left or skipped. Open a case only to correct it.")
if len(answers) > browsing.MAX_HISTORY / 2:
    st.caption(f"Only your last {browsing.MAX_HISTORY:,} answers are listed. Search for an earlier one.")
table_to_pick_from("history", rows, [each.case for each in answers])

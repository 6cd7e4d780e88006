"""How well the readers agree, and the cases on which they do not."""

import streamlit as st

from medssl.ui import figures
from medssl.ui.desks import offer_skips_again, queue_desk
from medssl.ui.session import current_project
from medssl.ui.text import plain
from medssl.workflows import reading
from medssl.workflows.agreement import NONE_YET, team_agreement

project = current_project()


def adjudicate(on: bool) -> None:
    st.session_state.adjudicating = on


def when_empty(tally: reading.Tally) -> None:
    st.success("No disputed case is waiting for you.")
    if tally.n_disputed:
        offer_skips_again("adjudication", "Look again at those you skipped")


if st.session_state.get("adjudicating"):
    queue_desk("adjudication", when_empty)
    if st.button("← Back to agreement", type="tertiary"):
        reading.leave(project, st.session_state.sitting.desk)
        adjudicate(False)
        st.rerun()
    st.stop()

st.title("Agreement")
if not (found := team_agreement(project)):
    st.info(f"{NONE_YET} The queue gives {project.settings.double_read:.0%} of the cases to a second reader, blind.")
    st.write("An admin can invite more readers on the Team page.")
    st.stop()

st.subheader(plain(found.sentence), anchor=False, help="Krippendorff's α for nominal answers, with a 95% interval.")
if found.ordinal_sentence:
    st.write(plain(found.ordinal_sentence))
if n_disputed := reading.tally(project).n_disputed:
    st.button(
        f"Adjudicate the cases with no majority ({n_disputed:,})", type="primary", on_click=adjudicate, args=(True,)
    )
    st.caption("Until a case is adjudicated, training uses its commonest answer, and in a tie the first reader's.")
left, right = st.columns(2, border=True)
with left:
    st.subheader("Pairs of answers to one case", anchor=False)
    figures.show(figures.confusion(found.pairs()), height=360)
with right:
    st.subheader("Each reader against the rest", anchor=False)
    st.table(found.by_reader().map(plain), hide_index=True)

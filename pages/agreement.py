"""How well the readers agree, the cases on which they do not, and the rulings on those."""

import streamlit as st

from medssl.ui.charts.bias import agreement_chart
from medssl.ui.charts.style import show_chart
from medssl.ui.session import current_project
from medssl.ui.text import plain
from medssl.ui.viewer.reading_panels import (
    has_viewer_open,
    leave_viewer,
    offer_skips_again,
    pick,
    show_queue,
    table_to_pick_from,
)
from medssl.workflows.analysis import agreement
from medssl.workflows.reading import progress

project = current_project()


def when_empty(tally: progress.Tally) -> None:
    """Say that no dispute is left, and offer any that were skipped."""
    st.success("No disputed case is waiting for you.")
    if tally.n_disputed:
        offer_skips_again("adjudication", "Look again at those you skipped")


def offer_adjudication() -> None:
    """Offer the disputed cases, if there are any."""
    if n_disputed := progress.tally(project).n_disputed:
        label = f"Adjudicate the cases with no majority ({n_disputed:,})"
        st.button(label, type="primary", on_click=pick, args=("adjudication",))
        st.caption("Until a case is adjudicated, training uses its commonest answer, and in a tie the first reader's.")


def show_pairs(found: agreement.TeamAgreement) -> None:
    """Show the pairs of answers, and each reader's agreement with the rest."""
    left, right = st.columns(2, border=True)
    with left:
        st.subheader("Pairs of answers to one case", anchor=False)
        show_chart(agreement_chart(found.pairs()))
    with right:
        st.subheader("Each reader against the rest", anchor=False)
        st.table(found.by_reader().map(plain), hide_index=True)


def show_rulings() -> None:
    """List the latest rulings, any of which can be opened and corrected."""
    if not (rulings := agreement.rulings(project)):
        return
    st.subheader("Rulings", anchor=False)
    st.write("Click a case to see every answer and correct its ruling. The log keeps both rulings.")
    if len(rulings) == agreement.MAX_RULINGS:
        st.caption(f"Only the last {agreement.MAX_RULINGS:,} rulings are listed. Search for an earlier one.")
    if search := st.text_input("Case id contains", max_chars=200, width=320).strip():
        rulings = agreement.rulings(project, search)
    if not rulings:
        st.info("No case with that in its id has a ruling.")
        return
    rows = [
        {
            "Case": each.case_id,
            "Ruling": each.label,
            "By": each.reader,
            "Note": each.note or "",
            "When (UTC)": f"{each.at:%Y-%m-%d %H:%M}",
        }
        for each in rulings
    ]
    table_to_pick_from("adjudication", rows, [each.case for each in rulings])


if has_viewer_open("adjudication"):
    show_queue("adjudication", when_empty)
    if st.button("← Back to agreement", type="tertiary"):
        leave_viewer()
    st.stop()

st.title("Agreement")
if found := agreement.team_agreement(project):
    st.subheader(plain(found.sentence), anchor=False, help="Krippendorff's α for nominal answers, with a 95% interval.")
    if found.ordinal_sentence:
        st.write(plain(found.ordinal_sentence))
    offer_adjudication()
    show_pairs(found)
else:
    fraction = project.settings.double_read
    st.info(f"{agreement.NONE_YET} The queue gives {fraction:.0%} of the cases to a second reader, blind.")
    st.write("An admin can invite more readers on the Team page.")
    offer_adjudication()
show_rulings()

"""How well the readers agree, the cases on which they do not, and the rulings on those."""

import streamlit as st

from medssl.report.agreement import NONE_YET
from medssl.ui.panels import agreement_figures
from medssl.ui.session import current_project
from medssl.ui.viewer.reading_panels import (
    has_viewer_open,
    leave_viewer,
    offer_skips_again,
    pick,
    show_queue,
    table_to_pick_from,
)
from medssl.wording import counted
from medssl.workflows.analysis import agreement
from medssl.workflows.reading import progress

project = current_project()


def count_ready(tally: progress.Tally) -> int:
    """Count the disputed cases that can be adjudicated now, and say how many others cannot."""
    if n_waiting := progress.count_disputes_waiting(project):
        st.caption(f"Adjudication of {counted(n_waiting, 'disputed case')} must wait until the other readers answer.")
    return tally.n_disputed - n_waiting


def when_empty(tally: progress.Tally) -> None:
    """Say that no dispute is left, and offer any that were skipped."""
    st.success("No disputed case is waiting for you.")
    if count_ready(tally):
        offer_skips_again("adjudication", "Look again at those you skipped")


def offer_adjudication() -> None:
    """Offer the disputed cases, if there are any."""
    if n_disputed := count_ready(progress.tally(project)):
        label = f"Adjudicate the disputed cases ({n_disputed:,})"
        st.button(label, type="primary", on_click=pick, args=("adjudication",))
        rule = "its median" if project.settings.ordered else "its commonest answer, and in a tie the first reader's"
        st.caption(f"Until a case is adjudicated, training uses {rule}.")


def explain_no_figures() -> None:
    """Say why there is nothing to measure yet, and what would change that."""
    settings = project.settings
    if settings.readers_per_case == 1:
        st.info(f"{NONE_YET} The queue gives {settings.double_read:.0%} of the cases to a second reader, blind.")
    else:
        st.info(f"{NONE_YET} The queue gives every case to {settings.readers_per_case} readers, blind.")
    st.write("An admin can invite more readers on the Team page.")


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
merge = agreement_figures.chosen_merge(project)
found = agreement.team_agreement(project, merge)
repeats = agreement.self_agreement(project, merge)
if found:
    agreement_figures.show_headline(found)
else:
    explain_no_figures()
offer_adjudication()
if found or repeats:
    agreement_figures.offer_merge(project)
if found:
    agreement_figures.show_details(found)
if repeats:
    agreement_figures.show_repeats(repeats)
show_rulings()

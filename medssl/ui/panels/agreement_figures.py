"""The figures on the Agreement page."""

import streamlit as st

from medssl.report.agreement import TOO_MANY_READERS, SelfAgreement, TeamAgreement, merge_sentence
from medssl.stats.agreement import MIN_PATIENTS
from medssl.stats.merging import MAX_TEXT, Merge
from medssl.store.project import Project
from medssl.ui.charts.agreement import answers_chart, kappa_chart
from medssl.ui.charts.style import show_chart
from medssl.ui.panels.results import show_table
from medssl.ui.text import plain, showing_errors

# Past this many pairs, the table shows one reader's at a time.
MAX_PAIRS_LISTED = 15
_MERGE_KEY = "agreement_merge"


def chosen_merge(project: Project) -> Merge | None:
    """Return what was typed into `offer_merge`. A mistyped merge is refused, and the figures are of every class."""
    # The container is always there, so that what follows it keeps its place and its state.
    with st.container(), showing_errors():
        if merge := project.parse_merge(st.session_state.get(_MERGE_KEY, "")):
            st.info(plain(merge_sentence(merge)))
        return merge
    return None


def offer_merge(project: Project) -> None:
    """Ask which classes to count as one."""
    if len(project.classes) > 2:
        st.expander("Merge classes").text_input(
            "Classes to count as one",
            max_chars=MAX_TEXT,
            placeholder=f"{'+'.join(project.classes[-2:])}, rest",
            key=_MERGE_KEY,
            help="Join classes with +, and separate merges with commas. `rest` is all the others. No label changes.",
        )


def show_headline(found: TeamAgreement) -> None:
    """Show Krippendorff's α."""
    st.subheader(plain(found.sentence), anchor=False, help="Krippendorff's α, with a 95% interval.")
    if found.second_sentence:
        st.write(plain(found.second_sentence))


def show_details(found: TeamAgreement) -> None:
    """Show the agreement by answer, by reader, by pair of readers and by question."""
    left, right = st.columns(2, border=True)
    with left:
        st.subheader("Pairs of answers to one case", anchor=False)
        show_chart(answers_chart(found.pairs()))
    with right:
        st.subheader("Each reader against the rest", anchor=False)
        show_table(found.by_reader())
    with st.container(border=True):
        st.subheader("Each pair of readers", anchor=False)
        _show_kappas(found)
    if found.questions:
        with st.container(border=True):
            st.subheader("The form's questions", anchor=False)
            st.caption("Krippendorff's α, on the cases where two or more readers answered the question.")
            show_table(found.by_question())


def show_repeats(found: SelfAgreement) -> None:
    """Show how well the readers agree with themselves."""
    with st.container(border=True):
        st.subheader("Each reader against themselves", anchor=False)
        st.write(plain(f"{found.sentence} {found.second_sentence}"))
        if found.kappas:
            show_table(found.by_reader())


def _show_kappas(found: TeamAgreement) -> None:
    if not found.kappas:
        st.info(TOO_MANY_READERS if found.kappas is None else "No two readers have both given one case a class.")
        return
    weights = "Weighted κ counts a near miss for less, and leaves out exclusions. " if found.ordered else ""
    st.caption(f"{weights}Each κ is on the cases that both answered. An interval needs {MIN_PATIENTS} patients.")
    if len(found.kappas) <= MAX_PAIRS_LISTED:
        show_table(found.by_pair())
        return
    # A colour would make a κ from a handful of cases look as sure as any other.
    if enough := {pair: kappa for pair, kappa in found.kappas.items() if kappa.n_cases >= MIN_PATIENTS}:
        show_chart(kappa_chart(enough, "quadratic" if found.ordered else "plain"))
        if len(enough) < len(found.kappas):
            st.caption(f"The chart leaves out pairs who share fewer than {MIN_PATIENTS} cases.")
    readers = sorted({reader for pair in found.kappas for reader in pair})
    show_table(found.by_pair(st.selectbox("Show the pairs of", readers, key="agreement_reader", width=320)))

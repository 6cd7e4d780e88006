"""The Bias page's panel for rounds."""

import streamlit as st

from medssl.report import prevalence, sentences
from medssl.report.schema import ByClass
from medssl.stats.design.rounds import Kind
from medssl.store.rounds import RoundProgress
from medssl.ui.session import current_project
from medssl.ui.text import plain
from medssl.worker import periodic
from medssl.workflows.analysis import rounds
from medssl.workflows.runs.reporting import Published

KINDS: dict[Kind, str] = {
    "audit": "Audit: every unlabelled case has the same chance",
    "learning": "Learning: uncertain cases are more likely",
}


def round_panel(result: Published) -> None:
    st.subheader("What would narrow it", anchor=False)
    if remedies := prevalence.narrowing_sentences(result.report):
        st.write("\n- ".join(map(plain, [prevalence.width_sentence(result.report), *remedies])))
    if compared := sentences.rounds_sentence(result.report):
        st.write(plain(compared))
    if going := rounds.current(current_project()):
        _follow(going)
    elif plan := rounds.plan(current_project(), result):
        if not compared:
            st.write("A round draws unlabelled cases at random. Its result holds however readers choose.")
        _offer(plan, result.report.estimates[result.report.best].prevalence)
    else:
        st.write("Every case has a label, so there is nothing to draw.")


@st.fragment(run_every=3)
def _follow(seen: RoundProgress) -> None:
    project = current_project()
    if not (going := rounds.current(project)) or going.round.id != seen.round.id:
        st.rerun()
    st.progress(going.n_answered / max(going.n_drawn, 1), rounds.describe(going))
    with st.container(horizontal=True, vertical_alignment="center"):
        st.page_link("pages/read.py", label="Read its cases →")
        if st.button("Close the round now", help="Draws that nobody has reached are dropped, which biases nothing."):
            rounds.close(project, going.round.id)
            periodic.retrain_if_due(project)
            st.rerun()
    st.caption("Its cases come first in every queue. A run starts when each is answered or skipped.")


def _offer(plan: rounds.RoundPlan, shares: ByClass) -> None:
    now, most = max(50 * (each.high - each.low) for each in shares.values()), min(plan.n_unlabelled, rounds.MAX_READS)
    left, middle, right = st.columns([3, 2, 3], gap="large")
    start = min(max(round(now * 0.7 * 2) / 2, 0.5), 5.0)
    wanted = left.slider("Know each prevalence to within", 0.5, 10.0, start, 0.5, format="± %.1f points")
    needed = plan.reads_for(wanted / 50)
    # With limits of its own, the field would silently keep its last value when given one outside them.
    reads = middle.number_input("Reads", value=min(needed, most), step=10)
    kind = right.radio("Kind of round", KINDS, format_func=KINDS.__getitem__)
    with st.container(horizontal=True, vertical_alignment="center"):
        if refusal := plan.refusal(reads):
            st.error(plain(refusal))
            return
        if st.button("Start the round", type="primary"):
            rounds.start(current_project(), kind, reads)
            st.rerun()
        other = f" {reads:,} would give about ± {50 * plan.widths[reads]:.1f}." if reads != needed else ""
        st.write(
            f"An audit of about **{needed:,} reads** would give ± {wanted:.1f} points.{other} "
            f"The cases alone give ± {now:.1f} now."
        )

"""The Bias page's panel that plans, starts and follows an audit."""

import streamlit as st

from medssl.report import prevalence, sentences
from medssl.report.schema import ByClass
from medssl.store.rounds import RoundProgress
from medssl.ui.session import current_project
from medssl.ui.text import plain
from medssl.workflows.analysis import rounds
from medssl.workflows.runs import retraining
from medssl.workflows.runs.reporting import Published


def show_audit_panel(result: Published) -> None:
    """Say what would narrow the interval, and follow the open audit or offer a new one."""
    st.subheader("What would narrow it", anchor=False)
    if remedies := prevalence.narrowing_sentences(result.report):
        st.write("\n- ".join(map(plain, [prevalence.width_sentence(result.report), *remedies])))
    if compared := sentences.rounds_sentence(result.report):
        st.write(plain(compared))
    if going := rounds.current(current_project()):
        _follow(going)
    elif plan := rounds.plan(current_project(), result):
        if not compared:
            st.write("An audit draws unlabelled cases at random. Its result holds however readers choose.")
        _offer(plan, result.report.estimates[result.report.best].prevalence)
    else:
        st.write("Every case has a label, so there is nothing to draw.")


@st.fragment(run_every=3)
def _follow(seen: RoundProgress) -> None:
    project = current_project()
    if not (going := rounds.current(project)) or going.round.id != seen.round.id:
        st.rerun()
    name = "audit" if going.round.kind == "audit" else "round"
    st.progress(going.n_answered / max(going.n_drawn, 1), rounds.describe(going))
    with st.container(horizontal=True, vertical_alignment="center"):
        st.page_link("pages/read.py", label="Read its cases →")
        if st.button(f"Close the {name} now", help="Draws that nobody has reached are dropped, which biases nothing."):
            rounds.close(project, going.round.id)
            retraining.retrain_if_due(project)
            st.rerun()
    st.caption("Its cases come first in every queue. A run starts when each is answered or skipped.")


def _offer(plan: rounds.AuditPlan, prevalences: ByClass) -> None:
    now = max(50 * (each.high - each.low) for each in prevalences.values())
    left, middle, right = st.columns([4, 2, 2], gap="large", vertical_alignment="center")
    start = min(max(round(now * 0.7 * 2) / 2, 0.5), 5.0)
    wanted = left.slider("Know each prevalence to within", 0.5, 10.0, start, 0.5, format="± %.1f points")
    needed = plan.reads_for(wanted / 50)
    # With limits of its own, the field would silently keep its last value when given one outside them.
    reads = middle.number_input("Reads", value=min(needed, plan.n_unlabelled, rounds.MAX_READS), step=10)
    with right.popover("Advanced", type="tertiary"):
        is_learning = st.checkbox("Make it a learning round")
        st.caption("That draws uncertain cases more often. In the benchmark it taught the model no more than an audit.")
    with st.container(horizontal=True, vertical_alignment="center"):
        if refusal := plan.refusal(reads):
            st.error(plain(refusal))
            return
        if st.button("Start the learning round" if is_learning else "Start the audit", type="primary"):
            rounds.start(current_project(), "learning" if is_learning else "audit", reads)
            st.rerun()
        other = f" {reads:,} would give about ± {50 * plan.widths[reads]:.1f}." if reads != needed else ""
        st.write(
            f"An audit of about **{needed:,} reads** would give ± {wanted:.1f} points.{other} "
            f"The cases alone give ± {now:.1f} now."
        )

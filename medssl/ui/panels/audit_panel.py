"""The Bias page's panel that plans, starts and follows an audit."""

from functools import partial

import streamlit as st

from medssl.report import prevalence, sentences
from medssl.report.schema import Report
from medssl.store.rounds import RoundProgress
from medssl.ui.downloads import offer_download
from medssl.ui.session import current_project
from medssl.ui.text import plain
from medssl.workflows.analysis import follow_up, rounds
from medssl.workflows.runs import retraining
from medssl.workflows.runs.reporting import Published


def show_audit_panel(result: Published) -> None:
    """Say what would narrow the interval, and follow the open audit or offer a new one."""
    st.subheader("What would narrow it", anchor=False)
    if remedies := prevalence.narrowing_sentences(result.report):
        st.write("\n- ".join(map(plain, [prevalence.width_sentence(result.report), *remedies])))
    if compared := sentences.rounds_sentence(result.report):
        st.write(plain(compared))
    report = result.report
    words = report.words
    if going := _open_audit(report):
        _follow(going, report)
    elif plan := (follow_up.plan if report.on_outcomes else rounds.plan)(current_project(), result):
        if not compared:
            purpose = ", for you to follow up until each has a diagnosis" * report.needs_follow_up
            st.write(
                f"{words.an_audit.capitalize()} draws {words.unlabelled} cases at random{purpose}. "
                f"Its result holds however {words.readers} choose."
            )
        _offer(plan, report)
    else:
        or_locked = " or is locked" * bool(report.n_locked)
        st.write(f"Every case has {words.a_label}{or_locked}, so there is nothing to draw.")


def _open_audit(report: Report) -> RoundProgress | None:
    return (follow_up.current if report.on_outcomes else rounds.current)(current_project())


@st.fragment(run_every=3)
def _follow(seen: RoundProgress, report: Report) -> None:
    project = current_project()
    if not (going := _open_audit(report)) or going.round.id != seen.round.id:
        st.rerun()
    name = "round" if going.round.kind == "learning" else "audit"
    st.progress(going.n_answered / max(going.n_drawn, 1), rounds.describe(going))
    with st.container(horizontal=True, vertical_alignment="center"):
        if report.needs_follow_up:
            with st.container(width="content"):
                listed = partial(rounds.download_cases, project, going.round)
                offer_download("Download the cases to follow up", f"follow-up-{going.round.id}.csv", listed)
            st.page_link("pages/import.py", label=f"Import their {report.words.labels} →")
        else:
            st.page_link("pages/read.py", label="Read its cases →")
        closing = (
            "The interval lets a case with no outcome be of any class. One that comes later still counts."
            if report.on_outcomes
            else "Draws that nobody has reached are dropped, which biases nothing."
        )
        if st.button(f"Close the {name} now", help=closing):
            rounds.close(project, going.round.id)
            retraining.retrain_if_due(project)
            st.rerun()
    if report.needs_follow_up:
        st.caption(
            f"Each case that is lost to follow-up widens the range. A run starts when each has {report.words.a_label}."
        )
    else:
        st.caption("Its cases come first in every queue. A run starts when each is answered or skipped.")


def _offer(plan: rounds.AuditPlan, report: Report) -> None:
    prevalences = report.estimates[report.best].prevalence
    unit = "cases" if report.needs_follow_up else "reads"
    now = max(50 * (each.high - each.low) for each in prevalences.values())
    left, middle, right = st.columns([4, 2, 2], gap="large", vertical_alignment="center")
    start = min(max(round(now * 0.7 * 2) / 2, 0.5), 5.0)
    wanted = left.slider("Know each prevalence to within", 0.5, 10.0, start, 0.5, format="± %.1f points")
    needed = plan.reads_for(wanted / 50)
    # With limits of its own, the field would silently keep its last value when given one outside them.
    reads = middle.number_input(unit.capitalize(), value=min(needed, plan.n_unlabelled, rounds.MAX_READS), step=10)
    is_learning = False
    if not report.on_outcomes:
        with right.popover("Advanced", type="tertiary"):
            is_learning = st.checkbox("Make it a learning round")
            st.caption(
                "That draws uncertain cases more often. In the benchmark it taught the model no more than an audit."
            )
    with st.container(horizontal=True, vertical_alignment="center"):
        if refusal := plan.refusal(reads, unit):
            st.error(plain(refusal))
            return
        if st.button("Start the learning round" if is_learning else f"Start the {report.words.audit}", type="primary"):
            if report.on_outcomes:
                follow_up.start(current_project(), reads)
            else:
                rounds.start(current_project(), "learning" if is_learning else "audit", reads)
            st.rerun()
        other = f" {reads:,} would give about ± {50 * plan.widths[reads]:.1f}." if reads != needed else ""
        st.write(
            f"An audit of about **{needed:,} {unit}** would give ± {wanted:.1f} points.{other} "
            f"The cases alone give ± {now:.1f} now."
        )

"""Every run, two side by side, and the choice of which is published."""

from functools import partial

import pandas as pd
import streamlit as st

from medssl.learning.settings import RunSettings
from medssl.report import comparison, prevalence, sentences
from medssl.report.phrases import as_noun, percent
from medssl.report.schema import Report
from medssl.ui import html_report
from medssl.ui.downloads import offer_download
from medssl.ui.panels.results import follow_training, settings_in_words, show_next_step, show_table
from medssl.ui.session import current_project
from medssl.ui.text import plain
from medssl.workflows.runs import reporting, run_history

project = current_project()
st.title("Runs")
follow_training(project)
found = run_history.history(project)
if not found.runs:
    st.info("No run has been started. Each will be listed here, to compare, repeat or publish.")
    show_next_step(project, None)
    st.stop()

shown = found.reports.get(found.published) if found.published else None
focus = shown.full_name(shown.focus) if shown else project.classes[-1]


def prevalence_cell(report: Report) -> str:
    """Write the prevalence of the published run's main class, if this run has the very same class and target."""
    if shown and report.target != shown.target:
        return ""
    return next((percent(each) for name, each in report.prevalence.items() if report.full_name(name) == focus), "")


def auc_cell(report: Report) -> str:
    """Write the AUC, and say so if it is of another task than the published run's."""
    auc = f"{report.quality['corrected'].figures['auc'].estimate:.3f}"
    if shown and report.target != shown.target:
        return f"{auc} (on {report.target})"
    return auc if comparison.have_same_classes([report, shown or report]) else f"{auc} (other classes)"


rows = [
    {
        "Run": run.id,
        "Started (UTC)": f"{run.created_at:%Y-%m-%d %H:%M}",
        "State": "published" if run.id == found.published else run.status,
        "Labels": f"{report.n_labelled:,}{' outcomes' * report.on_outcomes}"
        if (report := found.reports.get(run.id))
        else "",
        f"Prevalence of {as_noun(focus)}": prevalence_cell(report) if report else "",
        "AUC": auc_cell(report) if report else "",
        "Problem": run.error or "Its files are missing." * (run.status == "finished" and not report),
        "Settings": settings_in_words(project, RunSettings.from_json(run.settings), found.reports.get(run.id)),
    }
    for run in found.runs
]
table = pd.DataFrame(rows)
st.dataframe(table if table.Problem.any() else table.drop(columns="Problem"), hide_index=True)
if not found.reports:
    st.info("No run has finished yet.")
    st.stop()

with st.container(horizontal=True, vertical_alignment="center"):
    rule = "stays published, whatever is trained later" if found.pinned else "is published, as it has the newest labels"
    st.write(f"Run {found.published} {rule}. The dashboards, exports and `medssl predict` use it.")
    if found.pinned:
        st.button("Follow the newest run again", on_click=reporting.publish, args=(project, None))

finished = sorted(found.reports, key=lambda run_id: run_id != found.published)
results = []
for place, column in enumerate(st.columns(min(len(finished), 2), border=True)):
    with column:
        run_id = st.selectbox(("This run", "Beside")[place], finished, place, format_func="Run {}".format)
        result = reporting.result_of(project, reporting.finished_run(project, run_id))
        results.append(result.report)
        st.write(plain(f"{prevalence.headline(result.report)} {sentences.verdict(result.report)}"))
        for remark in sentences.cautions(result.report) + sentences.knowledge(result.report):
            st.caption(plain(remark))
        st.caption(plain(sentences.out_of_date(result.report) or "This result is up to date."))
        with st.container(horizontal=True):
            is_kept = found.pinned and run_id == found.published
            label = "Keep published" if run_id == found.published else "Publish"
            st.button(label, f"publish_{place}", on_click=reporting.publish, args=(project, run_id), disabled=is_kept)
            with st.popover("Rerun"):
                reused = settings_in_words(project, RunSettings.from_json(result.run.settings), result.report)
                st.write(plain(f"Trains on this run's own cases and labels, with {reused}."))
                seed = st.number_input("Seed", 0, 2**32 - 1, result.run.settings["seed"], key=f"seed_{place}_{run_id}")
                if st.button("Start the rerun", f"rerun_{place}"):
                    run_history.rerun(project, result.run, seed=seed)
                    st.rerun()
            if run_id not in [each.run for each in results[:-1]]:
                with st.container(width="content"):
                    offer_download("Report", f"medssl-run-{run_id}.html", partial(html_report.render, project, result))
if unlike := comparison.why_unlike(results):
    st.info(unlike)
show_table(comparison.side_by_side(results))

"""What the pages of results share: finding the result, and saying how far to trust it."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import pandas as pd
import streamlit as st

from medssl.learning.settings import RunSettings
from medssl.report import prevalence, sentences
from medssl.report.assumptions import rates_as_given, statement_as_given
from medssl.report.features import features_as_given
from medssl.report.schema import Report
from medssl.report.scores import columns_as_given
from medssl.report.words import WORDS
from medssl.stats.merging import in_words, merged_classes
from medssl.store.project import Project
from medssl.ui.session import current_project
from medssl.ui.text import plain, showing_errors
from medssl.workflows.analysis.next_steps import next_step
from medssl.workflows.runs import reporting, retraining, training

# The settings besides a merge, rates and a statement, by the options of `medssl train` that give them.
OPTIONS = ("method", "phi", "unsupervised", "network", "threshold_power", "steps", "seed", "device")


def follow_training(project: Project) -> None:
    """Reload the page whenever the run that is under way has a newer result."""

    def stage() -> tuple[bool, str | None]:
        run = training.latest_run(project)
        return (run.active, run.result) if run else (False, None)

    @st.fragment(run_every=1)
    def watch(seen: tuple[bool, str | None]) -> None:
        if stage() != seen:
            st.rerun()
        st.caption("A run is training. This page will update itself.")

    if (now := stage())[0]:
        watch(now)


def newest_result(project: Project) -> reporting.Published | None:
    """Return the published result, if there is one, and keep the page up to date with it."""
    follow_training(project)
    return reporting.published(project)


def result_or_stop(project: Project, purpose: str) -> reporting.Published:
    """Return the published result. Without one, say what the page is for and what is still needed, and stop."""
    project.require("researcher")
    if not (result := newest_result(project)):
        st.write(purpose)
        st.info("There is no result yet. It appears here once a run has trained on the labels.")
        show_next_step(project, None)
        st.stop()
    return result


def show_next_step(project: Project, report: Report | None) -> None:
    """Suggest the most useful thing to do next, with a link to its page."""
    step = next_step(project, report)
    st.write(plain(step.why))
    st.page_link(f"pages/{step.page}.py", label=f"{step.action} →")


def show_table(table: pd.DataFrame) -> None:
    """Draw a table of text, with any markup in it left as text."""
    st.table(table.rename(columns=plain).map(plain), hide_index=True)


def show_tabs(tabs: Mapping[str, Callable[..., None]], *arguments: object, key: str) -> None:
    """Draw a row of tabs, and call only the function of the one that is open."""
    for tab, show in zip(st.tabs(list(tabs), key=key, on_change="rerun"), tabs.values(), strict=True):
        if tab.open:
            with tab:
                show(*arguments)


def show_cautions(report: Report) -> None:
    """Say what to know before trusting a result, and offer to retrain it if it is out of date."""
    project = current_project()
    for caution in sentences.cautions(report):
        st.warning(plain(caution))
    latest = training.latest_run(project)
    if latest and latest.id > report.run and latest.status == "failed":
        st.error(plain(f"Run {latest.id} failed, so this is still the result of run {report.run}. {latest.error}"))
    stale = sentences.out_of_date(report)
    if stale or (report.assumes_class_alone and report.basis != "fully-labelled"):
        with st.container(horizontal=True, vertical_alignment="center"):
            if stale:
                st.info(plain(stale), icon=":material/history:")
            _offer_retraining(project, report)
    if report.provisional:
        st.info("This is the provisional result. The run is still training, and will refine it.")


def show_regions(report: Report) -> None:
    """Warn of any kind of case that has hardly been read."""
    if regions := prevalence.regions_sentence(report):
        st.warning(plain(regions), icon=":material/blur_on:")


def settings_in_words(project: Project, settings: RunSettings, report: Report | None = None) -> str:
    """List the settings that differ from the default. A report knows the run's classes, if they have changed since."""
    classes = report.classes if report else merged_classes(settings.merge, project.classes)
    target = report.target if report else settings.target
    parts = [f"the {target} as its target"] * (target == "outcomes" or settings.target != "auto")
    parts += [in_words(settings.merge)] if settings.merge else []
    if rates := settings.rates:
        is_named = len(rates.low) == len(classes) and (report or target != "outcomes")
        parts.append(f"population rates of {rates_as_given(rates, classes)}" if is_named else "population rates")
    if stated := statement_as_given(settings.to_json(), WORDS["outcomes" if target == "outcomes" else "reads"]):
        parts.append(f"the statement that {stated}")
    if settings.scores:
        parts.append(f"the scores of {columns_as_given(settings.scores)}")
    if features := features_as_given(settings.to_json()):
        parts.append(f"features {features}")
    for name in OPTIONS:
        if (value := getattr(settings, name)) != getattr(RunSettings, name):
            parts.append(f"{value:,} steps" if name == "steps" else f"{name.replace('_', ' ')} {value}")
    parts += ["saved weights"] * bool(settings.weights)
    return "; ".join(parts) or "the default settings"


def reuse_caption(project: Project) -> str:
    """Say which settings a retraining takes."""
    settings = retraining.reused_settings(project)
    if retraining.next_target(project) == "outcomes":
        settings = replace(settings, target="outcomes")
    return plain(f"Retrains with {settings_in_words(project, settings)}.")


def _offer_retraining(project: Project, report: Report) -> None:
    if report.newer_run:
        st.page_link("pages/runs.py", label="Choose the run →")
        return
    if st.button("Retrain"):
        with showing_errors():
            retraining.retrain(project)
            st.rerun()
    st.caption(reuse_caption(project))

"""The Train page's view of the runs under way, and of the workers."""

from datetime import timedelta

import streamlit as st

from medssl.store.project import Project
from medssl.store.runs import Run
from medssl.ui.charts.model import loss_chart
from medssl.ui.charts.style import show_chart
from medssl.ui.text import plain
from medssl.workflows.runs import reporting, training
from medssl.workflows.runs.training import Workload

# For so long, a run that has ended stays on the page beside those under way.
RECENT = timedelta(minutes=10)
NO_WORKER = (
    "No worker is running, so runs wait. The server starts one within a few seconds: if this stays, look at its "
    "terminal, or run `medssl worker DIR`."
)


def show_runs(project: Project, workload: Workload) -> None:
    """Draw every run under way, and how the last one ended. Only the first has its losses drawn."""
    shown = sorted(workload.runs, key=lambda run: run.status != "running")
    if (ended := training.last_ended(project)) and (not shown or ended.read_at - ended.alive_at < RECENT):
        shown.append(ended)
    if not shown:
        st.caption("Progress and loss curves will appear here.")
    for run in shown:
        st.subheader(f"Run {run.id}", anchor=False)
        if run.active:
            _under_way(project, run, workload)
        else:
            _ended(run)
        if run.result and (run.active or run.status == "finished"):
            _link_to_result(project, run)
        if run is shown[0] and (curves := run.progress.get("curves")):
            show_chart(loss_chart(curves), key="losses")
        elif run.settings["scores"]:
            st.caption("This run takes your own scores and trains no network, so it has no loss curve.")
    if workload.runs:
        st.caption("You can go on reading, or close this tab. Training continues.")


def show_workers(workload: Workload) -> None:
    """List the live workers and what each is doing, or warn that there is none."""
    st.subheader("Workers", anchor=False)
    if not workload.workers:
        st.warning(NO_WORKER)
        return
    rows = [
        {
            "Machine": plain(worker.host),
            "Device": plain(f"{worker.device_name} ({worker.device})" if worker.has_gpu else worker.device_name),
            "Doing": f"Run {run.id}" if (run := workload.run_of(worker)) else "Free",
        }
        for worker in workload.workers
    ]
    st.table(rows, hide_index=True)


def _link_to_result(project: Project, run: Run) -> None:
    """Link to the run's result. The Bias page shows only one run, which need not be this one."""
    shown = reporting.shown_run(project)
    if shown and shown.id == run.id:
        st.page_link("pages/bias.py", label=f"See the {'provisional ' if run.active else ''}result →")
    elif shown and not run.active:
        st.page_link("pages/runs.py", label=f"Run {shown.id} is the published one. Compare them under Runs →")


def _under_way(project: Project, run: Run, workload: Workload) -> None:
    bar, button = st.columns([4, 1], vertical_alignment="bottom")
    bar.progress(run.progress.get("fraction", 0.0), _stage(run, workload))
    button.button("Cancel", key=f"cancel-{run.id}", on_click=training.cancel, args=(project, run.id), width="stretch")
    if run.n_workers_lost:
        st.caption("Its last worker stopped, so it starts again from the same labels.")


def _stage(run: Run, workload: Workload) -> str:
    if run.status == "queued":
        return "Waiting for a worker with a GPU" if workload.waits_for_gpu(run) else "Waiting for a worker"
    if run.worker and not workload.worker_of(run):
        return "Its worker has stopped answering"
    if counts := run.progress.get("measuring"):
        return "Measuring the nodules first: {:,} of {:,}".format(*counts)
    if run.settings["scores"]:
        return "Estimating from your scores"
    return "Training with the correction" if run.result else "Learning from the labels"


def _ended(run: Run) -> None:
    if run.status == "finished":
        st.success("Finished.")
    elif run.status == "cancelled":
        st.info("Cancelled. Any earlier result still stands.")
    else:
        st.error(plain(f"{run.error or training.ABANDONED} Any earlier result still stands."))

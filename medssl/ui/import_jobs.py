"""One import on the page: its preview, its progress or how it ended."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from html import escape
from typing import Any

import streamlit as st

from medssl.errors import MedsslError
from medssl.store.project import Project
from medssl.ui.downloads import offer_download
from medssl.ui.text import plain
from medssl.workflows.intake import records, steps
from medssl.workflows.intake.records import Job, Tile

N_CAUSES = 5
_STYLE = """<style>
.tiles { display: flex; flex-wrap: wrap; gap: 10px 16px }
.tiles figure { margin: 0; width: min-content }
.tiles figure div { display: flex; gap: 2px; min-width: 128px }
.tiles img { width: 128px; height: 128px; max-width: none; object-fit: contain; background: #000 }
.tiles figcaption { font-size: 0.85rem; overflow-wrap: anywhere }
</style>"""


def show_job(project: Project, job: Job) -> None:
    st.markdown(f"**Import {job.id}** · {job.purpose}")
    if job.status in records.BUSY:
        _progress(project, job)
    elif job.status == "previewed":
        _preview(project, job)
    else:
        _ending(project, job)


@st.fragment(run_every=0.5)
def _progress(project: Project, shown: Job) -> None:
    job = records.get(project, shown.id)
    if job.status != shown.status:
        st.rerun()
    doing = f"Importing: {job.done:,} of {job.total:,}" if job.total else "Reading the files"
    st.progress(job.done / (job.total or 1), doing if job.attempts else "Waiting for the worker")
    with st.container(horizontal=True, vertical_alignment="center"):
        _button("Stop", job, partial(steps.stop, project, job.id))
        st.caption("You can close this tab. The import continues.")


def _preview(project: Project, job: Job) -> None:
    found, noun = job.outcome, job.purpose.title()
    check = " Check that each finding lies between its four marks." if job.purpose == "cases" and found.tiles else ""
    st.write(f"{noun} found: {found.n_found:,}. Shown here: {len(found.tiles):,}. Nothing is imported yet.{check}")
    st.html(f'{_STYLE}<div class="tiles">{"".join(map(_figure, found.tiles))}</div>')
    _left_out(project, job, "Left out so far")
    if found.new_kind:
        st.write(f"A project holds one kind of image. Each case of this one will be a **{found.new_kind}**.")
    if found.unused:
        st.info(plain(f"Columns not used: {', '.join(found.unused)}. Patients go in patient_id, and labels in label."))
    keep: list[str] = []
    if found.columns:
        label = "Further columns to store. Choose none that could identify a patient."
        keep = st.multiselect(label, found.columns, key=f"keep_{job.id}", placeholder="None", width=600)
    with st.container(horizontal=True):
        confirm = partial(steps.confirm, project, job.id, keep)
        _button(f"Import {job.purpose}", job, confirm, type="primary", disabled=not found.tiles)
        _button("Discard", job, partial(steps.put_away, project, job.id))


def _ending(project: Project, job: Job) -> None:
    done = job.outcome
    if job.status == "stopped":
        st.info("Stopped.")
    elif done.error:
        st.error(plain(done.error))
    else:
        counts = {
            "Cases added": done.n_added if job.purpose == "cases" else None,
            "Scans to mark": done.n_added if job.purpose == "scans" else None,
            "Labels added": done.n_labels if job.purpose == "labels" else done.n_labels or None,
            "Already here": done.n_present or None,
            "Of those, under another id": done.n_same or None,
            "Scans whose saved marks are being cut again": done.n_cut_again or None,
            "With no patient_id, and so each a patient of its own": done.n_without_patient or None,
            "Passed over, because their cases were withdrawn": done.n_withdrawn or None,
        }
        st.success(" ".join(plain(f"{name}: {count:,}.") for name, count in counts.items() if count is not None))
    if done.new_kind:
        st.write(f"Each case of this project is now a {done.new_kind}.")
    if done.made_ids:
        why = (
            "A case that was here keeps its id"
            if done.n_same
            else "File names can identify patients, so each case has an id of its own"
        )
        st.caption(f"{why}. Take the list now if you need it.")
        offer_download(
            "Each file's case id", "ids.csv", partial(steps.made_ids_csv, project, job.id), key=f"ids_{job.id}"
        )
    _left_out(project, job, "Left out")
    _button("Put away", job, partial(steps.put_away, project, job.id))


def _left_out(project: Project, job: Job, heading: str) -> None:
    if not (causes := Counter(cause for *_, cause in job.outcome.left_out)):
        return
    lines = (f"- {plain(cause)} ({count:,})" for cause, count in causes.most_common(N_CAUSES))
    st.warning("\n".join([f"{heading}: {causes.total():,}.", *lines]))
    listed = partial(steps.left_out_csv, project, job.id)
    offer_download("The list, with lines and paths", "left_out.csv", listed, key=f"left_out_{job.id}")


def _figure(tile: Tile) -> str:
    images = "".join(f'<img alt="" src="data:image/png;base64,{picture}">' for picture in tile.pictures)
    caption = escape(" · ".join(filter(None, [tile.name, tile.caption])))
    return f"<figure><div>{images}</div><figcaption>{caption}</figcaption></figure>"


def _button(label: str, job: Job, act: Callable[[], None], **options: Any) -> None:
    if st.button(label, key=f"{label}_{job.id}", **options):
        try:
            act()
        except MedsslError as error:
            st.error(plain(error))
        else:
            st.rerun()

"""One import on the page: its preview, its progress or how it ended."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from html import escape
from typing import Any

import streamlit as st

from medssl.store import outcomes
from medssl.store.import_jobs import BUSY, TABLE_PURPOSES
from medssl.store.project import Project
from medssl.tables import KEY
from medssl.ui.components import component
from medssl.ui.downloads import offer_download
from medssl.ui.panels.layout_form import layout_form
from medssl.ui.text import plain, show_list, showing_errors
from medssl.wording import first_few
from medssl.workflows.importing import records, steps
from medssl.workflows.importing.records import Job, ListedRow, Tile

N_CAUSES = 8
N_LINES = 12
STATUS_WORDS = {"previewed": "waits for you", "previewing": "under way", "importing": "under way"}
_STYLE = """<style>
.tiles { display: flex; flex-wrap: wrap; gap: 10px 16px }
.tiles figure { margin: 0; width: min-content }
.tiles figure div { display: flex; gap: 2px; min-width: 128px }
.tiles img { width: 128px; height: 128px; max-width: none; object-fit: contain; background: #000 }
.tiles figcaption { font-size: 0.85rem; overflow-wrap: anywhere }
</style>"""


def job_title(job: Job) -> str:
    """Return an import's heading, in Markdown."""
    return f"**Import {job.id}** · {job.purpose} · {STATUS_WORDS.get(job.status, job.status)}"


def reveal(job: Job) -> None:
    """Scroll up to the newest import whenever it moves on, since the button that moved it may be far below."""
    component("reveal", "reveal.js")(data=f"{job.id}-{job.status}-{job.request and job.request.n_replies}", height=0)


def show_job(project: Project, job: Job) -> None:
    """Show an import's progress, its preview or how it ended."""
    if job.status in BUSY:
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
    found = job.outcome
    if found.error:
        st.error(plain(found.error))
        _rows(project, job, "Faults")
    else:
        _findings(project, job)
    is_as_previewed = _revise(project, job)
    keep: list[str] = []
    if found.columns:
        which = "Columns" if job.purpose == "metadata" else "Further columns"
        label = f"{which} to store. Choose none that could identify a patient."
        keep = st.multiselect(label, found.columns, key=_key("keep", job), placeholder="None", width=600)
    overrule = bool(found.n_outdated) and st.checkbox(
        f"The table is right: apply the {job.purpose} that people have changed since, too", key=_key("overrule", job)
    )
    trust_points = found.is_mirrored and st.checkbox(
        "The points are right: import them as they are", key=_key("trust_points", job)
    )
    scans_chosen = _choose_scans(job)
    has_something = found.n_found if job.purpose in TABLE_PURPOSES else found.tiles or found.n_scans
    can_import = has_something and (keep or job.purpose != "metadata") and (trust_points or not found.is_mirrored)
    with st.container(horizontal=True, vertical_alignment="center"):
        confirm = partial(
            steps.confirm,
            project,
            job.id,
            keep,
            overrule=overrule,
            trust_points=trust_points,
            scans_chosen=scans_chosen,
        )
        _button(_confirm_label(job), job, confirm, type="primary", disabled=not (can_import and is_as_previewed))
        _button("Discard", job, partial(steps.put_away, project, job.id))
        if can_import and not is_as_previewed:
            st.caption("Preview the table again before you import it.")


def _findings(project: Project, job: Job) -> None:
    found = job.outcome
    n_cases = found.n_found - found.n_scans
    if found.is_mirrored:
        advice = "To change between LPS and RAS here, use **The point is in** below, and preview again."
        st.error(f"**The points seem to be mirrored.** {plain(str(found.point_warning))} {advice}")
    elif found.point_warning:
        st.warning(plain(found.point_warning))
    if job.purpose in TABLE_PURPOSES:
        what = "Cases" if job.purpose == "metadata" else job.purpose.title()
        st.write(f"{what} found: {found.n_found:,}. Nothing is imported yet.")
    elif job.purpose == "cases" and (n_cases > 0 or not found.n_scans):
        check = " Check that each finding lies between its four marks." if found.tiles else ""
        st.write(f"Cases found: {n_cases:,}. Shown here: {len(found.tiles):,}. Nothing is imported yet.{check}")
        _tiles(found.tiles)
    if job.purpose == "scans" or found.n_scans:
        st.write(
            f"Whole scans found: {found.n_scans:,}. They come with no points, so readers will click their nodules on "
            "the Mark page. Nothing is imported yet."
        )
        _tiles(found.scan_tiles)
    show_list(found.summary)
    _rows(project, job, "Left out so far")


def _revise(project: Project, job: Job) -> bool:
    """Offer to read the table in another way. Returns whether the boxes still show how it was read."""
    found = job.outcome
    if not (found.survey and job.request):
        return True
    is_needed = found.error or found.is_mirrored or found.series_choices or found.survey.guessed_encoding
    word = "diagnosis" if job.purpose == "outcomes" else "label"
    title = f"Say which {'series, which ' * bool(found.series_choices)}column and which {word} is which"
    if job.purpose == "metadata":
        title = "Say which column has the case ids"
    with st.expander(title, expanded=bool(is_needed)):
        answers = outcomes.choices(project.classes) if job.purpose == "outcomes" else project.answers
        layout = layout_form(job, found.survey, answers)
        # Naming the ids' column, or that there is none, is what makes a table among the images count.
        chosen = layout or job.request.layout
        chosen = replace(chosen, columns={KEY: found.survey.columns.get(KEY, "")} | chosen.columns)
        _button("Preview again", job, partial(steps.revise, project, job.id, chosen), disabled=layout is None)
    return layout == job.request.layout


def _choose_scans(job: Job) -> list[str] | None:
    if not (choices := job.outcome.reconstructions):
        return None
    numbers = st.multiselect(
        "These are reconstructions of the same scan. Choose those to mark: marking two gives each nodule twice.",
        range(len(choices)),
        default=[number for number, choice in enumerate(choices) if choice.is_preferred],
        format_func=lambda number: f"{number + 1}. {choices[number].name}",
        key=_key("reconstructions", job),
    )
    return [choices[number].key for number in numbers]


def _confirm_label(job: Job) -> str:
    if job.purpose in TABLE_PURPOSES:
        return f"Import these {'columns' if job.purpose == 'metadata' else job.purpose}"
    if job.purpose == "scans" or not job.outcome.n_scans:
        return f"Import {job.purpose}"
    if job.outcome.n_found > job.outcome.n_scans:
        return "Import cases, and send the scans to be marked"
    return "Send the scans to be marked"


def _ending(project: Project, job: Job) -> None:
    done = job.outcome
    if job.status == "stopped":
        st.info("Stopped.")
    elif done.error:
        st.error(plain(done.error))
    else:
        headline, *details = done.summary or ["Finished."]
        (st.success if done.n_added or done.n_labels else st.info)(plain(headline))
        show_list(details)
    if done.made_ids:
        st.caption("Some cases have another id here than their name in the source. Take the list now if you need it.")
        offer_download("Each case's id", "ids.csv", partial(steps.made_ids_csv, project, job.id), key=f"ids_{job.id}")
    _rows(project, job, "Faults" if done.error else "Left out")
    _button("Put away", job, partial(steps.put_away, project, job.id))


def _rows(project: Project, job: Job, heading: str) -> None:
    """Show the rows to check and those that cannot be used, by cause. Each list can be downloaded whole."""
    if job.outcome.remarks:
        st.info(_by_cause("To check", job.outcome.remarks))
        make = partial(steps.remarks_csv, project, job.id)
        offer_download("All rows to check", "to_check.csv", make, key=f"remarks_{job.id}")
    if job.outcome.left_out:
        st.warning(_by_cause(heading, job.outcome.left_out))
        make = partial(steps.left_out_csv, project, job.id)
        offer_download("The list, with lines and paths", "left_out.csv", make, key=f"left_out_{job.id}")


def _by_cause(heading: str, rows: Sequence[ListedRow]) -> str:
    lines_of = defaultdict(list)
    for line, _, cause in rows:
        lines_of[cause].append(line)
    commonest = sorted(lines_of, key=lambda cause: -len(lines_of[cause]))
    items = [f"{cause} ({_where(lines_of[cause])})" for cause in commonest[:N_CAUSES]]
    if len(commonest) > N_CAUSES:
        items.append(f"Further causes in the list below: {len(commonest) - N_CAUSES:,}")
    return "\n".join([f"{heading}: {len(rows):,}.", *(f"- {plain(item)}" for item in items)])


def _where(lines: Sequence[int | None]) -> str:
    """Return the first of a table's lines or, where there is no table, the number of files."""
    if None in lines:
        return f"{len(lines):,}"
    return f"line{'s' * (len(lines) > 1)} {first_few(lines, N_LINES)}"


def _tiles(tiles: Sequence[Tile]) -> None:
    st.html(f'{_STYLE}<div class="tiles">{"".join(map(_figure, tiles))}</div>')


def _figure(tile: Tile) -> str:
    images = "".join(f'<img alt="" src="data:image/png;base64,{picture}">' for picture in tile.pictures)
    caption = escape(" · ".join(filter(None, [tile.name, tile.caption])))
    return f"<figure><div>{images}</div><figcaption>{caption}</figcaption></figure>"


def _button(label: str, job: Job, act: Callable[[], None], **options: Any) -> None:
    if st.button(label, key=_key(label, job), **options):
        with showing_errors():
            act()
            st.rerun()


def _key(name: str, job: Job) -> str:
    """A click or a choice that was made on one preview must not count for the next."""
    return f"{name}_{job.id}_{job.request and job.request.n_replies}"

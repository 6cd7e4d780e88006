"""The part of an import's preview in which its owner says which column and which label is which."""

from collections.abc import Sequence
from dataclasses import replace

import streamlit as st

from medssl.tables import KEY, POINT_COLUMNS, Layout, Survey
from medssl.ui.text import plain
from medssl.workflows.importing.records import Job

CASE_COLUMNS = {
    KEY: "Case id",
    "patient_id": "Patient",
    "label": "Label",
    "path": "File or folder",
    "series_uid": "Series UID",
}
TABLE_COLUMNS = {
    "labels": {KEY: "Case id", "label": "Label", "reader": "Reader"},
    "outcomes": {KEY: "Case id", "outcome": "Outcome", "source": "Source", "date": "Date"},
    "metadata": {KEY: "Case id"},
}
COORDINATES = {"LPS": "DICOM (LPS), in mm", "RAS": "RAS, in mm", "voxel": "Voxels, from 0"}
ENCODINGS = {
    "cp1252": "Western European",
    "cp1250": "Central European",
    "cp1257": "Baltic",
    "cp1251": "Cyrillic",
    "cp1253": "Greek",
    "cp1254": "Turkish",
    "cp1255": "Hebrew",
    "cp1256": "Arabic",
    "cp1258": "Vietnamese",
    "cp874": "Thai",
    "cp932": "Japanese",
    "cp949": "Korean",
    "gb18030": "Chinese, simplified",
    "cp950": "Chinese, traditional",
    "mac_roman": "Western European, Mac",
}
BOX_WIDTH = 210


def layout_form(job: Job, survey: Survey, answers: Sequence[str]) -> Layout | None:
    """Return the layout that the boxes show, which is the previewed one until they are changed.

    None means that the point is only partly described.
    """
    assert job.request
    previewed = job.request.layout
    key = f"layout_{job.id}_{job.request.n_replies}"
    reconstruction = _reconstruction(job.outcome.series_choices, previewed, key)
    # Another encoding may have changed the headings.
    columns = {name: heading for name, heading in previewed.columns.items() if heading in ("", *survey.headings)}
    with st.container(horizontal=True):
        for name, title in TABLE_COLUMNS.get(job.purpose, CASE_COLUMNS).items():
            heading = _choose(title, survey.headings, survey.columns.get(name), f"{key}_{name}")
            if heading != survey.columns.get(name):
                columns[name] = heading or ""
    point = {} if job.purpose in TABLE_COLUMNS else _point(survey, key)
    if point:
        columns = {name: heading for name, heading in columns.items() if name not in POINT_COLUMNS} | point
    column = "outcome" if job.purpose == "outcomes" else "label"
    heading = columns.get(column, survey.columns.get(column, ""))
    labels = (
        None
        if job.purpose == "metadata"
        else _labels(survey, column, heading, answers, f"{key}_{heading and survey.headings.index(heading)}")
    )
    layout = replace(
        previewed,
        columns=columns,
        labels=previewed.labels if labels is None else labels,
        encoding=_encoding(survey, previewed, key),
        reconstruction=reconstruction,
    )
    return None if point is None else layout


def _choose(title: str, options: Sequence[str], now: str | None, key: str, placeholder: str = "None") -> str | None:
    """A box that can be emptied, which Streamlit permits only where it has no default."""
    st.session_state.setdefault(key, now)
    return st.selectbox(title, options, index=None, placeholder=placeholder, key=key, width=BOX_WIDTH)


def _point(survey: Survey, key: str) -> dict[str, str] | None:
    """Return the point's columns if they were changed, or None if they are incomplete."""
    now: list[str | None] = [*survey.axes] or [None] * 3
    row = st.container(horizontal=True, vertical_alignment="bottom")
    with row:
        axes = [
            _choose(f"Point: {axis}", survey.headings, heading, f"{key}_{axis}")
            for axis, heading in zip("xyz", now, strict=True)
        ]
        shown = COORDINATES.get(survey.coordinates or "")
        chosen = _choose("The point is in", list(COORDINATES.values()), shown, f"{key}_coordinates", "Choose")
    if (axes == now and chosen == shown) or not any(axes):
        return {}
    if not (all(axes) and chosen) or len(set(axes)) < len(axes):
        row.caption("A point needs three different columns, and what they are measured in.")
        return None
    system = next(name for name, words in COORDINATES.items() if words == chosen).lower()
    return {f"{axis}_{system}": heading for axis, heading in zip("xyz", axes, strict=True) if heading}


def _labels(survey: Survey, column: str, heading: str, answers: Sequence[str], key: str) -> dict[str, str] | None:
    """Return the class for each of the table's own labels, or None if nothing about them was changed."""
    nothing = f"(no {column})"
    now = {label: name or nothing for label, name in survey.labels.items()}
    chosen = {}
    with st.container(horizontal=True, vertical_alignment="bottom"):
        if heading and heading not in survey.strange_labels:
            st.caption(f"That column of {column}s has too many different values to match them with the classes here.")
        for number, label in enumerate(survey.strange_labels.get(heading, ())):
            if name := _choose(
                plain(f"“{label}” is"), [*answers, nothing], now.get(label), f"{key}_{number}", "Choose"
            ):
                chosen[label] = name
    shown = {label: name for label, name in now.items() if label in survey.strange_labels.get(heading, ())}
    if chosen == shown and heading == survey.columns.get(column, ""):
        return None
    return {label: "" if name == nothing else name for label, name in chosen.items()}


def _encoding(survey: Survey, previewed: Layout, key: str) -> str | None:
    if not (now := previewed.encoding or survey.guessed_encoding):
        return None
    options = list(dict.fromkeys([*ENCODINGS, now]))
    chosen = st.selectbox(
        "Encoding",
        options,
        index=options.index(now),
        format_func=lambda name: f"{ENCODINGS.get(name, 'Other')} ({name})",
        key=f"{key}_encoding",
        width=2 * BOX_WIDTH,
    )
    return previewed.encoding if chosen == now else chosen


def _reconstruction(choices: Sequence[str], previewed: Layout, key: str) -> str | None:
    if not choices:
        return previewed.reconstruction
    return st.selectbox(
        "Where a path holds several series, cut from",
        [str(number) for number in range(1, len(choices) + 1)],
        index=int(previewed.reconstruction) - 1 if previewed.reconstruction else None,
        format_func=lambda number: f"{number}: {choices[int(number) - 1]}",
        key=f"{key}_reconstruction",
        width=2 * BOX_WIDTH,
    )

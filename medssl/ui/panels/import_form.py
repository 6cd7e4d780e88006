"""Choosing what to import: uploaded files, or something in a permitted folder on the server."""

from pathlib import Path

import streamlit as st
from streamlit.typing import UploadedFile

from medssl.store.import_jobs import Purpose
from medssl.store.project import Project
from medssl.ui.streamlit_internals import forget_uploads
from medssl.ui.text import showing_errors
from medssl.workflows.importing import places, steps

PURPOSES: dict[Purpose, tuple[str, str]] = {
    "cases": ("Cases", "Crops, or scans with a table of points"),
    "scans": ("Whole scans to mark", "Readers click the nodules"),
    "labels": ("Labels", "For cases already here"),
    "outcomes": ("Outcomes", "From pathology or follow-up"),
    "metadata": ("Metadata", "Age, scores and more"),
}
TABLES = {
    "cases": "CSV or xlsx with `case_id`, the image's `path` or `series_uid`, and for whole scans the point: `x_mm`, "
    "`y_mm`, `z_mm` (DICOM) or `x_ras`, `y_ras`, `z_ras`. Add `patient_id` and `label` if you have them. You can match "
    "other headings in the preview. LUNA's tables and 3D Slicer's points are read as they are.",
    "labels": "CSV or xlsx with `case_id`, `label` and, optionally, `reader`. You can match other headings next.",
    "outcomes": "CSV or xlsx with `case_id`, `outcome` and, optionally, `source` and `date`. You can match other "
    "headings, and your own words for the diagnoses, in the preview. Readers never see outcomes.",
    "metadata": "CSV or xlsx with `case_id` and further columns, for cases already here. You choose which to store in "
    "the preview. A value replaces the stored one, and an empty cell leaves that as it is.",
}
IMAGES = {
    "cases": "DICOM, NIfTI, NRRD, MetaImage, pictures or an `.npz`. Upload a folder as a zip, which may hold the "
    "table. With no table, each crop or picture is one case, and whole scans are offered to readers for marking.",
    "scans": "CT as DICOM, NIfTI, NRRD or MetaImage. Upload a folder as a zip.",
}
SCANS_KEPT = "The project keeps each whole scan's voxels for readers to scroll, at about 0.2 MB a slice."
SCANS_NOT_KEPT = "This project keeps no whole scans, so readers can scroll only those that stay in such a folder."


def import_form(project: Project) -> None:
    """Ask what to import and from where, and begin the import."""
    purpose = st.radio(
        "What to import",
        list(PURPOSES),
        format_func=lambda each: PURPOSES[each][0],
        captions=[caption for _, caption in PURPOSES.values()],
        horizontal=True,
    )
    # New keys empty the form.
    serial = st.session_state.setdefault("import_serial", 0)
    chosen = {}
    parts = {part: hints[purpose] for part, hints in (("images", IMAGES), ("table", TABLES)) if purpose in hints}
    for column, (part, hint) in zip(st.columns(2, gap="large"), parts.items(), strict=False):
        with column.container(key=f"import_{part}"):
            st.markdown(f"**{part.title()}**  \n{hint}")
            chosen[part] = _choose(project, part, f"{part}_{purpose}_{serial}")
    st.caption(
        f"Uploads: {st.get_option('server.maxUploadSize') / 1024:g} GB a file, and {places.MAX_UPLOAD_FILES:,} files "
        f"or {places.MAX_UPLOAD_BYTES >> 30} GB in all. They are deleted once their cases are cut, so DICOM reports "
        "need scans in a folder on the server. " + (SCANS_KEPT if project.settings.keep_scans else SCANS_NOT_KEPT)
    )
    if not st.button("Import labels" if purpose == "labels" else "Preview", type="primary"):
        return
    with showing_errors():
        steps.begin(project, purpose, **{part: _as_place(choice) for part, choice in chosen.items()})
        forget_uploads()
        st.session_state.import_serial += 1
        st.rerun()


def _choose(project: Project, part: str, key: str) -> Path | list[UploadedFile] | None:
    roots = places.server_roots(project)
    ways = ["Upload", "On the server"]
    if roots and st.radio("From", ways, horizontal=True, label_visibility="collapsed", key=f"{key}_way") != "Upload":
        return _browse(project, roots, key)
    if part == "images":
        return st.file_uploader("Images", accept_multiple_files=True, label_visibility="collapsed", key=key)
    table = st.file_uploader("Table", label_visibility="collapsed", key=key)
    return [table] if table else None


def _browse(project: Project, roots: list[Path], key: str) -> Path:
    """Show one box for each level, until one is left empty or names a file."""
    path = st.selectbox("Folder", roots, key=f"{key}_root")
    depth = 0
    while path.is_dir():
        options = places.list_folder(project, path)
        name = st.selectbox(
            "Inside it",
            options,
            index=None,
            placeholder="All of this folder, or choose something in it",
            accept_new_options=len(options) == places.MAX_LISTED,
            label_visibility="collapsed",
            # A widget's key shows in the page's markup, so it cannot hold the path.
            key=f"{key}_{depth}_{project.pseudonym(ascii(path))}",
        )
        if not name:
            break
        path /= name
        depth += 1
    return path


def _as_place(choice: Path | list[UploadedFile] | None) -> places.Place | None:
    return [places.Upload(file.name, file.size, file) for file in choice] if isinstance(choice, list) else choice

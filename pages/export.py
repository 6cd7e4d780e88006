"""Download the labels, the reads, the log, the predictions, the outcomes and the measurements."""

from functools import partial

import streamlit as st

from medssl.ui.downloads import offer_download
from medssl.ui.session import current_project
from medssl.ui.text import plain
from medssl.workflows.cases.measurements import count_unmeasured
from medssl.workflows.export import exporting, measurement_table
from medssl.workflows.runs import reporting

TABLES = {
    "labels": "One row for each labelled case, with its patient's pseudonym.",
    "reads": "One row for each reader's read of a case, with their measurements and their answers to the form.",
    "log": "Every showing, label and skip, with the reader, the time and whether the case now has a label.",
    "predictions": "Each case's probabilities. Once you take them, your answers are logged as given with them in view.",
}

project = current_project()
project.require("researcher")
result = reporting.published(project, provisional=False)
st.title("Export")
st.write("These CSV files are safe to open in a spreadsheet. They leave out withdrawn patients, and each is recorded.")
tables = dict(TABLES)
if exporting.has_outcomes(project):
    tables["outcomes"] = (
        f"Each case's {'synthetic ' * project.settings.synthetic}diagnosis, with its source and date. Once you take "
        "them, your reads of those cases no longer count as blind."
    )
columns = [*st.columns(3, border=True), *st.columns(len(tables) - 2, border=True)]
last_column = columns.pop()
for column, (table, description) in zip(columns, tables.items(), strict=True):
    with column:
        st.subheader(table.title(), anchor=False)
        st.write(description)
        if table == "predictions" and not result:
            st.page_link("pages/train.py", label="Train a model first →")
        else:
            offer_download(f"{table}.csv", f"{table}.csv", partial(exporting.download_csv, project, table))
        if table == "predictions" and result and (stale := exporting.predictions_notice(result.report)):
            st.info(plain(stale), icon=":material/history:")
with last_column:
    st.subheader("Measurements", anchor=False)
    if cause := measurement_table.refusal(project):
        st.write(plain(cause))
    else:
        st.write("Each nodule's axes, volume and density, from its automatic outline, and whether that is unsure.")
        download = partial(measurement_table.download_measurements, project)
        offer_download("measurements.csv", "measurements.csv", download)
        if n_waiting := count_unmeasured(project):
            st.info(f"Cases not measured yet: {n_waiting:,}. Their rows are empty until a worker has measured them.")

st.subheader("Images, DICOM reports and the model", anchor=False)
st.write("These are written on the server, by someone who can open the project's folder.")
# Not `st.code`, which has the browser load 1.5 MB of script for highlighting.
st.markdown(
    "- `medssl export DIR --crops FOLDER` writes each case as NIfTI.\n"
    "- `medssl export DIR --masks FOLDER` writes each CT nodule's outline, on the grid of its crop.\n"
    "- `medssl export DIR --sr FOLDER` writes DICOM structured reports, which name the patients.\n"
    "- `medssl export DIR --bundle FOLDER` writes the calibrated model, for MONAI."
)

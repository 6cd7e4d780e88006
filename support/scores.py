"""A simulated model's scores for the sample slices."""

import numpy as np

from medssl.workflows.importing.column_import import import_columns
from support.commands import ARRAYS, rows_of, table

TWO_CLASSES = "benign+indeterminate=other"


def add_scores(project):
    """Store `risk`, a percentage that is higher for malignant cases, and `site`, which is north or south."""
    rng = np.random.default_rng(0)
    lines = ["case_id,risk,site"]
    for number, row in enumerate(rows_of(ARRAYS / "truth.csv")):
        log_odds = rng.normal(1 if row["label"] == "malignant" else -1.5)
        site = "ward of one" if number == 0 else "north" if number < 60 else "south"
        lines.append(f"{row['case_id']},{100 / (1 + np.exp(-log_odds)):.1f},{site}")
    import_columns(project, table(project.folder.parent, "\n".join(lines)), keep=["risk", "site"])

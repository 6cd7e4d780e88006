"""Simulated outcomes of the 90 sample slices."""

from medssl.store import cases, outcomes
from medssl.store.outcomes import Outcome
from support.commands import ARRAYS, rows_of

TRUTH = {
    row["case_id"]: "malignant" if row["label"] == "malignant" else "benign" for row in rows_of(ARRAYS / "truth.csv")
}
MALIGNANT, BENIGN = ([case_id for case_id, name in TRUTH.items() if name == each] for each in ("malignant", "benign"))
VERIFIED = MALIGNANT[:20] + BENIGN[:20]


def numbers_of(project):
    """Return each case's number, by its id."""
    return project.database.read(cases.by_case_id, "id")


def verify(project, case_ids):
    """Log these cases' true outcomes, as one import."""
    numbers = numbers_of(project)
    with project.database.writing() as connection:
        outcomes.add(connection, "ann", {numbers[each]: Outcome(TRUTH[each], "histology") for each in case_ids})

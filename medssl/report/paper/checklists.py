"""Which items of TRIPOD+AI and STARD a report answers, and which its author must.

The numbers are the checklists' own. The topics are short names for them, and no substitute for their wording.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import Enum, auto

import pandas as pd

from medssl.report.evaluation.schema import EvaluationReport
from medssl.report.schema import Report


class Content(Enum):
    """Something that only some reports hold."""

    RECORD = auto()
    DESCRIBED_CASES = auto()
    LABELS_FROM_READS = auto()
    READS_IN_APP = auto()
    NETWORK = auto()
    FINAL_NETWORK = auto()
    COMMAND = auto()
    EVALUATION = auto()
    ACCURACY = auto()
    TESTED_FLOW = auto()
    TESTED_MODEL = auto()


@dataclass(frozen=True)
class ChecklistItem:
    """An item. A report with all that it `needs` answers it in `section`, but for what is `left` to the author."""

    number: str
    topic: str
    section: str = ""
    needs: Sequence[Content] = ()
    left: str = ""

    def is_addressed(self, held: Collection[Content]) -> bool:
        """Return whether a report with these contents answers at least part of it."""
        return bool(self.section) and all(each in held for each in self.needs)


FLOW = "Flow of cases"
CASES = "Characteristics of the cases"
READS = "How the cases were read"
MODEL = "The model"
QUALITY = "Predictions"
ACCURACY = "Accuracy against the outcomes"
REPRODUCING = "Reproducing this run"

_RECORD = [Content.RECORD]
_NETWORK = [Content.NETWORK]
_EVALUATION = [Content.EVALUATION]
_ACCURACY = [Content.ACCURACY]
_DESCRIBED = [Content.DESCRIBED_CASES]

TRIPOD_AI = (
    ChecklistItem("1", "Title"),
    ChecklistItem("2", "Abstract"),
    ChecklistItem("3a", "Clinical context"),
    ChecklistItem("3b", "Whom the model is for"),
    ChecklistItem("3c", "Known inequalities in health"),
    ChecklistItem("4", "Aims"),
    ChecklistItem("5a", "Origin of the data"),
    ChecklistItem("5b", "Dates of collection"),
    ChecklistItem("6a", "Setting and centres"),
    ChecklistItem("6b", "Who was eligible"),
    ChecklistItem("6c", "Treatments"),
    ChecklistItem("7", "Preparing the data", MODEL, _NETWORK, "What was done before the import"),
    ChecklistItem("8a", "What is predicted", "Data", (), "Each class's definition, its timing, and why it was chosen"),
    ChecklistItem("8b", "Who judged the outcome"),
    ChecklistItem(
        "8c",
        "Blinding of those judges",
        READS,
        [Content.LABELS_FROM_READS, Content.READS_IN_APP],
        "What else they knew",
    ),
    ChecklistItem("9a", "Choice of predictors", MODEL, _NETWORK, "Why these were chosen"),
    ChecklistItem("9b", "Measuring the predictors", MODEL, _NETWORK, "How and when images and columns were acquired"),
    ChecklistItem("9c", "Who judged the predictors"),
    ChecklistItem("10", "Size of the study"),
    ChecklistItem("11", "Missing data", f"{FLOW}; Method", _RECORD, "Why cases were withdrawn or removed"),
    ChecklistItem("12a", "Splitting the data", MODEL, _NETWORK),
    ChecklistItem("12b", "Coding of predictors", MODEL, _NETWORK, "Any change to a column before its import"),
    ChecklistItem(
        "12c",
        "Building and validating the model",
        MODEL,
        [Content.FINAL_NETWORK],
        "Why this model, and any others tried",
    ),
    ChecklistItem("12d", "Differences between centres: method"),
    ChecklistItem("12e", "Measures of performance", f"{QUALITY}; Method", (), "Why these, and any of clinical use"),
    ChecklistItem("12f", "Updating the model: method"),
    ChecklistItem("12g", "How predictions were made", MODEL, _NETWORK),
    ChecklistItem("13", "Unequal classes", MODEL, _NETWORK),
    ChecklistItem("14", "Fairness"),
    ChecklistItem("15", "The model's output", MODEL, (), "The reason for any threshold"),
    ChecklistItem("16", "How training and test data differ"),
    ChecklistItem("17", "Ethics and consent"),
    ChecklistItem("18a", "Funding"),
    ChecklistItem("18b", "Competing interests"),
    ChecklistItem("18c", "Protocol"),
    ChecklistItem("18d", "Registration"),
    ChecklistItem("18e", "Access to the data"),
    ChecklistItem(
        "18f", "Access to the code", REPRODUCING, [Content.COMMAND], "Where to get medssl, and your own code"
    ),
    ChecklistItem("19", "Involving patients and the public"),
    ChecklistItem(
        "20a", "Flow of participants", FLOW, _RECORD, "Anyone left out before the import, and follow-up times"
    ),
    ChecklistItem(
        "20b", "Who the participants were", CASES, _DESCRIBED, "Whatever is in no column, such as treatments"
    ),
    ChecklistItem("20c", "Test cases beside training cases"),
    ChecklistItem("21", "Numbers in each analysis", FLOW, _RECORD),
    ChecklistItem("22", "The model, for others to use"),
    ChecklistItem("23a", "Performance, with intervals", QUALITY, (), "Key subgroups"),
    ChecklistItem("23b", "Differences between centres: results"),
    ChecklistItem("24", "Updating the model: results"),
    ChecklistItem("25", "Interpretation"),
    ChecklistItem("26", "Limitations", "Assumptions; Limits", (), "Those of your own study"),
    ChecklistItem("27a", "Poor or missing inputs in use"),
    ChecklistItem("27b", "What users must do and know"),
    ChecklistItem("27c", "Further research"),
)
STARD = (
    ChecklistItem("1", "Named as a study of accuracy"),
    ChecklistItem("2", "Abstract"),
    ChecklistItem("3", "Background and the test's role"),
    ChecklistItem("4", "Aims"),
    ChecklistItem("5", "Prospective or retrospective"),
    ChecklistItem("6", "Who was eligible"),
    ChecklistItem("7", "How they were found"),
    ChecklistItem("8", "Place and dates"),
    ChecklistItem("9", "Kind of series"),
    ChecklistItem(
        "10a", "The index test", MODEL, [Content.TESTED_MODEL, Content.NETWORK], "How the images were acquired"
    ),
    ChecklistItem("10b", "The reference standard", FLOW, [Content.TESTED_FLOW], "How each source made its diagnosis"),
    ChecklistItem("11", "Why that standard"),
    ChecklistItem("12a", "Threshold of the index test", ACCURACY, _EVALUATION, "Whether it was fixed in advance"),
    ChecklistItem("12b", "What counts as disease", ACCURACY, _EVALUATION, "Why, and whether it was fixed in advance"),
    ChecklistItem(
        "13a",
        "What the test's readers knew",
        READS,
        [Content.EVALUATION, Content.READS_IN_APP],
        "Clinical facts and outcomes",
    ),
    ChecklistItem("13b", "What the standard's assessors knew"),
    ChecklistItem("14", "Estimating and comparing accuracy", ACCURACY, _ACCURACY),
    ChecklistItem("15", "Inconclusive results"),
    ChecklistItem("16", "Missing results", ACCURACY, _ACCURACY),
    ChecklistItem("17", "Variation in accuracy"),
    ChecklistItem("18", "Planned size"),
    ChecklistItem("19", "Flow diagram", FLOW, [Content.TESTED_FLOW], "Anyone left out before the import"),
    ChecklistItem("20", "Who the participants were", CASES, _DESCRIBED, "Whatever is in no column"),
    ChecklistItem("21a", "Severity among the diseased"),
    ChecklistItem("21b", "Diagnoses among the others"),
    ChecklistItem("22", "Time and care between test and standard"),
    ChecklistItem("23", "Results against the standard", ACCURACY, _ACCURACY),
    ChecklistItem("24", "Accuracy, with intervals", ACCURACY, _ACCURACY),
    ChecklistItem("25", "Harms"),
    ChecklistItem("26", "Limitations", "Assumptions; Limits", (), "Those of your own study"),
    ChecklistItem("27", "Meaning for practice"),
    ChecklistItem("28", "Registration"),
    ChecklistItem("29", "Protocol"),
    ChecklistItem("30", "Funding"),
)
CHECKLISTS = {"TRIPOD+AI (2024)": TRIPOD_AI, "STARD 2015": STARD}


def contents_of(report: Report, evaluation: EvaluationReport | None) -> set[Content]:
    """Return what the page of this run and this evaluation holds."""
    study = report.study
    has = {
        Content.RECORD: study,
        Content.DESCRIBED_CASES: study and study.characteristics.rows,
        Content.LABELS_FROM_READS: study and not report.on_outcomes,
        Content.READS_IN_APP: study and study.reads.n_reads > study.reads.n_imported + study.reads.n_unrecorded,
        Content.NETWORK: study and study.network,
        Content.FINAL_NETWORK: study and study.network and not report.provisional,
        Content.COMMAND: report.command,
        Content.EVALUATION: evaluation,
        Content.ACCURACY: evaluation and evaluation.naive.sensitivity and evaluation.naive.specificity,
        Content.TESTED_FLOW: study and evaluation,
        Content.TESTED_MODEL: evaluation and evaluation.primary.kind == "model",
    }
    return {content for content, is_held in has.items() if is_held}


def addressed(items: Sequence[ChecklistItem], held: Collection[Content]) -> pd.DataFrame:
    """Tabulate the items that a report answers, in whole or in part."""
    rows = [
        (item.number, item.topic, "In part" if item.left else "Yes", item.section, item.left)
        for item in items
        if item.is_addressed(held)
    ]
    return pd.DataFrame(rows, columns=["Item", "Topic", "Answered", "Section", "The author must add"])


def left_to_author(items: Sequence[ChecklistItem], held: Collection[Content]) -> list[ChecklistItem]:
    """Return the items of which a report answers nothing."""
    return [item for item in items if not item.is_addressed(held)]

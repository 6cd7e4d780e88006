"""A result's figures in subgroups, as `medssl report --by` and the Bias page give them."""

from pydantic import BaseModel, Field

from medssl.report.phrases import as_noun, decimals, percent
from medssl.report.schema import ByClass, Interval
from medssl.report.text_tables import text_table

TOO_FEW = "Too few to say"
QUALITY_NAMES = {"auc": "AUC", "accuracy": "Accuracy"}


class SubgroupFigures(BaseModel):
    """One subgroup. Whatever too few patients stand behind is None, even its number of cases."""

    name: str
    n_cases: int | None = None
    labelling_rate: Interval | None = None
    prevalence: ByClass | None = None
    quality: dict[str, Interval] | None = None


class SubgroupReport(BaseModel):
    """A run's cases, divided by one property as it is recorded now.

    Attributes:
        min_patients: Those that a subgroup needs for any figure.
        min_labels: The labelled patients that it needs for a prevalence, and of each class for the model's quality.
    """

    run: int
    by: str
    name_heading: str = Field(exclude=True)
    rate_heading: str = Field(exclude=True)
    min_patients: int
    min_labels: int
    subgroups: list[SubgroupFigures]

    def table(self, name: str) -> tuple[list[str], list[list[str]]]:
        """Return the headings and the rows, with the prevalence of one class."""
        headings = [
            self.name_heading,
            "Cases",
            self.rate_heading,
            f"Prevalence of {as_noun(name)}",
            *QUALITY_NAMES.values(),
        ]
        rows = []
        for each in self.subgroups:
            cells = [f"{each.n_cases:,}" if each.n_cases else TOO_FEW]
            cells += [percent(each.labelling_rate)] if each.labelling_rate else []
            if each.n_cases:
                cells.append(percent(each.prevalence[name]) if each.prevalence else TOO_FEW)
            if each.prevalence:
                cells += (
                    [decimals(each.quality["auc"]), percent(each.quality["accuracy"])] if each.quality else [TOO_FEW]
                )
            rows.append([each.name, *cells, *[""] * (len(headings) - 1 - len(cells))])
        return headings, rows

    def note(self) -> str:
        """Say how to read the table."""
        return (
            "Prevalence, AUC and accuracy are corrected to all the cases of a subgroup. Their 95% intervals include "
            "the doubt about the whole pool, which the subgroups share. "
            f"A subgroup needs {self.min_patients} patients to be shown, {self.min_labels} of known class for a "
            f"prevalence, and {self.min_labels} of each class for the model's figures."
        )

    def as_text(self, name: str) -> str:
        """Write the table and its note as plain text."""
        return f"Run {self.run}, by {self.by}\n\n{text_table(*self.table(name), right=['Cases'])}\n\n{self.note()}"

"""The readers' agreement, as sentences, tables and JSON."""

import json
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from medssl.stats.agreement import Agreement
from medssl.stats.kappa import Kappa, Weighting
from medssl.stats.merging import Merge, in_words
from medssl.wording import counted

Level = Literal["nominal", "interval"]

NONE_YET = (
    "No case has been answered by two readers yet, leaving aside any that was reread because the model doubted it."
)
# Pairs grow as the square of the readers, and past this nobody could read their table.
MAX_PAIRED_READERS = 200
TOO_MANY_READERS = f"κ is given for each pair of up to {MAX_PAIRED_READERS} readers, and this project has more."
KAPPA_NAMES: dict[Weighting, str] = {"quadratic": "Quadratic κ", "linear": "Linear κ", "plain": "Cohen's κ"}
_KAPPA_KEYS: dict[Weighting, str] = {"quadratic": "quadratic_kappa", "linear": "linear_kappa", "plain": "kappa"}


@dataclass(frozen=True)
class Alphas:
    """Krippendorff's α of the main question. Each figure is (estimate, low, high).

    Attributes:
        agreement: Over all the answers, exclusions too.
        among_classes: Over the classes alone, since an exclusion has no place on a scale. None if they make none.
        ordered: Whether the classes are in order, which makes the ordinal α the primary figure.
    """

    UNIT: ClassVar[str] = "case"

    agreement: Agreement
    among_classes: Agreement | None
    ordered: bool

    @property
    def ordinal_alpha(self) -> NDArray | None:
        """Return the ordinal α, if the answers give one."""
        found = self.among_classes.ordinal_alpha if self.among_classes else None
        return None if found is None or np.isnan(found[0]) else found

    @property
    def second_sentence(self) -> str:
        """Give the α that is not the primary one, if there are two."""
        if self.ordinal_alpha is None:
            return ""
        if not self.ordered:
            return f"Counting a near miss for less, the ordinal α among the classes is {_text(self.ordinal_alpha)}."
        on = counted(self.agreement.n_cases, self.UNIT)
        return f"Counting every difference alike, the nominal α is {_text(self.agreement.alpha)}, on {on}."

    def _primary(self) -> tuple[str, NDArray, int]:
        """Return the primary α's name, its figures and the number of cases behind it."""
        if self.ordered and self.among_classes and self.ordinal_alpha is not None:
            return "ordinal α", self.ordinal_alpha, self.among_classes.n_cases
        return "α", self.agreement.alpha, self.agreement.n_cases

    def _alphas_as_json(self) -> dict[str, Any]:
        return {
            "ordered": self.ordered,
            "n_cases": self.agreement.n_cases,
            "nominal_alpha": _figures(self.agreement.alpha),
            "n_cases_rated": self.among_classes.n_cases if self.among_classes else None,
            "ordinal_alpha": _figures(self.ordinal_alpha),
        }


@dataclass(frozen=True)
class QuestionAgreement:
    """Krippendorff's α of one question of the reading form, on the cases where two readers answered it."""

    name: str
    level: Level
    n_cases: int
    alpha: NDArray


@dataclass(frozen=True)
class TeamAgreement(Alphas):
    """How well the readers agree with one another.

    Attributes:
        readers: Those who share a case with someone. `lone_readers` are the others who have answered.
        kappas: For each two readers who share a case. None if there are more than MAX_PAIRED_READERS.
    """

    readers: list[str]
    lone_readers: list[str]
    answers: tuple[str, ...]
    kappas: dict[tuple[str, str], Kappa] | None
    questions: list[QuestionAgreement]

    @property
    def sentence(self) -> str:
        """Give the primary α in a sentence."""
        name, alpha, n_cases = self._primary()
        on = f"{counted(n_cases, 'case')} read more than once"
        if np.isnan(alpha[0]):
            return f"Every answer on the {on} is the same, so agreement beyond chance cannot be measured."
        return f"Agreement on the {on} is {name} = {_text(alpha)}, where 1 is perfect and 0 is chance."

    def pairs(self) -> pd.DataFrame:
        """Return the confusion matrix, over the answers that were given."""
        table = pd.DataFrame(self.agreement.pairs, self.answers, self.answers)
        return table.loc[table.any(), table.any()]

    def by_reader(self) -> pd.DataFrame:
        """Return how often each reader gave the same answer as the others."""
        rows = [(name, n_cases, _text(rate, ".0%") if n_cases else "") for name, n_cases, rate in self._with_rest()]
        return pd.DataFrame(rows, columns=["Reader", "Shared cases", "Same answer as the others"])

    def by_pair(self, reader: str | None = None) -> pd.DataFrame:
        """Return κ for each two readers who share a case, or for one reader with each of the others."""
        rows = [
            {"Reader": reader or first, "With": first if second == reader else second, **_kappa_cells(kappa)}
            for (first, second), kappa in (self.kappas or {}).items()
            if reader in (None, first, second)
        ]
        return pd.DataFrame(rows)

    def by_question(self) -> pd.DataFrame:
        """Return α for each choice and each number of the reading form."""
        rows = [
            (each.name, each.n_cases, each.level, _text(each.alpha) if each.n_cases else "") for each in self.questions
        ]
        return pd.DataFrame(rows, columns=["Question", "Cases", "Kind of α", "α"])

    def as_json(self) -> dict[str, Any]:
        """Return every figure, with None for any that the answers cannot give."""
        pairs = [{"readers": list(pair), **_kappa_as_json(kappa)} for pair, kappa in (self.kappas or {}).items()]
        return {
            **self._alphas_as_json(),
            "answers": list(self.answers),
            "pairs_of_answers": self.agreement.pairs.tolist(),
            "readers": [
                {"reader": name, "n_cases": n_cases, "same_answer": _figures(rate)}
                for name, n_cases, rate in self._with_rest()
            ],
            "pairs_of_readers": None if self.kappas is None else pairs,
            "questions": [
                {"question": each.name, "level": each.level, "n_cases": each.n_cases, "alpha": _figures(each.alpha)}
                for each in self.questions
            ],
        }

    def _with_rest(self) -> list[tuple[str, int, NDArray]]:
        shared = zip(self.readers, self.agreement.n_shared.tolist(), self.agreement.with_rest, strict=True)
        return [*shared, *((name, 0, np.full(3, np.nan)) for name in self.lone_readers)]


@dataclass(frozen=True)
class SelfAgreement(Alphas):
    """How well the readers agree with themselves. The α pool everyone's repeat reads, and `kappas` are by reader."""

    UNIT = "repeat read"

    kappas: dict[str, Kappa]

    @property
    def sentence(self) -> str:
        """Give the primary α in a sentence."""
        name, alpha, n_cases = self._primary()
        on = counted(n_cases, self.UNIT)
        if np.isnan(alpha[0]):
            return f"Every answer on the {on} is the same, so agreement with oneself cannot be measured."
        return f"The readers' agreement with themselves on {on} is {name} = {_text(alpha)}."

    def by_reader(self) -> pd.DataFrame:
        """Return each reader's κ between their first answers and their repeats."""
        return pd.DataFrame([{"Reader": name, **_kappa_cells(kappa)} for name, kappa in self.kappas.items()])

    def as_json(self) -> dict[str, Any]:
        """Return every figure, with None for any that the answers cannot give."""
        readers = [{"reader": name, **_kappa_as_json(kappa)} for name, kappa in self.kappas.items()]
        return {**self._alphas_as_json(), "readers": readers}


def merge_sentence(merge: Merge) -> str:
    """Say which classes the figures count as one, if any."""
    return f"These figures count {in_words(merge.groups)}." if merge else ""


def as_json_text(team: TeamAgreement | None, repeats: SelfAgreement | None, merge: Merge) -> str:
    """Return all of the agreement, for a program."""
    found = {
        "classes": merge.classes,
        "merge": merge.groups,
        "between_readers": team.as_json() if team else None,
        "within_readers": repeats.as_json() if repeats else None,
    }
    return json.dumps(found, indent=2, ensure_ascii=False, allow_nan=False)


def as_text(team: TeamAgreement | None, repeats: SelfAgreement | None, merge: Merge) -> str:
    """Return all of the agreement, for a terminal."""
    parts = [NONE_YET]
    if team:
        parts = [f"{team.sentence} {team.second_sentence}".strip(), team.pairs().to_string(), _lines(team.by_reader())]
        parts += [TOO_MANY_READERS if team.kappas is None else _lines(team.by_pair()), _lines(team.by_question())]
    if repeats:
        parts += [f"{repeats.sentence} {repeats.second_sentence}".strip(), _lines(repeats.by_reader())]
    return "\n\n".join(filter(None, [merge_sentence(merge), *parts]))


def _lines(table: pd.DataFrame) -> str:
    return "" if table.empty else table.to_string(index=False)


def _kappa_cells(kappa: Kappa) -> dict[str, int | str]:
    cells = {KAPPA_NAMES[name]: _text(each, lacking="no interval") for name, each in kappa.by_weighting.items()}
    if kappa.n_cases == 1:
        # The formula then gives 0 or nothing, whatever the readers said.
        cells = dict.fromkeys(cells, "too few cases")
    return {"Cases": kappa.n_cases, **cells}


def _kappa_as_json(kappa: Kappa) -> dict[str, Any]:
    return {"n_cases": kappa.n_cases} | {_KAPPA_KEYS[name]: _figures(each) for name, each in kappa.by_weighting.items()}


def _figures(interval: NDArray | None) -> dict[str, float | None] | None:
    if interval is None or np.isnan(interval[0]):
        return None
    values = (None if np.isnan(each) else each for each in interval.tolist())
    return dict(zip(("estimate", "low", "high"), values, strict=True))


def _text(interval: NDArray, style: str = "z.2f", *, lacking: str = "too little data for an interval") -> str:
    estimate, low, high = interval
    if np.isnan(estimate):
        return "every answer is the same"
    return f"{estimate:{style}} " + (f"({lacking})" if np.isnan(low) else f"({low:{style}} to {high:{style}})")

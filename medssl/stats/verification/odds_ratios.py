"""The sensitivity analysis: what the accuracy is if verification also depended on the outcome itself.

Its axis is the odds ratio of disease, verified against unverified, among cases that look alike (Kosinski and
Barnhart, Biometrics 2003). No data can show that ratio. At 1, the recorded scores and covariates explain everything.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from medssl.stats.verification.accuracy import Accuracy, accuracy_of
from medssl.stats.verification.cohort import Cohort
from medssl.stats.verification.variables import IndexTest

ODDS_RATIOS = tuple(2.0**power for power in range(-4, 5))


@dataclass(frozen=True)
class AtOddsRatio:
    """The corrected accuracy, if this is the true odds ratio."""

    odds_ratio: float
    accuracy: Accuracy


def over_odds_ratios(cohort: Cohort, score: IndexTest, odds_ratios: Sequence[float] = ODDS_RATIOS) -> list[AtOddsRatio]:
    """Return the corrected accuracy at each odds ratio."""
    part = cohort.part(score.present)
    return [AtOddsRatio(float(ratio), accuracy_of(part.at(ratio), score)) for ratio in odds_ratios]

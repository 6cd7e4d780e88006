"""Simulated diagnostic studies in which only some outcomes are verified, and how often the intervals hold the truth."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from medssl.stats.verification.accuracy import accuracy_of, assess, by_subgroup
from medssl.stats.verification.cohort import Cohort
from medssl.stats.verification.comparison import compare
from medssl.stats.verification.regression import fit_logistic
from medssl.stats.verification.reliability import calibration_of
from medssl.stats.verification.variables import IndexTest

FIGURES = ("sensitivity", "specificity", "auc")
THRESHOLD = 0.5
N_FOR_TRUTH = 200_000
# Drum and Christacopoulos's liver scans: diseased, healthy and unverified, after a positive and a negative scan.
LIVER_COUNTS = [231, 32, 166, 27, 54, 140]
LIVER_SCANS = np.repeat([1.0, 1, 1, 0, 0, 0], LIVER_COUNTS)
LIVER_OUTCOMES = np.repeat([1, 0, -1] * 2, LIVER_COUNTS)


@dataclass(frozen=True)
class Workup:
    """How a study's cases arise, and the log-odds of their being verified.

    Attributes:
        separation: How far disease raises the score, in standard deviations.
        by_step: The rise in the log-odds where the score reaches the threshold.
        by_rule: The rise where the score is high or the nodule is large, which neither working model has a term for.
        odds_ratio: How many times disease itself multiplies the odds.
        n_irrelevant: With this many useless covariates added, the covariates are chosen from the data.
        is_rating: The score is rounded to five levels.
    """

    n_cases: int = 2000
    prevalence: float = 0.25
    separation: float = 1.5
    base: float = -0.7
    by_score: float = 0.0
    by_step: float = 0.0
    by_size: float = 0.0
    by_rule: float = 0.0
    odds_ratio: float = 1.0
    nodules_per_patient: int = 1
    n_irrelevant: int = 0
    is_rating: bool = False
    size_is_known: bool = True


WORKUPS = {
    "score, smooth": Workup(by_score=1.0),
    "score, a step": Workup(base=-2.0, by_step=3.5),
    "a five-point rating": Workup(by_score=1.0, is_rating=True),
    "score and size": Workup(by_score=0.6, by_size=1.0, base=-1.0),
    "score and size, among 8 useless covariates": Workup(600, by_score=0.6, by_size=0.5, n_irrelevant=8),
    "score and size, 4 nodules a patient": Workup(by_score=0.6, by_size=1.0, base=-1.0, nodules_per_patient=4),
    "score, 200 cases": Workup(200, by_score=1.0),
    "score and size, 300 cases": Workup(300, by_score=0.6, by_size=1.0, base=-1.0),
    "a step, 3% diseased": Workup(prevalence=0.03, base=-1.5, by_step=3.0),
    "a step, a score with AUC 0.98": Workup(600, separation=3.0, base=-1.5, by_step=3.0),
    "score and size, 20,000 cases": Workup(20_000, by_score=0.6, by_size=1.0, base=-1.0),
    "everyone, 100 cases": Workup(100, base=50.0),
    "a high score or a large size": Workup(base=-2.0, by_rule=3.5),
    "no negative case": Workup(base=-50.0, by_step=51.0),
    "score and outcome, odds ratio 4": Workup(by_score=0.8, base=-1.0, odds_ratio=4.0),
    "score and a size that is not recorded": Workup(by_score=0.6, by_size=1.0, base=-1.0, size_is_known=False),
}


@dataclass(frozen=True)
class SimulatedStudy:
    """One study. `rival` is exactly as accurate as `score`, but played no part in verification."""

    score: NDArray
    rival: NDArray
    size: NDArray
    diseased: NDArray
    y: NDArray
    patients: NDArray


def simulate(workup: Workup, rng: np.random.Generator, n_cases: int | None = None) -> SimulatedStudy:
    """Draw a study. A patient's nodules tend to share their outcome, their looks and whether they are verified."""
    n = n_cases or workup.n_cases
    patients = np.arange(n) // workup.nodules_per_patient

    def normal() -> NDArray:
        return np.sqrt(0.5) * (rng.normal(size=n) + rng.normal(size=n)[patients])

    def uniform() -> NDArray:
        return np.where(rng.random(n) < 0.7, rng.random(n)[patients], rng.random(n))

    diseased = uniform() < workup.prevalence
    shared = normal()
    first, second = (workup.separation * (diseased - 0.5) + 0.6 * shared + 0.8 * normal() for _ in range(2))
    if workup.is_rating:
        first, second = (np.floor(each).clip(-2, 2) + 0.5 for each in (first, second))
    size = 1.2 * diseased + 0.4 * shared + 0.9 * normal()
    log_odds = workup.base + workup.by_score * first + workup.by_step * (first >= 0) + workup.by_size * size
    log_odds += workup.by_rule * ((first > 0.8) | (size > 1))
    verified = uniform() < expit(log_odds + np.log(workup.odds_ratio) * diseased)
    y = np.where(verified, diseased, -1)
    return SimulatedStudy(expit(first), expit(second), 8 * np.exp(size / 2), diseased, y, patients)


@cache
def truth(workup: Workup, n_cases: int = N_FOR_TRUTH) -> dict[str, float]:
    """Return the score's figures in the population."""
    study = simulate(workup, np.random.default_rng(0), n_cases)
    positive = study.score >= THRESHOLD
    log_odds = np.log(study.score / (1 - study.score))
    ones = np.ones(n_cases)
    return {
        "sensitivity": positive[study.diseased].mean(),
        "specificity": 1 - positive[~study.diseased].mean(),
        "auc": roc_auc_score(study.diseased, study.score),
        "ppv": study.diseased[positive].mean(),
        "npv": 1 - study.diseased[~positive].mean(),
        "prevalence": study.diseased.mean(),
        "slope": fit_logistic(np.array([ones, log_odds]), study.diseased, np.zeros(2)).coefficients[1],
        "intercept": fit_logistic(ones[None], study.diseased, np.zeros(1), log_odds).coefficients[0],
    }


def measure_workup(
    workup: Workup, n_studies: int, seed: int, *, in_full: bool = False, n_for_truth: int = N_FOR_TRUTH
) -> dict[str, float]:
    """Return the mean of each outcome over simulated studies, such as "auc bias" and "auc held".

    Args:
        in_full: Also try the calibration, a subgroup and the paired tests.
    """
    rng = np.random.default_rng(seed)
    true = truth(workup, n_for_truth)
    outcomes = defaultdict(list)

    def record(name, measure, value):
        if measure:
            outcomes[f"{name} bias"].append(measure.estimate - value)
            outcomes[f"{name} held"].append(measure.low <= value <= measure.high)
            outcomes[f"{name} width"].append(measure.high - measure.low)

    for _ in range(n_studies):
        study = simulate(workup, rng)
        scores = {"score": IndexTest(study.score, THRESHOLD)}
        covariates = {"size": study.size} if (workup.by_size or workup.by_rule) and workup.size_is_known else {}
        covariates |= {str(number): rng.normal(size=workup.n_cases) for number in range(workup.n_irrelevant)}
        cohort = Cohort.of(study.y, study.patients, scores, covariates, select=bool(workup.n_irrelevant))
        found = assess(cohort, scores["score"])
        outcomes["verified"].append(found.n_verified)
        outcomes["diseased"].append(found.n_diseased)
        outcomes["extrapolated"].append(found.n_extrapolated > 0)
        for name in (*FIGURES, "ppv", "npv", "prevalence"):
            record(name, getattr(found.corrected, name), true[name])
            record(f"naive {name}", getattr(found.naive, name), true[name])
        if workup.odds_ratio != 1:
            tilted = accuracy_of(cohort.part(scores["score"].present).at(workup.odds_ratio), scores["score"])
            for name in FIGURES:
                record(f"tilted {name}", getattr(tilted, name), true[name])
        if not in_full:
            continue
        calibration = calibration_of(cohort, scores["score"])
        for name in ("slope", "intercept"):
            record(name, getattr(calibration, name, None), true[name])
        third = by_subgroup(cohort, scores["score"], {"third": study.patients % 3 == 0})["third"]
        scores["rival"] = IndexTest(study.rival, THRESHOLD)
        paired = compare(Cohort.of(study.y, study.patients, scores, covariates, select=True), *scores.values())
        for name in FIGURES:
            record(f"subgroup {name}", getattr(third.corrected, name), true[name])
            if paired:
                outcomes[f"{name} rejected"].append(getattr(paired, name).p < 0.05)
    return {name: float(np.mean(values)) for name, values in outcomes.items()}

"""Pools of three subgroups whose truth is known, for the coverage of the subgroups' intervals."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from medssl.stats.findings import weigh_evidence
from medssl.stats.metrics import Evaluation
from medssl.stats.pool import UNLABELLED, Pool
from medssl.stats.selection.covariates import Covariates
from medssl.stats.selection.subgroups import in_subgroups

SHARES = (0.55, 0.3, 0.15)
PREVALENCES = np.array([0.1, 0.2, 0.4])
# How far apart the classes' scores are in each subgroup, in standard deviations.
SEPARATIONS = np.array([2.0, 2.0, 1.5])


@dataclass(frozen=True)
class Selection:
    """The log-odds of a label. `base` and `by_class` have a value for each subgroup."""

    base: tuple[float, ...] = (-1.8, -1.8, -1.8)
    by_class: tuple[float, ...] = (0, 0, 0)
    by_score: float = 0.0


SELECTIONS = {
    "at random": Selection(),
    "by the score": Selection(by_score=0.7),
    "by the class": Selection(by_class=(1.4, 1.4, 1.4)),
    "by the class, at a rate for each subgroup": Selection((-2.3, -1.5, -0.7), (1.4, 1.4, 1.4)),
    "by the class, with odds ratios of 4, 2 and 8": Selection(by_class=(1.39, 0.69, 2.08)),
    "by the class, with odds ratios of 8, 8 and 1": Selection(by_class=(2.08, 2.08, 0)),
}


def one_pool(selection, seed, n_cases=2000, *, with_auc=False):
    """Return (truth, estimate, low, high) of the prevalence, and of any AUC, shape (3, 1 or 2, 4).

    The pool's model is told nothing of the subgroups, as when their column was added after the run.
    """
    rng = np.random.default_rng(seed)
    codes = rng.choice(len(SHARES), n_cases, p=SHARES)
    truth = (rng.random(n_cases) < PREVALENCES[codes]).astype(int)
    score = rng.normal(size=n_cases) + SEPARATIONS[codes] * truth
    log_odds = np.take(selection.base, codes) + np.take(selection.by_class, codes) * truth + selection.by_score * score
    pool = Pool.of(np.where(rng.random(n_cases) < expit(log_odds), truth, UNLABELLED), None, 2)
    logits = np.column_stack([np.zeros(n_cases), score])
    findings = weigh_evidence(logits, pool, Covariates(n_cases), seed=seed)
    whole = Evaluation(findings.completion, findings.primary.prevalence_interval)
    probabilities = findings.primary.calibration.probabilities(logits)
    found = []
    for group in in_subgroups(whole, codes, findings.fit.extrapolated, by_choice=True):
        figures = [(truth[group.rows].mean(), group.prevalence[1], *group.evaluation.prevalence_interval[1])]
        if with_auc:
            auc = group.evaluation.quality(probabilities[group.rows])["auc"]
            figures.append((roc_auc_score(truth[group.rows], score[group.rows]), *auc))
        found.append(figures)
    return np.array(found)


def is_covered(results):
    """Mark the intervals that hold their truth, among results of `one_pool`."""
    return (results[..., 2] <= results[..., 0]) & (results[..., 0] <= results[..., 3])

"""What a researcher knows about how the labelled cases were chosen, and the narrower estimate that follows from it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import scipy
from numpy.typing import NDArray

from medssl.errors import MedsslError
from medssl.stats.estimate import Estimate
from medssl.stats.mechanism import Mechanism
from medssl.stats.moments import HiddenCounts, feasible
from medssl.stats.pool import Pool, sum_by
from medssl.stats.selection.covariates import Covariates
from medssl.stats.selection.imputation import any_class, by_looks, with_worst_cases
from medssl.stats.selection.joint_model import Predictors, Priors

# The stated columns may act on labelling as strongly and as unevenly as they like.
BY_COLUMNS = Priors(by_covariates=1.5, by_steps=0.7)
CONFLICT_P = 0.01
# A class that is said to be fully labelled may seem to have this fraction of the pool unlabelled.
LOOKALIKE_ALLOWANCE = 0.01


@dataclass(frozen=True)
class Statement:
    """What a researcher says about how cases were chosen. Either part may be empty.

    Attributes:
        chosen_by: The metadata columns that alone decided which cases were labelled.
        all_labelled: The classes of which every case was labelled.
    """

    chosen_by: Sequence[str] = ()
    all_labelled: Sequence[int] = ()

    @classmethod
    def of(cls, chosen_by: Sequence[str], all_labelled: Sequence[str], classes: Sequence[object]) -> "Statement":
        """Check the names of the classes, in any letter case.

        >>> Statement.of([], ["Malignant"], ["benign", "malignant"]).all_labelled
        [1]
        """
        numbers = {str(name).casefold(): k for k, name in enumerate(classes)}
        for name in all_labelled:
            if name.casefold() not in numbers:
                raise MedsslError(f"There is no class '{name}'. The classes are {', '.join(map(str, classes))}.")
        complete = sorted({numbers[name.casefold()] for name in all_labelled})
        if len(complete) == len(classes):
            raise MedsslError("If every case of every class was labelled, none would be unlabelled. Leave a class out.")
        return cls(chosen_by, complete)

    def __bool__(self) -> bool:
        return bool(self.chosen_by or self.all_labelled)

    def estimate(self, mechanism: Mechanism, covariates: Covariates, rng: np.random.Generator) -> Estimate:
        """Return the estimate that holds if the statement does."""
        pool = mechanism.evidence.pool
        hidden = self._by_columns(mechanism, covariates, rng) if self.chosen_by else mechanism.hidden
        possible = ~np.isin(np.arange(pool.n_classes), self.all_labelled)
        estimate, draws = (
            feasible(each * possible + 1e-3 * possible, pool.n_unlabelled) for each in (hidden.estimate, hidden.draws)
        )
        return mechanism.evidence.estimate(HiddenCounts(estimate, draws), mechanism.calibration, rng)

    def conflicts_with(self, data: Estimate, mechanism: Mechanism, covariates: Covariates) -> bool:
        """Say whether the cases show the statement to be wrong. That they do not is no proof of it."""
        pool = mechanism.evidence.pool
        complete = list(self.all_labelled)
        unlabelled = data.pool_prevalence_interval[complete, 0] - pool.counts[complete] / pool.n_cases
        if (unlabelled > LOOKALIKE_ALLOWANCE).any():
            return True
        return bool(self.chosen_by) and _score_matters_p(self._predictors(mechanism, covariates), pool) < CONFLICT_P

    def _predictors(self, mechanism: Mechanism, covariates: Covariates) -> Predictors:
        return replace(mechanism.fit.predictors, selectors=covariates.from_columns(self.chosen_by).scores)

    def _by_columns(self, mechanism: Mechanism, covariates: Covariates, rng: np.random.Generator) -> HiddenCounts:
        """Count the classes as if the columns alone chose. That says nothing of cases that nobody labels."""
        pool = mechanism.evidence.pool
        supported = 1.0 * (~pool.labelled & ~mechanism.extrapolated)
        extrapolated = ~pool.labelled & mechanism.extrapolated
        if not supported.any():
            return HiddenCounts(extrapolated @ mechanism.fit.if_labelled, any_class(extrapolated.sum(), pool))
        looks = by_looks(self._predictors(mechanism, covariates), pool, supported, rng, BY_COLUMNS)
        draws = with_worst_cases(looks.hidden.draws[None], extrapolated.sum())
        return HiddenCounts(looks.hidden.estimate + extrapolated @ looks.probabilities, draws)


def _score_matters_p(predictors: Predictors, pool: Pool) -> float:
    """Test that, given the selectors, the logits say nothing more about which cases have a label.

    Both are regressed on the selectors, and their residuals' products are summed by patient (the generalised
    covariance measure of Shah and Peters, Annals of Statistics 2020).
    """
    terms = predictors.selection_terms(BY_COLUMNS, np.arange(pool.n_cases))[0]
    columns = np.column_stack([pool.labelled, predictors.ranked_logits])
    residuals = columns - terms @ np.linalg.lstsq(terms, columns)[0]
    products: NDArray = sum_by(pool.patients, residuals[:, :1] * residuals[:, 1:])
    statistic = products.sum(axis=0) @ np.linalg.pinv(products.T @ products, hermitian=True) @ products.sum(axis=0)
    return float(scipy.stats.chi2.sf(statistic, products.shape[1]))

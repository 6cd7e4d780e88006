"""How many unverified cases each verified case stands for, and which cases none can stand for."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from medssl.stats.verification.regression import fit_logistic, of_both_kinds
from medssl.stats.verification.variables import Regressors, Variable

VERIFIED_PER_CELL = 5
# A run of unverified cases is a gap if it has MIN_GAP of them, and is GAP_RATIO times as long as the runs beside it.
MIN_GAP = 10
GAP_RATIO = 12
N_NEIGHBOURS = 10
# Between verified cases, a model can bridge a gap that holds less than this share of the cases.
BRIDGED_SHARE = 0.1
# A run that holds this share of the cases is a gap, however long its neighbours are.
UNBRIDGED_SHARE = 0.4
# A covariate's value with no verified case is a gap if, at the overall rate, it would have had this many.
EXPECTED_VERIFIED = 5


def verification_log_odds(regressors: Regressors, verified: NDArray) -> NDArray:
    """Return each case's log-odds of being verified."""
    rows = of_both_kinds(verified, np.ones_like(verified))
    fit = fit_logistic(regressors.matrix[:, rows], verified[rows], regressors.precisions)
    sampled = np.bincount(verified[rows]) / np.bincount(verified)
    return np.asarray(fit.coefficients @ regressors.matrix - np.log(sampled[1] / sampled[0]))


def stand_in_weights(
    log_odds: NDArray, variables: Sequence[Variable], verified: NDArray, extrapolated: NDArray
) -> NDArray:
    """Return the number of unverified cases that each verified case stands for, and zero for the others.

    Within each cell of the discrete values, the weights add up to the cell's unverified cases exactly. So discrete
    data give the figures of Begg and Greenes (Biometrics 1983), whatever the working models say.
    """
    weights = verified * np.exp(-log_odds.clip(-30, 30))
    n_verified = int(verified.sum())
    # No one outcome may decide a result (Ionides, JCGS 2008).
    weights = np.minimum(weights, weights.sum() / np.sqrt(n_verified))
    cells = _cells(variables, len(verified), n_verified)
    seen = np.bincount(cells, verified)
    unseen = np.bincount(cells, ~verified & ~extrapolated)
    is_matched = seen >= (1 if len(seen) * VERIFIED_PER_CELL <= n_verified else VERIFIED_PER_CELL)
    factors = np.where(is_matched, unseen / np.bincount(cells, weights).clip(1e-300), 1)
    return np.asarray(weights * factors[cells])


def _cells(variables: Sequence[Variable], n_cases: int, n_verified: int) -> NDArray:
    """Number the combinations of the discrete variables' values, and of the other scores' sides of the threshold."""
    cells = np.zeros(n_cases, int)
    for variable in variables:
        if variable.is_discrete or variable.n_values * VERIFIED_PER_CELL <= n_verified:
            parts = variable.codes
        elif variable.positive is not None:
            parts = variable.positive + 2 * ~variable.present
        else:
            continue
        cells = cells * (parts.max() + 1) + parts
        if cells.max() > n_cases:
            cells = np.unique(cells, return_inverse=True)[1]
    return np.asarray((np.bincount(cells) > 0).cumsum()[cells] - 1)


def unlike_any_verified(log_odds: NDArray, variables: Sequence[Variable], verified: NDArray) -> NDArray:
    """Mark the cases in a range of some variable, or of the chance of verification, where none is verified."""
    marked = np.zeros(len(verified), bool)
    if not all(variable.is_discrete for variable in variables):
        marked |= _in_gaps(np.unique(log_odds, return_inverse=True)[1], np.ones_like(verified), verified)
    elif len(variables) > 1:
        marked |= _in_empty_cells(_cells(variables, len(verified), 0), verified, EXPECTED_VERIFIED)
    for variable in variables:
        if variable.is_discrete:
            marked |= _in_empty_cells(variable.codes, verified, EXPECTED_VERIFIED * (variable.positive is None))
            continue
        marked |= _in_gaps(variable.codes, variable.present, verified)
        marked |= _in_empty_cells(variable.present.astype(int), verified, EXPECTED_VERIFIED)
        if variable.positive is not None:
            marked |= _in_empty_cells(variable.positive + 2 * ~variable.present, verified, 0) & variable.present
    return marked


def _in_empty_cells(cells: NDArray, verified: NDArray, expected: int) -> NDArray:
    is_empty = (np.bincount(cells, verified) == 0) & (np.bincount(cells) * verified.mean() >= expected)
    return np.asarray(is_empty[cells])


def _in_gaps(codes: NDArray, present: NDArray, verified: NDArray) -> NDArray:
    """Mark the runs of values with no verified case that are too long to be put down to a low rate."""
    n_seen = np.bincount(codes, verified & present)
    run_of_value = (n_seen > 0).cumsum()
    in_run = present & (n_seen == 0)[codes]
    lengths = np.bincount(run_of_value[codes], in_run, minlength=run_of_value[-1] + 1)
    runs = np.arange(len(lengths))
    first = np.maximum(runs - N_NEIGHBOURS, 0)
    last = np.minimum(runs + N_NEIGHBOURS, runs[-1])
    running = np.r_[0, lengths.cumsum()]
    beside = (running[last + 1] - running[first] - lengths) / np.maximum(last - first, 1)
    shares = lengths / present.sum()
    is_unbridged = (runs == 0) | (runs == runs[-1]) | (shares >= BRIDGED_SHARE)
    is_gap = (lengths >= MIN_GAP) & ((shares >= UNBRIDGED_SHARE) | is_unbridged & (lengths >= GAP_RATIO * (beside + 1)))
    return np.asarray(in_run & is_gap[run_of_value[codes]])

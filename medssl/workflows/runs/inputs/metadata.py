"""The metadata of a snapshot's cases, as covariates that readers may have chosen by."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from medssl.errors import MedsslError
from medssl.stats.pool import follows_labelling
from medssl.stats.selection.covariates import Covariate, Covariates
from medssl.workflows.cases.subgroups import MIN_CASES, MISSING
from medssl.workflows.runs.reads import READS
from medssl.workflows.runs.snapshot import Snapshot

MAX_COVARIATES = 16
# A text column gives an indicator for each of its commonest values.
MAX_VALUES = 4


def covariates_of(snapshot: Snapshot, chosen_by: Sequence[str] = (), *, leave_out: Sequence[str] = ()) -> Covariates:
    """Return the columns that vary: all of those that the cases were `chosen_by`, then numbers, then text.

    Args:
        leave_out: Columns that count only if the cases were chosen by them, such as those of a run's own scores.
    """
    names = snapshot.column_names - (set(leave_out) - set(chosen_by))
    found = {name: _covariates(name, snapshot) for name in sorted(names)}
    reads = read_covariates(snapshot)
    if reads:
        found[READS] = reads + found.get(READS, [])
    usable = [name for name, covariates in found.items() if covariates]
    for name in chosen_by:
        if name not in usable:
            others = f"These can be used: {', '.join(usable)}." if usable else "Add it with `medssl import-columns`."
            raise MedsslError(
                f"The cases cannot have been chosen by '{name}': no such column varies among them and is "
                f"recorded for most. {others}"
            )
    stated = [each for name in usable if name in chosen_by for each in found[name]]
    rest = [each for name in usable if name not in chosen_by for each in found[name]]
    # The reads are the likeliest cause of verification, so no metadata may crowd them out.
    if reads and READS not in chosen_by:
        stated += found[READS]
        rest = [each for each in rest if each.column != READS]
    rest.sort(key=lambda each: each.is_indicator)
    imports = np.array([case.import_id for case in snapshot.cases])
    return Covariates(len(imports), stated + rest[: max(MAX_COVARIATES - len(stated), 0)], imports)


def read_covariates(snapshot: Snapshot) -> list[Covariate]:
    """Return the reads of a run on outcomes as covariates, unless hardly any but the verified cases were read."""
    reads = snapshot.reads
    return [] if not reads or follows_labelling(reads.is_read, snapshot.pool.labelled) else reads.covariates()


def _covariates(name: str, snapshot: Snapshot) -> list[Covariate]:
    values = [case.kept.get(name) for case in snapshot.cases]
    is_recorded = np.array([value is not None for value in values])
    if follows_labelling(is_recorded, snapshot.pool.labelled):
        return []
    if any(isinstance(value, str) for value in values):
        texts = np.array([MISSING if value is None else str(value) for value in values])
        counts = Counter(texts.tolist())
        common = [text for text, count in counts.most_common(MAX_VALUES + 1) if count >= MIN_CASES]
        # Where the values cover every case, the commonest is implied by the others.
        is_whole = sum(counts[text] for text in common) == len(texts)
        return [Covariate(f"{name} {text}", 1.0 * (texts == text), name, True) for text in common[is_whole:]]
    numbers = np.array(values, float)
    if is_recorded.mean() < 0.5 or np.nanmin(numbers) == np.nanmax(numbers):
        return []
    return [Covariate(name, np.nan_to_num(numbers, nan=np.nanmedian(numbers)), name)]

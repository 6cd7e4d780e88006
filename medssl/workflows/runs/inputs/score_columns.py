"""The metadata columns that hold a researcher's own scores, read as a run's logits."""

from collections.abc import Sequence
from dataclasses import astuple

import numpy as np
from numpy.typing import NDArray

from medssl.errors import MedsslError
from medssl.stats.given_scores import LogitMap, as_logits, labelled_auc
from medssl.wording import counted
from medssl.workflows.cases.missing_column import missing_column
from medssl.workflows.runs.snapshot import Snapshot

# Scores are refused as running the wrong way only on this much evidence.
REVERSED_P = 0.01


def logits_of(snapshot: Snapshot, columns: Sequence[str]) -> NDArray:
    """Return the logits of every case, or refuse columns that cannot stand for a model."""
    classes = snapshot.merge.classes
    if len(columns) != len(classes) and (len(columns), len(classes)) != (1, 2):
        wanted = f"one column, for '{classes[1]}', or " * (len(classes) == 2)
        remedy = " Or merge the classes into two." * (len(classes) > 2)
        raise MedsslError(f"The scores need {wanted}a column for each of {', '.join(classes)}, in that order.{remedy}")
    pool = snapshot.pool
    logits = as_logits(_scores(snapshot, columns), pool)
    seen = pool.labelled & pool.maybe_real
    for k, name in enumerate(columns, start=len(classes) - len(columns)):
        auc, p = labelled_auc(logits[seen, k], pool.labels[seen] == k)
        if p < REVERSED_P:
            raise MedsslError(
                f"A higher {name} must mean '{classes[k]}', but such cases score lower than the rest (AUC {auc:.2f}). "
                f"The classes are in the order {', '.join(classes)}. Give their scores in that order."
            )
    return logits


def saved_map(snapshot: Snapshot, columns: Sequence[str]) -> NDArray:
    """Return the fields of the `LogitMap` behind `logits_of`, as a result keeps them."""
    return np.array(astuple(LogitMap.of(_scores(snapshot, columns))), float)


def _scores(snapshot: Snapshot, columns: Sequence[str]) -> NDArray:
    return np.column_stack([_numbers(snapshot, name) for name in columns])


def _numbers(snapshot: Snapshot, name: str) -> NDArray:
    values = [case.kept.get(name) for case in snapshot.cases]
    n_missing = values.count(None)
    if n_missing == len(values):
        raise missing_column(name, snapshot.column_names)
    if any(isinstance(value, str) for value in values):
        raise MedsslError(f"The column {name} holds text. A score must be a number, with no unit or per cent sign.")
    if n_missing:
        raise MedsslError(
            f"There is no {name} for {counted(n_missing, 'case')} of {len(values):,}. Every case needs a score, with a "
            "label or without. Add theirs on the Import page, or by `import-columns`."
        )
    if len(set(values)) == 1:
        raise MedsslError(f"Every case has the same {name}, so it cannot tell the classes apart.")
    return np.array(values, float)

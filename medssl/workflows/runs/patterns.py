"""The labelling pattern of a run: who chose what, when, and which kinds of case got a label."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from medssl.report.schema import IMPORT, SIZE, Interval, Level, Pattern, ReaderBias
from medssl.stats.estimate import labelled_share_interval
from medssl.stats.mechanism import Mechanism
from medssl.stats.pool import Pool
from medssl.stats.reader_bias import Preference, clearest_pair, preferences
from medssl.store.consensus import ANSWERS
from medssl.workflows.runs.metadata import MIN_CASES, MISSING
from medssl.workflows.runs.snapshot import Snapshot
from medssl.workflows.runs.timeline import Timeline

MAX_READERS = 100
MAX_PERIODS = 6
MIN_PERIOD = 60
MAX_FACTORS = 12
MAX_LEVELS = 10
N_BINS = 5
SIZE_EDGES_MM = (0, 4, 6, 8, 15, np.inf)


def describe_pattern(
    snapshot: Snapshot,
    timeline: Timeline,
    mechanism: Mechanism,
    *,
    pair: tuple[int, int],
    sizes_mm: NDArray | None,
    seed: int,
) -> Pattern:
    """Return a run's labelling pattern. `pair` is the two classes whose ratio is followed over time."""
    events = timeline.events
    decisions = timeline.decisions
    skips = events[events.action == "skipped"]
    first_answers = events[events.action.isin(ANSWERS)].drop_duplicates("row")
    n_skipped = int((~snapshot.pool.labelled[skips.row.unique()]).sum())
    readers = {
        name: decisions[decisions.reader == name] for name in decisions.reader.value_counts().index[:MAX_READERS]
    }
    # An imported label bears the time of its import, and not of its reading.
    timed = decisions[decisions.route != "import"]
    parts = np.array_split(np.arange(len(timed)), np.clip(len(timed) // MIN_PERIOD, 1, MAX_PERIODS))
    periods = {f"{part[0] + 1:,} to {part[-1] + 1:,}": timed.iloc[part] for part in parts if len(parts) > 1}

    def biases(groups: dict[str, pd.DataFrame], pair: tuple[int, int] | None) -> list[ReaderBias]:
        found = preferences([timeline.offers(own) for own in groups.values()], mechanism, seed=seed)
        return [_bias(*group, each, snapshot.classes, pair) for group, each in zip(groups.items(), found, strict=True)]

    return Pattern(
        n_skipped=n_skipped,
        n_never_shown=snapshot.pool.n_unlabelled - n_skipped,
        routes=first_answers.route.value_counts().to_dict(),
        skip_reasons=skips.reason.value_counts().to_dict(),
        readers=biases(readers, None),
        periods=biases(periods, pair),
        labelling_rates=_labelling_rates(snapshot, sizes_mm),
    )


def _bias(
    name: str, own: pd.DataFrame, found: Preference | None, classes: Sequence[str], pair: tuple[int, int] | None
) -> ReaderBias:
    bias = ReaderBias(
        name=name,
        n_answered=own.taken.sum(),
        n_skipped=(~own.taken).sum(),
        n_picked=(own.taken & (own.route != "queue")).sum(),
        first_at=own["at"].min(),
        last_at=own["at"].max(),
    )
    if found:
        more, less = pair or clearest_pair(found.interval)
        bias.p = found.p
        bias.more = classes[more]
        bias.less = classes[less]
        bias.ratio = Interval.of(found.ratio[more, less], found.interval[more, less])
    return bias


def _labelling_rates(snapshot: Snapshot, sizes_mm: NDArray | None) -> dict[str, list[Level]]:
    metadata = pd.DataFrame([case.kept for case in snapshot.cases]).iloc[:, :MAX_FACTORS]
    factors = {} if sizes_mm is None else {SIZE: _binned(pd.Series(sizes_mm), SIZE_EDGES_MM)}
    factors[IMPORT] = pd.Series([case.import_id for case in snapshot.cases])
    found = {}
    for name, values in (factors | dict(metadata.items())).items():
        if pd.api.types.is_numeric_dtype(values) and values.nunique() > MAX_LEVELS:
            digits = 1 - int(np.floor(np.log10(values.max() - values.min())))
            inner = values.quantile(np.arange(1, N_BINS) / N_BINS).round(digits + (values % 1).any())
            values = _binned(values, [-np.inf, *sorted(set(inner)), np.inf])
        elif pd.api.types.is_numeric_dtype(values):
            values = values.astype("category").cat.rename_categories("{:.10g}".format)
        elif values.dtype != "category":
            values = values.map(str, na_action="ignore").astype("category")
        values = values.cat.set_categories(values.cat.categories.union([MISSING], sort=False)).fillna(MISSING)
        counts = values.value_counts().head(MAX_LEVELS)
        levels = [level for level in values.cat.categories if counts.get(level, 0) >= MIN_CASES]
        if len(levels) > 1:
            found[str(name)] = [_level(level, (values == level).to_numpy(), snapshot.pool) for level in levels]
    return found


def _binned(values: pd.Series, edges: Sequence[float]) -> pd.Series:
    inner = [f"{edge:.10g}" for edge in edges[1:-1]]
    middle = (f"{low} to under {high}" for low, high in pairwise(inner))
    return pd.cut(values, edges, right=False, labels=[f"under {inner[0]}", *middle, f"{inner[-1]} and over"])


def _level(name: str, inside: NDArray, pool: Pool) -> Level:
    """Return the labelling rate of some cases, as a proportion in a pool whose classes are "no label" and "a label"."""
    outcomes = Pool(pool.labelled[inside].astype(int), pool.patients[inside], 2)
    rate = Interval.of(outcomes.labels.mean(), labelled_share_interval(outcomes, finite=False)[1])
    return Level(name=name, n_cases=outcomes.n_cases, rate=rate)

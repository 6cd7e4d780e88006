"""The labelling pattern of a run: who chose what, when, and which kinds of case got a label."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from medssl.report.schema import IMPORT, SIZE, Interval, Level, Pattern, ReaderBias
from medssl.stats.estimate import labelled_share_interval
from medssl.stats.mechanism import Mechanism
from medssl.stats.pool import Pool
from medssl.stats.reader_bias import Preference, clearest_pair, preferences
from medssl.store.consensus import ANSWERS
from medssl.workflows.cases.subgroups import MIN_CASES, Subgroups, by_size, by_values
from medssl.workflows.runs.reads import NOT_READ
from medssl.workflows.runs.snapshot import Snapshot
from medssl.workflows.runs.timeline import Timeline
from medssl.workflows.runs.verifying import Verifying

READ = "The readers' consensus"
MAX_READERS = 100
MAX_PERIODS = 6
MIN_PERIOD = 60
MAX_FACTORS = 12


def describe_pattern(
    snapshot: Snapshot,
    timeline: Timeline | Verifying,
    mechanism: Mechanism,
    *,
    pair: tuple[int, int],
    sizes_mm: NDArray | None,
    seed: int,
) -> Pattern:
    """Return a run's labelling pattern. `pair` is the two classes whose ratio is followed over time."""
    if isinstance(timeline, Verifying):
        rates = _labelling_rates(snapshot, sizes_mm)
        return Pattern(
            n_skipped=0,
            n_never_shown=0,
            routes=timeline.sources,
            skip_reasons={},
            readers=[],
            periods=[],
            labelling_rates=rates,
        )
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


def labelling_rate(pool: Pool) -> Interval:
    """Return the fraction of a pool that is labelled, as a proportion of the classes "no label" and "a label"."""
    outcomes = Pool(pool.labelled.astype(int), pool.patients, 2)
    return Interval.of(outcomes.labels.mean(), labelled_share_interval(outcomes, finite=False)[1])


def _labelling_rates(snapshot: Snapshot, sizes_mm: NDArray | None) -> dict[str, list[Level]]:
    factors = {} if sizes_mm is None else {SIZE: by_size(sizes_mm)}
    if reads := snapshot.reads:
        answers = [answer or NOT_READ for answer in reads.answers]
        order = list(dict.fromkeys([*reads.scale, *sorted(set(answers))]))
        factors = {READ: Subgroups.of(order, pd.Index(order).get_indexer(answers))} | factors
    factors[IMPORT] = by_values([case.import_id for case in snapshot.cases])
    for name in list(dict.fromkeys(name for case in snapshot.cases for name in case.kept))[:MAX_FACTORS]:
        factors[name] = by_values([case.kept.get(name) for case in snapshot.cases])
    found = {}
    for name, groups in factors.items():
        parts = {level: snapshot.pool.take(groups.codes == code) for code, level in enumerate(groups.names)}
        levels = [
            Level(name=level, n_cases=part.n_cases, rate=labelling_rate(part))
            for level, part in parts.items()
            if part.n_cases >= MIN_CASES
        ]
        if len(levels) > 1:
            found[name] = levels
    return found

"""A project's cases and labels as they stood at one point in the log."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

from medssl.errors import MedsslError
from medssl.stats.pool import MIN_LABELS_PER_CLASS, UNLABELLED, Pool
from medssl.store import cases, log
from medssl.store.standing import EXCLUDED, EXCLUSIONS

MAX_METADATA_FEATURES = 6


@dataclass(frozen=True)
class Snapshot:
    """`cases` and `pool` match row for row. `classes` are the pool's, with the extra one if it is modelled."""

    cases: Sequence[sa.Row]
    pool: Pool
    classes: tuple[str, ...]

    @classmethod
    def take(cls, connection: sa.Connection, classes: Sequence[str], last_case: int, last_event: int) -> "Snapshot":
        rows, labels = cases.up_to(connection, last_case), log.current_labels(connection, last_event)
        if not rows:
            raise MedsslError("The project has no cases yet. Add some with `medssl import`.")
        numbers = {name: k for k, name in enumerate(classes)} | dict.fromkeys(EXCLUSIONS, len(classes))
        if gone := set(labels.values()) - set(numbers):
            raise MedsslError(f"Cases are labelled '{gone.pop()}', which medssl.toml no longer lists. Put it back.")
        # Dropping the junk that readers happened to see would leave the unseen junk counted as nodules.
        junk = [row for row in rows if labels.get(row.id) in EXCLUSIONS]
        modelled = len(junk) >= MIN_LABELS_PER_CLASS and len({row.patient for row in junk}) > 1
        if not modelled:
            rows = [row for row in rows if labels.get(row.id) not in EXCLUSIONS]
        y = [numbers[labels[row.id]] if row.id in labels else UNLABELLED for row in rows]
        pool = Pool.of(y, [row.patient for row in rows], len(classes) + modelled)
        pool = replace(pool, has_extra_class=modelled, n_set_aside=0 if modelled else len(junk))
        return cls(rows, pool, (*classes, EXCLUDED) if modelled else tuple(classes))

    def metadata(self) -> NDArray:
        """The kept columns as numbers, shape (n_cases, n). Text becomes "has the commonest value"."""
        columns = []
        for name in sorted({name for case in self.cases for name in case.kept})[:MAX_METADATA_FEATURES]:
            values = [case.kept.get(name) for case in self.cases]
            if any(isinstance(value, str) for value in values):
                commonest, count = Counter(values).most_common(1)[0]
                # A value that few cases share, such as an id, gives the test nothing to weigh.
                if count >= len(values) / 10:
                    columns.append(np.array([value == commonest for value in values], float))
            else:
                numbers = np.array(values, float)
                columns.append(np.nan_to_num(numbers, nan=np.nanmedian(numbers)))
        return np.reshape(columns, (len(columns), len(self.cases))).T

    def synthetic_shares(self, classes: Sequence[str]) -> NDArray | None:
        """The true class shares, where every case is synthetic."""
        truth = Counter(case.synthetic_truth for case in self.cases)
        return None if None in truth else np.array([truth[name] for name in classes]) / len(self.cases)

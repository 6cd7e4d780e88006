"""A project's cases and labels as they stood at one point in the log."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

from medssl.errors import MedsslError
from medssl.stats.pool import UNLABELLED, Pool
from medssl.store import cases, log

MAX_METADATA_FEATURES = 6


@dataclass(frozen=True)
class Snapshot:
    cases: Sequence[sa.Row]
    pool: Pool

    @classmethod
    def take(cls, connection: sa.Connection, classes: Sequence[str], last_case: int, last_event: int) -> "Snapshot":
        rows, labels = cases.up_to(connection, last_case), log.current_labels(connection, last_event)
        if not rows:
            raise MedsslError("The project has no cases yet. Add some with `medssl import`.")
        if gone := set(labels.values()) - set(classes):
            raise MedsslError(f"Cases are labelled '{gone.pop()}', which medssl.toml no longer lists. Put it back.")
        y = [classes.index(labels[row.id]) if row.id in labels else UNLABELLED for row in rows]
        return cls(rows, Pool.of(y, [row.patient for row in rows], len(classes)))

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

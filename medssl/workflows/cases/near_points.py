"""Points in one scan that lie so close together that they are, or may be, one nodule."""

import math
from collections import defaultdict
from collections.abc import Collection, Container, Iterable
from dataclasses import dataclass
from functools import cached_property

from medssl.store import cases
from medssl.store.project import Project
from medssl.workflows.cases.crops import point_of

# Nothing under 3 mm counts as a nodule, so two nodules' middles are never closer.
SAME_NODULE_MM = 3.0
NEAR_MM = 10.0


@dataclass(frozen=True)
class Neighbour:
    """A case near a point."""

    case_id: str
    distance_mm: float


@dataclass(frozen=True)
class Place:
    """A named point in a scan, in LPS millimetres."""

    name: str
    point_mm: list[float]


def nearest(places: Iterable[Place], point_mm: list[float], within_mm: float) -> Neighbour | None:
    """Return the place that is nearest to a point, if any is within this distance."""
    neighbours = (Neighbour(each.name, math.dist(each.point_mm, point_mm)) for each in places)
    near = (each for each in neighbours if each.distance_mm <= within_mm)
    return min(near, key=lambda each: (each.distance_mm, each.case_id), default=None)


class NearPoints:
    """The points of a project's cases, and of those that an import has taken, under the keys of their scans."""

    def __init__(self, project: Project) -> None:
        self._project = project

    def nearest(
        self, keys: Collection[str], point_mm: list[float], within_mm: float, among: Container[str] | None = None
    ) -> Neighbour | None:
        """Return the nearest case that has one of `keys`. `among` limits the case ids that count."""
        places = (each for key in keys for each in self._placed.get(key, ()) if among is None or each.name in among)
        return nearest(places, point_mm, within_mm)

    def add(self, keys: Collection[str], point_mm: list[float], case_id: str) -> None:
        """Count a case that an import has taken, but not yet stored."""
        for key in keys:
            self._placed[key].append(Place(case_id, point_mm))

    @cached_property
    def _placed(self) -> dict[str, list[Place]]:
        """Read on first use, since an import of pictures or arrays has no points."""
        placed = defaultdict(list)
        with self._project.database.reading() as connection:
            for case in cases.in_use(connection):
                one = Place(case.case_id, point_of(case.geometry))
                for key in case.aliases or ():
                    placed[key].append(one)
        return placed

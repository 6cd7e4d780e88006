"""Whether a table's points lie on nodules, and whether they would if they were mirrored."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from medssl.errors import MedsslError
from medssl.imaging.conspicuity import stands_out
from medssl.imaging.crop import Crop, OutsideScanError
from medssl.tables import AS_GIVEN, LPS_TO_RAS, MIRRORS, Mirror, PointColumns, Table, TableError
from medssl.wording import counted
from medssl.workflows.sources.locating import FileLocator

N_SAMPLED = 20
EXTENT_MM = (48.0,) * 3
# Real nodules are sometimes faint, or clicked at the edge, so a few misses say nothing.
MANY = 3
MANY_SHARE = 1 / 3
# The segmenter has seen phantoms alone. It takes little to confirm what stands out, and much to overrule what does not.
MIN_PROBABILITY_IF_CONSPICUOUS = 0.2
MIN_PROBABILITY_OTHERWISE = 0.9
# A mirror clearly fits if it puts this many more points on nodules, and this share of them all.
CLEAR_GAIN = 2
CLEAR_GAIN_SHARE = 1 / 2
# It may fit if it would put this share of the misses on nodules.
RESCUED_SHARE = 2 / 3
_CHECK = "Check the points' coordinates, and that they belong to these scans."

# What becomes of a table whose points are clearly mirrored. "unchecked" does not look at the points at all.
IfMirrored = Literal["refuse", "warn", "unchecked"]


@dataclass(frozen=True)
class PointWarning:
    """This says that many points of a table lie on nothing like a nodule.

    Attributes:
        text: Sentences for the user. They name no option, and hold none of the table's ids.
        missed: The rows that were checked and lie on no nodule, though within their scans, counted from 0.
        is_mirrored: Whether the points clearly fit when they are mirrored, and clearly do not as they are.
    """

    text: str
    missed: tuple[int, ...]
    is_mirrored: bool

    def refusal(self) -> TableError:
        """Return the error that refuses the table."""
        return TableError(
            f"The table was refused, because its points seem to be mirrored. {self.text}", remedy="points"
        )


class PointCheck:
    """This checks a seeded sample of a table's points, so that one table always gets the same answer."""

    def __init__(self, table: Table, locator: FileLocator) -> None:
        self._table = table
        self._locator = locator
        with_points = [number for number, point in enumerate(locator.points) if point]
        self._n_points = len(with_points)
        self._waiting = set(np.random.default_rng(0).permutation(with_points)[:N_SAMPLED].tolist())
        # For each row: its crop as given and in each mirror, but for those that lie outside the scan.
        self._crops: dict[int, dict[Mirror, Crop]] = {}

    def look_at(self, number: int) -> None:
        """Cut a row's crops, if it is in the sample. That costs least just after the locator has loaded the row."""
        if number not in self._waiting:
            return
        self._waiting.remove(number)
        # A scan that cannot be read says nothing about its point, and the source leaves that row out.
        with suppress(MedsslError):
            self._crops[number] = self._cut(number)

    def finish(self, on_step: Callable[[], None]) -> PointWarning | None:
        """Look at the rest of the sample, and return the warning if one is due."""
        for number in sorted(self._waiting):
            on_step()
            self.look_at(number)
        mirrors = [mirror for mirror in MIRRORS if any(mirror in crops for crops in self._crops.values())]
        given = self._judge(AS_GIVEN, stands_out)
        # The segmenter takes seconds to load, which an ordinary table is spared.
        if not _are_many(~given) and all(self._judge(mirror, stands_out).sum() < given.sum() for mirror in mirrors):
            return None
        given = self._judge(AS_GIVEN, is_on_nodule)
        return self._warning(given, {mirror: self._judge(mirror, is_on_nodule) for mirror in mirrors})

    def _cut(self, number: int) -> dict[Mirror, Crop]:
        image, _ = self._locator.scan_of(number)
        point = self._locator.points[number]
        assert point
        crops = {}
        # Which of a file's own axes may have been reversed is anyone's guess, so voxels are checked only as given.
        for mirror in (AS_GIVEN,) if point.in_voxels else (AS_GIVEN, *MIRRORS):
            with suppress(OutsideScanError):
                crops[mirror] = image.crop(self._locator.point_mm(number) * mirror.signs, EXTENT_MM)
        return crops

    def _judge(self, mirror: Mirror, accepts: Callable[[Crop], bool]) -> NDArray:
        """Mark the sampled rows whose point, in this mirror, lies within the scan and is accepted."""
        return np.array([mirror in crops and accepts(crops[mirror]) for crops in self._crops.values()], bool)

    def _warning(self, given: NDArray, mirrored: dict[Mirror, NDArray]) -> PointWarning | None:
        misses = ~given
        mirror = max(mirrored, key=lambda each: mirrored[each].sum(), default=AS_GIVEN)
        gain = mirrored.get(mirror, given).sum() - given.sum()
        if not (_are_many(misses) or (gain > 0 and misses.mean() >= 1 / 2)):
            return None
        is_mirrored = bool(gain >= max(CLEAR_GAIN, CLEAR_GAIN_SHARE * len(given)))
        # Where only some rows are mirrored, the mirror that puts them right spoils the others.
        if not is_mirrored:
            mirror = max(mirrored, key=lambda each: mirrored[each][misses].sum(), default=AS_GIVEN)
        fits = mirrored.get(mirror, given)
        if is_mirrored:
            advice = f"With {mirror.words}, {_lie(fits.sum())} on a nodule. {self._remedy(mirror)}"
        elif fits[misses].mean() >= RESCUED_SHARE:
            advice = f"With {mirror.words}, {fits[misses].sum()} of those would lie on one. {_CHECK}"
        else:
            advice = _CHECK
        missed = [number for number, miss in zip(self._crops, misses, strict=True) if miss]
        inside = tuple(number for number in missed if AS_GIVEN in self._crops[number])
        return PointWarning(f"{self._count(len(missed), len(missed) - len(inside))} {advice}", inside, is_mirrored)

    def _count(self, n_missed: int, n_outside: int) -> str:
        n_checked = len(self._crops)
        checked = "the table's" if n_checked == self._n_points else f"{n_checked} checked among the table's"
        where = "on nothing like a lung nodule"
        if n_outside:
            where = "outside the scan" if n_outside == n_missed else f"outside the scan or {where}"
        return f"Of {checked} {counted(self._n_points, 'point')}, {_lie(n_missed)} {where}."

    def _remedy(self, mirror: Mirror) -> str:
        if mirror != LPS_TO_RAS:
            return "Change that sign in the table."
        systems = {point.system for number in self._crops if (point := self._locator.points[number])}
        if systems not in ({"LPS"}, {"RAS"}):
            return "Swap LPS and RAS in the table."
        (read_as,) = systems
        meant = "RAS" if read_as == "LPS" else "LPS"
        how = f"name their columns {', '.join(f'{axis}_{meant.lower()}' for axis in 'xyz')}"
        if said_in := PointColumns.of(self._table).said_in:
            how = f"put {meant} in the column {said_in[0]}"
        return f"They were read as {read_as}, but seem to be {meant}. If so, {how}."


def is_on_nodule(crop: Crop) -> bool:
    """Tell whether something like a nodule lies at the centre of a CT crop. This loads torch."""
    from medssl.workflows.cases.outlining import measure_crops

    (measurement,) = measure_crops([crop])
    needed = MIN_PROBABILITY_IF_CONSPICUOUS if stands_out(crop) else MIN_PROBABILITY_OTHERWISE
    return measurement.nodule_probability >= needed


def _are_many(misses: NDArray) -> bool:
    return bool(misses.sum() >= max(MANY, MANY_SHARE * len(misses)))


def _lie(count: int) -> str:
    return f"{count} {'lies' if count == 1 else 'lie'}"

"""Sorts slices into series, also where an anonymiser has removed the series UID or given each slice its own."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from medssl.errors import MedsslError
from medssl.imaging.dicom.header import Slice
from medssl.imaging.dicom.series import MISSING_SLICE_GAP, SAME_PLACE_MM
from medssl.imaging.files import Entry, Files, OnRefusal

# Two slices always lie on a line and are evenly spaced, so they show nothing.
MIN_SLICES = 3
# Headers round positions, to a tenth of a millimetre at worst.
POSITION_TOLERANCE_MM = 0.15
NO_SERIES = "the file does not say which series it belongs to, and its folder's slices do not form one stack"

# Takes some slices of one series, and the UIDs that they had before they were joined into it.
OnSeries = Callable[[Sequence[Slice], Collection[str]], None]


@dataclass
class _Folder:
    """What is known so far of one folder's slices.

    Attributes:
        nameless: The slices with no series UID.
        alone: By their UID, the slices that are the only ones to have it.
        shared: The UIDs that several slices have.
    """

    nameless: list[Slice] = field(default_factory=list)
    alone: dict[str, Slice] = field(default_factory=dict)
    shared: set[str] = field(default_factory=set)


class SeriesSorter:
    """The sorter passes on slices that share a UID at once. A folder's rest become a series if they form one stack."""

    def __init__(self, files: Files, on_series: OnSeries, on_refusal: OnRefusal) -> None:
        self._files = files
        self._on_series = on_series
        self._on_refusal = on_refusal
        self._folders: dict[Entry, _Folder] = {}

    def add(self, frames: Sequence[Slice]) -> None:
        """Take one file's frames. Files must come as `Files.walk` gives them, never returning to a folder."""
        entry = frames[0].entry
        for left in [each for each in self._folders if not entry.is_under(each)]:
            self._sort_loose(self._folders.pop(left))
        folder = self._folders.setdefault(entry.parent, _Folder())
        uid = frames[0].layout.series_uid
        if not uid:
            folder.nameless += frames
        elif len(frames) == 1 and uid not in folder.alone and uid not in folder.shared:
            folder.alone[uid] = frames[0]
        else:
            folder.shared.add(uid)
            self._on_series([folder.alone.pop(uid), *frames] if uid in folder.alone else frames, ())

    def finish(self) -> None:
        """Sort the slices that still wait, once the last file has been added."""
        for folder in self._folders.values():
            self._sort_loose(folder)
        self._folders.clear()

    def _sort_loose(self, folder: _Folder) -> None:
        for group in _group_alike([*folder.nameless, *folder.alone.values()]):
            is_one_nameless_file = not group[0].layout.series_uid and len({each.entry for each in group}) == 1
            if is_one_nameless_file or _is_one_stack(group):
                self._join(group)
                continue
            for each in group:
                if each.layout.series_uid:
                    self._on_series([each], ())
                elif each.frame == 0:
                    self._on_refusal(each.entry, NO_SERIES)

    def _join(self, stack: Sequence[Slice]) -> None:
        """The new UID is a hash of the middle file, so that it is the same under any names and in any folder."""
        middle = sorted(stack, key=lambda each: each.position_mm)[len(stack) // 2].entry
        try:
            with self._files.open(middle) as file:
                content = hashlib.file_digest(file, "sha256")  # type: ignore[call-overload]
        except MedsslError as error:
            self._on_refusal(middle, str(error))
            return
        uid = f"2.25.{int.from_bytes(content.digest()[:16])}"
        layouts = {each.layout: replace(each.layout, series_uid=uid) for each in stack}
        former_uids = {each.layout.series_uid for each in stack} - {""}
        self._on_series([each._replace(layout=layouts[each.layout]) for each in stack], former_uids)


def _group_alike(slices: Sequence[Slice]) -> list[list[Slice]]:
    """Group the slices that could be one scan: of one patient and study, and reconstructed in the same way."""
    per_study = Counter(each.layout.study_uid for each in slices)
    groups = defaultdict(list)
    for each in slices:
        layout = each.layout
        # An anonymiser that makes up a series for each file may make up a study too.
        study_uid = layout.study_uid if per_study[layout.study_uid] > 1 else ""
        geometry = tuple(round(number, 3) for number in (*layout.axes, *layout.spacing_mm, layout.thickness_mm))
        groups[layout.patient_id, study_uid, layout.size, geometry, layout.metadata.get("kernel")].append(each)
    return list(groups.values())


def _is_one_stack(slices: Sequence[Slice]) -> bool:
    """Tell whether slices that are alike lie on one line, side by side at even steps. Some may be missing.

    A patient's single slices through different nodules do not, and so stay apart.
    """
    layout = slices[0].layout
    positions = np.array([each.position_mm for each in slices])
    depths = positions @ np.cross(layout.axes[:3], layout.axes[3:])
    gaps = np.diff(np.sort(depths))
    gaps = gaps[gaps >= SAME_PLACE_MM]
    if len(gaps) + 1 < MIN_SLICES:
        return False
    step = np.quantile(gaps, 0.5, method="lower")
    if layout.thickness_mm and step > MISSING_SLICE_GAP * layout.thickness_mm:
        return False
    n_steps = np.maximum(np.rint(gaps / step), 1)
    if (np.abs(gaps / n_steps - step) > POSITION_TOLERANCE_MM).any():
        return False
    lowest = positions[depths.argmin()]
    highest = positions[depths.argmax()]
    on_line = lowest + np.outer((depths - depths.min()) / np.ptp(depths), highest - lowest)
    return bool(np.abs(positions - on_line).max() <= POSITION_TOLERANCE_MM)

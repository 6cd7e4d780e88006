"""Lists to pick a case from. They show a reader's own answers and nobody else's, so second reads stay blind."""

from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

from medssl.imaging.crop import Crop
from medssl.imaging.grid import network_grids
from medssl.store import cases, log, queue
from medssl.store.project import Project
from medssl.workflows.crops import load_crops

STATUSES = tuple(queue.BROWSE_FILTERS)
LUNG_WINDOW_HU = (-1350, 150)
THUMBNAIL_SIDE = 96


@dataclass(frozen=True)
class Filter:
    """`kept` holds, for a kept column, the value or the range that is wanted."""

    status: str = STATUSES[0]
    search: str = ""
    kept: dict[str, str | tuple[float, float]] = field(default_factory=dict)


@dataclass(frozen=True)
class Card:
    case: int
    case_id: str
    thumbnail: NDArray
    own_answer: str | None


def count(project: Project, reader: str, wanted: Filter) -> int:
    matching = queue.browse_query(**vars(wanted)).order_by(None).subquery()
    with project.database.reading() as connection:
        return connection.scalar(sa.select(sa.func.count()).select_from(matching), {"reader": reader}) or 0


def cards(project: Project, reader: str, wanted: Filter, *, start: int, limit: int) -> list[Card]:
    with project.database.reading() as connection:
        rows = connection.execute(
            queue.browse_query(**vars(wanted)).offset(start).limit(limit), {"reader": reader}
        ).all()
        own = [log.standing_answers(connection, reader=reader, case=row.id) for row in rows]
    return [
        Card(row.id, row.case_id, _thumbnail(crop), answer[0].label if answer else None)
        for row, crop, answer in zip(rows, load_crops(project, rows), own, strict=True)
    ]


def kept_values(project: Project) -> dict[str, list]:
    """The sorted values of each kept column. One that has any text is all text."""
    found = defaultdict(set)
    with project.database.reading() as connection:
        for kept in cases.by_case_id(connection, "kept").values():
            for name, value in kept.items():
                found[name].add(value)
    return {
        name: sorted([each for each in values if isinstance(each, str)] or values) for name, values in found.items()
    }


def history(project: Project, reader: str) -> list[sa.Row]:
    """The reader's present answers, newest first."""
    with project.database.reading() as connection:
        return log.standing_answers(connection, reader=reader)


def _thumbnail(crop: Crop) -> NDArray:
    """The axial slice through the finding, at one scale for every case, as uint8 of shape (y, x, 3)."""
    through = int(np.clip(np.rint(crop.centre[2]), 0, len(crop.voxels) - 1))
    values = network_grids([Crop(crop.voxels[through][None], crop.affine, crop.centre)], 1, THUMBNAIL_SIDE)[0]
    grey = np.interp(values, LUNG_WINDOW_HU, (0, 255)) if crop.hounsfield else values
    return np.broadcast_to(grey, (3, THUMBNAIL_SIDE, THUMBNAIL_SIDE)).transpose(1, 2, 0).astype(np.uint8)

"""Rounds: the cases that each one drew, and what it froze."""

import json
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa
from numpy.typing import NDArray

from medssl.stats.design.rounds import Kind
from medssl.store.database.transactions import Clock, now
from medssl.store.folder.arrays import read_arrays, write_arrays
from medssl.store.project import Project
from medssl.store.schema import cases, events, queue, round_draws, rounds


@dataclass(frozen=True)
class Round:
    """An audit or a learning round. `last_case` and `last_event` mark where the project stood when it began."""

    id: int
    kind: Kind
    started_by: str
    started_at: datetime
    closed_at: datetime | None
    last_case: int
    last_event: int
    file: str

    @property
    def title(self) -> str:
        """Return its name on the screen."""
        return f"Audit {self.id}" if self.kind == "audit" else f"Learning round {self.id}"


@dataclass(frozen=True)
class FrozenPool:
    """The cases as a round found them. Row i is case i + 1.

    Attributes:
        frozen: Marks those that had no label, and so could be drawn.
        chances: Each one's probability of being drawn.
        predictions: By class, with a last column for "not a nodule" and "unreadable".
        members: For each of those classes, the project's classes that it holds.
    """

    frozen: NDArray
    chances: NDArray
    predictions: NDArray
    members: Sequence[Sequence[str]]


@dataclass(frozen=True)
class RoundProgress:
    """How far a round has come. A draw counts as skipped only while it has no label."""

    round: Round
    n_drawn: int
    n_answered: int
    n_skipped: int

    @property
    def is_complete(self) -> bool:
        """Return whether every draw has been answered or skipped."""
        return self.n_answered + self.n_skipped >= self.n_drawn


def create(
    connection: sa.Connection, project: Project, kind: Kind, frozen: FrozenPool, drawn: Sequence[int], last_event: int
) -> Round:
    """Record a new round, with its pool and the cases that it drew."""
    file = f"rounds/{secrets.token_hex(8)}.safetensors"
    arrays = {"frozen": frozen.frozen, "chances": frozen.chances, "predictions": frozen.predictions}
    write_arrays(project.folder, file, arrays, {"members": json.dumps(frozen.members)})
    values = {"kind": kind, "started_by": project.actor.name, "last_case": len(frozen.frozen), "file": file}
    insert = rounds.insert().values(**values, started_at=now(), last_event=last_event)
    made = Round(**connection.execute(insert.returning(rounds)).one()._asdict())
    draws = [{"round": made.id, "position": position, "case": case} for position, case in enumerate(drawn)]
    connection.execute(round_draws.insert(), draws)
    return made


def every(connection: sa.Connection) -> list[Round]:
    """Return the rounds, oldest first. Only the last can be open."""
    return [Round(**row._asdict()) for row in connection.execute(rounds.select().order_by(rounds.c.id))]


def draws(connection: sa.Connection, round_id: int) -> Sequence[int]:
    """Return the numbers of a round's cases, in the order of the draw."""
    query = sa.select(round_draws.c.case).where(round_draws.c.round == round_id).order_by(round_draws.c.position)
    return connection.scalars(query).all()


def read_frozen(project: Project, which: Round) -> FrozenPool:
    """Return the pool that a round drew from."""
    arrays, notes = read_arrays(project.folder, which.file)
    if "members" in notes:
        return FrozenPool(**arrays, members=json.loads(notes["members"]))
    # Format 3 did not name the classes. If they have changed since, this guess predicts badly but biases nothing.
    n_classes = arrays["predictions"].shape[1] - 1
    names = (*project.classes, *[""] * n_classes)[:n_classes]
    return FrozenPool(**arrays, members=[[name] for name in names])


def progress(connection: sa.Connection, which: Round) -> RoundProgress:
    """Count a round's draws, answers and skips."""
    skipped = sa.exists().where(
        events.c.case == queue.c.case, events.c.action == "skipped", events.c.id > which.last_event
    )
    query = sa.select(
        sa.func.count(), sa.func.count(queue.c.label), sa.func.count().filter(queue.c.state == "skipped", skipped)
    )
    own = query.join_from(round_draws, queue, round_draws.c.case == queue.c.case).where(round_draws.c.round == which.id)
    return RoundProgress(which, *connection.execute(own).one())


def open_round(connection: sa.Connection) -> RoundProgress | None:
    """Return the round that is open, if one is."""
    return _newest(connection, rounds.c.closed_at.is_(None))


def closed_after(connection: sa.Connection, moment: datetime) -> RoundProgress | None:
    """Return the last round to have closed since a moment by the database's clock."""
    return _newest(connection, rounds.c.closed_at > moment)


def _newest(connection: sa.Connection, condition: sa.ColumnElement[bool]) -> RoundProgress | None:
    row = connection.execute(rounds.select().where(condition).order_by(rounds.c.id.desc())).first()
    return progress(connection, Round(**row._asdict())) if row else None


def case_ids(connection: sa.Connection, round_id: int) -> Sequence[str]:
    """Return the ids of a round's draws that are still in the project, in the order of the draw."""
    query = sa.select(cases.c.case_id).join_from(round_draws, cases, round_draws.c.case == cases.c.id)
    query = query.where(round_draws.c.round == round_id, cases.c.withdrawn_at.is_(None))
    return connection.scalars(query.order_by(round_draws.c.position)).all()


def close(connection: sa.Connection, round_id: int) -> bool:
    """Close a round, and return whether it was open."""
    change = rounds.update().where(rounds.c.id == round_id, rounds.c.closed_at.is_(None))
    return bool(connection.execute(change.values(closed_at=Clock())).rowcount)

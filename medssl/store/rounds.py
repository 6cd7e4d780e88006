"""Rounds: the cases that each one drew, and what it froze."""

import json
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa
from numpy.typing import NDArray

from medssl.stats.design.rounds import Kind
from medssl.store.database.records import as_records
from medssl.store.database.transactions import Clock, now
from medssl.store.folder.arrays import read_arrays, write_arrays
from medssl.store.locking.locks import LOCKED
from medssl.store.outcomes import last_number as last_outcome
from medssl.store.project import Project
from medssl.store.schema import cases, events, outcomes, queue, round_draws, rounds

_TITLES = {"audit": "Audit", "learning": "Learning round", "follow-up": "Follow-up audit"}
# A follow-up audit is answered by outcomes, and the other kinds by readers. One of each can be open.
IS_FOLLOW_UP = rounds.c.kind == "follow-up"
_NOT_LOCKED = round_draws.c.case.not_in(LOCKED)
_LOGGED = sa.select(outcomes.c.outcome).where(outcomes.c.case == queue.c.case)
_OUTCOME = _LOGGED.order_by(outcomes.c.number.desc()).limit(1).scalar_subquery()


@dataclass(frozen=True)
class Round:
    """An audit, a learning round or a follow-up audit. The last numbers mark where the project stood when it began."""

    id: int
    kind: Kind
    started_by: str
    started_at: datetime
    closed_at: datetime | None
    last_case: int
    last_event: int
    last_outcome: int
    file: str

    @property
    def title(self) -> str:
        """Return its name on the screen."""
        return f"{_TITLES[self.kind]} {self.id}"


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
    insert = rounds.insert().values(
        **values, started_at=now(), last_event=last_event, last_outcome=last_outcome(connection)
    )
    made = Round(**connection.execute(insert.returning(rounds)).one()._asdict())
    draws = [{"round": made.id, "position": position, "case": case} for position, case in enumerate(drawn)]
    connection.execute(round_draws.insert(), draws)
    return made


def every(connection: sa.Connection) -> list[Round]:
    """Return the rounds for readers, oldest first. Only the last can be open."""
    return as_records(Round, connection.execute(rounds.select().where(~IS_FOLLOW_UP).order_by(rounds.c.id)))


def follow_ups(connection: sa.Connection) -> list[Round]:
    """Return the follow-up audits, oldest first. Only the last can be open."""
    return as_records(Round, connection.execute(rounds.select().where(IS_FOLLOW_UP).order_by(rounds.c.id)))


def drawn_for_follow_up(connection: sa.Connection) -> set[int]:
    """Return the numbers of the cases that any follow-up audit drew. None had an outcome when it was drawn."""
    return set(connection.scalars(sa.select(round_draws.c.case).join(rounds).where(IS_FOLLOW_UP)))


def draws(connection: sa.Connection, round_id: int) -> Sequence[int]:
    """Return the numbers of a round's cases, in the order of the draw, without any that were locked since."""
    query = sa.select(round_draws.c.case).where(round_draws.c.round == round_id, _NOT_LOCKED)
    return connection.scalars(query.order_by(round_draws.c.position)).all()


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
    if which.kind == "follow-up":
        query = sa.select(sa.func.count(), sa.func.count(_OUTCOME), sa.literal(0))
    own = query.join_from(round_draws, queue, round_draws.c.case == queue.c.case).where(round_draws.c.round == which.id)
    return RoundProgress(which, *connection.execute(own.where(_NOT_LOCKED)).one())


def open_round(connection: sa.Connection) -> RoundProgress | None:
    """Return the round for readers that is open, if one is."""
    return _newest(connection, rounds.c.closed_at.is_(None) & ~IS_FOLLOW_UP)


def open_follow_up(connection: sa.Connection) -> RoundProgress | None:
    """Return the follow-up audit that is open, if one is."""
    return _newest(connection, rounds.c.closed_at.is_(None) & IS_FOLLOW_UP)


def closed_after(connection: sa.Connection, moment: datetime, *, follow_up: bool) -> RoundProgress | None:
    """Return the last follow-up audit, or the last other round, to have closed since a moment by the database."""
    return _newest(connection, (rounds.c.closed_at > moment) & (IS_FOLLOW_UP if follow_up else ~IS_FOLLOW_UP))


def _newest(connection: sa.Connection, condition: sa.ColumnElement[bool]) -> RoundProgress | None:
    row = connection.execute(rounds.select().where(condition).order_by(rounds.c.id.desc())).first()
    return progress(connection, Round(**row._asdict())) if row else None


def case_ids(connection: sa.Connection, which: Round) -> Sequence[str]:
    """Return the ids of a round's draws that are still in the project, in the order of the draw.

    A follow-up audit lists only those that have no outcome yet.
    """
    query = sa.select(cases.c.case_id).join_from(round_draws, cases, round_draws.c.case == cases.c.id)
    query = query.where(round_draws.c.round == which.id, cases.c.withdrawn_at.is_(None), _NOT_LOCKED)
    if which.kind == "follow-up":
        query = query.join(queue, queue.c.case == cases.c.id).where(_OUTCOME.is_(None))
    return connection.scalars(query.order_by(round_draws.c.position)).all()


def close(connection: sa.Connection, round_id: int) -> bool:
    """Close a round, and return whether it was open."""
    change = rounds.update().where(rounds.c.id == round_id, rounds.c.closed_at.is_(None))
    return bool(connection.execute(change.values(closed_at=Clock())).rowcount)

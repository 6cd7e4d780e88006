"""Simulated reading: the queue, free labelling, later imports and rounds, on any pool of out-of-fold logits."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from medssl.stats.design import rounds
from medssl.stats.design.history import History
from medssl.stats.design.samples import Design, Sample
from medssl.stats.findings import Findings, weigh_evidence
from medssl.stats.pool import UNLABELLED, Pool
from medssl.stats.selection.covariates import Covariates
from support.simulation.worlds import World, simulate


@dataclass
class Reading:
    """A project's history as it unfolds. Simulated readers always answer with the truth."""

    logits: NDArray
    truth: NDArray
    patients: NDArray
    covariates: Covariates
    rng: np.random.Generator
    has_extra_class: bool = False
    samples: list[Sample] = field(default_factory=list)
    clock: float = 0

    def __post_init__(self) -> None:
        n = len(self.truth)
        never = [np.full(n, np.inf) for _ in range(3)]
        self.history = History(np.zeros(n), self.rng.random(n), never[0], never[1], never[2], *np.zeros((2, n), bool))

    @property
    def open(self) -> NDArray:
        """The cases that have been imported and have no label."""
        return np.asarray(np.isinf(self.history.labelled_at) & np.isfinite(self.history.imported_at))

    @property
    def pool(self) -> Pool:
        """Return the pool as it is labelled now."""
        labels = np.where(self.open, UNLABELLED, self.truth)
        return replace(Pool.of(labels, self.patients, self.logits.shape[1]), has_extra_class=self.has_extra_class)

    @property
    def design(self) -> Design:
        """Return what the log knows of how the labels came about."""
        return self.history.design(self.samples)

    def tick(self) -> float:
        """Advance the clock, and return it."""
        self.clock += 1
        return self.clock

    def import_labels(self, chances: NDArray) -> None:
        """Label each open case with its own chance."""
        self.history.labelled_at[self.open & (self.rng.random(len(self.truth)) < chances)] = self.tick()

    def read_queue(self, n_shown: int, answer_chances: NDArray | float = 1.0) -> None:
        """Show the next cases of the queue, and answer each with its chance."""
        waiting = np.flatnonzero(self.open & np.isinf(self.history.decided_at))
        shown = waiting[np.argsort(self.history.places[waiting])[:n_shown]]
        self.history.queued_at[shown] = self.history.decided_at[shown] = self.tick()
        answered = self.rng.random(len(self.truth)) < answer_chances
        self.history.labelled_at[shown[answered[shown]]] = self.tick()

    def start_round(self, kind: rounds.Kind, n_reads: int, findings: Findings) -> NDArray:
        """Draw a round, and return its cases in order."""
        predictions = findings.if_unlabelled()
        chances = rounds.draw_chances(kind, predictions, self.open, n_reads)
        order = rounds.draw(chances, predictions, self.open, self.rng)
        drawn = np.isin(np.arange(len(chances)), order)
        self.samples.append(Sample(np.isfinite(self.history.imported_at), self.open, chances, drawn, predictions))
        return order

    def answer(self, draws: NDArray) -> None:
        """Label those of a round's cases that are still open."""
        draws = draws[self.open[draws]]
        self.history.labelled_at[draws] = self.tick()
        self.history.from_round[draws] = True

    def findings(self) -> Findings:
        """Return what a run would find now."""
        return weigh_evidence(self.logits, self.pool, self.covariates, design=self.design)

    def shares(self) -> NDArray:
        """Return the true prevalences of the real classes."""
        return self.pool.among_real(np.bincount(self.truth, minlength=self.logits.shape[1]))


def unread(world: World, rng: np.random.Generator) -> Reading:
    """Return a simulated pool with no labels."""
    sample = simulate(world, rng)
    return Reading(sample.logits, sample.truth, sample.patients, Covariates.of(sample.features), rng)


def audited(world: World, rng: np.random.Generator, *, meanwhile: bool = False, n_rounds: int = 1) -> Reading:
    """Rounds of 100 after labelling by `world`. With `meanwhile`, as much free labelling again falls in each."""
    sample = simulate(world, rng)
    reading = Reading(sample.logits, sample.truth, sample.patients, Covariates.of(sample.features), rng)
    reading.import_labels(sample.y != UNLABELLED)
    for _ in range(n_rounds):
        order = reading.start_round("audit", 100, reading.findings())
        reading.answer(order[:50])
        reading.import_labels(meanwhile * np.array(world.phi)[sample.truth])
        reading.answer(order[50:])
    return reading


def queued(
    rng: np.random.Generator, n_shown: int, answers: tuple[float, ...] = (1, 1), *, after_import: int | None = None
) -> Reading:
    """The random queue. With `after_import`, that many are read after a second import with far more malignancy."""
    has_junk = len(answers) == 3
    reading = unread(World(shares=(0.55, 0.25, 0.2), phi=(1, 1, 1)) if has_junk else World(), rng)
    reading.has_extra_class = has_junk
    chances = np.array(answers)[reading.truth]
    later = (rng.random(len(chances)) < np.where(reading.truth == 1, 0.7, 0.25)) & (after_import is not None)
    reading.history.imported_at[later] = np.inf
    reading.read_queue(n_shown, chances)
    reading.history.imported_at[later] = reading.tick()
    reading.read_queue(after_import or 0, chances)
    return reading


def imported_then_queued(rng: np.random.Generator) -> Reading:
    """Return a pool with a few labels that favour malignancy, and then 100 from the queue."""
    reading = unread(World(), rng)
    reading.import_labels(np.array([0.03, 0.15])[reading.truth])
    reading.read_queue(100)
    return reading


Story = Callable[[np.random.Generator], Reading]
UNBIASED: dict[str, Story] = {
    "60 from the queue": lambda rng: queued(rng, 60),
    "a second import, unread": lambda rng: queued(rng, 150, after_import=0),
    "a second import, 30 read": lambda rng: queued(rng, 150, after_import=30),
    "a fifth is junk": lambda rng: queued(rng, 150, (1, 1, 1)),
    "random skips, a second import": lambda rng: queued(rng, 250, (0.6, 0.6), after_import=40),
    "a few random skips": lambda rng: queued(rng, 150, (0.96, 0.96)),
}
BIASED: dict[str, Story] = {
    "skips by class": lambda rng: queued(rng, 400, (0.3, 0.9)),
    "imported labels, then the queue": imported_then_queued,
    "an audit": lambda rng: audited(World(), rng),
    "an audit, 5% prevalence": lambda rng: audited(World(shares=(0.95, 0.05)), rng),
    "an audit, selection on appearance": lambda rng: audited(World(appearance=0.5), rng),
    "two audits amid free labelling": lambda rng: audited(World(phi=(0.03, 0.15)), rng, meanwhile=True, n_rounds=2),
}

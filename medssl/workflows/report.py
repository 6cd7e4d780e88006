"""What a run reports. `medssl report --json` prints this, and the dashboards draw it."""

from datetime import datetime
from typing import Any

from pydantic import BaseModel

from medssl.stats.mechanism import Basis
from medssl.stats.quality import ReliabilityBin


class Figure(BaseModel):
    """An estimate and its 95% interval."""

    estimate: float
    low: float
    high: float


ByClass = dict[str, Figure]


class Answer(BaseModel):
    """One estimator's figures. `phi_ratio[a][b]` is φ_a / φ_b."""

    prevalence: ByClass
    phi: ByClass
    phi_ratio: dict[str, ByClass]


class Judged(BaseModel):
    """Out-of-fold quality, weighted to the pool."""

    figures: dict[str, Figure]
    reliability: dict[str, list[ReliabilityBin]]


class Truth(BaseModel):
    """Of a synthetic project. `phi` is the fraction of each class that was labelled."""

    prevalence: dict[str, float]
    phi: dict[str, float]


class Report(Answer):
    """The leading estimator's figures at the top level, and everything else that the run found.

    `n_labelled` and every share of a class leave out the cases that are not a nodule or are unreadable.
    `excluded_share` is their share of all cases, where there were enough of them to model.
    """

    classes: list[str]
    n_cases: int
    n_labelled: int
    n_excluded: int
    excluded_share: Figure | None
    n_patients: int
    labelled: dict[str, int]
    labelled_share: ByClass
    informative_p: float | None
    self_masked_p: float | None
    basis: Basis
    converged: bool
    leader: str
    conflicts: list[str]
    estimates: dict[str, Answer]
    quality: dict[str, Judged]
    truth: Truth | None

    run: int
    provisional: bool
    stage: str
    training_phi: dict[str, float]
    settings: dict[str, Any]
    versions: dict[str, str]
    device: str
    seconds: float
    finished_at: datetime
    labels_since: int = 0
    cases_since: int = 0

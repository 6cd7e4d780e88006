"""The networks' logits, joined with those of a regression on the columns and of one on the embeddings.

The networks never see the columns. So any network will do, and its training step is the same with and without them.
"""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from itertools import product

import numpy as np
from numpy.typing import NDArray

from medssl.learning.folds import N_FOLDS
from medssl.learning.tabular.encoding import ColumnCode, ColumnEncoder, EmbeddingEncoder
from medssl.learning.tabular.inputs import SideInputs
from medssl.learning.tabular.regression import FoldRegressions, weigh
from medssl.stats.pool import Pool
from medssl.stats.selection.covariates import Covariates

Encoder = ColumnEncoder | EmbeddingEncoder
MAX_ADDED_COVARIATES = 16
# A saved model has this note, and arrays whose names begin with it.
FUSION = "fusion"


@dataclass(frozen=True)
class Shares:
    """How much each input moves the logits among the pool's cases. Together they make 1."""

    image: float
    columns: dict[str, float]
    embeddings: float | None


@dataclass(frozen=True)
class Fusion:
    """What each fold makes of a case's image logits and side inputs.

    Attributes:
        coefficients: For each encoder, shape (n_folds, n_numbers, n_classes).
        weights: Of the image and of each encoder, shape (n_folds, n_patterns, 1 + n_encoders). A pattern says
            which encoders have nothing to go on. Its number has a bit for each.
        intercepts: Shape (n_folds, n_patterns, n_classes).
    """

    encoders: Sequence[Encoder]
    coefficients: Sequence[NDArray]
    weights: NDArray
    intercepts: NDArray

    def by_fold(self, image_logits: NDArray, inputs: SideInputs) -> NDArray:
        """Return every fold's logits, shape (n_folds, n_cases, n_classes).

        Args:
            image_logits: Of that shape too, or else the same for every fold.
        """
        absent = [encoder.gaps(inputs).all(axis=1) for encoder in self.encoders]
        patterns = np.ravel_multi_index(absent, (2,) * len(absent))
        weights = self.weights[:, patterns]
        logits = weights[..., :1] * image_logits + self.intercepts[:, patterns]
        for place, (encoder, coefficients) in enumerate(zip(self.encoders, self.coefficients, strict=True), 1):
            logits += weights[..., place, None] * (encoder.encode(inputs) @ coefficients)
        return np.asarray(logits)

    def logits(self, image_logits: NDArray, inputs: SideInputs) -> NDArray:
        """Return the logits of new cases, which are the mean of the folds'."""
        return np.asarray(self.by_fold(image_logits, inputs).mean(axis=0), np.float32)

    def on_scale_of(self, image_logits: NDArray, inputs: SideInputs) -> "Fusion":
        """Give each fold's logits the mean and the spread that the image's have in the pool.

        Otherwise the chance in each fold's own calibration would spoil the ranking of cases across the folds.
        """
        logits = self.by_fold(image_logits, inputs)
        factors = np.array([_spread(image_logits) / max(_spread(each), 1e-12) for each in logits])[:, None, None]
        intercepts = factors * (self.intercepts - logits.mean(axis=1, keepdims=True)) + image_logits.mean(axis=0)
        return replace(self, weights=factors * self.weights, intercepts=intercepts)

    def is_incomplete(self, inputs: SideInputs) -> NDArray:
        """Mark the cases that lack something which the pool's cases nearly always had."""
        return np.asarray(np.hstack([encoder.gaps(inputs) for encoder in self.encoders]).any(axis=1))

    @property
    def codes(self) -> Sequence[ColumnCode]:
        """Return the code of each column that the model reads."""
        return _codes(self.encoders)

    @property
    def reads_embeddings(self) -> bool:
        """Say whether the model reads embeddings."""
        return isinstance(self.encoders[-1], EmbeddingEncoder)

    def shares(self, image_logits: NDArray, inputs: SideInputs) -> Shares:
        """Return each input's share of the summed standard deviations of the logits' terms."""
        weights = self.weights[:, 0].T
        terms = [weights[0].mean() * image_logits]
        for encoder, weight, coefficients in zip(self.encoders, weights[1:], self.coefficients, strict=True):
            widths = [len(code.means) for code in self.codes] if isinstance(encoder, ColumnEncoder) else []
            cuts = np.cumsum(widths[:-1], dtype=int)
            mean = (weight[:, None, None] * coefficients).mean(axis=0)
            terms += map(np.matmul, np.split(encoder.encode(inputs), cuts, axis=1), np.split(mean, cuts))
        spreads = np.array([_spread(term) for term in terms])
        image, *rest = (spreads / max(spreads.sum(), 1e-12)).tolist()
        columns = dict(zip((code.name for code in self.codes), rest, strict=False))
        return Shares(image, columns, rest[-1] if self.reads_embeddings else None)

    def to_arrays(self) -> tuple[dict[str, NDArray], dict[str, str]]:
        """Return the arrays and the note from which `from_arrays` rebuilds it."""
        arrays = {"weights": self.weights, "intercepts": self.intercepts}
        arrays |= {f"coefficients.{place}": each for place, each in enumerate(self.coefficients)}
        if isinstance(last := self.encoders[-1], EmbeddingEncoder):
            arrays |= asdict(last)
        note = json.dumps([asdict(code) for code in self.codes])
        return {f"{FUSION}.{name}": array for name, array in arrays.items()}, {FUSION: note}

    @classmethod
    def from_arrays(cls, saved: dict[str, NDArray], notes: dict[str, str]) -> "Fusion | None":
        """Take its arrays out of a saved model's, and rebuild it. A model of the images alone has none."""
        if FUSION not in notes:
            return None
        arrays = {name.partition(".")[2]: saved.pop(name) for name in list(saved) if name.startswith(f"{FUSION}.")}
        codes = [ColumnCode(**code) for code in json.loads(notes[FUSION])]
        encoders: list[Encoder] = [ColumnEncoder(codes)] if codes else []
        if "projection" in arrays:
            encoders.append(EmbeddingEncoder(arrays["means"], arrays["projection"]))
        coefficients = [arrays[f"coefficients.{place}"] for place in range(len(encoders))]
        return cls(encoders, coefficients, arrays["weights"], arrays["intercepts"])


class FusionTrainer:
    """Holds a pool's regressions, which are fitted once and then joined with each stage's logits.

    They see only the labelled cases. Selection by class moves just their intercepts, which calibration puts right.
    """

    def __init__(self, inputs: SideInputs, pool: Pool, folds: NDArray) -> None:
        self.inputs = inputs
        self.pool = pool
        self.folds = folds
        self.encoders: list[Encoder] = [ColumnEncoder.of(inputs)] if inputs.columns else []
        if inputs.embeddings is not None:
            self.encoders.append(EmbeddingEncoder.of(inputs.embeddings))
        seen = pool.labelled
        self.regressions = [
            FoldRegressions.fit(encoder.encode(inputs.take(seen)), pool.one_hot[seen], folds[seen], N_FOLDS)
            for encoder in self.encoders
        ]

    def fuse(self, image_logits: NDArray) -> tuple[Fusion, NDArray]:
        """Return the fusion with these out-of-fold logits, and each case's logits from its own fold."""
        seen = self.pool.labelled
        patterns = np.array([(True, *used) for used in product((True, False), repeat=len(self.encoders))])
        weights = np.zeros((N_FOLDS, *patterns.shape))
        intercepts = np.zeros((N_FOLDS, len(patterns), self.pool.n_classes))
        for fold in range(N_FOLDS):
            others = self.folds[seen] != fold
            opinions = np.stack([image_logits[seen], *(each.inner[fold] for each in self.regressions)])[:, others]
            one_hot = self.pool.one_hot[seen][others]
            for number, used in enumerate(patterns):
                weights[fold, number, used], intercepts[fold, number] = weigh(opinions[used], one_hot)
        fusion = Fusion(self.encoders, [each.coefficients for each in self.regressions], weights, intercepts)
        fusion = fusion.on_scale_of(image_logits, self.inputs)
        logits = fusion.by_fold(image_logits, self.inputs)[self.folds, np.arange(self.pool.n_cases)]
        return fusion, logits.astype(np.float32)

    def logits_of_embeddings(self) -> NDArray:
        """Return every case's out-of-fold logits from its embedding alone. Without embeddings, the rows are empty."""
        if self.inputs.embeddings is None:
            return np.zeros((self.pool.n_cases, 0))
        by_fold = self.encoders[-1].encode(self.inputs) @ self.regressions[-1].coefficients
        return np.asarray(by_fold[self.folds, np.arange(self.pool.n_cases)])

    def among(self, metadata: Covariates) -> Covariates:
        """Return the covariates of selection, with each of the model's columns that they do not have yet."""
        known = {each.column for each in metadata.members}
        codes = [code for code in _codes(self.encoders) if code.name not in known]
        added = [each for code in codes for each in code.covariates(self.inputs.values(code.name))]
        added.sort(key=lambda each: each.is_indicator)
        return replace(metadata, members=[*metadata.members, *added[:MAX_ADDED_COVARIATES]])


def _spread(logits: NDArray) -> float:
    return float((logits - logits.mean(axis=1, keepdims=True)).std(axis=0).mean())


def _codes(encoders: Sequence[Encoder]) -> list[ColumnCode]:
    return [code for each in encoders if isinstance(each, ColumnEncoder) for code in each.codes]

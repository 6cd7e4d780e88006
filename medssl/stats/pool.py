"""A pool of cases as the statistics see it: who is labelled with what, and whose case it is."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy
from numpy.typing import ArrayLike, NDArray

from medssl.errors import MedsslError

UNLABELLED = -1
MIN_LABELS_PER_CLASS = 5


@dataclass(frozen=True)
class Pool:
    """Labels and patients, each of shape (n_cases,) and numbered from zero.

    Attributes:
        has_extra_class: The last class holds the cases that are no finding at all. It is modelled like the
            others, but shares are reported among the rest, the real classes.
        n_set_aside: Such cases that were too few to model, and so are left out of the pool.
    """

    labels: NDArray
    patients: NDArray
    n_classes: int
    has_extra_class: bool = False
    n_set_aside: int = 0

    @classmethod
    def of(cls, y: ArrayLike, groups: ArrayLike | None, n_classes: int) -> "Pool":
        """Check a caller's labels and number their groups. Without groups, each case is its own patient."""
        labels = np.asarray(y)
        if labels.ndim != 1 or not np.isin(labels, np.arange(UNLABELLED, n_classes)).all():
            raise MedsslError(
                f"y must hold one class per case, from 0 to {n_classes - 1}, or -1 where it is unlabelled."
            )
        patients = np.arange(len(labels)) if groups is None else np.asarray(groups)
        if patients.shape != labels.shape:
            raise MedsslError(f"groups has shape {patients.shape}, but y has {len(labels)} cases.")
        if patients.dtype.kind not in "iu" and any(map(is_missing, patients.tolist())):
            raise MedsslError("groups has an empty value. Give a case with no patient a group of its own.")
        return cls(
            labels.astype(np.int64),
            np.unique(patients.astype(str) if patients.dtype == object else patients, return_inverse=True)[1],
            n_classes,
        )

    @property
    def n_cases(self) -> int:
        return len(self.labels)

    @property
    def n_unlabelled(self) -> int:
        return self.n_cases - int(self.counts.sum())

    @cached_property
    def labelled(self) -> NDArray:
        """The indicator r."""
        return np.asarray(self.labels != UNLABELLED)

    @cached_property
    def one_hot(self) -> NDArray:
        """Shape (n_cases, n_classes); the row of an unlabelled case is zero."""
        return np.asarray(self.labels[:, None] == np.arange(self.n_classes), dtype=float)

    @cached_property
    def counts(self) -> NDArray:
        """Labelled cases per class."""
        return np.bincount(self.labels[self.labelled], minlength=self.n_classes)

    @property
    def n_real_classes(self) -> int:
        return self.n_classes - self.has_extra_class

    @property
    def maybe_real(self) -> NDArray:
        """Marks every case but those labelled as the extra class."""
        return np.asarray(self.labels < self.n_real_classes)

    def real(self) -> "Pool":
        """The pool of the cases that may be real, in the real classes."""
        return Pool(self.labels[self.maybe_real], self.patients[self.maybe_real], self.n_real_classes)

    def among_real(self, amounts: NDArray) -> NDArray:
        """Counts, shares or probabilities (last axis: classes) as fractions of the real classes' total."""
        return among_real(amounts, self.n_real_classes)

    def with_equal_images_joined(self, images: NDArray) -> "Pool":
        """Return the pool in which patients who share an image are one patient.

        Otherwise a network would be scored on copies of what it learnt, and each copy would count as evidence.

        >>> Pool.of([0, 1, 0, 1], [0, 1, 2, 2], 2).with_equal_images_joined(np.array([[7], [8], [7], [9]])).patients
        array([0, 1, 0, 0])
        """
        digests = [hashlib.sha1(image, usedforsecurity=False).digest() for image in np.ascontiguousarray(images)]
        copies = np.unique(digests, return_inverse=True)[1]
        n_nodes = 2 * self.n_cases
        links = scipy.sparse.csr_array((np.ones(self.n_cases), (self.patients, self.n_cases + copies)), (n_nodes,) * 2)
        groups = scipy.sparse.csgraph.connected_components(links, directed=False)[1]
        return replace(self, patients=np.unique(groups[self.patients], return_inverse=True)[1])

    def filled_with(self, probabilities: NDArray) -> NDArray:
        """`one_hot`, with `probabilities` for the unlabelled cases."""
        return np.where(self.labelled[:, None], self.one_hot, probabilities)

    def by_patient(self, values: NDArray) -> NDArray:
        """Sum the rows of `values` within each patient."""
        return sum_by(self.patients, values)

    def require_labels(self, classes: Sequence[object]) -> None:
        """Refuse a pool in which some class has too few labels to be learnt."""
        found = [
            f"No case is labelled '{name}' yet."
            if count == 0
            else f"Only {count} {'case is' if count == 1 else 'cases are'} labelled '{name}'."
            for name, count in zip(classes, self.counts, strict=True)
            if count < MIN_LABELS_PER_CLASS
        ]
        if found:
            raise MedsslError(f"{' '.join(found)} Label at least {MIN_LABELS_PER_CLASS} of each class, then retrain.")


def among_real(amounts: NDArray, n_real_classes: int) -> NDArray:
    """Return counts or probabilities (last axis: classes) as fractions of the real classes' total.

    >>> among_real(np.array([1, 3, 6]), 2).tolist()
    [0.25, 0.75]
    """
    real = amounts[..., :n_real_classes] + 1e-300
    return real / real.sum(axis=-1, keepdims=True)


def is_missing(value: object) -> bool:
    """None, NaN, pandas's NA and empty text."""
    return str(value) in ("None", "nan", "<NA>", "")


def sum_by(groups: NDArray, values: NDArray) -> NDArray:
    """Sum the rows of `values` that share a group number.

    >>> sum_by(np.array([0, 1, 0]), np.array([1.0, 2.0, 4.0])).tolist()
    [5.0, 2.0]
    """
    members = scipy.sparse.csr_array((np.ones(len(groups)), (groups, np.arange(len(groups)))))
    return np.asarray(members @ values)


def design_effect(scores: NDArray, patients: NDArray) -> NDArray:
    """For each column, the variance of its sum with and without clustering by patient, as a ratio."""
    if not len(scores):
        return np.ones(scores.shape[1])
    return np.asarray(np.maximum((sum_by(patients, scores) ** 2).sum(axis=0) / ((scores**2).sum(axis=0) + 1e-12), 1))


def moment_propensity(counts: NDArray, shares: NDArray, *, n_cases: int) -> NDArray:
    """Chance that a case of each class is labelled, given the classes' shares of the pool.

    Args:
        counts: Labelled cases per class, shape (n_classes,).
        shares: Class shares among all cases, shape (n_classes,).

    >>> moment_propensity(np.array([8, 10]), np.array([0.8, 0.2]), n_cases=100).tolist()
    [0.1, 0.5]
    """
    return np.asarray(np.minimum(counts / (n_cases * shares), 1.0))

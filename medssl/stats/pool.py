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
    """The labels and patients of some cases, each of shape (n_cases,) and numbered from zero.

    Attributes:
        has_extra_class: The last class holds the cases that are no finding at all. It is modelled like the
            others, but prevalences are reported among the rest, the real classes.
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
        names = patients.astype(str) if patients.dtype == object else patients
        return cls(labels.astype(np.int64), np.unique(names, return_inverse=True)[1], n_classes)

    @property
    def n_cases(self) -> int:
        """Return n, the number of cases."""
        return len(self.labels)

    @property
    def n_unlabelled(self) -> int:
        """Return the number of cases that have no label."""
        return self.n_cases - int(self.counts.sum())

    @cached_property
    def labelled(self) -> NDArray:
        """Mark the labelled cases. This is the indicator r."""
        return self.labels != UNLABELLED

    @cached_property
    def one_hot(self) -> NDArray:
        """Return the labels one-hot, shape (n_cases, n_classes). The row of an unlabelled case is zero."""
        return (self.labels[:, None] == np.arange(self.n_classes)).astype(float)

    @cached_property
    def counts(self) -> NDArray:
        """Return the number of labelled cases of each class."""
        return np.bincount(self.labels[self.labelled], minlength=self.n_classes)

    @property
    def n_real_classes(self) -> int:
        """Return the number of classes, the extra one aside."""
        return self.n_classes - self.has_extra_class

    @property
    def maybe_real(self) -> NDArray:
        """Mark every case but those labelled as the extra class."""
        return self.labels < self.n_real_classes

    def take(self, rows: NDArray) -> "Pool":
        """Return the pool of those rows alone."""
        return replace(self, labels=self.labels[rows], patients=self.patients[rows])

    def real(self) -> "Pool":
        """Return the pool of the cases that may be real, in the real classes."""
        return Pool(self.labels[self.maybe_real], self.patients[self.maybe_real], self.n_real_classes)

    def among_real(self, amounts: NDArray) -> NDArray:
        """Return counts or probabilities (last axis: classes) as fractions of the real classes' total."""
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
        """Return `one_hot`, with `probabilities` for the unlabelled cases."""
        return np.where(self.labelled[:, None], self.one_hot, probabilities)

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
    """Say whether the value is None, NaN, pandas's NA or empty text."""
    return str(value) in ("None", "nan", "<NA>", "")


def sum_by(groups: NDArray, values: NDArray) -> NDArray:
    """Sum the rows of `values` that share a group number.

    >>> sum_by(np.array([0, 1, 0]), np.array([1.0, 2.0, 4.0])).tolist()
    [5.0, 2.0]
    """
    members = scipy.sparse.csr_array((np.ones(len(groups)), (groups, np.arange(len(groups)))))
    return members @ values


def design_effect(scores: NDArray, patients: NDArray) -> NDArray:
    """Return, for each column, how many times clustering by patient raises the variance of its sum."""
    if not len(scores):
        return np.ones(scores.shape[1])
    return np.maximum((sum_by(patients, scores) ** 2).sum(axis=0) / ((scores**2).sum(axis=0) + 1e-12), 1)


def moment_propensity(counts: NDArray, prevalence: NDArray, *, n_cases: int) -> NDArray:
    """Return φ_k = n_k / (n p(k)), the moment formula of Sportisse et al. (ICML 2023).

    Args:
        counts: Labelled cases per class, shape (n_classes,).
        prevalence: Of each class among all cases, shape (n_classes,).

    >>> moment_propensity(np.array([8, 10]), np.array([0.8, 0.2]), n_cases=100).tolist()
    [0.1, 0.5]
    """
    return np.minimum(counts / (n_cases * prevalence), 1.0)


def follows_labelling(is_recorded: NDArray, labelled: NDArray) -> bool:
    """Return whether a value, such as a biopsy's date, is under a tenth as often recorded without a label as with one.

    Such a value came after the choice of what to label, so nobody chose by it.

    >>> labelled = np.array([True, True, False, False])
    >>> follows_labelling(labelled, labelled), follows_labelling(np.array([True, True, True, False]), labelled)
    (True, False)
    """
    return not labelled.all() and bool(is_recorded[~labelled].mean() < is_recorded[labelled].mean() / 10)

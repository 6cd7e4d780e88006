"""A simulated reader of real nodules who avoids only the indeterminate ones."""

import numpy as np

from medssl import MNARClassifier
from medssl.stats.mechanism import Mechanism
from medssl.stats.pool import UNLABELLED
from medssl.workflows.benchmark.datasets import Dataset

CLASSES = ["benign", "indeterminate", "malignant"]
PHI = np.array([0.4, 0.08, 0.4])


def read_and_fit(data: Dataset, seed: int) -> Mechanism:
    """Label the nodules as that reader would, and return the mechanism that a default run finds."""
    truth = np.searchsorted(CLASSES, data.labels)
    labelled = np.random.default_rng(seed).random(len(truth)) < PHI[truth]
    return MNARClassifier().fit(data.images, np.where(labelled, truth, UNLABELLED), data.patients).mechanism_

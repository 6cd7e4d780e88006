"""A run as a scikit-learn estimator."""

import secrets
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted
from torch.nn.functional import interpolate

from medssl.errors import MedsslError
from medssl.learning.crossfit import cross_fit
from medssl.learning.settings import RunSettings
from medssl.learning.tabular.inputs import SideInputs, checked_embeddings, columns_of, is_text
from medssl.stats.pool import UNLABELLED, Pool, is_missing
from medssl.stats.rates.population import Rates

# Images with values below this hold air or lung, so they are taken to be in Hounsfield units.
LUNG_BELOW_HU = -200
MAX_SIDE = 96


class MNARClassifier(ClassifierMixin, BaseEstimator):
    """Learns from images whose labels are missing not at random, and predicts for the whole pool.

    The parameters are those of `medssl train`, apart from these.

    Args:
        rates: Population rates by class, each a number or a (low, high) range; or numbers in class order.
        hounsfield: Whether the images are CT. By default they are if they have one channel and reach below -200.
        random_state: The seed, or None for a new one at each fit.

    Attributes:
        phi_, prevalence_: Shape (n_classes,); `phi_interval_` and `prevalence_interval_` are (n_classes, 2).
        oof_proba_: Each training case's probabilities, from networks that never saw its group.
        extrapolated_: Marks the training cases of a kind that almost nobody labelled.
        mechanism_: What the data alone say, as `estimate_mechanism` returns it, with both tests.
        conflicts_: The estimators, such as `rates`, that the data contradict.
        shares_: How much the image, each covariate and the embeddings move the logits. None with images alone.
    """

    def __init__(
        self,
        method: str = "debiased",
        phi: str = "auto",
        *,
        rates: Mapping[Any, float | tuple[float, float]] | Sequence[float] | None = None,
        all_labelled: Sequence[Any] = (),
        unsupervised: str = "fixmatch",
        threshold_power: float = 0.0,
        phi_prior: tuple[float, float] = (1.0, 1.0),
        network: str = "auto",
        weights: str | None = None,
        steps: int | None = None,
        hounsfield: bool | None = None,
        device: str = "auto",
        random_state: int | None = 0,
    ) -> None:
        self.method = method
        self.phi = phi
        self.rates = rates
        self.unsupervised = unsupervised
        self.threshold_power = threshold_power
        self.phi_prior = phi_prior
        self.steps = steps
        self.network = network
        self.weights = weights
        self.hounsfield = hounsfield
        self.all_labelled = all_labelled
        self.device = device
        self.random_state = random_state

    def fit(
        self,
        images: ArrayLike,
        y: ArrayLike,
        groups: ArrayLike | None = None,
        *,
        covariates: Any = None,
        embeddings: ArrayLike | None = None,
    ) -> Self:
        """Train on labelled and unlabelled cases together.

        Args:
            images: Shape (n, y, x), (n, z, y, x), or either with 1 or 3 channels first or last. CT has its
                nodule in the middle of about 48 mm, as `medssl.ct_grids` cuts it.
            y: Each case's class, or -1 where it is unlabelled.
            groups: Each case's patient.
            covariates: Numbers or text for the model to read beside each image: a DataFrame, a dict of columns or
                an array. They may have gaps. Prediction then needs the same columns.
            embeddings: Likewise a vector for each image, shape (n, n_dimensions).
        """
        grids = _as_grids(images)
        given = np.asarray(y)
        if given.shape != (len(grids),):
            raise MedsslError(f"y has shape {given.shape}, but there are {len(grids)} images.")
        if any(map(is_missing, given.tolist())) or (given.dtype == np.uint8 and given.max() == 255):
            raise MedsslError("y holds empty values, or 255 in an unsigned type. Mark an unlabelled case with -1.")
        labelled = _is_labelled(given)
        classes, codes = np.unique(given[labelled], return_inverse=True)
        if len(classes) < 2:
            raise MedsslError(f"y has labels of {len(classes)} classes. It needs at least two.")
        labels = np.full(len(given), UNLABELLED)
        labels[labelled] = codes
        names = [str(name) for name in classes]
        options = self.get_params() | {"rates": self._rates(names), "all_labelled": tuple(map(str, self.all_labelled))}
        hounsfield = options.pop("hounsfield")
        seed = options.pop("random_state")
        if seed is None:
            seed = secrets.randbits(32)
        if hounsfield is None:
            hounsfield = grids.shape[1] == 1 and bool(grids.min() < LUNG_BELOW_HU)
        pool = Pool.of(labels, groups, len(classes))
        settings = RunSettings(**options, seed=seed)
        side = _side_inputs(len(grids), covariates, embeddings)
        self._fit = cross_fit(grids, pool, settings, classes=names, hounsfield=hounsfield, side=side)
        for caution in self._fit.cautions:
            warnings.warn(caution, stacklevel=2)

        findings = self._fit.findings
        self.classes_ = classes
        self.image_shape_ = np.shape(images)[1:]
        self.phi_ = findings.primary.phi
        self.phi_interval_ = findings.primary.phi_interval
        self.prevalence_ = findings.primary.prevalence
        self.prevalence_interval_ = findings.primary.prevalence_interval
        self.oof_proba_ = findings.primary.calibration.probabilities(self._fit.published.logits)
        self.extrapolated_ = findings.fit.extrapolated
        self.mechanism_ = findings.mechanism
        self.conflicts_ = findings.conflicts
        self.shares_ = self._fit.shares
        return self

    def predict_proba(
        self, images: ArrayLike, *, covariates: Any = None, embeddings: ArrayLike | None = None
    ) -> NDArray:
        """Return calibrated probabilities, shape (n, n_classes), in the order of `classes_`."""
        grids = self._new_grids(images)
        return self._fit.predict(grids, self._new_side(len(grids), covariates, embeddings))

    def is_extrapolated(
        self, images: ArrayLike, *, covariates: Any = None, embeddings: ArrayLike | None = None
    ) -> NDArray:
        """Mark the new cases that look like none of the labelled ones. Their probabilities are guesses."""
        grids = self._new_grids(images)
        return self._fit.is_extrapolated(grids, self._new_side(len(grids), covariates, embeddings))

    def predict(self, images: ArrayLike, *, covariates: Any = None, embeddings: ArrayLike | None = None) -> NDArray:
        """Return each case's most probable class."""
        best = self.predict_proba(images, covariates=covariates, embeddings=embeddings).argmax(axis=1)
        return self.classes_[best]

    def score(
        self,
        images: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        covariates: Any = None,
        embeddings: ArrayLike | None = None,
    ) -> float:
        """Return the accuracy on the cases of `y` that are labelled."""
        labelled = _is_labelled(np.asarray(y))
        weights = None if sample_weight is None else np.asarray(sample_weight)[labelled]
        side = _side_inputs(len(labelled), covariates, embeddings).take(labelled)
        chosen = np.asarray(images)[labelled]
        predicted = self.predict(chosen, covariates=side.columns or None, embeddings=side.embeddings)
        return float(np.average(predicted == np.asarray(y)[labelled], weights=weights))

    def _new_side(self, n_cases: int, covariates: Any, embeddings: ArrayLike | None) -> SideInputs:
        side = _side_inputs(n_cases, covariates, embeddings)
        fusion = self._fit.published.fusion
        codes = fusion.codes if fusion else []
        if set(side.columns) != {code.name for code in codes}:
            fitted = ", ".join(code.name for code in codes) or "none"
            raise MedsslError(f"covariates must have the columns that fit had ({fitted}).")
        for code in codes:
            if code.levels is None and is_text(side.columns[code.name]):
                raise MedsslError(f"The column '{code.name}' holds text, and in fit it held numbers.")
        if (embeddings is not None) != bool(fusion and fusion.reads_embeddings):
            raise MedsslError("Pass embeddings if fit had them, and not otherwise.")
        return side

    def _new_grids(self, images: ArrayLike) -> NDArray:
        check_is_fitted(self)
        if np.shape(images)[1:] != self.image_shape_:
            raise MedsslError(f"Each image must have shape {self.image_shape_}, not {np.shape(images)[1:]}.")
        return _as_grids(images)

    def _rates(self, names: list[str]) -> Rates | None:
        if self.rates is None:
            return None
        # A pandas Series is no Mapping, but its index names the classes all the same.
        if hasattr(self.rates, "items"):
            return Rates.of({str(name): rate for name, rate in self.rates.items()}, names)
        if len(self.rates) != len(names):
            raise MedsslError(f"There are {len(self.rates)} rates for {len(names)} classes.")
        return Rates.of(dict(zip(names, self.rates, strict=True)), names)


def _side_inputs(n_cases: int, covariates: Any, embeddings: ArrayLike | None) -> SideInputs:
    vectors = None if embeddings is None else checked_embeddings(embeddings)
    if vectors is not None and len(vectors) != n_cases:
        raise MedsslError(f"There are {len(vectors)} embeddings for {n_cases} images.")
    return SideInputs(n_cases, {} if covariates is None else columns_of(covariates, n_cases), vectors)


def _is_labelled(y: NDArray) -> NDArray:
    # NumPy turns -1 into text in a list that also has class names.
    return (y != UNLABELLED) & (y != str(UNLABELLED))


def _as_grids(images: ArrayLike) -> NDArray:
    """Return shape (n, channels, *space), in a type that torch indexes, small enough to sample without aliasing."""
    grids = np.asarray(images)
    if grids.ndim > 3 and grids.shape[-1] in (1, 3):
        grids = np.moveaxis(grids, -1, 1)
    elif grids.ndim == 3 or (grids.ndim == 4 and grids.shape[1] not in (1, 3)):
        grids = grids[:, None]
    if grids.ndim not in (4, 5) or not len(grids) or min(grids.shape[2:]) < 4 or grids.dtype.kind not in "iuf":
        raise MedsslError(
            f"images has shape {np.shape(images)}. It must be numbers of shape (n, y, x) or (n, z, y, x), at least "
            "4 a side, with any 1 or 3 channels first or last."
        )
    grids = np.require(grids, grids.dtype if grids.dtype in (np.uint8, np.int16) else np.float32, ["C", "W"])
    if grids.dtype.kind == "f" and (bad := ~np.isfinite(grids).reshape(len(grids), -1).all(axis=1)).any():
        raise MedsslError(f"Image {bad.argmax()} holds a value that is not finite.")
    if max(grids.shape[2:]) <= MAX_SIDE:
        return grids
    size = [min(side, MAX_SIDE) for side in grids.shape[2:]]
    parts = torch.from_numpy(grids).split(64)
    return torch.cat([interpolate(part.float(), size, mode="area") for part in parts]).numpy()

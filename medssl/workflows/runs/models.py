"""A finished run's networks, ready to score."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray

from medssl.imaging.crop import Crop
from medssl.imaging.grid import network_grids
from medssl.learning.devices.choice import choose_device
from medssl.learning.devices.memory import on_cpu_if_full
from medssl.learning.ensemble import Ensemble
from medssl.learning.extrapolation import is_extrapolated
from medssl.learning.measurement.features import features_of
from medssl.learning.tabular.fusion import Fusion
from medssl.learning.tabular.inputs import SideInputs
from medssl.stats.calibration import Calibration
from medssl.stats.selection.regions import Support
from medssl.store.folder.results import ResultFolder

CASES_AT_A_TIME = 256


@dataclass(frozen=True)
class Model:
    """A run's networks and their calibration. Without `support`, it marks no case as extrapolated.

    Attributes:
        fusion: What it makes of columns and embeddings, if it reads any.
    """

    ensemble: Ensemble
    calibration: Calibration
    support: Support | None = None
    fusion: Fusion | None = None

    @classmethod
    def load(cls, folder: ResultFolder, device: str) -> "Model":
        """Load a finished run's model onto the device of that name."""
        weights, notes = folder.read_arrays("model")
        calibration = Calibration(weights.pop("slope").item(), weights.pop("offsets"))
        looks = {name: weights.pop(name) for name in ("measures", "extrapolated", "sizes_mm") if name in weights}
        fusion = Fusion.from_arrays(weights, notes)
        ensemble = on_cpu_if_full(choose_device(device).device, partial(Ensemble.from_arrays, weights, notes))
        support = Support(**looks, hounsfield=ensemble.spec.hounsfield) if looks else None
        return cls(ensemble, calibration, support, fusion)

    def grids(self, crops: Sequence[Crop]) -> torch.Tensor:
        """Return crops as the networks see them."""
        return torch.from_numpy(network_grids(crops, len(crops), self.ensemble.spec.image_shape[-1]))

    def score(self, crops: Sequence[Crop], side: SideInputs | None = None) -> "Scores":
        """Return the logits of new cases, and which are extrapolated. So is one that lacks what the run's had."""
        grids = self.grids(crops)
        features = features_of(grids, self.ensemble.device) if self.ensemble.spec.uses_features else None
        extrapolated = np.zeros(len(crops), bool)
        if self.support:
            extrapolated = is_extrapolated(self.support, grids.numpy(), features)
        logits = self.ensemble.logits(grids, features=features)
        if not self.fusion:
            return Scores(logits, extrapolated)
        side = side or SideInputs(len(crops))
        incomplete = self.fusion.is_incomplete(side)
        return Scores(self.fusion.logits(logits, side), extrapolated | incomplete, int(incomplete.sum()))


@dataclass(frozen=True)
class Scores:
    """What a model makes of some new cases."""

    logits: NDArray
    extrapolated: NDArray
    n_incomplete: int = 0

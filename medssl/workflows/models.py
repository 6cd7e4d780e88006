"""A finished run's networks, ready to score."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from numpy.typing import NDArray

from medssl.imaging.crop import Crop
from medssl.imaging.grid import network_grids
from medssl.learning.ensemble import Ensemble
from medssl.learning.loop import choose_device
from medssl.stats.calibration import Calibration
from medssl.store.results import ResultFolder

CASES_AT_A_TIME = 256


@dataclass(frozen=True)
class Model:
    ensemble: Ensemble
    calibration: Calibration

    @classmethod
    def load(cls, folder: ResultFolder, device: str = "auto") -> "Model":
        weights, notes = folder.read_arrays("model")
        calibration = Calibration(weights.pop("slope").item(), weights.pop("offsets"))
        return cls(Ensemble.from_arrays(weights, notes, choose_device(device)), calibration)

    def grids(self, crops: Sequence[Crop]) -> torch.Tensor:
        return torch.from_numpy(network_grids(crops, len(crops), self.ensemble.blueprint.image_shape[-1]))

    def logits(self, crops: Sequence[Crop]) -> NDArray:
        return self.ensemble.logits(self.grids(crops))

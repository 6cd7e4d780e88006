"""Semi-supervised learning from labels that were not given at random."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from medssl.errors import MedsslError
    from medssl.imaging.grid import ct_grids
    from medssl.learning.classifier import MNARClassifier
    from medssl.learning.risks import debiased_risk
    from medssl.stats.mechanism import estimate_mechanism
    from medssl.stats.verification.public import corrected_accuracy

__all__ = ["MNARClassifier", "MedsslError", "corrected_accuracy", "ct_grids", "debiased_risk", "estimate_mechanism"]

# Imported on first use, so that the web process and `medssl --help` never load torch.
_HOMES = {
    "MNARClassifier": "medssl.learning.classifier",
    "MedsslError": "medssl.errors",
    "corrected_accuracy": "medssl.stats.verification.public",
    "ct_grids": "medssl.imaging.grid",
    "debiased_risk": "medssl.learning.risks",
    "estimate_mechanism": "medssl.stats.mechanism",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'medssl' has no attribute '{name}'")
    return getattr(import_module(_HOMES[name]), name)

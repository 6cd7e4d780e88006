"""The size and the schedule of the networks that a run trained."""

from medssl.imaging.grid import FIELD_MM
from medssl.learning.crossfit import Fit
from medssl.learning.folds import N_FOLDS
from medssl.learning.schedule import plan
from medssl.learning.settings import RunSettings
from medssl.report.paper.schema import NetworkRecord, StageSchedule

NO_NETWORK = "none"


def network_record(fit: Fit, settings: RunSettings, *, n_labels: int) -> NetworkRecord | None:
    """Describe one fold's network, or return None if the run took its scores from elsewhere."""
    if fit.network == NO_NETWORK:
        return None
    ensemble = fit.trained.ensemble
    spec = ensemble.spec
    schedules = plan(spec, settings, n_labels=n_labels, on_gpu=fit.device != "CPU")
    return NetworkRecord(
        n_parameters=sum(each.numel() for each in ensemble.networks[0].parameters()),
        n_folds=N_FOLDS,
        image_shape=list(spec.image_shape),
        field_mm=FIELD_MM if spec.hounsfield else None,
        first=StageSchedule(steps=schedules.supervised.steps, learning_rate=schedules.supervised.learning_rate),
        second=StageSchedule(steps=schedules.corrected.steps, learning_rate=schedules.corrected.learning_rate),
    )

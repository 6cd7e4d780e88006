"""What a run may be asked for. No torch here: the pages and the command line read it too."""

import re
from dataclasses import asdict, dataclass, field
from typing import Any

from medssl.errors import MedsslError
from medssl.learning.devices.names import check_device_name
from medssl.learning.tabular.inputs import MAX_COLUMNS
from medssl.stats.merging import Groups
from medssl.stats.rates.population import Rates

TARGETS = ("auto", "reads", "outcomes")
METHODS = ("debiased", "ipw", "supervised", "ssl", "safe-ssl", "cadr")
UNSUPERVISED = ("fixmatch", "pseudo-label", "entropy")
ESTIMATORS = ("auto", "mm", "rates", "balanced", "mcar", "mm-online", "mm-online-gradient", "mle")
NETWORKS = ("auto", "measured", "rays", "cnn", "resnet", "densenet")
TORCHVISION = "torchvision:"
TIMM = "timm:"
BACKBONES = (TORCHVISION, TIMM)
MAX_STEPS = 100_000
LEARNT_ESTIMATORS = ("mm-online", "mm-online-gradient", "mle")
# A run on a researcher's own scores has no use for these.
OF_NETWORKS = ("method", "unsupervised", "threshold_power", "network", "weights", "steps", "features", "embeddings")


@dataclass(frozen=True, kw_only=True)
class RunSettings:
    """The choices of one run.

    Attributes:
        target: What the labels are. `auto` is the outcomes where there are enough, and otherwise the reads.
        method: The objective.
        unsupervised: The loss H that needs no label.
        phi: The estimator of φ.
        merge: The classes that count as one, by the merged class's name. The next settings refer to the result.
        rates: Population rates. They are checked against the data whichever estimator trains.
        chosen_by: The metadata columns that alone decided which cases were labelled, if the researcher knows.
        all_labelled: The classes of which every case was labelled, likewise.
        left_out: Why this run lacks some setting of the run that it repeats.
        threshold_power: β in the pseudo-label threshold 0.95 (φ_k / max φ)^β.
        phi_prior: The two parameters of a Beta prior on each φ, for `mle`.
        network: One of `NETWORKS`, or one of `BACKBONES` and then the name of a pretrained backbone.
        weights: A file of weights for the network to start from.
        scores: The metadata columns that hold out-of-fold scores, to be used in place of any network.
        features: The metadata columns that the model reads beside the image.
        embeddings: The name under which the project keeps embeddings that it reads too.
        steps: Steps per fold in each stage; by default it follows from the data and the device.
    """

    target: str = "auto"
    method: str = "debiased"
    unsupervised: str = "fixmatch"
    phi: str = "auto"
    merge: Groups = field(default_factory=dict)
    rates: Rates | None = None
    chosen_by: tuple[str, ...] = ()
    all_labelled: tuple[str, ...] = ()
    left_out: str | None = None
    threshold_power: float = 0.0
    phi_prior: tuple[float, float] = (1.0, 1.0)
    network: str = "auto"
    weights: str | None = None
    scores: tuple[str, ...] = ()
    features: tuple[str, ...] = ()
    embeddings: str | None = None
    steps: int | None = None
    seed: int = 0
    device: str = "auto"

    def __post_init__(self) -> None:
        check_device_name(self.device)
        named = {"target": TARGETS, "method": METHODS, "unsupervised": UNSUPERVISED, "phi": ESTIMATORS}
        for name, choices in named.items():
            if getattr(self, name) not in choices:
                raise MedsslError(f"There is no {name} '{getattr(self, name)}'. Choose from {', '.join(choices)}.")
        unused = [name.replace("_", " ") for name in OF_NETWORKS if getattr(self, name) != getattr(RunSettings, name)]
        unused += [f"the estimator '{self.phi}'"] * (self.phi in LEARNT_ESTIMATORS)
        rules = (
            (
                not (self.scores and unused),
                f"A run on your own scores trains no network. Leave out {', '.join(unused)}.",
            ),
            (len(set(self.scores)) == len(self.scores), "Each class needs a column of scores of its own."),
            (
                self.network in NETWORKS or re.fullmatch(rf"({TORCHVISION}|{TIMM})[\w.-]+", self.network),
                f"There is no network '{self.network}'. Choose from {', '.join(NETWORKS)}, or name a pretrained "
                f"backbone, as in {TORCHVISION}resnet18 or {TIMM}resnet18.a1_in1k.",
            ),
            (self.phi != "rates" or self.rates, "The estimator 'rates' needs population rates. Give them too."),
            (self.steps is None or 5 <= self.steps <= MAX_STEPS, f"Steps must be from 5 to {MAX_STEPS:,}."),
            (len(self.features) <= MAX_COLUMNS, f"Give at most {MAX_COLUMNS} features, and more as embeddings."),
            (re.fullmatch(r"\w*", self.embeddings or ""), "Embeddings must be copied into the project first."),
            (0 <= self.seed < 2**32, "The seed must be a whole number from 0 to 4,294,967,295."),
            (0 <= self.threshold_power <= 5, "The threshold power must be from 0 to 5."),
            (min(self.phi_prior) >= 1, "Both parameters of the Beta prior on φ must be at least 1."),
        )
        for holds, message in rules:
            if not holds:
                raise MedsslError(message)

    def to_json(self) -> dict[str, Any]:
        """Return the settings as they are saved with a run."""
        return asdict(self)

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "RunSettings":
        """Return the settings that `to_json` saved."""
        values: dict[str, Any] = saved | {"rates": saved["rates"] and Rates(**saved["rates"])}
        values |= {name: tuple(saved[name]) for name in ("chosen_by", "all_labelled", "scores", "features")}
        values["merge"] = {name: tuple(members) for name, members in saved["merge"].items()}
        return cls(**values)

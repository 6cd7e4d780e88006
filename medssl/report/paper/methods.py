"""A run's methods as a paper gives them: how it was read, what was trained, and what was assumed."""

from medssl.report.assumptions import given_rates, rates_as_given, statement_as_given
from medssl.report.paper.schema import NetworkRecord, ReadCounts
from medssl.report.schema import Report
from medssl.report.scores import source_sentence
from medssl.stats.merging import listed
from medssl.wording import counted

ARCHITECTURES = {
    "rays": "a perceptron that reads the attenuation along rays from the centre of the nodule, and pools the rays",
    "measured": "a perceptron that reads the attenuation along rays from the centre of the nodule, averaged with a "
    "linear model of the size, calcification and margin that a fixed, pretrained segmenter measures",
    "cnn": "a convolutional network of four layers",
    "resnet": "a ResNet-10",
    "densenet": "a DenseNet-121",
}
OBJECTIVES = {
    "supervised": "the cross-entropy of the {labelled} cases",
    "ipw": "the cross-entropy of the {labelled} cases, each weighted by 1/φ",
    "ssl": "the cross-entropy of the {labelled} cases and the unsupervised loss “{loss}”, with no correction",
    "safe-ssl": "the cross-entropy and the unsupervised loss “{loss}”, debiased as if cases were {labelled} at random",
    "debiased": "the cross-entropy weighted by 1/φ and the unsupervised loss “{loss}”, debiased by the same weights",
    "cadr": "class-aware doubly robust learning",
}


def reading(reads: ReadCounts, *, by_median: bool) -> str:
    """Say how many read each case, and how their answers became one."""
    if not reads.n_reads:
        return "No case had been read."
    spread = [f"{counted(n, 'case')} had {counted(readers, 'reader')}" for readers, n in reads.cases_by_readers.items()]
    found = f"There were {counted(reads.n_reads, 'read')} by {counted(reads.n_readers, 'reader')}: {listed(spread)}."
    if max(reads.cases_by_readers) == 1 and not reads.n_adjudicated:
        return found
    rule = "the median" if by_median else "the commonest"
    ruled = f"An adjudicator decided {counted(reads.n_adjudicated, 'case')}. Every other case"
    if not reads.n_adjudicated:
        ruled = "None was adjudicated, so every case"
    disputed = f", including {reads.n_disputed:,} still in dispute" * bool(reads.n_disputed)
    return f"{found} {ruled} took {rule} answer{disputed}."


def blinding(reads: ReadCounts) -> str:
    """Say what readers had seen before they answered, as far as the app knows."""
    n_in_app = reads.n_reads - reads.n_imported
    sentences = {
        f"Of the {counted(n_in_app, 'read')} in the app, {reads.n_saw_prediction or 'none'} came after the reader had "
        f"seen the model's prediction, and {reads.n_saw_outline or 'none'} after the automatic outline.": n_in_app,
        f"For {reads.n_unrecorded:,} of them, one or both were not recorded.": reads.n_unrecorded,
        f"For the {counted(reads.n_imported, 'read')} from a table, what the reader saw is unknown.": reads.n_imported,
    }
    return " ".join(text for text, applies in sentences.items() if applies)


def model(report: Report) -> str:
    """Describe the model and its training in one paragraph."""
    network = report.study.network if report.study else None
    if report.score_columns:
        made = [source_sentence(report)]
    elif network:
        made = [_architecture(report, network), _inputs(report, network), *_training(report, network)]
    else:
        made = [
            f"The network was “{report.network or report.settings['network']}”. Cases were split into five folds by "
            "patient, and each fold was scored by a network that was trained on the other four.",
            "This provisional result comes from those scores."
            if report.provisional
            else f"Training then went on with the objective “{report.settings['method']}”.",
            "The run did not record the network's size or its steps.",
        ]
    versions = ", ".join(f"{name} {version}" for name, version in report.versions.items())
    calibration = (
        "The logits were calibrated by one slope and an offset for each class, which were fitted to all the "
        "run's cases. The output is a probability for each class."
    )
    run = f"The run used seed {report.settings['seed']} and the device “{report.device}”, with {versions}."
    return " ".join([*made, calibration, run])


def further_assumptions(report: Report) -> list[str]:
    """List what the primary estimate rests on in this run, beyond what every run assumes."""
    found = []
    if report.leader in ("rates", "combined") and (rates := given_rates(report)):
        found.append(f"The population rates apply to these cases: {rates_as_given(rates, report.classes)}.")
    if report.leader == "combined":
        found.append("The estimate from the cases alone holds too, since the rates only narrow it.")
    if report.leader == "stated":
        found.append(f"It is true that {statement_as_given(report.settings, report.words)}.")
    if report.score_columns:
        found.append("No case's score came from a model that was trained on its patient.")
    found.append("Patients are independent of one another, and a case with no stated patient is a patient of its own.")
    return found


def _architecture(report: Report, network: NetworkRecord) -> str:
    name = report.network
    kind = ARCHITECTURES.get(name, f"the backbone {name}")
    start = "random weights" if name in ARCHITECTURES else "its pretrained weights"
    if report.settings["weights"]:
        start = "a file of weights"
    return f"The model was {kind}. It has {network.n_parameters:,} parameters, and started from {start}."


def _inputs(report: Report, network: NetworkRecord) -> str:
    n_channels, *space = network.image_shape
    grid = f"{' × '.join(map(str, space))} {'voxels' if len(space) == 3 else 'pixels'}"
    if network.field_mm:
        image = f"Its input was sampled from {grid} of CT in Hounsfield units, {network.field_mm:g} mm wide."
    else:
        image = f"Its input was sampled from a picture of {grid}, with {counted(n_channels, 'channel')}."
    columns = report.settings["features"]
    others = [f"the columns {listed(columns)}"] if columns else []
    others += ["the researcher's embeddings"] * bool(report.settings["embeddings"])
    if not others:
        return image
    gaps = " Numbers were standardised, text became indicators, and a missing value was taken as the average."
    regressions = f"ridge regressions on {' and on '.join(others)}"
    return f"{image} Its logits were joined with those of {regressions}, in the same folds." + gaps * bool(columns)


def _training(report: Report, network: NetworkRecord) -> list[str]:
    words = report.words
    settings = report.settings
    first = (
        f"Cases were split into {network.n_folds} folds by patient, and each fold was scored by a network that was "
        f"trained on the others, with AdamW and random augmentation. Rarely {words.labelled} classes were drawn more "
        f"often, and weighted down to match. The first stage took {network.first.steps:,} steps on the "
        f"{words.labelled} cases alone, at a peak learning rate of {network.first.learning_rate:g}."
    )
    if report.provisional:
        return [first, "This provisional result comes from its scores."]
    objective = OBJECTIVES[settings["method"]].format(labelled=words.labelled, loss=settings["unsupervised"])
    likelihood = f"A stage of {network.second.steps:,} steps then fitted φ by the observed likelihood."
    last = (
        f"The last stage went on from the first for {network.second.steps:,} steps, at a peak of "
        f"{network.second.learning_rate:g}, with the objective “{settings['method']}”: {objective}."
    )
    return [first, *[likelihood] * (settings["phi"] == "mle"), last, _published_stage(report)]


def _published_stage(report: Report) -> str:
    if report.stage == "blend":
        return "The scores are the mean of the first and the last stage's logits."
    which = "the first stage" if report.stage == "supervised" else "the last stage"
    # With this objective, both stages have the same name.
    if report.settings["method"] == "supervised":
        which = "one stage"
    return f"The scores are those of {which} alone, which were clearly more likely out of fold than the mean of both."

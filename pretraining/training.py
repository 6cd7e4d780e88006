"""The training loop of the two segmenters, which learn side by side from one stream of phantoms."""

from collections import deque
from collections.abc import Iterator
from itertools import islice

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from medssl.learning.measurement import fovea
from medssl.learning.measurement.segmenter import Segmenter
from pretraining.examples import Example, examples

BATCH = {2: 32, 3: 16}
# Making a phantom costs more than learning from it, so each step draws on the recent ones and adds only a few.
NEW_PER_STEP = 15
RECENT = 6000
LEARNING_RATE = 4e-3
WEIGHT_DECAY = 0.05
SIGNS_WEIGHT = 0.15
EXAMPLES_FOR_STATISTICS = 2000


def train(networks: dict[int, Segmenter], steps: int, seed: int) -> Iterator[dict[int, float]]:
    """Train the networks in place, and yield each one's loss after every step."""
    rng = np.random.default_rng(seed)
    stream = examples(rng)
    recent: dict[int, deque[Example]] = {dims: deque(maxlen=RECENT) for dims in BATCH}
    parameters = [each for network in networks.values() for each in network.train().parameters()]
    optimiser = torch.optim.AdamW(parameters, weight_decay=WEIGHT_DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, LEARNING_RATE, total_steps=steps, pct_start=0.04, anneal_strategy="linear", cycle_momentum=False
    )
    for step in range(steps):
        for example in islice(stream, NEW_PER_STEP * (20 if step == 0 else 1)):
            recent[example.hu.ndim].append(example)
        optimiser.zero_grad()
        losses = {}
        for dims, network in networks.items():
            rows = rng.integers(len(recent[dims]), size=BATCH[dims])
            loss = batch_loss(network, [recent[dims][row].mirrored(rng) for row in rows])
            loss.backward()
            torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            losses[dims] = loss.item()
        optimiser.step()
        schedule.step()
        yield losses


def weights_to_ship(networks: dict[int, Segmenter], seed: int) -> dict[int, dict[str, Tensor]]:
    """Return each network's parameters in half precision, with batch statistics that are measured anew for them.

    The statistics stay in single precision, since a variance can be too large for half.
    """
    rng = np.random.default_rng([seed, 1])
    fresh = list(islice(examples(rng), EXAMPLES_FOR_STATISTICS))
    weights = {}
    for dims, network in networks.items():
        parameters = {name: values.detach().half().contiguous() for name, values in network.named_parameters()}
        network.load_state_dict(parameters, strict=False)
        images = torch.stack([each.mirrored(rng).hu for each in fresh if each.hu.ndim == dims])
        torch.optim.swa_utils.update_bn(images[rng.permutation(len(images))].split(2 * BATCH[dims]), network)
        weights[dims] = network.state_dict() | parameters
    return weights


def batch_loss(network: Segmenter, batch: list[Example]) -> Tensor:
    """Return soft Dice (Milletari et al., 2016) and cross-entropy on the outlines, plus cross-entropy on the signs."""
    outline = torch.stack([each.outline for each in batch]).flatten(1)
    signs = torch.stack([each.signs for each in batch])
    logits, sign_logits = network(torch.stack([each.hu for each in batch]))
    logits = logits.flatten(1)

    volumes = fovea.cell_sizes(network.dims)
    found = logits.sigmoid()
    dice = 2 * (found * outline) @ volumes.flatten() / ((found**2 + outline**2) @ volumes.flatten() + 1e-3)
    entropy = binary_cross_entropy_with_logits(logits, outline, reduction="none").sum(1) / (outline.sum(1) + 30)
    has_nodule = signs[:, 0]
    of_outlines = (has_nodule * (1 - dice + 0.5 * entropy)).mean()
    return of_outlines + SIGNS_WEIGHT * len(signs.T) * binary_cross_entropy_with_logits(sign_logits, signs)

"""Train the two segmenters on phantoms, and write their weights. On one core it takes about 45 minutes."""

import argparse
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save

from medssl.learning.measurement.segmenter import WEIGHTS_FOLDER, Segmenter, weights_name
from pretraining.training import train, weights_to_ship

STEPS = 7000
STEPS_BETWEEN_REPORTS = 100


def main() -> None:
    """Run the command."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=STEPS)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default=WEIGHTS_FOLDER, help="The folder for the two files of weights.")
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    # Sums depend on the number of threads, so one thread keeps the weights the same from run to run.
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    torch.manual_seed(options.seed)
    networks = {dims: Segmenter(dims) for dims in (2, 3)}
    losses = []
    for step, loss in enumerate(train(networks, options.steps, options.seed), start=1):
        losses.append([loss[2], loss[3]])
        if step % STEPS_BETWEEN_REPORTS == 0:
            slices, volumes = np.mean(losses[-STEPS_BETWEEN_REPORTS:], axis=0)
            print(f"Step {step}: loss {slices:.3f} on slices and {volumes:.3f} on volumes.", flush=True)
    for dims, weights in weights_to_ship(networks, options.seed).items():
        (options.out / weights_name(dims)).write_bytes(save(weights))


if __name__ == "__main__":
    main()

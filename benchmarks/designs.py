"""Coverage and false alarms over simulated histories of reading: the queue, later imports and rounds."""

import argparse

from support.simulation.coverage import measure_story
from support.simulation.histories import BIASED, UNBIASED


def main() -> None:
    """Print a line of figures for each simulated history."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--simulations", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    for name, story in (UNBIASED | BIASED).items():
        figures = measure_story(story, options.simulations, options.seed)
        print(f"{name:34}", *(f"{key} {value:.3f}" for key, value in figures.items()), sep="  ", flush=True)


if __name__ == "__main__":
    main()

"""Coverage of the intervals and false alarms of the tests, by seeded simulation."""

import argparse

from support.simulation.coverage import measure_world
from support.simulation.worlds import BY_CLASS, WORLDS


def main() -> None:
    """Print a line of figures for each simulated world."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--simulations", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--world", action="append", help="Run only these. Each has the same seed.")
    options = parser.parse_args()
    at_random = {f"{name}, at random": BY_CLASS[name].at_random() for name in ("plain", "clustered by patient")}
    worlds = WORLDS | at_random
    for name in options.world or worlds:
        figures = measure_world(worlds[name], options.simulations, options.seed, with_quality=name in WORLDS)
        print(f"{name:33}", *(f"{key} {value:.3f}" for key, value in figures.items()), sep="  ", flush=True)


if __name__ == "__main__":
    main()

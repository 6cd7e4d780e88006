"""One colour for each class, the same on every page."""

from collections.abc import Sequence

# Okabe and Ito's colours, then Paul Tol's muted ones. Both sets stay distinct for colour-blind readers.
BLUE = "#0072B2"
ORANGE = "#E69F00"
VERMILION = "#D55E00"
OTHERS = ("#009E73", "#CC79A7", "#56B4E9", "#999933", "#AA4499", "#44AA99", "#CC6677", "#DDCC77", "#882255")
NAMED = {"benign": BLUE, "indeterminate": ORANGE, "malignant": VERMILION}
GREY = "#8a929c"
NEUTRAL = "#5f8ea3"


def class_colours(classes: Sequence[str]) -> dict[str, str]:
    """Return each class's colour. Past twelve classes the colours repeat, so a class is always named as well."""
    taken = {NAMED.get(name.casefold()) for name in classes}
    free = [colour for colour in (BLUE, VERMILION, ORANGE, *OTHERS) if colour not in taken]
    return {name: NAMED.get(name.casefold(), free[k % len(free)]) for k, name in enumerate(classes)}

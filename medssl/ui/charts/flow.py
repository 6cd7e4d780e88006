"""Where the boxes and arrows of a flow of cases go. A template draws them as SVG."""

import textwrap
from dataclasses import dataclass, field

from medssl.report.paper.flow import FlowBox

WIDTH = 800
MAX_BOX_WIDTH = 250
GAP = 26
PADDING = 8
LINE_HEIGHT = 17
# Of a character at the template's size of font, generously, since the reader's font is not known.
CHARACTER_WIDTH = 7.2


@dataclass(frozen=True)
class PlacedBox:
    """A box, by its top left corner. Its `heading` is in bold, and its `details` follow."""

    x: float
    y: float
    width: float
    heading: list[str]
    details: list[str]

    @classmethod
    def of(cls, box: FlowBox, middle: float, top: float, width: float) -> "PlacedBox":
        """Wrap a box's text to its width."""
        n_characters = int((width - 2 * PADDING) / CHARACTER_WIDTH)
        parts = [f"{name}:\N{NO-BREAK SPACE}{count:,}" for name, count in box.parts.items()]
        details = [f"n = {box.n_cases:,}", *(line for part in parts for line in textwrap.wrap(part, n_characters))]
        return cls(middle - width / 2, top, width, textwrap.wrap(box.title, n_characters), details)

    @property
    def height(self) -> float:
        """Return the height that its lines need."""
        return 2 * PADDING + LINE_HEIGHT * (len(self.heading) + len(self.details))

    @property
    def lines(self) -> list[tuple[float, str, bool]]:
        """Return each line's baseline, its text and whether it is bold."""
        texts = enumerate([*self.heading, *self.details], 1)
        return [(self.y + PADDING + LINE_HEIGHT * n - 4, text, n <= len(self.heading)) for n, text in texts]


@dataclass
class FlowDrawing:
    """The boxes of a flow, and its arrows as SVG paths."""

    boxes: list[PlacedBox] = field(default_factory=list)
    arrows: list[str] = field(default_factory=list)
    width: float = WIDTH

    @classmethod
    def of(cls, first: FlowBox) -> "FlowDrawing":
        """Lay out a flow from its first box."""
        drawing = cls()
        drawing._place(first, left=0, right=WIDTH, top=1)
        return drawing

    @property
    def height(self) -> float:
        """Return the height of the whole."""
        return max(box.y + box.height for box in self.boxes) + 1

    def _place(self, box: FlowBox, *, left: float, right: float, top: float) -> None:
        middle = (left + right) / 2
        placed = PlacedBox.of(box, middle, top, min(MAX_BOX_WIDTH, right - left - PADDING))
        self.boxes.append(placed)
        bottom = top + placed.height
        fork = bottom + GAP / 2
        if box.aside:
            aside = PlacedBox.of(box.aside, right - MAX_BOX_WIDTH / 2 - 1, bottom, MAX_BOX_WIDTH)
            self.boxes.append(aside)
            self.arrows.append(f"M{middle:g} {bottom + aside.height / 2:g}H{aside.x:g}")
            fork += aside.height
        share = (right - left) / max(len(box.branches), 1)
        for place, branch in enumerate(box.branches):
            start = left + place * share
            self.arrows.append(f"M{middle:g} {bottom:g}V{fork:g}H{start + share / 2:g}V{fork + GAP * 0.75:g}")
            self._place(branch, left=start, right=start + share, top=fork + GAP * 0.75)

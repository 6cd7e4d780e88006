"""What the viewer may send. Each message names what it is about, so none can land on the wrong case."""

from typing import Annotated, Literal, get_args

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, StrictFloat, field_validator

from medssl.imaging.crop import Crop

SKIP_REASONS = ("No reason given", "Not sure", "Needs the whole scan", "Needs earlier scans", "No time")
Confidence = Literal["low", "medium", "high"]
CONFIDENCES = get_args(Confidence)
MAX_NOTE = 500
# Of the answer to a question of the reading form.
MAX_TEXT = 1000

Number = Annotated[int, Field(ge=1, lt=2**62)]
Coordinate = Annotated[float, Field(ge=-1e5, le=1e5)]


class Message(BaseModel):
    """Something that a tab sends. `operation` is what the server names when it confirms it."""

    model_config = ConfigDict(allow_inf_nan=False)
    operation: str = Field(max_length=80)


class Calliper(BaseModel):
    """A line between two (x, y, z) indices of the crop.

    Attributes:
        origin: The reader drew it, accepted it as the outline proposed it, or moved an end of such a proposal.
    """

    plane: Literal["axial", "coronal", "sagittal"]
    start: tuple[Coordinate, Coordinate, Coordinate]
    end: tuple[Coordinate, Coordinate, Coordinate]
    origin: Literal["drawn", "accepted", "adjusted"] = "drawn"

    def length_mm(self, crop: Crop) -> float:
        """Return the line's length in the patient."""
        return round(float(np.linalg.norm(crop.affine[:3, :3] @ np.subtract(self.end, self.start))), 2)


class Answer(Message):
    """A label, or else the reason for a skip. `operation` is the id of the showing that it answers.

    Attributes:
        form: The answers to the reading form, by the names of its questions.
        asked: The questions that the reader saw, as the server sealed them. None means the present ones.
        attempt: New each time that the reader confirms. By it the server names an answer that must be changed.
    """

    kind: Literal["answer"] = "answer"
    case: Number
    label: str | None = None
    reason: str | None = None
    seconds: float = Field(ge=0)
    confidence: Confidence | None = None
    note: str = Field(default="", max_length=MAX_NOTE)
    callipers: list[Calliper] = Field(default=[], max_length=2)
    form: dict[str, Annotated[str, Field(max_length=MAX_TEXT)] | StrictFloat] = {}
    asked: str | None = Field(default=None, max_length=1_000_000)
    attempt: str = Field(default="", max_length=80)

    @field_validator("form")
    @classmethod
    def _without_blanks(cls, form: dict[str, str | float]) -> dict[str, str | float]:
        return {name: value for name, value in form.items() if str(value).strip()}


class NextRequest(Message):
    """A request to go on from a practice case, whose answer has been saved."""

    kind: Literal["next"] = "next"


class InstructionsRead(Message):
    """Word that the reader has read the instructions which have this digest."""

    kind: Literal["instructions"] = "instructions"
    digest: str = Field(max_length=80)


class Undo(Message):
    """A request to take back the event that was logged under the operation `target`."""

    kind: Literal["undo"] = "undo"
    target: str = Field(max_length=80)


class OutlineRequest(Message):
    """A request for the automatic outline of the case that is open.

    Attributes:
        abandoned: The reader has moved on since it was first sent, so it wants only to be confirmed.
    """

    kind: Literal["outline"] = "outline"
    case: Number
    abandoned: bool = False

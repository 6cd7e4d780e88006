"""The questions of the reading form, which a reader answers beside the class."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

QuestionKind = Literal["choice", "number", "text"]


class Question(BaseModel):
    """One question of the reading form.

    Attributes:
        name: What the reader sees, and the key of the answer in the log.
        options: The answers to a choice.
        unit, minimum, maximum: These apply to a number.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    name: str
    kind: QuestionKind
    required: bool = False
    options: tuple[str, ...] = ()
    unit: str = ""
    minimum: float | None = None
    maximum: float | None = None

"""The questions of the reading form, which a reader answers beside the class."""

from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, field_validator, model_validator

from medssl.store.study.typed_text import check_distinct, one_line

QuestionKind = Literal["choice", "number", "text"]

MAX_QUESTIONS = 30
MAX_QUESTION_NAME = 100
MAX_OPTIONS = 30
MAX_OPTION = 80
MAX_UNIT = 20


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

    @field_validator("name")
    @classmethod
    def _usable_name(cls, name: str) -> str:
        return one_line(name, MAX_QUESTION_NAME, "it", required=True)

    @field_validator("options")
    @classmethod
    def _usable_options(cls, options: tuple[str, ...]) -> tuple[str, ...]:
        options = tuple(one_line(option, MAX_OPTION, "an option", required=True) for option in options)
        check_distinct(options, "options")
        return options

    @field_validator("unit")
    @classmethod
    def _usable_unit(cls, unit: str) -> str:
        return one_line(unit, MAX_UNIT, "it")

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        if self.kind == "choice" and not 2 <= len(self.options) <= MAX_OPTIONS:
            raise ValueError(f"a choice needs 2 to {MAX_OPTIONS} options, and '{self.name}' has {len(self.options)}")
        if self.kind != "choice" and self.options:
            raise ValueError(f"'{self.name}' is not a choice, so it cannot have options")
        if self.kind != "number" and (self.unit or self.minimum is not None or self.maximum is not None):
            raise ValueError(f"'{self.name}' is not a number, so it cannot have a unit, a minimum or a maximum")
        if self.minimum is not None and self.maximum is not None and self.minimum >= self.maximum:
            raise ValueError(f"the minimum of '{self.name}' must be below its maximum")
        return self

"""The contents of `medssl.toml`."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from medssl.errors import MedsslError
from medssl.stats.presets import LabelMeaning
from medssl.store.standing import EXCLUDED, EXCLUSIONS

MAX_CLASSES, MAX_CLASS_NAME = 20, 40


class ProjectSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    classes: tuple[str, ...]
    labels_are: LabelMeaning = "suspicion"
    double_read: float = Field(0.1, ge=0, le=1)
    show_predictions: bool = False
    synthetic: bool = False
    # Folders on the server that the Import page may read.
    import_roots: tuple[str, ...] = ()
    # The address of a PostgreSQL database. Empty means the SQLite file in the project's folder.
    database: str = ""

    @field_validator("classes")
    @classmethod
    def _usable(cls, classes: tuple[str, ...]) -> tuple[str, ...]:
        if not 2 <= len(classes) <= MAX_CLASSES:
            raise ValueError(f"a project needs 2 to {MAX_CLASSES} classes, not {len(classes)}")
        for name in classes:
            if not (0 < len(name) <= MAX_CLASS_NAME and name.isprintable()) or set(name) & set(",="):
                raise ValueError(f"'{name}' must have 1 to {MAX_CLASS_NAME} characters, and no comma or '='")
        if len({name.casefold() for name in classes}) < len(classes):
            raise ValueError("two classes have the same name")
        if taken := {name.casefold() for name in classes} & {*EXCLUSIONS, EXCLUDED}:
            raise ValueError(f"'{taken.pop()}' is an answer in every project, and cannot be a class too")
        return classes

    @classmethod
    def checked(cls, values: dict[str, Any], place: str) -> "ProjectSettings":
        try:
            return cls(**values)
        except ValidationError as error:
            first = error.errors()[0]
            cause = first["msg"].removeprefix("Value error, ")
            raise MedsslError(f"{place}{first['loc'][0]}: {cause}.") from error

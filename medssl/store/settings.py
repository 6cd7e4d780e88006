"""A project's settings, and `medssl.toml`, which holds them."""

import shlex
import tomllib
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from pydantic import BaseModel, ConfigDict, Field, HttpUrl, ValidationError, ValidationInfo, field_validator

from medssl.atomic_write import write_whole
from medssl.errors import MedsslError
from medssl.stats.rates.presets import LabelMeaning
from medssl.store.consensus import EXCLUDED, EXCLUSIONS
from medssl.store.study.questions import MAX_QUESTIONS, Question
from medssl.store.study.typed_text import check_distinct, one_line, paragraphs

SETTINGS_FILE = "medssl.toml"
MAX_CLASSES = 20
MAX_CLASS_NAME = 40
MAX_TITLE = 200
MAX_INSTRUCTIONS = 20_000
MAX_DEFINITION = 2000
MAX_SHOWN_METADATA = 20
MAX_COLUMN_NAME = 200
MAX_READERS_PER_CASE = 100
MAX_SIGN_IN_HOURS = 720
# An admin may change these in the app, and running processes follow them. The others open the server's files or decide
# who gets in, so they stay with whoever runs the server.
LIVE_SETTINGS = (
    *("title", "instructions", "classes", "definitions", "ordered", "questions", "shown_metadata"),
    *("readers_per_case", "double_read", "repeat_read", "show_predictions", "show_outlines", "labels_are"),
    "sign_in_hours",
)
LOOPBACK_NAMES = ("127.0.0.1", "localhost", "::1")


def are_numbered(classes: Sequence[str]) -> bool:
    """Return whether the classes are whole numbers that rise or fall.

    >>> are_numbered(["5", "4", "3"]), are_numbered(["1", "3", "2"]), are_numbered(["benign", "malignant"])
    (True, False, False)
    """
    if not all(name.isdecimal() for name in classes):
        return False
    rising = sorted(classes, key=int)
    return list(classes) in (rising, rising[::-1])


class ProjectSettings(BaseModel):
    """A project's settings, checked."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    classes: tuple[str, ...]
    # Whether the classes are a scale, in the order given. Unless the file says, numbered classes do.
    ordered: bool = Field(default_factory=lambda values: are_numbered(values.get("classes", ())))
    title: str = ""
    instructions: str = ""
    # What each class means, by its name.
    definitions: dict[str, str] = {}
    questions: tuple[Question, ...] = ()
    # The metadata columns that readers see with a case.
    shown_metadata: tuple[str, ...] = ()
    labels_are: LabelMeaning = "suspicion"
    readers_per_case: Annotated[int, Field(ge=1, le=MAX_READERS_PER_CASE)] | Literal["all"] = 1
    # With one reader to a case, the fraction of cases that get a second.
    double_read: float = Field(0.1, ge=0, le=1)
    # The fraction of each reader's cases that come to them again.
    repeat_read: float = Field(0.0, ge=0, le=1)
    show_predictions: bool = False
    # Whether a reader may ask for a nodule's automatic outline.
    show_outlines: bool = True
    # Whether an import copies each whole scan into the project, besides its crops.
    keep_scans: bool = True
    synthetic: bool = False
    # Folders on the server that the Import page may read.
    import_roots: tuple[str, ...] = ()
    # The address of a PostgreSQL database. Empty means the SQLite file in the project's folder.
    database: str = Field("", repr=False)
    # Where people reach the app, through a TLS proxy. Empty means on this machine only.
    public_url: str = ""
    sign_in_hours: float = Field(12.0, gt=0, le=MAX_SIGN_IN_HOURS)
    # An OpenID Connect provider. Its client secret comes from the environment, which keeps it out of backups.
    sso_issuer: str = ""
    sso_client_id: str = Field("", validate_default=True)
    sso_only: bool = False

    @field_validator("public_url")
    @classmethod
    def _as_origin(cls, url: str) -> str:
        """Spell the address as a browser spells it in the Origin header."""
        if not url:
            return url
        parts = urlsplit(str(HttpUrl(url)))
        if parts.scheme != "https" or parts.path != "/" or parts.query or parts.fragment or parts.username:
            raise ValueError("it must be like https://medssl.example.org, with no path")
        return f"https://{parts.netloc}"

    @field_validator("sso_issuer")
    @classmethod
    def _encrypted(cls, url: str) -> str:
        if url and HttpUrl(url).scheme != "https" and urlsplit(url).hostname not in LOOPBACK_NAMES:
            raise ValueError("it must begin with https://")
        return url

    @field_validator("sso_client_id", "sso_only")
    @classmethod
    def _beside_an_issuer(cls, value: str | bool, info: ValidationInfo) -> str | bool:
        if value and not info.data.get("sso_issuer"):
            raise ValueError("it needs sso_issuer too")
        if value == "" and info.data.get("sso_issuer"):
            raise ValueError("sso_issuer needs it")
        return value

    @field_validator("classes")
    @classmethod
    def _usable(cls, classes: tuple[str, ...]) -> tuple[str, ...]:
        if not 2 <= len(classes) <= MAX_CLASSES:
            raise ValueError(f"a project needs 2 to {MAX_CLASSES} classes, not {len(classes)}")
        for name in classes:
            if not (0 < len(name) <= MAX_CLASS_NAME and name.isprintable()) or set(name) & set(",="):
                raise ValueError(f"'{name}' must have 1 to {MAX_CLASS_NAME} characters, and no comma or '='")
        check_distinct(classes, "classes")
        if taken := {name.casefold() for name in classes} & {*EXCLUSIONS, EXCLUDED}:
            raise ValueError(f"'{taken.pop()}' is an answer in every project, and cannot be a class too")
        return classes

    @field_validator("title")
    @classmethod
    def _usable_title(cls, title: str) -> str:
        return one_line(title, MAX_TITLE, "it")

    @field_validator("instructions")
    @classmethod
    def _usable_instructions(cls, instructions: str) -> str:
        return paragraphs(instructions, MAX_INSTRUCTIONS, "the text")

    @field_validator("definitions")
    @classmethod
    def _of_the_classes(cls, definitions: dict[str, str], info: ValidationInfo) -> dict[str, str]:
        for name in definitions:
            if name not in info.data.get("classes", definitions):
                raise ValueError(f"'{name}' is not one of the classes")
        texts = {name: paragraphs(text, MAX_DEFINITION, f"that of '{name}'") for name, text in definitions.items()}
        return {name: text for name, text in texts.items() if text}

    @field_validator("questions")
    @classmethod
    def _usable_questions(cls, questions: tuple[Question, ...]) -> tuple[Question, ...]:
        if len(questions) > MAX_QUESTIONS:
            raise ValueError(f"a form can have at most {MAX_QUESTIONS} questions, not {len(questions)}")
        check_distinct((question.name for question in questions), "questions")
        return questions

    @field_validator("shown_metadata")
    @classmethod
    def _usable_columns(cls, columns: tuple[str, ...]) -> tuple[str, ...]:
        if len(columns) > MAX_SHOWN_METADATA:
            raise ValueError(f"readers can be shown at most {MAX_SHOWN_METADATA} columns, not {len(columns)}")
        for name in columns:
            one_line(name, MAX_COLUMN_NAME, "a column's name", required=True)
        return tuple(dict.fromkeys(columns))

    @field_validator("readers_per_case", mode="before")
    @classmethod
    def _a_count_or_all(cls, value: object) -> int | str:
        """Take a command's text too, and give one cause where pydantic would give one for each type."""
        text = str(value).strip().lower()
        if text == "all":
            return text
        if not (text.isdecimal() and 1 <= int(text) <= MAX_READERS_PER_CASE):
            raise ValueError(f"it must be a whole number from 1 to {MAX_READERS_PER_CASE}, or 'all'")
        return int(text)

    @property
    def scale(self) -> tuple[str, ...]:
        """Return the classes from low to high, or none if they have no order."""
        return self.classes if self.ordered else ()

    def live_values(self) -> dict[str, Any]:
        """Return the live settings as plain lists, dicts and scalars."""
        values = self.model_dump(mode="json")
        return {name: values[name] for name in LIVE_SETTINGS}

    def address(self, port: int) -> str:
        """Return what links to the app begin with."""
        return self.public_url or f"http://127.0.0.1:{port}"

    @classmethod
    def checked(cls, values: dict[str, Any], place: str = f"In {SETTINGS_FILE}, ") -> "ProjectSettings":
        """Return the settings, or refuse the first wrong one in a sentence that begins with `place`."""
        try:
            return cls(**values)
        except ValidationError as error:
            first = error.errors()[0]
            cause = first["msg"].removeprefix("Value error, ")
            where = ", ".join(f"number {part + 1}" if isinstance(part, int) else part for part in first["loc"])
            raise MedsslError(f"{place}{where}: {cause}.") from error


def read_settings(folder: Path) -> dict[str, Any]:
    """Return a project's settings as they stand in its file, unchecked."""
    if not (folder / SETTINGS_FILE).is_file():
        cause = f"it has no {SETTINGS_FILE}" if folder.exists() else "there is no such folder"
        command = f"medssl init {shlex.quote(str(folder))}"
        raise MedsslError(f"'{folder}' is not a project: {cause}. Check the path, or make one with `{command}`.")
    return parse_settings((folder / SETTINGS_FILE).read_bytes())


@lru_cache(maxsize=4)
def parse_live_settings(content: bytes) -> Mapping[str, Any]:
    """Return the live settings in the bytes of a file, checked. It is cached, since every request asks."""
    values = parse_settings(content)
    settings = ProjectSettings.checked({name: values[name] for name in LIVE_SETTINGS if name in values})
    return {name: getattr(settings, name) for name in LIVE_SETTINGS}


def parse_settings(content: bytes) -> dict[str, Any]:
    """Return the values in the bytes of a settings file."""
    try:
        return tomllib.loads(content.decode("utf-8-sig"))
    except ValueError as error:
        raise MedsslError(f"Cannot read {SETTINGS_FILE}: {error}.") from None


def format_settings(values: dict[str, Any]) -> str:
    """Return settings as TOML."""
    # It is slow to import, and most commands write no settings.
    import tomlkit

    return tomlkit.dumps({name: _inline(value) for name, value in values.items()})


def _inline(value: Any) -> Any:
    """Return a value that TOML writes without a `[heading]`, which would capture a line added at the file's end."""
    import tomlkit

    if isinstance(value, dict):
        table = tomlkit.inline_table()
        table.update({name: item for name, item in value.items() if item is not None})
        return table
    if isinstance(value, list) and any(isinstance(item, dict) for item in value):
        rows = tomlkit.array()
        rows.extend(map(_inline, value))
        return rows.multiline(True)
    return value


def write_settings(folder: Path, changed: dict[str, Any]) -> None:
    """Change these lines of the file, and keep its comments."""
    import tomlkit

    document = tomlkit.parse((folder / SETTINGS_FILE).read_text("utf-8-sig"))
    document.update({name: _inline(value) for name, value in changed.items()})
    try:
        write_whole(folder / SETTINGS_FILE, tomlkit.dumps(document).encode())
    except OSError as error:
        raise MedsslError(f"Cannot write {SETTINGS_FILE}: {error.strerror}.") from None

"""A project's settings, and `medssl.toml`, which holds them."""

import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from pydantic import BaseModel, ConfigDict, Field, HttpUrl, ValidationError, ValidationInfo, field_validator

from medssl.atomic_write import write_whole
from medssl.errors import MedsslError
from medssl.stats.rates.presets import LabelMeaning
from medssl.store.consensus import EXCLUDED, EXCLUSIONS
from medssl.store.questions import Question

SETTINGS_FILE = "medssl.toml"
MAX_CLASSES = 20
MAX_CLASS_NAME = 40
MAX_READERS_PER_CASE = 100
MAX_SIGN_IN_HOURS = 720
LOOPBACK_NAMES = ("127.0.0.1", "localhost", "::1")


def _are_numbered(classes: tuple[str, ...]) -> bool:
    return all(name.isdecimal() for name in classes) and list(classes) == sorted(classes, key=int)


class ProjectSettings(BaseModel):
    """A project's settings, checked."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    classes: tuple[str, ...]
    # Whether the classes run from low to high. Unless the file says, numbered classes do.
    ordered: bool = Field(default_factory=lambda values: _are_numbered(values.get("classes", ())))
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
        if len({name.casefold() for name in classes}) < len(classes):
            raise ValueError("two classes have the same name")
        if taken := {name.casefold() for name in classes} & {*EXCLUSIONS, EXCLUDED}:
            raise ValueError(f"'{taken.pop()}' is an answer in every project, and cannot be a class too")
        return classes

    @property
    def scale(self) -> tuple[str, ...]:
        """Return the classes from low to high, or none if they have no order."""
        return self.classes if self.ordered else ()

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
            raise MedsslError(f"{place}{first['loc'][0]}: {cause}.") from error


def read_settings(folder: Path) -> dict[str, Any]:
    """Return a project's settings as they stand in its file, unchecked."""
    if not (folder / SETTINGS_FILE).is_file():
        raise MedsslError(f"'{folder}' is not a project: it has no {SETTINGS_FILE}. Make one with `medssl init`.")
    return parse_settings((folder / SETTINGS_FILE).read_bytes())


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

    return tomlkit.dumps(values)


def write_settings(folder: Path, changed: dict[str, Any]) -> None:
    """Change these lines of the file, and keep its comments."""
    import tomlkit

    document = tomlkit.parse((folder / SETTINGS_FILE).read_text("utf-8-sig"))
    document.update(changed)
    try:
        write_whole(folder / SETTINGS_FILE, format_settings(document).encode())
    except OSError as error:
        raise MedsslError(f"Cannot write {SETTINGS_FILE}: {error.strerror}.") from None

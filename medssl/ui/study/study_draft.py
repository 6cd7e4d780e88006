"""A study's settings as an admin has typed them, which need not yet be valid."""

from typing import Any, Literal, Self

from pydantic import BaseModel

from medssl.stats.rates.presets import LabelMeaning
from medssl.store.study.questions import Question, QuestionKind
from medssl.workflows.admin.templates import TEMPLATES, Template


def _number(text: str) -> float | str | None:
    """Return a typed limit. What is no number stays text, which saving then refuses."""
    try:
        return float(text)
    except ValueError:
        return text.strip() or None


class ClassRow(BaseModel):
    """A class. `key` begins the keys of its fields, and goes with the row when that moves."""

    key: str
    name: str = ""
    definition: str = ""


class QuestionRow(BaseModel):
    """A question, which keeps what was typed for another kind. `options` has one on each line."""

    key: str
    name: str = ""
    kind: QuestionKind = "choice"
    required: bool = False
    options: str = ""
    unit: str = ""
    minimum: str = ""
    maximum: str = ""

    def value(self) -> dict[str, Any]:
        """Return the question as the settings have it."""
        options = [line.strip() for line in self.options.splitlines() if line.strip()]
        is_number = self.kind == "number"
        return {
            "name": self.name,
            "kind": self.kind,
            "required": self.required,
            "options": options if self.kind == "choice" else [],
            "unit": self.unit if is_number else "",
            "minimum": _number(self.minimum) if is_number else None,
            "maximum": _number(self.maximum) if is_number else None,
        }


class Draft(BaseModel):
    """All that the Study page edits.

    Attributes:
        seen: The saved settings that it began from.
        n_keys: How many keys it has given out. A field shows the draft's value only under a key that is new to the
            tab, so whatever replaces a value also replaces that key.
        key: What the keys of the fields outside the rows begin with. `wording_key` is for those that a template fills.
    """

    seen: dict[str, Any]
    n_keys: int
    key: str = ""
    wording_key: str = ""
    title: str
    instructions: str
    ordered: bool
    class_rows: list[ClassRow] = []
    question_rows: list[QuestionRow] = []
    shown_metadata: list[str]
    readers_per_case: int | Literal["all"]
    double_read: float
    repeat_read: float
    labels_are: LabelMeaning
    show_predictions: bool
    show_outlines: bool

    @classmethod
    def of(cls, saved: dict[str, Any], n_keys: int = 0) -> Self:
        """Return a draft of the saved settings, whose keys come after the first `n_keys`."""
        draft = cls(seen=saved, n_keys=n_keys, **saved)
        draft.key = draft.wording_key = draft._new_key()
        for name in saved["classes"]:
            draft.add_class(name, saved["definitions"].get(name, ""))
        for values in saved["questions"]:
            draft.add_question(Question(**values))
        return draft

    def add_class(self, name: str = "", definition: str = "") -> None:
        """Add a class after the others."""
        self.class_rows.append(ClassRow(key=self._new_key(), name=name, definition=definition))

    def add_question(self, question: Question | None = None) -> None:
        """Add a ready-made question, or an empty one."""
        values: dict[str, Any] = {}
        if question:
            values = question.model_dump(exclude_none=True) | {"options": "\n".join(question.options)}
            values |= {end: str(values[end]).removesuffix(".0") for end in ("minimum", "maximum") if end in values}
        self.question_rows.append(QuestionRow(key=self._new_key(), **values))

    def apply(self, template: Template) -> None:
        """Take a template's classes. The title and the instructions stay if they are the admin's own."""
        if self.title in ("", *(each.title for each in TEMPLATES)):
            self.title = template.title
        if self.instructions in ("", *(each.instructions for each in TEMPLATES)):
            self.instructions = template.instructions
        self.ordered = True
        self.wording_key = self._new_key()
        self.class_rows = []
        for name, definition in template.definitions.items():
            self.add_class(name, definition)

    def changes(self) -> dict[str, Any]:
        """Return the settings that this admin has changed, so that saving them undoes nobody else's change."""
        values = self.model_dump(include=set(self.seen)) | {
            "classes": [row.name.strip() for row in self.class_rows],
            "definitions": {row.name.strip(): row.definition for row in self.class_rows if row.definition},
            "questions": [row.value() for row in self.question_rows],
        }
        changed = {name for name, value in values.items() if value != self.seen[name]}
        # One admin's definitions would not fit another's classes.
        if changed & {"classes", "definitions"}:
            changed |= {"classes", "definitions"}
        return {name: value for name, value in values.items() if name in changed}

    def _new_key(self) -> str:
        self.n_keys += 1
        return f"study{self.n_keys}"

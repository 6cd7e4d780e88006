"""Checks a reader's answers to the reading form, against the questions that they were asked.

An admin may change the questions while a case is open. So a tab is given its questions sealed, and sends them back with
its answer. That answer is then saved whole, even after a restart of the server.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from medssl.errors import MedsslError
from medssl.store.project import Project
from medssl.store.study.questions import Question
from medssl.workflows.reading.answers import SKIP_REASONS, Answer

_QUESTIONS = TypeAdapter(tuple[Question, ...])
_Edition = tuple[Path, str | None, tuple[Question, ...]]
# Every reply and every answer carries the questions, and sealing or unsealing them reads the key from the disk.
_sealed: dict[_Edition, str] = {}


class UnfitAnswerError(MedsslError):
    """The reader must change the answer, so sending it again will not help."""


def sealed_questions(project: Project) -> str | None:
    """Return the present questions as `Answer.asked` takes them, or None if the project's key is damaged."""
    edition = _edition(project)
    # Reading needs the key for nothing else, and can go on without it.
    with suppress(MedsslError):
        if edition not in _sealed:
            _sealed[edition] = project.seal(_QUESTIONS.dump_json(project.settings.questions).decode())
    return _sealed.get(edition)


def check_answer(project: Project, answer: Answer) -> None:
    """Refuse an answer that is no class of the project, or that does not fit its form."""
    if not (answer.label in project.answers if answer.label else answer.reason in SKIP_REASONS):
        raise UnfitAnswerError(
            "This answer is neither one of the project's classes nor a skip. They may have changed. Choose again."
        )
    questions = {question.name: question for question in _questions_asked(project, answer)}
    for name, value in answer.form.items():
        if name not in questions:
            raise UnfitAnswerError(f"The form has no question “{name}”.")
        if wanted := _wanted_instead(questions[name], value):
            raise UnfitAnswerError(f"“{name}” takes {wanted}.")
    if answer.label in project.classes:
        for name, question in questions.items():
            if question.required and name not in answer.form:
                raise UnfitAnswerError(f"“{name}” needs an answer.")


def number_wanted(question: Question) -> str:
    """Say which numbers a question takes.

    >>> number_wanted(Question(name="Size", kind="number", unit="mm", minimum=0, maximum=60.5))
    'a number from 0 to 60.5 mm'
    """
    low, high = (None if end is None else _written(end) for end in (question.minimum, question.maximum))
    if low and high:
        return f"a number from {low} to {high} {question.unit}".strip()
    if low or high:
        return f"a number of at {'least' if low else 'most'} {low or high} {question.unit}".strip()
    return f"a number in {question.unit}" if question.unit else "a number"


def _edition(project: Project) -> _Edition:
    return project.folder, project.key_fingerprint, project.settings.questions


def _questions_asked(project: Project, answer: Answer) -> Sequence[Question]:
    if not answer.asked or answer.asked == _sealed.get(_edition(project)):
        return project.settings.questions
    try:
        return _QUESTIONS.validate_json(project.unseal(answer.asked))
    except (MedsslError, ValidationError):
        return project.settings.questions


def _wanted_instead(question: Question, value: str | float) -> str | None:
    if question.kind == "choice":
        return None if value in question.options else f"one of {', '.join(question.options)}"
    if question.kind == "text":
        return None if isinstance(value, str) else "text"
    if isinstance(value, str):
        return number_wanted(question)
    is_low = question.minimum is not None and value < question.minimum
    is_high = question.maximum is not None and value > question.maximum
    return number_wanted(question) if is_low or is_high else None


def in_words(form: Mapping[str, str | float] | None) -> str:
    """Return a form's answers on one line.

    >>> in_words({"Lobe": "Lingula", "Size": 12.0})
    'Lobe: Lingula; Size: 12'
    """
    return "; ".join(f"{name}: {_written(value)}" for name, value in (form or {}).items())


def _written(value: str | float) -> str:
    return value if isinstance(value, str) else f"{value:.15g}"

"""What the viewer is told of the study: its classes, its questions and its instructions."""

from functools import lru_cache
from typing import Any

from medssl.store.project import Project
from medssl.store.study.questions import Question
from medssl.ui.charts.style import class_colours
from medssl.ui.viewer.option_keys import answer_keys, option_keys
from medssl.workflows.reading import forms, instructions
from medssl.workflows.reading.answers import CONFIDENCES, MAX_NOTE, MAX_TEXT, SKIP_REASONS


def form_header(project: Project) -> dict[str, Any]:
    """Return all that static/form.js builds the form from."""
    settings = project.settings
    return {
        "options": [
            each | {"definition": settings.definitions.get(each["label"])}
            for each in _answers(settings.classes, settings.scale)
        ],
        "classes": settings.classes,
        "edition": {"questions": list(map(_question, settings.questions)), "asked": forms.sealed_questions(project)},
        "reasons": SKIP_REASONS,
        "confidences": CONFIDENCES,
        "maxNote": MAX_NOTE,
        "maxText": MAX_TEXT,
    }


def study_header(project: Project) -> dict[str, Any] | None:
    """Return what static/instructions.js shows, or None if the study has nothing to say."""
    if not (found := instructions.for_reader(project)):
        return None
    return {
        "title": found.title,
        "instructions": found.text,
        "definitions": found.definitions,
        "digest": found.digest,
        "isDue": found.is_due,
        "hasChanged": found.has_changed,
    }


# Every reply needs these, and they seldom change.
@lru_cache(maxsize=8)
def _answers(classes: tuple[str, ...], scale: tuple[str, ...]) -> list[dict[str, Any]]:
    colours = class_colours(classes, scale)
    return [vars(each) | {"colour": colours.get(each.label)} for each in answer_keys(classes)]


@lru_cache(maxsize=128)
def _question(question: Question) -> dict[str, Any]:
    options = [vars(each) for each in option_keys(question.options)]
    return question.model_dump() | {"options": options, "wanted": forms.number_wanted(question)}

"""Commits what the viewer sends, and works out what it shows next."""

from dataclasses import replace
from functools import partial
from typing import Annotated

from pydantic import Field, TypeAdapter

from medssl.errors import MedsslError
from medssl.store.cases import WithdrawnError
from medssl.store.project import Project
from medssl.ui.streamlit_internals import is_connected
from medssl.ui.viewer.desk import ViewerState
from medssl.ui.viewer.protocol import after_message
from medssl.workflows.reading import forms, instructions, outlines, reading
from medssl.workflows.reading.answers import Answer, InstructionsRead, NextRequest, OutlineRequest, Undo

_Message = Answer | Undo | NextRequest | InstructionsRead | OutlineRequest
_MESSAGES: TypeAdapter = TypeAdapter(Annotated[_Message, Field(discriminator="kind")])


def take_message(project: Project, state: ViewerState, content: bytes) -> ViewerState:
    """Return the state that follows a message, which is given as JSON."""
    state = replace(state, returned=None)
    read = partial(_MESSAGES.validate_json, content)
    # Unlike an answer, a request that failed is not worth asking for again.
    return after_message(state, read, partial(_act_on, project), resent=(Answer, Undo))


def _act_on(project: Project, state: ViewerState, message: _Message) -> ViewerState:
    state = replace(state, outline=None)
    if isinstance(message, OutlineRequest):
        showing = state.current.showing
        # After a restart the tab may be about to get another case, whose outline nobody asked for.
        if message.abandoned or not showing or showing.case.id != message.case:
            return state
        try:
            return replace(state, outline=outlines.reveal(project, state.session.reader, showing))
        except MedsslError as error:
            return replace(state, problem=str(error))
    if isinstance(message, InstructionsRead):
        instructions.note_read(project, message.digest)
        return state
    if isinstance(message, NextRequest):
        # After a restart, the tab may have been given its next case already.
        if not state.current.practised:
            return state
        return replace(state, current=reading.begin(project, state.session, is_open=is_connected))
    if isinstance(message, Answer):
        return _take_answer(project, state, message)
    try:
        return replace(state, current=reading.undo(project, state.session, message))
    except WithdrawnError as error:
        # Left unconfirmed, it would be sent for ever, and no answer could follow it.
        return replace(state, current=replace(state.current, last=None), problem=str(error))


def _take_answer(project: Project, state: ViewerState, answer: Answer) -> ViewerState:
    showing = state.current.showing
    is_practice = showing and showing.practice and showing.id == answer.operation and answer.label
    try:
        if is_practice and reading.hand_in(project, answer).saved:
            return replace(state, current=replace(state.current, practised=answer.label))
        current = reading.submit(project, state.session, answer)
    except forms.UnfitAnswerError as error:
        # The changed answer will name the same showing, so that must not count as confirmed.
        current = reading.resume(project, state.session, answer.operation) or state.current
        return replace(state, current=current, confirmed=None, returned=answer.attempt, problem=f"Not saved. {error}")
    refusal = current.receipt.sentence if current.receipt and not current.receipt.saved else None
    return replace(state, current=current, problem=refusal)

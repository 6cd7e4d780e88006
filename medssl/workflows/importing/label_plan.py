"""What each imported label amounts to, given what the reading log already holds."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby, pairwise
from typing import Literal, NamedTuple

from medssl.store import log
from medssl.store.consensus import ANSWERS, Consensus, consensus_label
from medssl.store.database.transactions import Connection
from medssl.store.study import scales

# In the log, the reader of every label that came with no name.
UNNAMED_READER = "imported"

# How far a table may change what the project has. It may only label unlabelled cases, or change any label but those
# that people have changed since the project had it, or change those too.
Authority = Literal["fill", "correct", "overrule"]


class GivenLabel(NamedTuple):
    """This label from a table is its reader's answer or, if it names none, is meant as the case's label.

    Attributes:
        case: The case's number.
        misread_as: The reader's name as the log has it, if an earlier import read it in the wrong encoding.
    """

    line: int
    case: int
    case_id: str
    label: str
    reader: str | None = None
    misread_as: str | None = None

    def as_act(self, action: log.Action) -> log.Act:
        """Return the event that logs it."""
        return log.Act(self.case, self.case_id, action, self.reader or UNNAMED_READER, self.label)


@dataclass(frozen=True)
class LabelPlan:
    """A plan sorts the given labels by what they would do.

    Attributes:
        before: The consensus on each of their cases. `after` has it once `acts` are logged.
        added: A reader's first answer to a case, or the first label of a case.
        revised: They replace the same reader's earlier answer.
        rulings: They name no reader, and differ from the label that readers gave the case.
        renamed: The log has them under a misread name, and `retracted` are the events that it has there.
        present: The project has them already.
        outdated: The project had them once, and people have changed or undone them since.
        too_late: They may only fill, and their cases have another label.
    """

    before: dict[int, Consensus]
    after: dict[int, Consensus]
    added: list[GivenLabel] = field(default_factory=list)
    revised: list[GivenLabel] = field(default_factory=list)
    rulings: list[GivenLabel] = field(default_factory=list)
    renamed: list[GivenLabel] = field(default_factory=list)
    retracted: list[log.Act] = field(default_factory=list)
    present: list[GivenLabel] = field(default_factory=list)
    outdated: list[GivenLabel] = field(default_factory=list)
    too_late: list[GivenLabel] = field(default_factory=list)

    @cached_property
    def answers(self) -> list[GivenLabel]:
        """Return those that are logged as answers, in the table's order, which breaks ties among unordered classes."""
        return sorted([*self.added, *self.revised, *self.renamed], key=lambda given: given.line)

    @cached_property
    def acts(self) -> list[log.Act]:
        """Return the retractions, answers and rulings to log."""
        return [
            *(log.Act(old.case, old.case_id, "retracted", old.reader, None, old.id) for old in self.retracted),
            *(given.as_act(log.action_for(given.label)) for given in self.answers),
            *(given.as_act("adjudicated") for given in self.rulings),
        ]

    @cached_property
    def touched(self) -> set[int]:
        """Return the cases that get a new event."""
        return {act.case for act in self.acts}


def plan_labels(
    connection: Connection, labels: Sequence[GivenLabel], authority: Authority, last_event: int | None = None
) -> LabelPlan:
    """Sort all of a table's labels for some cases, by the log as it is now or as of an event."""
    history_of = log.acts_on(connection, {given.case for given in labels}, last_event)
    past_scales = scales.history(connection)
    scale = past_scales[-1].classes
    before = {case: consensus_label(history, scale) for case, history in history_of.items()}
    plan = LabelPlan(before, after=dict(before))
    for given in labels:
        history = history_of[given.case]
        consensus = before[given.case]
        stored = consensus.answers.get(given.reader) if given.reader else consensus.label
        is_misread = given.misread_as in consensus.answers
        if is_misread:
            plan.retracted.extend(event for event in _live(history) if event.reader == given.misread_as)
        if stored == given.label:
            plan.present.append(given)
        elif authority == "fill" and stored:
            plan.too_late.append(given)
        elif authority == "correct" and history and _is_outdated(given, history, past_scales):
            plan.outdated.append(given)
        elif stored is None:
            (plan.renamed if is_misread else plan.added).append(given)
        elif given.reader or _only_imported(history):
            plan.revised.append(given)
        else:
            plan.rulings.append(given)
    for act in plan.acts:
        history_of[act.case].append(act)
    plan.after.update((case, consensus_label(history_of[case], scale)) for case in plan.touched)
    return plan


def _live(history: Sequence[log.Act]) -> list[log.Act]:
    """Return the answers and rulings that have not been retracted."""
    undone = {event.undoes for event in history}
    return [event for event in history if event.id not in undone and event.action in (*ANSWERS, "adjudicated")]


def _only_imported(history: Sequence[log.Act]) -> bool:
    """Return whether the case's label rests on nothing but earlier tables that named no reader."""
    return all(event.reader == UNNAMED_READER and event.action in ANSWERS for event in _live(history))


def _is_outdated(given: GivenLabel, history: Sequence[log.Act], past_scales: Sequence[scales.Scale]) -> bool:
    """An old table, or an old export, must not undo what people have done since. It may undo a table of its kind."""
    if given.reader:
        theirs = [event for event in history if event.reader == given.reader and event.action in ANSWERS]
        routes = [event.route for event in _live(history) if event in theirs]
        return routes[-1:] != ["import"] and any(event.label == given.label for event in theirs)
    earlier = {event.label for event in history if event.reader == UNNAMED_READER}
    so_far: list[log.Act] = []
    label = None
    changed_by_table = False
    # Events that were written together took effect together.
    for _, together in groupby(history, key=lambda event: event.at):
        so_far += together
        # A change of the rule is the work of people too, and an export may be from before it.
        earlier.update(
            consensus_label(so_far, scale.classes).label
            for scale, following in pairwise(past_scales)
            if so_far[-1].id <= following.after_event
        )
        if (new_label := consensus_label(so_far, past_scales[-1].classes).label) != label:
            label = new_label
            changed_by_table = so_far[-1].reader == UNNAMED_READER
            earlier.add(label)
    return given.label in earlier and not changed_by_table

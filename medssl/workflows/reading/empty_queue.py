"""Why a reader's queue has no case, in sentences that say nothing of what the study is for."""

from dataclasses import dataclass

from medssl.store.project import Project
from medssl.store.reading import activity, practice, repeats, standing


@dataclass(frozen=True)
class EmptyQueue:
    """What keeps each case from a reader. Each of the study's `n_cases` is in one of the next six counts.

    Attributes:
        n_complete: Those that they have not answered, and that have all their readers.
        n_not_blind: Those that want a read, but of which they know too much to give it.
        n_held: Those that are open in as many tabs as they want reads.
        n_skipped: Those that they can have again by asking. Their skipped repeats and practice cases are added.
        n_new: Those that have come free since the queue was found empty. New practice cases are added.
        n_short_of_reads: Those of `n_answered` that wait for another reader.
    """

    n_cases: int
    n_answered: int
    n_complete: int
    n_not_blind: int
    n_held: int
    n_skipped: int
    n_new: int
    n_short_of_reads: int
    has_practice: bool
    readers_per_case: int | str

    @property
    def is_done(self) -> bool:
        """Return whether the study has cases, and none of them will come to this reader as things stand."""
        return bool(self.n_cases) and not (self.n_new or self.n_held or self.n_skipped)

    @property
    def headline(self) -> str:
        """Return the sentence that says whether the reader has finished, and if not, what is left."""
        if self.n_new:
            return f"{_cases(self.n_new, 'is', 'are')} ready for you now."
        if self.n_skipped and self.n_held:
            return "What is left is either open elsewhere or was skipped by you."
        if self.n_skipped:
            return f"All that is left for you is the {_cases(self.n_skipped)} that you skipped."
        if self.n_held:
            return "No case is free for you just now."
        if not self.n_cases and self.has_practice:
            return "You have done the practice cases. The study has no other cases yet."
        if not self.n_cases:
            return "This project has no cases yet. A researcher can add some on the Import page."
        if self.n_answered == self.n_cases:
            return "You have read every case."
        if self.n_complete == self.n_cases:
            return f"Every case already has the {self._readers} that the study asks for."
        return f"No case is left for you. You have read {self.n_answered:,} of the {self.n_cases:,}."

    @property
    def details(self) -> list[str]:
        """Return a sentence on each group of cases that the headline does not account for."""
        sentences = []
        if self.n_held:
            sentences.append(
                f"{_cases(self.n_held, 'is', 'are')} open with other readers, or in another tab of yours. "
                "You can have any that they leave unanswered."
            )
        if 0 < self.n_complete < self.n_cases:
            sentences.append(
                f"{_cases(self.n_complete, 'has', 'have')} been read by others, "
                f"and the study asks for {self._readers} for each."
            )
        if self.n_complete:
            sentences.append("An admin can raise the number of readers per case on the Study page.")
        if self.n_not_blind:
            sentences.append(
                f"{_cases(self.n_not_blind, 'is', 'are')} left to other readers, "
                "since you could no longer give a blind read."
            )
        if self.n_short_of_reads:
            sentences.append(
                f"Of those that you have read, {_cases(self.n_short_of_reads, 'waits', 'wait')} for another reader."
            )
        return sentences

    @property
    def _readers(self) -> str:
        return "one reader" if self.readers_per_case == 1 else f"{self.readers_per_case} readers"


def why_empty(project: Project) -> EmptyQueue:
    """Return what keeps each case from the project's actor."""
    reader = project.actor.name
    with project.database.reading() as connection:
        wanted = standing.demand(connection, project.settings)
        own = standing.of_reader(connection, reader, wanted)
        to_repeat = repeats.pending(connection, reader, cutoff=wanted.cutoff)
        served = {each.case for each in practice.every(connection) if not each.retired}
        done = activity.of_reader(connection, reader)
    counts = own.counts
    n_skipped_repeats = sum(to_repeat.values())
    to_practise = served - done.practised
    return EmptyQueue(
        n_cases=wanted.n_cases,
        n_answered=counts["answered"],
        n_complete=counts["complete"],
        n_not_blind=counts["not blind"],
        n_held=counts["held"],
        n_skipped=counts["skipped"] + n_skipped_repeats + len(to_practise & done.practice_skipped),
        n_new=counts["free"] + len(to_repeat) - n_skipped_repeats + len(to_practise - done.practice_skipped),
        n_short_of_reads=own.n_short_of_reads,
        has_practice=bool(served),
        readers_per_case=project.settings.readers_per_case,
    )


def _cases(count: int, singular: str = "", plural: str = "") -> str:
    """Return a number of cases, with the form of a verb that agrees with it."""
    return (f"1 case {singular}" if count == 1 else f"{count:,} cases {plural}").strip()

"""How readers' answers to the practice cases compare with the reference answers."""

from collections import defaultdict
from dataclasses import dataclass

from medssl.store.project import Project
from medssl.store.reading import practice
from medssl.store.reading.practice import PracticeCase


@dataclass(frozen=True)
class PracticeScore:
    """One reader's first answer to each practice case that they have answered, in the cases' order."""

    reader: str
    answers: dict[PracticeCase, str]

    @property
    def misses(self) -> dict[PracticeCase, str]:
        """Return the answers that differ from today's reference answer."""
        return {case: answer for case, answer in self.answers.items() if answer != case.reference}

    @property
    def n_matching(self) -> int:
        """Return how many of the answers are the reference answer."""
        return len(self.answers) - len(self.misses)


def scores(project: Project) -> list[PracticeScore]:
    """Return the score of each reader who has practised, by name. Retired cases do not count."""
    project.require("admin")
    with project.database.reading() as connection:
        served = {each.case: each for each in practice.every(connection) if not each.retired}
        firsts = [event for event in practice.first_answers(connection) if event.case in served]
    by_reader: dict[str, dict[PracticeCase, str]] = defaultdict(dict)
    for event in sorted(firsts, key=lambda event: served[event.case].position):
        by_reader[event.reader][served[event.case]] = str(event.label)
    return [PracticeScore(reader, by_reader[reader]) for reader in sorted(by_reader, key=str.casefold)]

"""The rows of labels.csv: each case's label, with the answers and the ruling that it comes from."""

from medssl.store import cases, log
from medssl.store.project import Project

COLUMNS = ("case_id", "label", "patient", "answered_by", "answers", "disputed", "adjudicated_by")
SEPARATOR = "; "


def label_rows(project: Project) -> list[tuple[str | int, ...]]:
    """Return a row of COLUMNS for each case that has a label and has not been withdrawn.

    `answered_by` and `answers` list the readers and their answers in the same order. `disputed` is 1 while the case
    is in dispute and nobody has ruled.
    """
    project.require("researcher")
    with project.database.reading() as connection:
        identities = cases.identities(connection)
        by_case = log.consensus_of_cases(connection)
        adjudicators = {ruling.case: ruling.reader for ruling in log.current_rulings(connection)}
    rows: list[tuple[str | int, ...]] = []
    for case in sorted(identities.values(), key=lambda case: case.id):
        consensus = by_case.get(case.id)
        if case.withdrawn_at or not (consensus and consensus.label):
            continue
        readers = SEPARATOR.join(consensus.answers)
        answers = SEPARATOR.join(consensus.answers.values())
        disputed = int(consensus.state == "disputed")
        adjudicator = adjudicators.get(case.id, "")
        rows.append((case.case_id, consensus.label, case.patient, readers, answers, disputed, adjudicator))
    return rows

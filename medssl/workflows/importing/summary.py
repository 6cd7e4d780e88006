"""What an import changed, what it did not and why, in the sentences that the command and the page both show."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from medssl.workflows.sources.source import RowNote

MAX_NAMES = 10


@dataclass(frozen=True, kw_only=True)
class Imported:
    """What an import of cases, or of labels, did.

    Attributes:
        n_present: The cases, or the labels, that the project already had.
        n_labels: The answers and rulings that were logged.
        left_out: The rows and files that could not be used.
        remarks: The rows that were used, but deserve a look or did not have their full effect.
        notes: Sentences on how the source was read.

        n_same: Of `n_present`, the cases that the project has under another id.
        made_ids: For those, and where the source has no ids: each name there, and its id. For the importer alone.
        n_identical: New cases whose image is exactly that of another case.
        n_corrected: Cases that were moved to another patient.
        other_labels: By its id, the label of each stored case to which the source gives another.
        kept: The further columns that were to be stored.
        n_kept_changed: Stored cases that got new values in those. `n_kept_replaced` of them lost an earlier one.
        unused: The table's columns that were neither read nor kept.
        reconstructions: The series to choose from, if a row was left out because its path holds several.
        new_kind: The project's kind of image, if this import set it.

        new_readers: The names that the log did not have before.
        n_revised: Of `n_labels`, those that replace the same reader's answer.
        n_rulings: Of `n_labels`, those that overrule readers.
        n_renamed: Answers that the log had under a name read in the wrong encoding.
        n_outvoted: Of `n_labels`, the answers that differ from their case's label.
        n_outdated: Labels that were passed over, because people have changed them since.
        n_withdrawn: Labels that were passed over, because their cases are out of use.
        n_relabelled: Cases that had a label, and now have another.
        n_disputed: Cases that have come into dispute. `n_settled` have come out of it.
    """

    of_labels: bool = False
    n_added: int = 0
    n_present: int = 0
    n_labels: int = 0
    left_out: Sequence[RowNote] = ()
    remarks: Sequence[RowNote] = ()
    notes: Sequence[str] = ()
    is_encoding_guessed: bool = False

    n_same: int = 0
    made_ids: Sequence[tuple[str, str]] = ()
    n_identical: int = 0
    n_without_patient: int = 0
    n_corrected: int = 0
    other_labels: Mapping[str, str] = field(default_factory=dict)
    kept: tuple[str, ...] = ()
    n_kept_changed: int = 0
    n_kept_replaced: int = 0
    unused: tuple[str, ...] = ()
    reconstructions: tuple[str, ...] = ()
    new_kind: str | None = None

    new_readers: Sequence[str] = ()
    n_revised: int = 0
    n_rulings: int = 0
    n_renamed: int = 0
    n_outvoted: int = 0
    n_outdated: int = 0
    n_withdrawn: int = 0
    n_unlabelled_rows: int = 0
    n_relabelled: int = 0
    n_disputed: int = 0
    n_settled: int = 0

    def summary(self) -> list[str]:
        """Return the headline, and then a sentence or two on each thing that happened. They name no option."""
        sentences = _about_labels(self) if self.of_labels else _about_cases(self)
        return [*filter(None, sentences), *self.notes]


def counted(count: int, noun: str) -> str:
    """
    >>> counted(1, "case"), counted(1200, "label")
    ('1 case', '1,200 labels')
    """
    return f"{count:,} {noun}{'s' * (count != 1)}"


def some_names(names: Sequence[str]) -> str:
    more = len(names) - MAX_NAMES
    return ", ".join(names[:MAX_NAMES]) + _if(more > 0, f" and {more:,} more")


def unused_columns(columns: Sequence[str]) -> str:
    return f"Columns not used: {', '.join(columns)}. Patients go in patient_id, and labels in label."


def _about_cases(done: Imported) -> list[str]:
    return [
        f"Imported {counted(done.n_added, 'case')} and {counted(done.n_labels, 'label')}."
        + _if(done.n_present, f" {_already_there(done.n_present, 'case')}."),
        _if(
            done.n_same,
            f"{done.n_same:,} of those are there under another id: the same scan and nodule, or file and image.",
        ),
        _if(
            done.other_labels,
            f"Did not change the label of {counted(len(done.other_labels), 'stored case')} to which the source gives "
            "another. An import of cases never does: to correct labels, import them as labels.",
        ),
        _if(done.kept, _about_kept(done)),
        _if(
            done.n_identical,
            f"Imported {counted(done.n_identical, 'case')} with exactly the same image as another case in the project, "
            "whatever their ids and patients. Such cases are kept together in training, and count as one patient in "
            "the intervals.",
        ),
        _if(
            done.n_without_patient,
            f"{done.n_without_patient:,} of the new cases have no patient_id, so each counts as a patient of its own.",
        ),
        _if(
            done.n_corrected,
            f"Moved {counted(done.n_corrected, 'case')} to another patient. "
            "Train again: earlier runs used the old grouping.",
        ),
        _if(done.new_kind, f"Each case of this project is now a {done.new_kind}."),
        _if(done.unused, unused_columns(done.unused)),
    ]


def _about_kept(done: Imported) -> str:
    columns = ", ".join(done.kept)
    sentences = [_if(done.n_added, f"Stored {columns} with the new cases.")]
    if done.n_kept_changed:
        sentences.append(
            f"Stored {columns} for {counted(done.n_kept_changed, 'case')} that the project had"
            + _if(done.n_kept_replaced, f", in place of an earlier value for {done.n_kept_replaced:,} of them")
            + "."
        )
    elif done.n_present:
        sentences.append(f"The table has no new value of {columns} for the cases that the project had.")
    return " ".join(filter(None, sentences))


def _about_labels(done: Imported) -> list[str]:
    n_corrections = done.n_revised + done.n_rulings
    return [
        f"Imported {counted(done.n_labels, 'label')}"
        + _if(n_corrections, f": {done.n_labels - n_corrections:,} new and {n_corrections:,} corrected")
        + "."
        + _if(done.n_present, f" {_already_there(done.n_present, 'label')}, and changed nothing."),
        _if(done.new_readers, f"New readers: {some_names(done.new_readers)}."),
        _if(done.n_relabelled, f"Changed the label of {counted(done.n_relabelled, 'case')}."),
        _if(
            done.n_rulings,
            f"Overruled the readers of {counted(done.n_rulings, 'case')}, since a label that names no reader is a "
            "ruling. Their answers stay in the log and in the agreement. To count a table as one more reader, give it "
            "a reader column.",
        ),
        _if(
            done.n_outvoted,
            f"Logged {counted(done.n_outvoted, 'answer')} that did not become the case's label, because other readers "
            "or a ruling decide it.",
        ),
        _if(
            done.n_disputed, f"The readers now disagree, with no majority, on {counted(done.n_disputed, 'more case')}."
        ),
        _if(done.n_settled, f"Settled {counted(done.n_settled, 'dispute')}."),
        _if(
            done.n_renamed,
            f"Moved {counted(done.n_renamed, 'answer')} from names that an earlier import read in the wrong encoding.",
        ),
        _if(
            done.n_outdated,
            f"Did not apply {counted(done.n_outdated, 'label')} that the project had before, and that people have "
            "changed since. The table may be out of date.",
        ),
        _if(done.n_withdrawn, f"Passed over {counted(done.n_withdrawn, 'label')} of withdrawn or removed cases."),
        _if(
            done.n_unlabelled_rows,
            f"Passed over {counted(done.n_unlabelled_rows, 'row')} with no label. An empty cell removes no label.",
        ),
        _if(done.unused, f"Columns not used: {', '.join(done.unused)}. Readers' names go in reader."),
    ]


def _already_there(count: int, noun: str) -> str:
    return f"{counted(count, noun)} {'was' if count == 1 else 'were'} already there"


def _if(condition: object, sentence: str) -> str:
    return sentence if condition else ""

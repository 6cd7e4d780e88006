"""What an import changed, what it did not and why, in the sentences that the command and the page both show."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from medssl.wording import counted, disk_size, first_few
from medssl.workflows.sources.point_check import PointWarning
from medssl.workflows.sources.source import RowNote

PRACTICE_CASE = "its label was not applied, since this is a practice case"


@dataclass(frozen=True, kw_only=True)
class Imported(ABC):
    """This says what an import of any kind did.

    Attributes:
        n_added: The new cases, or the scans that were sent to be marked.
        n_present: The cases, scans or labels that the project already had.
        n_labels: The answers and rulings that were logged.
        left_out: The rows and files that could not be used.
        remarks: The rows that were used, but deserve a look or did not have their full effect.
        notes: Sentences on how the source was read.
        unused: The table's columns that were neither read nor kept.
        made_ids: Each name in the source whose case has another id, with that id. It is for the importer alone.
    """

    n_added: int = 0
    n_present: int = 0
    n_labels: int = 0
    left_out: Sequence[RowNote] = ()
    remarks: Sequence[RowNote] = ()
    notes: Sequence[str] = ()
    unused: tuple[str, ...] = ()
    made_ids: Sequence[tuple[str, str]] = ()
    is_encoding_guessed: bool = False

    def summary(self) -> list[str]:
        """Return the headline, and then a sentence or two on each thing that happened. They name no option."""
        return [*filter(None, self._sentences()), *self.notes]

    @abstractmethod
    def _sentences(self) -> list[str]: ...


@dataclass(frozen=True, kw_only=True)
class ImportedCases(Imported):
    """This says what an import of cases did.

    Attributes:
        n_same: Of `n_present`, the cases that the project has under another id.
        n_identical: New cases whose image is exactly that of another case.
        n_locked: Cases that joined the test set. The project had `n_locked_earlier` of them already.
        n_corrected: Cases that were moved to another patient.
        other_labels: By its id, the label of each stored case to which the source gives another.
        practice_ids: The practice cases to which the source gives a label.
        kept: The further columns that were to be stored.
        n_kept_changed: Stored cases that got new values in those. `n_kept_replaced` of them lost an earlier one.
        reconstructions: The series to choose from, if a row was left out because its path holds several.
        new_kind: The project's kind of image, if this import set it.
        point_warning: Set if many of the table's points lie on nothing like a nodule.
        n_scans_kept: The whole scans that were copied in. They take `n_scan_bytes`, and lack `n_unreadable_slices`.
    """

    n_identical: int
    n_without_patient: int
    other_labels: Mapping[str, str]
    new_kind: str | None
    practice_ids: Sequence[str] = ()
    n_same: int = 0
    n_locked: int = 0
    n_locked_earlier: int = 0
    n_corrected: int = 0
    kept: tuple[str, ...] = ()
    n_kept_changed: int = 0
    n_kept_replaced: int = 0
    reconstructions: tuple[str, ...] = ()
    point_warning: PointWarning | None = None
    n_scans_kept: int = 0
    n_scan_bytes: int = 0
    n_unreadable_slices: int = 0

    def _sentences(self) -> list[str]:
        return [
            f"Imported {counted(self.n_added, 'case')} and {counted(self.n_labels, 'label')}."
            + _if(self.n_present, f" {_already_there(self.n_present, 'case')}."),
            self.point_warning.text if self.point_warning else "",
            _if(
                self.n_same,
                f"{self.n_same:,} of those are there under another id: the same scan and nodule, or file and image.",
            ),
            _if(
                self.other_labels,
                f"Did not change the label of {counted(len(self.other_labels), 'stored case')} to which the source "
                "gives another. An import of cases never does: to correct labels, import them as labels.",
            ),
            _about_practice(len(self.practice_ids)),
            _if(
                self.n_locked,
                f"Locked {counted(self.n_locked, 'case')} into the test set, which takes every case with a locked "
                "patient or image."
                + _if(self.n_locked_earlier, f" The project had {self.n_locked_earlier:,} of them before this import."),
            ),
            _if(self.kept, self._about_kept()),
            _if(
                self.n_identical,
                f"Imported {counted(self.n_identical, 'case')} with exactly the same image as another case in the "
                "project, whatever their ids and patients. Such cases are kept together in training, and count as one "
                "patient in the intervals.",
            ),
            _if(
                self.n_without_patient,
                f"{self.n_without_patient:,} of the new cases have no patient_id, so each counts as a patient of its "
                "own.",
            ),
            _if(
                self.n_corrected,
                f"Moved {counted(self.n_corrected, 'case')} to another patient. "
                "Train again: earlier runs used the old grouping.",
            ),
            _if(
                self.n_scans_kept,
                f"Kept {counted(self.n_scans_kept, 'whole scan')} for readers to scroll, in "
                f"{disk_size(self.n_scan_bytes)} of disk.",
            ),
            _if(
                self.n_unreadable_slices,
                f"Could not read {counted(self.n_unreadable_slices, 'slice')} of those, away from the nodules. Readers "
                "see the cause in each one's place. To fill them in, import the same cases from a complete copy.",
            ),
            _if(self.new_kind, f"Each case of this project is now a {self.new_kind}."),
            _if(self.unused, unused_columns(self.unused)),
        ]

    def _about_kept(self) -> str:
        columns = ", ".join(self.kept)
        sentences = [_if(self.n_added, f"Stored {columns} with the new cases.")]
        if self.n_kept_changed:
            sentences.append(
                f"Stored {columns} for {counted(self.n_kept_changed, 'case')} that the project had"
                + _if(self.n_kept_replaced, f", in place of an earlier value for {self.n_kept_replaced:,} of them")
                + "."
            )
        elif self.n_present:
            sentences.append(f"The table has no new value of {columns} for the cases that the project had.")
        return " ".join(filter(None, sentences))


@dataclass(frozen=True, kw_only=True)
class ImportedLabels(Imported):
    """This says what an import of labels did.

    Attributes:
        new_readers: The names that the log did not have before.
        n_revised: Of `n_labels`, those that replace the same reader's answer.
        n_rulings: Of `n_labels`, those that overrule readers.
        n_renamed: Answers that the log had under a name read in the wrong encoding.
        n_outvoted: Of `n_labels`, the answers that differ from their case's label.
        n_outdated: Labels that were passed over, because people have changed them since.
        n_withdrawn: Labels that were passed over, because their cases are out of use.
        n_practice: Labels that were passed over, because their cases are practice cases.
        n_relabelled: Cases that had a label, and now have another.
        n_disputed: Cases that have come into dispute. `n_settled` have come out of it.
    """

    new_readers: Sequence[str]
    n_revised: int
    n_rulings: int
    n_renamed: int
    n_outvoted: int
    n_outdated: int
    n_withdrawn: int
    n_practice: int
    n_unlabelled_rows: int
    n_relabelled: int
    n_disputed: int
    n_settled: int

    def _sentences(self) -> list[str]:
        n_corrections = self.n_revised + self.n_rulings
        return [
            f"Imported {counted(self.n_labels, 'label')}"
            + _if(n_corrections, f": {self.n_labels - n_corrections:,} new and {n_corrections:,} corrected")
            + "."
            + _if(self.n_present, f" {_already_there(self.n_present, 'label')}, and changed nothing."),
            _if(self.new_readers, f"New readers: {first_few(self.new_readers)}."),
            _if(self.n_relabelled, f"Changed the label of {counted(self.n_relabelled, 'case')}."),
            _if(
                self.n_rulings,
                f"Overruled the readers of {counted(self.n_rulings, 'case')}, since a label that names no reader is a "
                "ruling. Their answers stay in the log and in the agreement. To count a table as one more reader, "
                "give it a reader column.",
            ),
            _if(
                self.n_outvoted,
                f"Logged {counted(self.n_outvoted, 'answer')} that did not become the case's label, because other "
                "readers or a ruling decide it.",
            ),
            _if(
                self.n_disputed,
                f"The readers now disagree, with no majority, on {counted(self.n_disputed, 'more case')}.",
            ),
            _if(self.n_settled, f"Settled {counted(self.n_settled, 'dispute')}."),
            _if(
                self.n_renamed,
                f"Moved {counted(self.n_renamed, 'answer')} from names that an earlier import read in the wrong "
                "encoding.",
            ),
            _if(
                self.n_outdated,
                f"Did not apply {counted(self.n_outdated, 'label')} that the project had before, and that people have "
                "changed since. The table may be out of date.",
            ),
            _if(self.n_withdrawn, f"Passed over {counted(self.n_withdrawn, 'label')} of withdrawn or removed cases."),
            _about_practice(self.n_practice),
            _if(
                self.n_unlabelled_rows,
                f"Passed over {counted(self.n_unlabelled_rows, 'row')} with no label. An empty cell removes no label.",
            ),
            _if(self.unused, f"Columns not used: {', '.join(self.unused)}. Readers' names go in reader."),
        ]


@dataclass(frozen=True, kw_only=True)
class ImportedScans(Imported):
    """This says what an import of scans to mark did. `n_cut_again` had saved marks that gave no case until now."""

    n_cut_again: int

    def _sentences(self) -> list[str]:
        return [
            f"Sent {counted(self.n_added, 'scan')} to the Mark page.",
            _if(self.n_present, f"Passed over {counted(self.n_present, 'scan')} that the project has already."),
            _if(self.n_cut_again, f"The saved marks of {counted(self.n_cut_again, 'scan')} are being cut again."),
        ]


def unused_columns(columns: Sequence[str]) -> str:
    """Return the sentences on a table of cases with columns that were neither read nor kept."""
    return f"Columns not used: {', '.join(columns)}. Patients go in patient_id, and labels in label."


def _about_practice(n_labels: int) -> str:
    return _if(n_labels, f"Passed over {counted(n_labels, 'label')} of practice cases, which are not in the study.")


def _already_there(count: int, noun: str) -> str:
    return f"{counted(count, noun)} {'was' if count == 1 else 'were'} already there"


def _if(condition: object, sentence: str) -> str:
    return sentence if condition else ""

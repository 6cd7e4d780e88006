"""A DICOM Structured Report for each case that was cut from a DICOM scan. The scan's headers are read afresh."""

import warnings
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import highdicom as hd
import numpy as np

from medssl.errors import MedsslError
from medssl.store import log, queue
from medssl.store.accounts.audit_log import record_export
from medssl.store.cases import Case, in_study
from medssl.store.project import Project
from medssl.tables import write_table
from medssl.workflows.cases.crops import point_of
from medssl.workflows.cases.measuring import measure_for_export
from medssl.workflows.export.folders import file_stems, filling
from medssl.workflows.export.structured_report import ReportedFinding, Reporter
from medssl.workflows.runs.reporting import published
from medssl.workflows.sources.scans import scan_of, source_headers

LEFT_OUT_FILE = "left_out.csv"


@dataclass(frozen=True)
class Reports:
    """What was written. `n_left_out` cases had a scan that could not be used, and `n_not_dicom` never had one."""

    n_written: int
    n_left_out: int
    n_not_dicom: int


def write_reports(project: Project, folder: Path) -> Reports:
    """Write `<case_id>.dcm` for each case, and list in `LEFT_OUT_FILE` any whose scan has gone."""
    # pydicom's warnings quote the values of tags, which may identify a patient.
    with filling(project, folder), warnings.catch_warnings(action="ignore"):
        cases = project.database.read(in_study)
        by_scan = defaultdict(list)
        for case in cases:
            if (scan := scan_of(project, case)) and scan.series_uid:
                by_scan[scan].append(case)
        if not by_scan:
            raise MedsslError("A report refers to its source images, and no case here is linked to a DICOM scan.")
        findings = _findings(project, [case for own in by_scan.values() for case in own])
        stems = file_stems(cases)
        left_out = []
        for scan, own in by_scan.items():
            try:
                reporter = Reporter(source_headers(scan), _uid(project, "project"))
                reports = {case.id: reporter.report(findings[case.id], count) for count, case in enumerate(own, 1)}
            except MedsslError as error:
                left_out += [(case.case_id, str(error)) for case in own]
                continue
            for number, report in reports.items():
                report.save_as(folder / f"{stems[number]}.dcm", enforce_file_format=True)
        n_dicom = sum(map(len, by_scan.values()))
        if len(left_out) == n_dicom:
            raise MedsslError(f"No scan could be read again from where it was imported: {left_out[0][1]}.")
        if left_out:
            write_table(folder / LEFT_OUT_FILE, ["case_id", "cause"], left_out)
        record_export(project, f"DICOM SR: {n_dicom - len(left_out):,} files")
    return Reports(n_dicom - len(left_out), len(left_out), len(cases) - n_dicom)


def _findings(project: Project, cases: Sequence[Case]) -> dict[int, ReportedFinding]:
    outlined = measure_for_export(project, cases)
    with project.database.reading() as connection:
        labels = queue.labels(connection)
        answers = log.current_answers(connection)
    # The newest measurement by a reader who gave the case its label.
    measured = {
        each.case: each.callipers
        for each in reversed(answers)
        if each.callipers and each.label == labels.get(each.case)
    }
    chances = {}
    extrapolated = set()
    if result := published(project, provisional=False):
        by_class = result.predictions().filter(regex="^p_")
        kind = "outcome " * result.report.on_outcomes
        chances = by_class.rename(columns=lambda name: kind + result.report.full_name(name[2:])).to_dict("index")
        extrapolated = set(result.scores["numbers"][result.scores["extrapolated"]].tolist())
    return {
        case.id: ReportedFinding(
            case_id=case.case_id,
            tracking_uid=_uid(project, f"case {case.id}"),
            point_mm=np.array(point_of(case.geometry)),
            label=labels.get(case.id),
            axes_mm=[line["mm"] for line in measured.get(case.id, ())],
            probabilities=chances.get(case.id, {}),
            extrapolated=case.id in extrapolated,
            run=result.report.run if result else None,
            measurement=outlined.get(case.id),
        )
        for case in cases
    }


def _uid(project: Project, name: str) -> str:
    """Return a UID that is the same at every export, so that an archive can follow a finding from one to the next."""
    return hd.UID(f"2.25.{int(project.pseudonym(f'uid {name}'), 16)}")

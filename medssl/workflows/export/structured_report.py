"""One finding as a measurement report (TID 1500) with a planar region (TID 1410) on its source image.

The automatic measurements have a group of their own (TID 1501), so that nobody takes them for a reader's callipers.
"""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from typing import Any

import highdicom as hd
import numpy as np
from highdicom import sr
from numpy.typing import NDArray
from pydicom import Dataset
from pydicom.sr.codedict import codes

from medssl.errors import MedsslError
from medssl.imaging.measurement import DOUBTS, Measurement
from medssl.workflows.export.measurement_table import figures_of

SCHEME = "99MEDSSL"
# DICOM's limit, which the name of a merged class can pass.
MAX_CODE_MEANING = 64
SERIES_NUMBER = 900
# DICOM lets these be empty but not absent. Anonymisers remove them all the same.
_MAY_BE_EMPTY = (
    *("PatientID", "PatientName", "PatientBirthDate", "PatientSex"),
    *("AccessionNumber", "StudyID", "StudyDate", "StudyTime"),
)


@dataclass(frozen=True)
class ReportedFinding:
    """One case, as its report states it. The point is in LPS.

    Attributes:
        axes_mm: A reader's long axis, if there is one, and then the short.
        measurement: That of the automatic outline.
    """

    case_id: str
    tracking_uid: str
    point_mm: NDArray
    label: str | None
    axes_mm: Sequence[float]
    probabilities: dict[str, float]
    extrapolated: bool
    run: int | None
    measurement: Measurement | None = None


class Reporter:
    """This writes the reports of one scan as a new series of its study, and so under its patient's name."""

    def __init__(self, headers: Sequence[Dataset], observer_uid: str) -> None:
        self.series_uid = hd.UID()
        self.observer = sr.ObserverContext(
            codes.DCM.Device, sr.DeviceObserverIdentifyingAttributes(observer_uid, name="medssl")
        )
        self.headers = headers
        # highdicom reads no position without this UID, which anonymisers remove. No report holds the stand-in.
        for image in headers:
            image.FrameOfReferenceUID = self.series_uid

    def report(self, finding: ReportedFinding, number: int) -> Dataset:
        """Return a finding's report, as instance `number` of the series."""
        try:
            return self._report(finding, number)
        # highdicom's own text may quote a tag's value.
        except (AttributeError, KeyError, TypeError, ValueError):
            raise MedsslError("the scan's headers lack a UID or a position, or hold a malformed value") from None

    def _report(self, finding: ReportedFinding, number: int) -> Dataset:
        image, frame, place = self._nearest(finding.point_mm)
        source = sr.SourceImageForRegion(image.SOPClassUID, image.SOPInstanceUID, [frame] if frame else None)
        tracking = sr.TrackingIdentifier(finding.tracking_uid, finding.case_id)
        group = sr.PlanarROIMeasurementsAndQualitativeEvaluations(
            tracking_identifier=tracking,
            referenced_region=sr.ImageRegion("POINT", place[None], source),
            finding_type=None if finding.label == "not a nodule" else codes.SCT.Nodule,
            measurements=_lengths(finding) + _probabilities(finding) or None,
            qualitative_evaluations=_evaluations(finding) or None,
        )
        automatic = [_automatic_group(finding.measurement, tracking)] if finding.measurement else []
        content = sr.MeasurementReport(
            sr.ObservationContext(observer_device_context=self.observer),
            codes.LN.CTUnspecifiedBodyRegion,
            [group, *automatic],
        )
        # The patient and study are copied afterwards, as they are: the constructor refuses much that archives hold.
        evidence = Dataset()
        for keyword in ("SOPClassUID", "SOPInstanceUID", "SeriesInstanceUID", "StudyInstanceUID"):
            setattr(evidence, keyword, getattr(image, keyword))
        for keyword in _MAY_BE_EMPTY:
            setattr(evidence, keyword, None)
        report = sr.ComprehensiveSR(
            evidence=[evidence],
            content=content,
            series_instance_uid=self.series_uid,
            series_number=SERIES_NUMBER,
            sop_instance_uid=hd.UID(),
            instance_number=number,
            manufacturer="medssl",
            series_description="medssl findings, for research only",
            software_versions=version("medssl"),
            specific_character_set="ISO_IR 192",
            is_complete=True,
        )
        # Names become text here, so that they are written in the report's character set and not the scan's.
        image.decode()
        report.copy_patient_and_study_information(image)
        return report

    def _nearest(self, point_mm: NDArray) -> tuple[Dataset, int | None, NDArray]:
        """Return the image and frame whose plane is nearest, and the point's (column, row) from its corner."""
        image, frame, _ = min(self._planes, key=lambda plane: _distance_mm(plane[2], point_mm))
        return image, frame, hd.spatial.ReferenceToImageTransformer.for_image(image, frame)(point_mm[None])[0, :2]

    @cached_property
    def _planes(self) -> list[tuple[Dataset, int | None, NDArray]]:
        return [
            (image, frame, hd.spatial.ImageToReferenceTransformer.for_image(image, frame).affine)
            for image in self.headers
            for frame in (range(1, image.NumberOfFrames + 1) if "SharedFunctionalGroupsSequence" in image else [None])
        ]


def _distance_mm(plane: NDArray, point_mm: NDArray) -> float:
    normal = np.cross(plane[:3, 0], plane[:3, 1])
    return float(abs(normal @ (point_mm - plane[:3, 3])) / np.linalg.norm(normal))


def _evaluations(finding: ReportedFinding) -> list[sr.QualitativeEvaluation]:
    label = [(codes.DCM.AssessmentCategory, _code(finding.label))] if finding.label else []
    caveat = [(_code("Probabilities"), _code("Extrapolated"))] if finding.extrapolated else []
    return [sr.QualitativeEvaluation(name, value) for name, value in label + caveat]


def _lengths(finding: ReportedFinding) -> list[sr.Measurement]:
    axes = zip((codes.SCT.LongAxis, codes.SCT.ShortAxis), finding.axes_mm, strict=False)
    return [sr.Measurement(name, length, codes.UCUM.Millimeter) for name, length in axes]


def _automatic_group(
    measurement: Measurement, tracking: sr.TrackingIdentifier
) -> sr.MeasurementsAndQualitativeEvaluations:
    """Return an outline's figures. The standard codes are those of CID 7469, and each figure names the algorithm."""
    algorithm = sr.AlgorithmIdentification("medssl automatic outline", version("medssl"))
    concepts: dict[str, dict[str, Any]] = {
        "long_axis_mm": {"name": codes.SCT.LongAxis, "unit": codes.UCUM.Millimeter},
        "short_axis_mm": {"name": codes.SCT.ShortAxis, "unit": codes.UCUM.Millimeter},
        "volume_mm3": {
            "name": codes.SCT.Volume,
            "unit": codes.UCUM.CubicMillimeter,
            "method": codes.DCM.SumOfSegmentedVoxelMethodForVolume,
        },
        "mean_hu": {
            "name": codes.DCM.AttenuationCoefficient,
            "unit": codes.UCUM.HounsfieldUnit,
            "derivation": codes.SCT.Mean,
        },
        # By itself, the mean over the whole outline would make a solid nodule seem subsolid.
        "core_hu": {"name": _code("Mean attenuation inside the rim"), "unit": codes.UCUM.HounsfieldUnit},
    }
    figures = [
        sr.Measurement(value=value, algorithm_id=algorithm, **concepts[column])
        for column, value in figures_of(measurement).items()
        if column in concepts
    ]
    caveats = None
    if doubt := measurement.doubt:
        caveats = [sr.QualitativeEvaluation(_code("Unsure outline"), sr.CodedConcept(doubt, SCHEME, DOUBTS[doubt]))]
    return sr.MeasurementsAndQualitativeEvaluations(
        tracking, method=codes.SCT.Automated, measurements=figures, qualitative_evaluations=caveats
    )


def _probabilities(finding: ReportedFinding) -> list[sr.Measurement]:
    algorithm = sr.AlgorithmIdentification("medssl", version("medssl"), [f"run {finding.run}"])
    return [
        sr.Measurement(_code(f"Probability of {name}"), float(p), codes.UCUM.NoUnits, algorithm_id=algorithm)
        for name, p in finding.probabilities.items()
    ]


def _code(meaning: str) -> sr.CodedConcept:
    """Classes are the project's own, so their codes are private. A backslash would split a DICOM value in two."""
    fits = re.fullmatch(r"[\w ]{1,16}", meaning, re.ASCII)
    value = meaning if fits else hashlib.sha256(meaning.encode()).hexdigest()[:16]
    shortened = meaning if len(meaning) <= MAX_CODE_MEANING else f"{meaning[: MAX_CODE_MEANING - 3]}..."
    return sr.CodedConcept(value, SCHEME, shortened.replace("\\", "/"))

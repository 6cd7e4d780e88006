"""Headers as DICOMweb sends them, in JSON."""

from typing import Any

from pydicom import Dataset
from pydicom.tag import Tag

from medssl.errors import MedsslError
from medssl.imaging.dicom.header import USED_TAGS

_NEEDED = {f"{tag:08X}" for tag in (*USED_TAGS, Tag("SOPInstanceUID"))}


def header_from_json(elements: dict[str, Any]) -> Dataset:
    """Read a header one tag at a time. A malformed tag is dropped, unless the crop depends on it."""
    header = Dataset()
    for tag, element in elements.items():
        try:
            if element["vr"] == "SQ":
                header.add_new(tag, "SQ", [header_from_json(item) for item in element.get("Value", ())])
            else:
                header.update(Dataset.from_json({tag: element}))
        # The parser raises whatever it likes, and its text quotes the tag's value.
        except Exception:
            if tag.upper() in _NEEDED:
                raise MedsslError("the DICOM header is damaged") from None
    return header

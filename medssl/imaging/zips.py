"""The limits on a zip."""

import posixpath
import re
import unicodedata
import zipfile
from pathlib import Path
from typing import NamedTuple

from medssl.errors import MedsslError

MAX_FILES = 1_000_000
MAX_MEMBER_BYTES = 4 * 2**30
MAX_UNPACKED_BYTES = 2**40
# CT packs about 3 to 1 and a mask 100 to 1. A zip of nothing but zeros reaches 1,000.
MAX_PACKING = 200
PACKING_MATTERS_BYTES = 256 * 2**20


class CheckedZip(NamedTuple):
    """This open zip is within the limits.

    `packed` is the size of the outermost zip, and `unpacked` what it would come to if all of it were like this.
    """

    archive: zipfile.ZipFile
    members: dict[str, zipfile.ZipInfo]
    packed: int
    unpacked: float


def checked_zip(archive: zipfile.ZipFile, outer: CheckedZip | None) -> CheckedZip:
    """Refuse a zip by its directory, before anything is unpacked. zipfile holds each member to its stated size."""
    members = [each for each in archive.infolist() if not each.filename.endswith(("/", "\\"))]
    total = sum(each.file_size for each in members)
    packed = Path(str(archive.filename)).stat().st_size
    if len(members) > MAX_FILES:
        raise MedsslError(f"the zip holds over {MAX_FILES:,} files")
    if total > MAX_UNPACKED_BYTES or any(each.file_size > MAX_MEMBER_BYTES for each in members):
        raise MedsslError(f"the zip unpacks to over {MAX_MEMBER_BYTES >> 30} GB in one file, or over 1 TB in all")
    if outer:
        total = round(total / packed * outer.unpacked)
        packed = outer.packed
    if total > max(PACKING_MATTERS_BYTES, MAX_PACKING * packed):
        raise MedsslError(f"the zip unpacks to over {MAX_PACKING} times its size, which images do not")
    if any(each.flag_bits & 1 for each in members):
        raise MedsslError("the zip has a password. Unpack it first")
    names = {member_name(each.filename.replace("\\", "/")): each for each in members}
    if any(re.match(r"/|\.\.(/|$)|[A-Za-z]:", name) for name in names):
        raise MedsslError("the zip holds a path that leaves its folder")
    return CheckedZip(archive, names, packed, total)


def member_name(name: str) -> str:
    """Return one spelling for a path in a zip, whichever system packed it."""
    return unicodedata.normalize("NFC", posixpath.normpath(name))

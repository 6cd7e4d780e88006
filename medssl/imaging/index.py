"""Finds the images under a folder or in a zip. Of DICOM it reads only the headers."""

import math
import pickle
import tempfile
from collections import defaultdict
from collections.abc import Callable, Collection, Container, Sequence
from typing import TYPE_CHECKING

from medssl.errors import MedsslError
from medssl.imaging.files import Entry, Files
from medssl.imaging.suffixes import NIFTI, PICTURES, VOLUMES

# The decoders are slow to import, and most imports need only one of them.
if TYPE_CHECKING:
    from numpy.typing import NDArray
    from pydicom import Dataset

    from medssl.imaging.dicom.header import HeaderParser, Slice
    from medssl.imaging.dicom.series import Series
    from medssl.imaging.dicom.stacks import SeriesSorter
    from medssl.imaging.scan import Volume

# Other files are passed over as clutter. These would be missed.
UNREAD = {
    (".dcm", ".dicom", ".ima"): "the file is damaged, or is not DICOM",
    (".npz", ".npy"): "an array file is imported by itself, or with its table",
    (".7z", ".rar", ".tar", ".tgz", ".tar.gz"): "only zips are unpacked. Unpack it first",
    (".bmp", ".gif", ".webp", ".heic", ".jp2", ".hdr", ".mgz", ".mnc"): "this format is not read. Convert it",
}
SLICES_IN_MEMORY = 2000
MAX_SERIES_LISTED = 20


class SeveralSeriesError(MedsslError):
    """A path holds several series. `choices` describes them, in the order of the numbers that choose one."""

    def __init__(self, choices: Sequence[str]) -> None:
        self.choices = tuple(choices)
        listed = "; ".join(f"{number} ({choice})" for number, choice in enumerate(choices, 1))
        super().__init__(
            f"the path holds {len(choices)} CT series: {listed}. "
            "Say which in a column 'reconstruction', by its number here or its kernel"
        )


def is_picture(entry: Entry) -> bool:
    """Tell by its name whether a file is a PNG, JPEG or TIFF picture."""
    return entry.name.lower().endswith(PICTURES)


def is_volume(entry: Entry) -> bool:
    """Tell by its name whether a file is a NIfTI, NRRD or MetaImage volume."""
    return entry.name.lower().endswith(VOLUMES)


def read_volume(files: Files, entry: Entry) -> "Volume":
    """Read a NIfTI, NRRD or MetaImage file whole."""
    if not entry.name.lower().endswith(NIFTI):
        from medssl.imaging.itk_volumes import read_itk_volume

        return read_itk_volume(files, entry)
    from medssl.imaging.nifti import read_nifti

    with files.open(entry) as file:
        return read_nifti(file)


class ImageIndex:
    """An index lists what lies under `top`. Headers wait in a temporary file, so memory does not grow with them.

    Args:
        wanted: The series UIDs to remember. None stands for all.
        on_file: Called for each file, so that a caller can show life or stop.

    Attributes:
        locations: For each series with CT slices, the smallest folder, zip or file that holds them all.
        unusable: For each other series, its first file and why it cannot be used.
        refused: Files and folders that could not be read, with the cause.
    """

    def __init__(
        self, files: Files, top: Entry, wanted: Container[str] | None = None, on_file: Callable[[], None] = lambda: None
    ) -> None:
        self.files = files
        self._wanted = wanted
        self.volumes: list[Entry] = []
        self.pictures: list[Entry] = []
        self.locations: dict[str, Entry] = {}
        self.unusable: dict[str, tuple[Entry, str]] = {}
        self.refused: list[tuple[Entry, str]] = []
        self._parser: HeaderParser | None = None
        self._sorter: SeriesSorter | None = None
        self._waiting: dict[str, list[Slice]] = defaultdict(list)
        self._n_waiting = 0
        self._spilled: dict[str, list[int]] = defaultdict(list)
        self._spill = tempfile.SpooledTemporaryFile(2**20)  # noqa: SIM115 (it lives as long as the index)
        for entry in files.walk(top, self._refuse):
            on_file()
            if is_picture(entry):
                self.pictures.append(entry)
            elif is_volume(entry):
                self.volumes.append(entry)
            else:
                try:
                    self._add_dicom(entry, named=entry == top)
                except MedsslError as error:
                    self._refuse(entry, str(error))
        if self._sorter:
            self._sorter.finish()
        self._spill_to_disk()

    def close(self) -> None:
        """Delete the temporary file of headers."""
        self._spill.close()

    def series(self, uid: str) -> "Series":
        """Return the series with this UID, or say why it cannot be used."""
        from medssl.imaging.dicom.series import Series

        if uid in self.unusable:
            raise MedsslError(self.unusable[uid][1])
        if uid not in self.locations:
            raise MedsslError(self.with_refusals("no DICOM file among the images has this series_uid"))
        slices = []
        for offset in self._spilled[uid]:
            self._spill.seek(offset)
            slices += pickle.load(self._spill)
        return Series(slices, self._read_frames)

    def only_series(self, reconstruction: str | None = None) -> str:
        """Return the UID of the one series that a path can mean. Among several, `reconstruction` must choose one."""
        if len(self.locations) > MAX_SERIES_LISTED:
            raise MedsslError(f"the path holds {len(self.locations):,} CT series. Say which in a series_uid column")
        if len(self.locations) > 1:
            return self._chosen(reconstruction)
        if not (self.locations or self.unusable):
            raise MedsslError(self.refused[0][1] if self.refused else "the folder holds no DICOM images")
        return next(iter(self.locations or self.unusable))

    def headers(self, uid: str) -> list["Dataset"]:
        """Return every tag but the pixels of each file that a series' crops are cut from."""
        from medssl.imaging.dicom.header import quiet, read_header

        headers = []
        for entry in dict.fromkeys(each.entry for each in self.series(uid).slices):
            with quiet(), self.files.open(entry) as file:
                headers.append(read_header(file, every_tag=True))
        return [header for header in headers if header is not None]

    def with_refusals(self, cause: str) -> str:
        """Add to a cause how many files could not be read, since what was looked for may be among them."""
        if not self.refused:
            return cause
        return f"{cause}. Of the files there, {len(self.refused):,} cannot be read; the first: {self.refused[0][1]}"

    def _refuse(self, entry: Entry, cause: str) -> None:
        self.refused.append((entry, cause))

    def _chosen(self, reconstruction: str | None) -> str:
        """The series are numbered from the thinnest. One that cannot be used is listed last, with its cause."""
        options = []
        for uid in self.locations:
            try:
                series = self.series(uid)
                options.append((series.thickness_mm, series.kernel.casefold(), uid, series.description))
            except MedsslError as error:
                options.append((math.inf, "", uid, str(error)))
        options.sort()
        said = reconstruction and reconstruction.casefold()
        matches = [uid for number, (_, kernel, uid, _) in enumerate(options, 1) if said in (str(number), kernel)]
        if len(matches) != 1:
            raise SeveralSeriesError([description for *_, description in options])
        return matches[0]

    def _read_frames(self, frames: Sequence["Slice"]) -> list["NDArray"]:
        from medssl.imaging.dicom.pixels import stored_values

        with self.files.open(frames[0].entry) as file:
            return stored_values(file, frames)

    def _add_dicom(self, entry: Entry, *, named: bool) -> None:
        from medssl.imaging.dicom.header import HeaderParser, Unusable, quiet, read_header
        from medssl.imaging.dicom.pixels import find_plain_pixels
        from medssl.imaging.dicom.stacks import SeriesSorter

        self._parser = self._parser or HeaderParser()
        self._sorter = self._sorter or SeriesSorter(self.files, self._add_series, self._refuse)
        with quiet(), self.files.open(entry) as file:
            if (header := read_header(file)) is None:
                causes = [cause for ends, cause in UNREAD.items() if entry.name.lower().endswith(ends)]
                if causes or named:
                    raise MedsslError(causes[0] if causes else "the file is in no image format that medssl reads")
                return
            found = self._parser.slices(header, entry, find_plain_pixels(header, file))
        if not isinstance(found, Unusable):
            self._sorter.add(found)
        elif not found.series_uid:
            raise MedsslError(found.cause)
        elif self._is_wanted(found.series_uid) and found.series_uid not in self.locations:
            self.unusable.setdefault(found.series_uid, (entry, found.cause))

    def _add_series(self, slices: Sequence["Slice"], former_uids: Collection[str]) -> None:
        """A stack whose slices each had their own UID answers to those too, if they are asked for."""
        for uid in (slices[0].layout.series_uid, *(former_uids if self._wanted is not None else ())):
            if self._is_wanted(uid):
                self.unusable.pop(uid, None)
                for each in slices:
                    self.locations[uid] = _common_folder(self.locations.get(uid, each.entry), each.entry)
                self._waiting[uid] += slices
                self._n_waiting += len(slices)
                if self._n_waiting >= SLICES_IN_MEMORY:
                    self._spill_to_disk()

    def _is_wanted(self, uid: str) -> bool:
        return self._wanted is None or uid in self._wanted

    def _spill_to_disk(self) -> None:
        for uid, slices in self._waiting.items():
            self._spilled[uid].append(self._spill.tell())
            pickle.dump(slices, self._spill)
        self._waiting.clear()
        self._n_waiting = 0


def _common_folder(location: Entry, entry: Entry) -> Entry:
    """Return the smallest folder that holds both."""
    while location != entry and not entry.is_under(location):
        location = location.parent
    return location

"""From a table, or a folder of images, to crops. Import, prediction and the benchmark all read through here."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from medssl.errors import MedsslError, about
from medssl.imaging import arrays
from medssl.imaging.array_files import list_arrays
from medssl.imaging.crop import WholeScanError
from medssl.imaging.files import Entry, Files, entry_at
from medssl.imaging.index import ImageIndex, SeveralSeriesError
from medssl.store import cases
from medssl.store.project import Project
from medssl.tables import KEY, Faults, Layout, Row, Table, TableError, parse_table, with_made_names
from medssl.workflows.sources import listing
from medssl.workflows.sources.locating import CaseImage, FileLocator, ScanHolder, StackLocator, is_address, open_scans
from medssl.workflows.sources.point_check import N_SAMPLED, IfMirrored, PointCheck, PointWarning
from medssl.workflows.sources.row_checks import check_rows
from medssl.workflows.sources.source_tables import locate_table

_IMAGES = "The place given for the images"
# The points of a longer table are checked first. To open some scans twice costs less than a refusal after hours.
LONG_TABLE = 10 * N_SAMPLED


@dataclass(frozen=True)
class RowNote:
    """A note says why a row or a file was not taken, or what the importer should know about it.

    Attributes:
        line: The table's, and None where there is none.
        path: It may hold a name, so it is for the importer alone.
        is_whole_scan: Whether all that it lacks is the points of its nodules.
    """

    line: int | None
    cause: str
    path: str | None = None
    is_whole_scan: bool = False


@dataclass
class Source:
    """A source yields the usable cases of a table. A bad image fails only its own case, which goes into `left_out`.

    It can be gone through once.

    Attributes:
        images: An array file, a folder, a zip, or as text the address of a PACS.
        kind: Of image that every case must be. If None: CT volumes if there is one, or else the first case's.
        white: As in `FileLocator`.
        on_step: Called for each file that is searched and each row that is read.
        faults: Those found in the table so far. It is refused with them and with any that its rows prove to have.
        paths_from: Where the rows' paths start, if that is neither `images` nor `table_folder`.
        remarks: Rows that are taken, but deserve a look.
        notes: Sentences on how the source was read, for the importer.
        reconstructions: The series to choose from, if a row's path holds several.
        if_mirrored: Whether the points are checked, and what becomes of the table if they are clearly mirrored.
        checks_first: Check the points before any row is read, for a caller that will not read them all.
        point_warning: Set by the time that the last row has been read, if many points lie on no nodule.
        n_done: The rows read so far.
        unread: The table's columns that say nothing of where the images are or how to cut them, once it has begun.
    """

    table: Table
    table_folder: Path
    images: Path | str | None
    kind: str | None
    white: int | None = None
    files: Files = field(default_factory=Files)
    on_step: Callable[["Source"], None] = lambda source: None
    faults: Faults = field(default_factory=Faults)
    paths_from: Entry | None = None
    notes: list[str] = field(default_factory=list)
    left_out: list[RowNote] = field(default_factory=list)
    remarks: list[RowNote] = field(default_factory=list)
    reconstructions: tuple[str, ...] = ()
    if_mirrored: IfMirrored = "unchecked"
    checks_first: bool = False
    point_warning: PointWarning | None = None
    n_done: int = 0
    unread: tuple[str, ...] = ()
    _resources: ExitStack = field(default_factory=ExitStack)
    _scans: "ScanHolder | None" = None
    _stack: arrays.ImageStack | None = None

    def __post_init__(self) -> None:
        check_rows(self.table, self.faults, has_arrays=self._has_arrays)
        self.notes += self.table.notes
        self._resources.enter_context(self.files)
        if self.images and not is_address(self.images):
            with about(_IMAGES):
                self.files.check_exists(entry_at(self.images), "it does not exist")

    @classmethod
    @contextmanager
    def open(
        cls,
        project: Project,
        source: Path | str,
        images: Path | str | None = None,
        *,
        layout: Layout | None = None,
        roots: Sequence[Path] | None = None,
        with_labels: bool = True,
        if_mirrored: IfMirrored = "unchecked",
        on_step: Callable[["Source"], None] = lambda source: None,
    ) -> Iterator["Source"]:
        """Open a table, or the table that a zip or folder holds, or else one case to each image of the source."""
        layout = layout or Layout()
        with project.database.reading() as connection:
            kind = cases.kind(connection)
            white = cases.picture_white(connection)
        with Files(roots) as files:
            if not is_address(source):
                with about("The source"):
                    files.check_exists(entry_at(source), "there is no file or folder at the path given")
                    files.check_zip(entry_at(source))
            located = locate_table(files, source, layout)
            if images and not located.is_source:
                raise MedsslError("Images go with a table that has a case_id column, and the source is not one.")
            faults = Faults()
            table = Table((KEY,), [])
            if located.content is not None:
                table = parse_table(located.content, layout, faults, project.classes)
                faults.sift(table.rows if with_labels else (), lambda row: row.label(project.answers))
            elif layout != Layout():
                raise MedsslError("The source holds no single table for the columns, labels or encoding that you gave.")
            images = images if located.is_source else source
            table_folder = Path(source).parent
            opened = cls(
                table, table_folder, images, kind, white, files, on_step, faults, located.folder, located.notes
            )
            opened.if_mirrored = if_mirrored
            with opened._resources:
                if located.content is None:
                    opened._list_images(project.classes if with_labels else ())
                elif table.of_one_scan:
                    opened._name_the_scan()
                yield opened

    def __iter__(self) -> Iterator[tuple[Row, CaseImage]]:
        with self._resources:
            locator = self._locator()
            self.unread = tuple(column for column in self.table.columns if column not in locator.columns)
            if isinstance(locator, StackLocator) or self.if_mirrored == "unchecked":
                yield from self._read_rows(locator)
                return
            check = PointCheck(self.table, locator)
            if self.checks_first or len(self.table.rows) > LONG_TABLE:
                self._conclude(check)
                yield from self._read_rows(locator)
            else:
                yield from self._read_rows(locator, check.look_at)
                self._conclude(check)

    def _read_rows(
        self, locator: StackLocator | FileLocator, after_row: Callable[[int], None] = lambda number: None
    ) -> Iterator[tuple[Row, CaseImage]]:
        for number, row in enumerate(self.table.rows):
            self.on_step(self)
            self.n_done = number + 1
            try:
                found = locator.load(number, self.kind)
                self.kind = self.kind or self._first_kind(found, locator, number)
                if found.crop.kind != self.kind:
                    raise MedsslError(f"it is a {found.crop.kind}, but each case here must be a {self.kind}")
            except MedsslError as error:
                self.leave_out(row, str(error), is_whole_scan=isinstance(error, WholeScanError))
                if isinstance(error, SeveralSeriesError):
                    self.reconstructions = self.reconstructions or error.choices
            else:
                self.white = locator.white
                yield row, found
            after_row(number)

    def _conclude(self, check: PointCheck) -> None:
        self.point_warning = warning = check.finish(lambda: self.on_step(self))
        if not warning:
            return
        if warning.is_mirrored and self.if_mirrored == "refuse":
            raise warning.refusal()
        for number in warning.missed:
            self.remark(self.table.rows[number], "nothing like a lung nodule lies at its point")

    def leave_out(self, row: Row, cause: str, *, is_whole_scan: bool = False) -> None:
        """Note that a row gives no case, and why."""
        self.left_out.append(replace(self._note(row, cause), is_whole_scan=is_whole_scan))

    def remark(self, row: Row, cause: str) -> None:
        """Note that a row is taken, but deserves a look."""
        self.remarks.append(self._note(row, cause))

    def _note(self, row: Row, cause: str) -> RowNote:
        if self.table.listed:
            return RowNote(None, cause, row.cells[KEY])
        return RowNote(row.line, cause, listing.printable(row.cells.get("path", "")) or None)

    def _name_the_scan(self) -> None:
        """Give a list of points the scan among its images. Of several series, the locator has the user choose."""
        self._scans = found = self._search(None)
        if not isinstance(found, ImageIndex):
            raise MedsslError("The table does not say which of the PACS's scans it is of. Give it a series_uid column.")
        # 3D Slicer saves a scene's segmentations beside its scan.
        volumes = [each for each in found.volumes if not each.name.lower().endswith(".seg.nrrd")]
        if len(found.locations) == 1 and not volumes:
            table = self.table.filled("series_uid", next(iter(found.locations)))
        elif len(volumes) + bool(found.locations) == 1:
            scan = volumes[0] if volumes else entry_at(self.images or self.table_folder)
            self.paths_from = scan.parent
            table = self.table.filled("path", scan.name)
        else:
            cause = found.with_refusals(f"there are {len(volumes) + len(found.locations)} CT scans among its images")
            raise MedsslError(f"The table lists points in one scan, but {cause}. Give that scan as its images.")
        self.table = with_made_names(table, self.faults)

    def _first_kind(self, first: CaseImage, locator: StackLocator | FileLocator, number: int) -> str:
        """A stray slice must not make a project flat because it happens to come first."""
        for later in () if first.crop.is_volume else range(number + 1, len(self.table.rows)):
            self.on_step(self)
            if locator.gives_volume(later):
                return "CT volume"
        return first.crop.kind

    def _list_images(self, classes: Sequence[str]) -> None:
        if self._has_arrays:
            content = list_arrays(Path(str(self.images)))
            self._stack = arrays.image_stack(content)
            self.table = listing.table_of_arrays(content, len(self._stack), classes)
            return
        self._scans = scans = self._search(None, "The source")
        if isinstance(scans, ImageIndex):
            base = self._base()
            self.table, refused = listing.table_of_files(scans, base, classes)
            for entry, cause in refused:
                self.left_out.append(RowNote(None, cause, listing.printable(listing.relative_name(entry, base))))
        else:
            with about("The source"):
                self.table = listing.table_of_series(scans.series_uids())
        if not (self.table.rows or self.left_out):
            raise MedsslError("The source holds no DICOM, NIfTI, NRRD, MetaImage, PNG, JPEG or TIFF images.")

    def _locator(self) -> StackLocator | FileLocator:
        if self._has_arrays:
            if self._stack is None:
                self._stack = arrays.image_stack(list_arrays(Path(str(self.images))))
            return self._resources.enter_context(closing(StackLocator(self.table, self._stack)))
        if "path" not in self.table.columns and not ("series_uid" in self.table.columns and self.images):
            raise TableError(
                "The table does not say where its images are. Give it a path column; or give an .npz as its "
                "images; or give it series_uid, x_mm, y_mm and z_mm, and the scans as its images.",
                remedy="columns",
            )
        with about(_IMAGES):
            self.files.check_zip(base := self._base())
        return FileLocator(self.table, self.files, base, lambda uids: self._scans or self._search(uids), self.white)

    @property
    def _has_arrays(self) -> bool:
        return str(self.images).lower().endswith(arrays.SUFFIXES) and not is_address(self.images)

    def _base(self) -> Entry:
        """Return the folder where the rows' paths start."""
        if self.paths_from:
            return self.paths_from
        if not self.images or is_address(self.images):
            return entry_at(self.table_folder)
        entry = entry_at(self.images)
        return entry if self.files.is_folder(entry) else entry.parent

    def _search(self, wanted: set[str] | None, subject: str = _IMAGES) -> ScanHolder:
        place = str(self.images) if is_address(self.images) else entry_at(self.images or self.table_folder)
        with about(subject):
            return open_scans(place, self.files, self._resources, wanted, lambda: self.on_step(self))

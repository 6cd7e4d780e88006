"""From a table, or a folder of images, to crops. Import, prediction and the benchmark all read through here."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from numpy.typing import NDArray

from medssl.errors import MedsslError
from medssl.imaging import arrays
from medssl.imaging.catalogue import Catalogue
from medssl.imaging.files import Entry, Files
from medssl.store import cases
from medssl.store.project import Project
from medssl.workflows import listing
from medssl.workflows.locating import FileLocator, Found, Scan, StackLocator, entry_at, is_address, open_scans
from medssl.workflows.tables import KEY, Row, Table, is_table, read_table

if TYPE_CHECKING:
    from medssl.imaging.dicomweb import Pacs

__all__ = ["Found", "LeftOut", "Scan", "Source", "about"]

_IMAGES = "The place given for the images"


@dataclass(frozen=True)
class LeftOut:
    """`line` is the table's, and None where there is none. `path` may hold a name: it is for the importer alone."""

    line: int | None
    cause: str
    path: str | None = None


@dataclass
class Source:
    """The usable cases of a table. One bad image fails only its own case, which goes into `left_out`.

    It can be gone through once.

    Attributes:
        images: An array file, a folder, a zip, or as text the address of a PACS.
        kind: Of image that every case must be. If None: CT volumes if there is one, or else the first case's.
        white: As in `FileLocator`.
        on_step: Called for each file that is searched and each row that is read.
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
    left_out: list[LeftOut] = field(default_factory=list)
    n_done: int = 0
    unread: tuple[str, ...] = ()
    _resources: ExitStack = field(default_factory=ExitStack)
    _scans: "Catalogue | Pacs | None" = None
    _stack: NDArray | None = None

    def __post_init__(self) -> None:
        lines: dict[str, int] = {}
        for row in self.table.rows if self.table.has_ids else ():
            if (first := lines.setdefault(row.text(KEY), row.line)) != row.line:
                raise row.error(f"its case_id is on line {first} too")
        self._resources.enter_context(self.files)
        if self.images and not is_address(self.images):
            with about(_IMAGES):
                self.files.check(entry_at(self.images))
                if not Path(self.images).exists():
                    raise MedsslError("it does not exist")

    @classmethod
    @contextmanager
    def open(
        cls,
        project: Project,
        source: Path | str,
        images: Path | str | None = None,
        *,
        roots: Sequence[Path] | None = None,
        with_labels: bool = True,
        on_step: Callable[["Source"], None] = lambda source: None,
    ) -> Iterator["Source"]:
        """Cases for this project from a table; or one to each image of a folder, zip, file, array or PACS."""
        files = Files(roots)
        with project.database.reading() as connection:
            kind, white = cases.kind(connection), cases.picture_white(connection)
        if not is_address(source):
            with about("The source"):
                files.check(entry_at(source))
                if not Path(source).exists():
                    raise MedsslError("there is no file or folder at the path given")
        tabled = not is_address(source) and is_table(Path(source))
        if images and not tabled:
            raise MedsslError("Images go with a table that has a case_id column, and the source is not one.")
        table = read_table(Path(source)) if tabled else Table((KEY,), [])
        opened = cls(table, Path(source).parent, images if tabled else source, kind, white, files, on_step)
        with opened._resources:
            if not tabled:
                opened._list_images(project.classes if with_labels else ())
            yield opened

    def __iter__(self) -> Iterator[tuple[Row, Found]]:
        with self._resources:
            locator = self._locator()
            self.unread = tuple(column for column in self.table.columns if column not in locator.columns)
            for number, row in enumerate(self.table.rows):
                self.on_step(self)
                self.n_done = number + 1
                try:
                    found = locator.load(number, self.kind)
                    self.kind = self.kind or self._first_kind(found, locator, number)
                    if found.crop.kind != self.kind:
                        raise MedsslError(f"it is a {found.crop.kind}, but each case here must be a {self.kind}")
                except MedsslError as error:
                    self.leave_out(row, str(error))
                else:
                    self.white = locator.white
                    yield row, found

    def leave_out(self, row: Row, cause: str) -> None:
        if self.table.listed:
            self.left_out.append(LeftOut(None, cause, row.cells[KEY]))
        else:
            self.left_out.append(LeftOut(row.line, cause, listing.printable(row.cells.get("path", "")) or None))

    def _first_kind(self, first: Found, locator: StackLocator | FileLocator, number: int) -> str:
        """A stray slice must not make a project flat because it happens to come first."""
        for later in () if first.crop.is_volume else range(number + 1, len(self.table.rows)):
            self.on_step(self)
            if locator.gives_volume(later):
                return "CT volume"
        return first.crop.kind

    def _list_images(self, classes: Sequence[str]) -> None:
        if self._has_arrays:
            content = arrays.load_arrays(Path(str(self.images)))
            self._stack = arrays.image_stack(content)
            self.table = listing.table_of_arrays(content, len(self._stack), classes)
            return
        self._scans = scans = self._search(None, "The source")
        if isinstance(scans, Catalogue):
            base = self._base()
            self.table, refused = listing.table_of_files(scans, base, classes)
            for entry, cause in refused:
                self.left_out.append(LeftOut(None, cause, listing.printable(listing.relative_name(entry, base))))
        else:
            with about("The source"):
                self.table = listing.table_of_series(scans.series_uids())
        if not (self.table.rows or self.left_out):
            raise MedsslError("The source holds no DICOM, NIfTI, NRRD, MetaImage, PNG, JPEG or TIFF images.")

    def _locator(self) -> StackLocator | FileLocator:
        if self._has_arrays:
            if self._stack is None:
                self._stack = arrays.image_stack(arrays.load_arrays(Path(str(self.images))))
            return StackLocator(self.table, self._stack)
        if "path" not in self.table.columns and not ("series_uid" in self.table.columns and self.images):
            raise MedsslError(
                "The table does not say where its images are. Give it a path column; or give an .npz as its "
                "images; or give it series_uid, x_mm, y_mm and z_mm, and the scans as its images."
            )
        with about(_IMAGES):
            self.files.check_zip(base := self._base())
        return FileLocator(self.table, self.files, base, lambda uids: self._scans or self._search(uids), self.white)

    @property
    def _has_arrays(self) -> bool:
        return str(self.images).lower().endswith(arrays.SUFFIXES) and not is_address(self.images)

    def _base(self) -> Entry:
        """Where the rows' paths start."""
        if not self.images or is_address(self.images):
            return entry_at(self.table_folder)
        entry = entry_at(self.images)
        return entry if self.files.is_folder(entry) else entry.parent

    def _search(self, wanted: set[str] | None, subject: str = _IMAGES) -> "Catalogue | Pacs":
        place = str(self.images) if is_address(self.images) else entry_at(self.images or self.table_folder)
        with about(subject):
            return open_scans(place, self.files, self._resources, wanted, lambda: self.on_step(self))


@contextmanager
def about(subject: str) -> Iterator[None]:
    """Makes a sentence of a cause that concerns more than one case."""
    try:
        yield
    except MedsslError as error:
        raise MedsslError(f"{subject} cannot be used: {str(error).rstrip('.')}.") from error

"""Copying whole scans into the project: each one once, however many cases are cut from it."""

import errno
import shutil
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from datetime import timedelta
from functools import cached_property

from medssl.errors import MedsslError
from medssl.imaging.crop import Crop
from medssl.imaging.scan import WholeImage
from medssl.imaging.slice_codec import compress_slice
from medssl.store import scan_copies
from medssl.store.database.transactions import Connection, now
from medssl.store.folder import batches, scan_files
from medssl.store.folder.scan_files import PackedSlice
from medssl.store.project import Project
from medssl.store.scan_copies import ScanCopy
from medssl.workflows.cases.crops import geometry_of

# Compressing a slice takes less time than reading it, so more threads would only wait.
N_THREADS = 2
SLICES_IN_HAND = 8
# How long a project that keeps no scans holds the copy that a reader asked for.
TEMPORARY_LIFE = timedelta(hours=1)
# Readers' answers need room too, so scans never take the last of the disk.
SPARE_BYTES = 256 * 2**20
DISK_FULL = (
    "The project's disk has no room for a whole scan, so nothing was added. Free some space. "
    "With keep_scans = false in medssl.toml, an import stores only crops."
)


class ScanKeeper:
    """A writer of whole scans, which must be recorded in the database before the block ends.

    If the block fails, their files are taken away.

    Attributes:
        new: The copies that it has written.
    """

    def __init__(self, project: Project, on_slice: Callable[[], None] = lambda: None) -> None:
        self._project = project
        self._on_slice = on_slice
        self._resources = ExitStack()
        self._expires_at = None if project.settings.keep_scans else now() + TEMPORARY_LIFE
        # A copy that is temporary, or whose file is lost, is no reason not to make a lasting one.
        stored = [
            copy
            for copy in project.database.read(scan_copies.in_use)
            if (self._expires_at or not copy.expires_at) and self._is_on_disk(copy)
        ]
        # The source of a copy that lacks slices may have been mended since, so it is read again.
        complete = [copy for copy in stored if not copy.n_unreadable]
        self._complete_files = {copy.file for copy in complete}
        self._by_source = {copy.source_key: copy for copy in complete}
        self._by_digest = {copy.digest: copy for copy in stored}
        self._used: set[ScanCopy] = set()
        self.new: list[ScanCopy] = []

    def __enter__(self) -> "ScanKeeper":
        return self

    def __exit__(self, *_error: object) -> None:
        self._resources.close()

    def is_complete(self, file: str | None) -> bool:
        """Return whether a stored case that names this file has all of its scan."""
        return file in self._complete_files

    def keep(self, image: WholeImage) -> str:
        """Return the name of the scan's file, which is written unless the project has it."""
        key = self._source_key(image)
        if key not in self._by_source:
            try:
                self._by_source[key] = self._write(image, key)
            except OSError as error:
                is_full = error.errno in (errno.ENOSPC, errno.EDQUOT)
                cause = f"A whole scan could not be written: {error.strerror}. Nothing was added."
                raise MedsslError(DISK_FULL if is_full else cause) from None
        self._used.add(self._by_source[key])
        return self._by_source[key].file

    def is_intact(self) -> bool:
        """Return whether no withdrawal or removal has erased a file that `keep` named. Ask under the write lock."""
        return all(map(self._is_on_disk, self._used))

    def record(self, connection: Connection, files: dict[str, str]) -> None:
        """Record the new copies, and give each case its file, by case id."""
        scan_copies.add(connection, self.new)
        scan_copies.attach(connection, files)

    def _is_on_disk(self, copy: ScanCopy) -> bool:
        try:
            return scan_files.path_of(self._project, copy.file).stat().st_size == copy.n_bytes
        except FileNotFoundError:
            return False

    def _source_key(self, image: WholeImage) -> str:
        """A UID is not enough: part of a series has the same one, and an anonymiser may give it to many."""
        provenance = image.provenance()
        known_by = provenance.fingerprint, sorted(provenance.slice_digests), image.size.tolist(), image.affine.tolist()
        return self._project.pseudonym(f"copy {known_by}")

    @cached_property
    def _batch(self) -> batches.Batch:
        return self._resources.enter_context(scan_files.new_batch(self._project))

    def _write(self, image: WholeImage, key: str) -> ScanCopy:
        path = scan_files.path_of(self._project, f"{self._batch.prefix}{len(self.new)}{scan_files.SUFFIX}")
        if shutil.disk_usage(path.parent).free < SPARE_BYTES + image.size.prod():
            raise MedsslError(DISK_FULL)
        n_unreadable = 0

        def watched() -> Iterator[Crop | str]:
            nonlocal n_unreadable
            for each in image.axial_slices():
                self._on_slice()
                n_unreadable += isinstance(each, str)
                yield each

        digest = scan_files.write(path, _packed(watched()))
        if digest in self._by_digest:
            path.unlink()
        else:
            self.new.append(ScanCopy(path.name, key, digest, path.stat().st_size, n_unreadable, self._expires_at))
            self._by_digest[digest] = self.new[-1]
        return self._by_digest[digest]


def _packed(slices: Iterable[Crop | str]) -> Iterator[PackedSlice]:
    """Compress slices on other threads while the next are read. `Executor.map` would hold them all at once."""
    in_hand: deque[Future[PackedSlice]] = deque()
    with ThreadPoolExecutor(N_THREADS) as threads:
        for each in slices:
            in_hand.append(threads.submit(_pack, each))
            if len(in_hand) > SLICES_IN_HAND:
                yield in_hand.popleft().result()
        yield from (each.result() for each in in_hand)


def _pack(whole: Crop | str) -> PackedSlice:
    if isinstance(whole, str):
        return PackedSlice(problem=whole)
    geometry = geometry_of(whole) | {"size": whole.voxels.shape[2:0:-1]}
    return PackedSlice(compress_slice(whole.voxels), geometry)

"""A table made up for a source that comes with none: one row for each image."""

import posixpath
from collections import Counter
from collections.abc import Sequence

from medssl.errors import MedsslError
from medssl.imaging.array_files import StoredArray
from medssl.imaging.arrays import medmnist_labels, medmnist_splits
from medssl.imaging.files import Entry
from medssl.imaging.index import ImageIndex
from medssl.tables import KEY, MAX_TEXT, Rows, Table

PICTURE_AMONG_SCANS = "it is a picture among DICOM scans, as a viewer's icons are"


def relative_name(entry: Entry, base: Entry) -> str:
    """Return an entry's path from the folder `base`, as if zips were folders."""
    return entry.shown.removeprefix(base.shown.rstrip("/")).lstrip("/")


def table_of_files(found: ImageIndex, base: Entry, classes: Sequence[str]) -> tuple[Table, list[tuple[Entry, str]]]:
    """Return a row for each image, and what cannot be a case with the cause.

    An image in a folder that is named for a class has that label.
    """
    refused = [*found.refused, *found.unusable.values()]
    pictures = [] if found.locations else found.pictures
    refused += [(entry, PICTURE_AMONG_SCANS) for entry in found.pictures if found.locations]
    labels = {name.casefold(): name for name in classes}
    sharing = Counter(found.locations.values())
    images = [
        *((location, uid) for uid, location in found.locations.items()),
        *((each, "") for each in (*found.volumes, *pictures)),
    ]
    records = []
    for line, (entry, uid) in enumerate(images, 1):
        path = relative_name(entry, base)
        name = posixpath.join(path, uid) if uid and (sharing[entry] > 1 or not path) else path
        said = {labels[part] for part in path.casefold().split("/")[: None if uid else -1] if part in labels}
        if len(said) > 1:
            refused.append((entry, "it lies in the folders of two classes"))
        else:
            label = said.pop() if said else ""
            records.append((line, (printable(name)[-MAX_TEXT:], path, uid, label)))
    columns = (KEY, "path", "series_uid", "label")
    return Table(columns, Rows(columns, records), has_ids=False, listed=True), refused


def table_of_series(uids: Sequence[str]) -> Table:
    """Return a row for each series of a PACS."""
    columns = (KEY, "series_uid")
    return Table(columns, Rows(columns, enumerate(((uid, uid) for uid in uids), 1)), has_ids=False, listed=True)


def table_of_arrays(content: dict[str, StoredArray], n_images: int, classes: Sequence[str]) -> Table:
    """Return a row for each image of an array. MedMNIST's label k is the class named k or else class k, from 0."""
    splits = medmnist_splits(content)
    sizes = {split: content[f"{split}_images"].shape[0] for split in splits} or {"image": n_images}
    ids = [f"{split}-{number:06}" for split, size in sizes.items() for number in range(size)]
    labels = [""] * n_images
    if classes and (numbers := medmnist_labels(content, n_images)) is not None:
        names = {int(name): name for name in classes} if all(map(str.isdecimal, classes)) else dict(enumerate(classes))
        if numbers.max() != max(names) or not set(numbers.tolist()) <= names.keys():
            raise MedsslError(
                f"The file's labels run from 0 to {numbers.max()}, but the project has {len(classes)} classes. "
                "Make a project with the data set's own classes, in the order of their numbers."
            )
        labels = [names[number] for number in numbers.tolist()]
    columns = (KEY, "label")
    return Table(columns, Rows(columns, enumerate(zip(ids, labels, strict=True))), listed=True)


def printable(name: str) -> str:
    """Return a file's name without its control codes, and without whatever is not valid text."""
    return name if name.isprintable() else "".join(each if each.isprintable() else "?" for each in name)

"""Cases from NumPy files, in which image i belongs to row i of a table."""

import errno
import zipfile
import zlib
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from medssl.errors import MedsslError
from medssl.imaging.crop import Crop, check_is_crop, check_spacing, to_hounsfield

SUFFIXES = (".npz", ".npy")
MAX_UNPACKED_BYTES = 8 * 2**30


def load_arrays(path: Path) -> dict[str, NDArray]:
    """Return every array of an `.npz` by name, or an `.npy` under the name `images`."""
    try:
        loaded = np.load(path, mmap_mode="r", allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return {"images": loaded}
        with loaded:
            if sum(member.file_size for member in loaded.zip.infolist()) <= MAX_UNPACKED_BYTES:
                return dict(loaded)
    except (OSError, ValueError, MemoryError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        if isinstance(error, MemoryError) or (isinstance(error, OSError) and error.errno == errno.ENOMEM):
            raise MedsslError("There is not enough memory to read the image file. Split it, or use .npy.") from error
        raise MedsslError("The image file is damaged, or holds something other than arrays of numbers.") from error
    raise MedsslError(f"The image file unpacks to over {MAX_UNPACKED_BYTES >> 30} GB. Split it, or use .npy.")


def medmnist_splits(arrays: dict[str, NDArray]) -> list[str]:
    """Return the names of MedMNIST's splits that have images among `arrays`, in their usual order."""
    return [split for split in ("train", "val", "test") if np.ndim(arrays.get(f"{split}_images", 0)) >= 3]


def medmnist_labels(arrays: dict[str, NDArray], n_images: int) -> NDArray | None:
    """Return the class number of each image in `image_stack`, or None if these are not MedMNIST's labelled splits."""
    names = [f"{split}_labels" for split in medmnist_splits(arrays)]
    if not names or not arrays.keys() >= set(names):
        return None
    numbers = np.concatenate([arrays[name].ravel() for name in names])
    if len(numbers) != n_images or numbers.dtype.kind not in "iu" or numbers.min() < 0:
        raise MedsslError("The file must have one label for each image. Multi-label sets cannot be used.")
    return numbers


def image_stack(arrays: dict[str, NDArray]) -> NDArray:
    """Return the images among `arrays`, with shape (n, z, y, x, channels). MedMNIST's splits follow one another."""
    if splits := [arrays[f"{split}_images"] for split in medmnist_splits(arrays) if "images" not in arrays]:
        if len({each.shape[1:] for each in splits}) > 1:
            raise MedsslError("The splits of the image file hold images of different shapes.")
        arrays = {"images": np.concatenate(splits)}
    stacks = {name: array for name, array in arrays.items() if np.ndim(array) >= 3}
    if len(stacks) != 1 and "images" not in stacks:
        found = ", ".join(stacks) or "none"
        raise MedsslError(f"The image file must hold one stack of images, or one named 'images'. It has: {found}.")
    images = stacks["images"] if "images" in stacks else stacks.popitem()[1]
    if images.ndim == 3 or images.shape[-1] not in (1, 3):
        images = images[..., None]
    if images.ndim == 4:
        images = images[:, None]
    if images.ndim != 5 or images.dtype.kind not in "iuf":
        raise MedsslError("Images must be numbers of shape (n, y, x), (n, y, x, 3) or (n, z, y, x).")
    if not images.size:
        raise MedsslError("The image file holds no images.")
    return np.asarray(images)


def ct_crop(image: NDArray, pixel_mm: float, slice_mm: float | None) -> Crop:
    """Return one image of a stack in Hounsfield units as a crop."""
    if image.shape[-1] != 1:
        raise MedsslError("a colour image cannot be CT. Leave out pixel_spacing_mm")
    if slice_mm is None and len(image) > 1:
        raise MedsslError("a CT volume needs slice_spacing_mm, the distance between its slices")
    spacing = (pixel_mm, pixel_mm, slice_mm or pixel_mm)
    check_spacing(spacing)
    check_is_crop(image.shape[2::-1], spacing)
    return Crop.plain(to_hounsfield(image), spacing)


def picture_scale(images: NDArray) -> int:
    """Return the factor that takes a stack of pictures to values from 0 to 255."""
    low = images.min()
    high = images.max()
    if not (low >= 0 and high <= 255):
        raise MedsslError(
            f"The images hold values from {low:g} to {high:g}. CT in Hounsfield units needs a pixel_spacing_mm "
            "column in the table; pictures must run from 0 to 255, or from 0 to 1."
        )
    return 255 if high <= 1 else 1


def picture_crop(image: NDArray, scale: int) -> Crop:
    """Return one picture of a stack as a crop, given the stack's `picture_scale`."""
    if image.dtype == np.uint8 and scale == 1:
        return Crop.plain(image)
    return Crop.plain(np.rint(image.astype(np.float32) * scale).astype(np.uint8))

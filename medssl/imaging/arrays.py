"""Cases from NumPy files, in which image i belongs to row i of a table."""

from collections.abc import Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from medssl.errors import MedsslError
from medssl.imaging.array_files import StoredArray
from medssl.imaging.crop import Crop, check_is_crop, check_spacing, to_hounsfield

SUFFIXES = (".npz", ".npy")
N_IMAGES_SAMPLED = 64


@dataclass(frozen=True)
class Overview:
    """What one pass over a stack shows.

    Attributes:
        low, high: The extremes of all its values.
        sample: The middle slice of every `step`th image, shape (n, y, x, channels).
    """

    low: float
    high: float
    step: int
    sample: NDArray


class ImageStack:
    """The images of one or more arrays on disk, each with shape (z, y, x, channels). Only a few are in memory."""

    def __init__(self, parts: Sequence[StoredArray], image_shape: tuple[int, ...]) -> None:
        self._parts = parts
        self._image_shape = image_shape
        self.dtype = np.result_type(*(part.dtype for part in parts))

    def __len__(self) -> int:
        return sum(part.shape[0] for part in self._parts)

    def __iter__(self) -> Generator[NDArray, None, None]:
        for block in self._blocks():
            yield from block

    @cached_property
    def overview(self) -> Overview:
        """Go through all the images once. That also shows whether the file is damaged."""
        step = max(len(self) // N_IMAGES_SAMPLED, 1)
        extremes = []
        sample = []
        n_seen = 0
        for block in self._blocks():
            extremes += [block.min(), block.max()]
            sample.append(block[-n_seen % step :: step, block.shape[1] // 2].copy())
            n_seen += len(block)
        return Overview(np.min(extremes), np.max(extremes), step, np.concatenate(sample))

    def _blocks(self) -> Iterator[NDArray]:
        for part in self._parts:
            for block in part.blocks():
                yield block.astype(self.dtype, copy=False).reshape(-1, *self._image_shape)


def medmnist_splits(arrays: Mapping[str, StoredArray]) -> list[str]:
    """Return the names of MedMNIST's splits that have images among `arrays`, in their usual order."""
    return [split for split in ("train", "val", "test") if f"{split}_images" in _stacks(arrays)]


def medmnist_labels(arrays: Mapping[str, StoredArray], n_images: int) -> NDArray | None:
    """Return the class number of each image in `image_stack`, or None if these are not MedMNIST's labelled splits."""
    names = [f"{split}_labels" for split in medmnist_splits(arrays)]
    if not names or not arrays.keys() >= set(names):
        return None
    numbers = np.concatenate([arrays[name].read().ravel() for name in names])
    if len(numbers) != n_images or numbers.dtype.kind not in "iu" or numbers.min() < 0:
        raise MedsslError("The file must have one label for each image. Multi-label sets cannot be used.")
    return numbers


def image_stack(arrays: Mapping[str, StoredArray]) -> ImageStack:
    """Return the images among `arrays`. MedMNIST's splits follow one another."""
    parts = _image_arrays(arrays)
    if len({each.shape[1:] for each in parts}) > 1:
        raise MedsslError("The splits of the image file hold images of different shapes.")
    shape = parts[0].shape[1:]
    if len(shape) == 2 or shape[-1] not in (1, 3):
        shape = (*shape, 1)
    if len(shape) == 3:
        shape = (1, *shape)
    if len(shape) != 4 or any(each.dtype.kind not in "iuf" for each in parts):
        raise MedsslError("Images must be numbers of shape (n, y, x), (n, y, x, 3) or (n, z, y, x).")
    stack = ImageStack(parts, shape)
    if not (len(stack) and all(shape)):
        raise MedsslError("The image file holds no images.")
    return stack


def _stacks(arrays: Mapping[str, StoredArray]) -> dict[str, StoredArray]:
    return {name: array for name, array in arrays.items() if len(array.shape) >= 3}


def _image_arrays(arrays: Mapping[str, StoredArray]) -> list[StoredArray]:
    if "images" not in arrays and (splits := medmnist_splits(arrays)):
        return [arrays[f"{split}_images"] for split in splits]
    stacks = _stacks(arrays)
    if len(stacks) != 1 and "images" not in stacks:
        found = ", ".join(stacks) or "none"
        raise MedsslError(f"The image file must hold one stack of images, or one named 'images'. It has: {found}.")
    return [stacks["images"]] if "images" in stacks else list(stacks.values())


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


def picture_scale(images: ImageStack) -> int:
    """Return the factor that takes a stack of pictures to values from 0 to 255."""
    low = images.overview.low
    high = images.overview.high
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

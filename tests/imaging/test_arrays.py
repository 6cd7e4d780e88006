import numpy as np
import pytest

from medssl.errors import MedsslError
from medssl.imaging import array_files, arrays
from medssl.imaging.array_files import list_arrays

IMAGES = np.random.default_rng(0).integers(-1000, 1000, (201, 3, 4, 5)).astype(np.int16)


@pytest.fixture(autouse=True)
def _in_blocks_of_seven_images(monkeypatch):
    monkeypatch.setattr(array_files, "BLOCK_BYTES", 7 * IMAGES[0].nbytes)


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("a.npy", lambda path: np.save(path, IMAGES)),
        ("a.npy", lambda path: np.save(path, np.asfortranarray(IMAGES.astype(">f4")))),
        ("a.npz", lambda path: np.savez(path, IMAGES, note="other things")),
        ("a.npz", lambda path: np.savez_compressed(path, test_images=IMAGES[50:], train_images=IMAGES[:50])),
    ],
)
def test_a_stack_read_in_blocks_is_the_array_that_was_saved(tmp_path, name, save):
    save(tmp_path / name)
    stack = arrays.image_stack(list_arrays(tmp_path / name))
    np.testing.assert_array_equal(list(stack), IMAGES[..., None])
    overview = stack.overview
    assert (len(stack), overview.low, overview.high) == (len(IMAGES), IMAGES.min(), IMAGES.max())
    np.testing.assert_array_equal(overview.sample, IMAGES[::3, 1, ..., None])


def test_a_file_that_is_cut_short_or_has_one_wrong_byte_is_refused_before_any_image_is_taken(tmp_path):
    np.save(cut := tmp_path / "cut.npy", IMAGES)
    cut.write_bytes(cut.read_bytes()[:-1])
    np.savez(spoilt := tmp_path / "spoilt.npz", IMAGES)
    spoilt.write_bytes(spoilt.read_bytes().replace(IMAGES[-2].tobytes(), IMAGES[-1].tobytes()))
    for path in (cut, spoilt):
        with pytest.raises(MedsslError, match="is damaged"):
            arrays.picture_scale(arrays.image_stack(list_arrays(path)))

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from medssl.learning.ensemble import VOXELS_PER_BATCH, Ensemble
from medssl.learning.measurement.features import CASES_PER_BATCH, features_of, features_on_device
from medssl.learning.networks.spec import NetworkSpec
from support.pools import discs

IMAGES = discs(12)[0]
# It stands for a GPU: its tensors cannot be mixed with the host's.
META = torch.device("meta")


class FailingDevice(TorchDispatchMode):
    def __init__(self, error):
        super().__init__()
        self.error = error

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **(kwargs or {}))
        if any(isinstance(each, torch.Tensor) and each.is_meta for each in tree_leaves(result)):
            raise self.error
        return result


@pytest.fixture(autouse=True)
def _batch_sizes(monkeypatch):

    for sizes in (VOXELS_PER_BATCH, CASES_PER_BATCH):
        monkeypatch.setitem(sizes, "meta", sizes["cuda"])


@pytest.mark.parametrize("dims", [2, 3])
def test_the_segmenter_keeps_every_tensor_on_its_device(dims):
    grids = torch.from_numpy(discs(2, dims=dims)[0])
    assert features_on_device(grids, META).is_meta


@pytest.mark.parametrize(
    "error", [torch.OutOfMemoryError("CUDA out of memory"), RuntimeError("CUBLAS_STATUS_ALLOC_FAILED")]
)
def test_a_full_device_leaves_outlining_and_scoring_to_the_cpu(error, monkeypatch):
    spec = NetworkSpec.of(IMAGES, "measured", n_classes=2, hounsfield=True)
    model = Ensemble(spec, [spec.build_seeded(0)])
    expected = model.logits(torch.from_numpy(IMAGES))
    monkeypatch.setattr(Ensemble, "device", property(lambda each: META if each is model else torch.device("cpu")))
    with FailingDevice(error):
        found = features_of(IMAGES, META)
        logits = model.logits(torch.from_numpy(IMAGES))
    np.testing.assert_allclose(found, features_of(IMAGES), atol=1e-5)
    np.testing.assert_allclose(logits, expected, atol=1e-5)


def test_any_other_fault_of_a_device_is_not_hidden():
    with FailingDevice(RuntimeError("an illegal memory access")), pytest.raises(RuntimeError, match="illegal"):
        features_of(IMAGES, META)

"""How far an exported bundle's probabilities are from medssl's, for each network and kind of image.

The networks have seeded random weights. Their bundles score exported crops in a process that cannot import medssl.
"""

from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from support.bundles import prepare, score_alone


def errors(folder: Path, pairs: Sequence[tuple[str, str]]) -> list[float]:
    """Return the largest difference in a probability, for each (kind, network)."""
    expected = [prepare(folder / str(count), *pair) for count, pair in enumerate(pairs)]
    found = score_alone(
        [(folder / str(count) / "bundle", folder / str(count) / "crops") for count in range(len(pairs))]
    )
    columns = ("p_benign", "p_$malignant", "p_excluded")
    return [
        float(np.abs([[float(row[name]) for name in columns] for row in rows] - own).max())
        for rows, own in zip(found, expected, strict=True)
    ]


def main() -> None:
    """Print the largest difference for each kind of image and network."""
    pairs = [
        (kind, network)
        for kind in ("CT slice", "CT volume")
        for network in ("measured", "rays", "cnn", "resnet", "densenet")
    ]
    pairs += [("colour picture", network) for network in ("cnn", "resnet", "densenet")]
    pairs += [("grey picture", "cnn"), ("grey volume", "cnn")]
    pairs += [(kind, "torchvision:resnet18") for kind in ("CT slice", "colour picture", "grey picture")]
    pairs += [("colour picture", "timm:resnet18")] if find_spec("timm") else []
    with TemporaryDirectory() as folder:
        for (kind, network), error in zip(pairs, errors(Path(folder), pairs), strict=True):
            print(f"{kind:16}{network:24}{error:.1e}")


if __name__ == "__main__":
    main()

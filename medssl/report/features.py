"""What a run's model reads beside the image, in words."""

from collections.abc import Mapping
from typing import Any

from medssl.report.schema import Report


def features_as_given(settings: Mapping[str, Any]) -> str:
    """Name the features of a run's saved settings. It is empty where the model reads the image alone.

    >>> features_as_given({"features": ["age", "sex"], "embeddings": "3fa85f64b17c"})
    'age, sex, embeddings 3fa85f64b17c'
    """
    return ", ".join([*settings["features"], *[f"embeddings {settings['embeddings']}"] * bool(settings["embeddings"])])


def features_sentence(report: Report) -> str:
    """Say what the model reads beside the image, and how much each counts."""
    if not (found := report.features):
        return ""
    shares = [("the image", found.image), *found.columns.items()]
    if found.embeddings is not None:
        shares.append(("the embeddings", found.embeddings))
    listed = ", ".join(f"{name} {share:.0%}" for name, share in shares)
    return f"The model reads more than the image. How much each input moves its predictions: {listed}."

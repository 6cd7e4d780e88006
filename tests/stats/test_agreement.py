import krippendorff
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from medssl.stats.agreement import measure_agreement
from medssl.store.project import Project
from medssl.workflows.analysis.agreement import team_agreement
from medssl.workflows.importing import case_import, label_import
from support.commands import medssl


def readers(rng, n_cases, n_readers, careful=0.7, absent=0.3):
    """Each gives the true class with chance `careful`, and otherwise guesses. Their α is `careful` squared."""
    shape = (n_cases, n_readers)
    answers = np.where(rng.random(shape) < careful, rng.integers(3, size=(n_cases, 1)), rng.integers(3, size=shape))
    return np.where(rng.random(shape) < absent, -1, answers)


@given(st.integers(0, 10_000), st.integers(2, 6))
def test_alpha_matches_the_library(seed, n_readers):
    answers = readers(np.random.default_rng(seed), 60, n_readers)
    found = measure_agreement(answers, np.arange(60), 3)
    for level, ours in (("nominal", found.alpha), ("ordinal", found.ordinal_alpha)):
        assert ours[0] == pytest.approx(
            krippendorff.alpha(np.where(answers < 0, np.nan, answers).T, level_of_measurement=level)
        )


def test_pairs_and_each_reader_against_the_rest():
    found = measure_agreement(np.array([[0, 0, 1], [1, 1, -1], [0, -1, -1]]), np.arange(3), 2)
    assert found.pairs.tolist() == [[1, 2], [2, 1]]
    assert found.with_rest[:, 0] == pytest.approx([2 / 3, 2 / 3, 0])
    assert (found.n_cases, found.n_shared.tolist()) == (2, [2, 2, 1])


@pytest.mark.simulations
def test_alphas_interval_covers():
    rng = np.random.default_rng(0)
    found = np.array([measure_agreement(readers(rng, 120, 3), np.arange(120) // 2, 3).alpha for _ in range(300)])
    assert 0.91 <= np.mean((found[:, 1] <= 0.49) & (found[:, 2] >= 0.49)) <= 0.98


def test_the_lidc_ratings_import_as_several_readers_with_the_librarys_alpha(real_data, tmp_path):
    folder = real_data / "lidc2d"
    project = Project.create(tmp_path / "project", list("12345"))
    case_import.import_cases(project, folder / "cases.csv", images=folder / "images.npz")
    ratings = pd.read_csv(folder / "ratings.csv")
    assert label_import.import_labels(project, folder / "ratings.csv").n_labels == len(ratings)
    table = ratings.pivot(index="reader", columns="case_id", values="label")
    printed = medssl("agreement", project.folder)
    found = team_agreement(project)
    for level, ours in (("nominal", found.agreement.alpha), ("ordinal", found.ordinal_alpha)):
        assert ours[0] == pytest.approx(krippendorff.alpha(table, level_of_measurement=level))
        assert f"{ours[0]:.2f} ({ours[1]:.2f} to" in printed.stdout

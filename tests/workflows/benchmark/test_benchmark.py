import numpy as np
import pytest

from medssl import MedsslError
from medssl.workflows.benchmark.datasets import load_dataset
from medssl.workflows.benchmark.draws import make_draws, read_draws
from support.commands import ARRAYS, medssl, rows_of, table
from support.pools import discs


@pytest.mark.heavy
def test_the_table_has_each_methods_mean_and_standard_error(tmp_path):
    options = ["--scenario", "benign=0.5,malignant=0.9", "--n-draws", 2, "--steps", 20, "--out", tmp_path / "s.csv"]
    printed = medssl("benchmark", ARRAYS, "--method", "default", "--method", "ipw+rates", *options).stdout
    rows = rows_of(tmp_path / "s.csv")
    first, second = (float(row["log_loss"]) for row in rows if row["method"] == "default")
    assert f"{(first + second) / 2:.3f} ± {abs(first - second) / 2:.3f}" in printed.splitlines()[2]
    assert "ipw+rates" in printed.splitlines()[3]
    assert min(float(row["auc"]) for row in rows) > 0.85


def test_a_draw_with_too_few_labels_is_left_out_and_the_rest_go_on():
    scenarios = ["--scenario", "benign=0.01,malignant=0.9", "--scenario", "benign=0.6,malignant=0.9"]
    lines = medssl("benchmark", ARRAYS, *scenarios, "--n-draws", 1, "--steps", 5).stdout.splitlines()
    assert "Width" in lines[0]
    assert lines[2].startswith("| benign=0.6")
    assert lines[-1] == "Draws of benign=0.01,malignant=0.9 left out for too few labels: 1."


def test_simulated_draws_follow_their_chances_and_hold_out_whole_patients():
    data = load_dataset(ARRAYS)
    roles = np.array([draw.roles for draw in make_draws(data, ["favour_malignant"], 200, seed=0)])
    assert (roles[:, data.labels == "indeterminate"] == "").all()
    for name, chance in (("benign", 0.1), ("malignant", 0.5)):
        own = roles[:, data.labels == name]
        assert (own == "L").sum() / (own != "T").sum() == pytest.approx(chance, abs=0.03)
    for draw in roles:
        assert not set(data.patients[draw == "T"]) & set(data.patients[np.isin(draw, ["L", "U"])])


def test_draws_are_matched_to_cases_by_id(tmp_path):
    data = load_dataset(ARRAYS)
    path = table(tmp_path, "case_id,a.0,a.1,b.0\nphantom-02,L,T,U\nphantom-00,u,L,T\n")
    assert [draw.roles[:3].tolist() for draw in read_draws([path], data, ["a"], None)] == [
        ["U", "", "L"],
        ["L", "", "T"],
    ]
    with pytest.raises(MedsslError, match=r"no scenario 'c'\. They have a, b"):
        read_draws([path], data, ["c"], None)


@pytest.mark.parametrize("dims", [2, 3])
@pytest.mark.heavy
def test_a_medmnist_file_is_tested_on_its_own_split(tmp_path, dims):
    images, _, truth = discs(130, dims=dims, side=28)
    images = ((images[:, 0].clip(-1000, 200) + 1000) / 5).astype(np.uint8)
    images = images if dims == 3 else np.repeat(images[..., None], 3, axis=-1)
    splits = {"train": slice(90), "val": slice(90, 100), "test": slice(100, None)}
    parts = {"images": images, "labels": truth[:, None].astype(np.uint8)}
    np.savez(tmp_path / "m.npz", **{f"{s}_{p}": parts[p][splits[s]] for s in splits for p in parts})
    data = load_dataset(tmp_path / "m.npz")
    assert data.images.shape == (120, 1 if dims == 3 else 3, *[28] * dims)
    assert (make_draws(data, ["favour_malignant"], 1, seed=0)[0].roles == "T").tolist() == [False] * 90 + [True] * 30
    if dims == 2:
        options = ["--scenario", "0=0.3,1=0.8", "--method", "ipw", "--n-draws", 1, "--steps", 20]
        medssl("benchmark", tmp_path / "m.npz", *options, "--out", tmp_path / "s.csv")
        assert float(rows_of(tmp_path / "s.csv")[0]["auc"]) > 0.9


@pytest.mark.parametrize(
    ("option", "message"),
    [
        (["--method", "ssl+ipw"], "Cannot read the method"),
        (["--scenario", "cat=0.1,dog=2"], "Cannot use the scenario"),
        (
            ["--method", "ipw+torchvision:nothing", "--scenario", "benign=0.6,malignant=0.9"],
            "torchvision has no classifier",
        ),
    ],
)
def test_a_bad_choice_is_named_before_anything_trains(option, message):
    with pytest.raises(MedsslError, match=message):
        medssl("benchmark", ARRAYS, *option)

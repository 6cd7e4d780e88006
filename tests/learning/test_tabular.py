import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from medssl import MedsslError, MNARClassifier
from medssl.learning.tabular.encoding import ColumnCode
from medssl.learning.tabular.fusion import Fusion, FusionTrainer
from medssl.learning.tabular.inputs import SideInputs, columns_of
from medssl.learning.tabular.leaks import check_columns
from medssl.stats.pool import Pool

N = 600
FOLDS = np.arange(N) % 5


def world(seed):
    """The truth, a pool of about 60 labels that favour one class, and the logits of a fair network."""
    rng = np.random.default_rng(seed)
    truth = (rng.random(N) < 0.3).astype(int)
    pool = Pool.of(np.where(rng.random(N) < np.array([0.05, 0.22])[truth], truth, -1), None, 2)
    score = 1.2 * truth + rng.normal(size=N)
    return truth, pool, np.column_stack([-score, score]), rng


def gain_in_auc(seed, make_inputs):
    truth, pool, image, rng = world(seed)
    fused = FusionTrainer(make_inputs(truth, rng), pool, FOLDS).fuse(image)[1]
    return roc_auc_score(truth, fused[:, 1] - fused[:, 0]) - roc_auc_score(truth, image[:, 1])


def a_skewed_column(truth, rng):
    return SideInputs(N, {"size": np.exp(1.5 * truth + rng.normal(size=N)).tolist()})


def embeddings(signal):
    return lambda truth, rng: SideInputs(N, {}, rng.normal(size=(N, 300)) + signal * truth[:, None])


@pytest.mark.parametrize(
    ("make_inputs", "least"), [(a_skewed_column, 0.04), (embeddings(0.3), 0.1), (embeddings(0), -0.005)]
)
def test_with_sixty_labels_what_knows_the_class_helps_and_noise_does_no_harm(make_inputs, least):
    assert np.mean([gain_in_auc(seed, make_inputs) for seed in range(2)]) > least


def test_a_folds_own_labels_have_no_part_in_its_logits():
    truth, pool, image, rng = world(0)
    inputs = SideInputs(N, a_skewed_column(truth, rng).columns, rng.normal(size=(N, 20)) + 0.5 * truth[:, None])
    flipped = Pool.of(np.where(pool.labelled & (FOLDS == 2), 1 - pool.labels, pool.labels), None, 2)
    (fusion, before), (_, after) = (FusionTrainer(inputs, each, FOLDS).fuse(image) for each in (pool, flipped))
    assert np.array_equal(before[FOLDS == 2], after[FOLDS == 2])
    assert not np.allclose(before[FOLDS == 0], after[FOLDS == 0])

    saved = Fusion.from_arrays(*fusion.to_arrays())
    assert np.array_equal(saved.logits(image, inputs), fusion.logits(image, inputs))
    assert not saved.is_incomplete(inputs).any()
    assert saved.is_incomplete(SideInputs(N, inputs.columns)).all()
    # With nothing else to go on, the image alone ranks the cases.
    assert np.corrcoef(saved.logits(image, SideInputs(N))[:, 1], image[:, 1])[0, 1] == pytest.approx(1)


def test_skewed_numbers_are_tamed_and_gaps_get_an_indicator():
    values = [*np.exp(np.random.default_rng(0).normal(size=200)).tolist(), *[None] * 20]
    encoded = ColumnCode.of("volume", values).encode(values)
    assert np.corrcoef(encoded[:200, 0], np.log(values[:200]))[0, 1] == pytest.approx(1)
    assert encoded[:200, 0].std() == pytest.approx(1)
    assert not encoded[200:, 0].any()
    assert (encoded[:, 1] > 0).tolist() == [value is None for value in values]


def test_rare_and_new_values_of_text_are_pooled():
    code = ColumnCode.of("lobe", ["Upper"] * 30 + ["lower"] * 20 + ["lingula", "middle"])
    upper, shouted, rare, new = code.encode(["Upper", "UPPER", "lingula", "apex"]).tolist()
    assert code.levels == ["upper", "lower"]
    assert upper == shouted != rare == new


TRUTH, POOL, _, RNG = world(1)
NOISE = RNG.normal(size=N)


def checked(name, values):
    return check_columns(SideInputs(N, columns_of({name: values}, N)), POOL)


@pytest.mark.parametrize(
    ("name", "values", "cause"),
    [
        ("grade", np.where(POOL.labelled, NOISE, np.nan), "100% of the cases of known class, and 0% of the rest"),
        ("cancer", np.array(["no", "yes"])[TRUTH], "the class under another name"),
        ("stage", TRUTH * (1 + np.arange(N) % 3), "the class under another name"),
        ("outcome", NOISE, "named as an answer"),
        ("accession", [f"A{n}" for n in range(N)], "no value of it is shared"),
        ("site", np.ones(N), "the same value in every case"),
        ("age", np.r_[np.inf, NOISE[1:]], "infinite"),
    ],
)
def test_a_column_that_cannot_be_a_feature_is_refused(name, values, cause):
    with pytest.raises(MedsslError, match=cause):
        checked(name, values)


def test_a_doubtful_column_gets_a_caution_and_a_fair_one_none():
    assert "almost perfectly" in checked("score", 10 * TRUTH + NOISE)[0]
    assert "may not hold" in checked("age", np.where(POOL.labelled | (np.arange(N) % 3 > 0), NOISE, np.nan))[0]
    assert checked("age", np.where(np.arange(N) % 3 > 0, TRUTH + NOISE, np.nan)) == []


def test_the_classifier_learns_from_covariates_what_the_images_do_not_show():
    rng = np.random.default_rng(0)
    truth = np.arange(200) % 2
    pictures = rng.integers(255, size=(200, 8, 8), dtype=np.uint8)
    table = pd.DataFrame({"age": 60 + 10 * truth + rng.normal(0, 5, 200), "sex": rng.choice(["F", "M", None], 200)})
    y = np.where(np.arange(200) < 100, truth, -1)
    model = MNARClassifier("ipw", steps=5).fit(pictures, y, covariates=table)
    assert model.score(pictures, truth, covariates=table[["sex", "age"]]) > 0.75
    assert model.shares_.columns["age"] > 0.6
    assert "age" in [each.name for each in model._fit.covariates.members]
    assert model.is_extrapolated(pictures[:1], covariates={"age": [None], "sex": ["F"]}).all()
    with pytest.raises(MedsslError, match=r"the columns that fit had \(age, sex\)"):
        model.predict(pictures)
    with pytest.raises(MedsslError, match="a row for each of the 200 images"):
        model.predict(pictures, covariates=table[:5])

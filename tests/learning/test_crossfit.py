from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from medssl import MedsslError
from medssl.learning import device_data, stages, step
from medssl.learning.crossfit import Observer, cross_fit
from medssl.learning.ensemble import Ensemble
from medssl.learning.folds import N_FOLDS, assign_folds
from medssl.learning.objectives import Risk
from medssl.learning.seeding import RandomSource
from medssl.learning.settings import ESTIMATORS, METHODS, UNSUPERVISED, RunSettings
from medssl.learning.stages import StageTrainer
from medssl.stats.pool import Pool
from medssl.stats.rates.population import Rates
from support.pools import discs

IMAGES, POOL, TRUTH = discs()


def fit(images=IMAGES, pool=POOL, observer=None, **options):
    settings = RunSettings(**{"steps": 20, "device": "cpu", **options})
    return cross_fit(images, pool, settings, classes=range(pool.n_classes), hounsfield=True, observer=observer)


def stage_trainer(**options):
    return StageTrainer(IMAGES, POOL, RunSettings(**options), hounsfield=True, on_progress=lambda *_: None)


@given(st.integers(0, 10_000), st.integers(1, 6))
def test_no_patient_is_on_both_sides_of_a_fold(seed, per_patient):
    rng = np.random.default_rng(seed)
    pool = Pool.of(rng.choice([-1, 0, 1], 300, p=[0.7, 0.25, 0.05]), rng.integers(300 // per_patient, size=300), 2)
    folds = assign_folds(pool, rng)
    for fold in range(N_FOLDS):
        assert not set(pool.patients[folds == fold]) & set(pool.patients[folds != fold])
    with_rare = [len(set(pool.patients[(folds == fold) & (pool.labels == 1)])) for fold in range(N_FOLDS)]
    assert np.ptp(with_rare) <= 1


def test_each_case_is_scored_only_by_networks_that_never_drew_its_patient(monkeypatch):
    drawn = {}
    draw = step.Sampler.draw

    def recording(sampler, generator):
        batch = draw(sampler, generator)
        drawn.setdefault(sampler, set()).update(POOL.patients[batch[0]])
        return batch

    monkeypatch.setattr(step.Sampler, "draw", recording)
    result = fit()
    assert len(drawn) == 2 * N_FOLDS
    for fold, network in enumerate(result.trained.ensemble.networks):
        held_out = result.folds == fold
        assert sum(seen.isdisjoint(POOL.patients[held_out]) for seen in drawn.values()) == 2
        alone = Ensemble(result.trained.ensemble.spec, [network]).logits(torch.from_numpy(IMAGES[held_out]))
        assert result.trained.logits[held_out] == pytest.approx(alone, abs=1e-5)


@pytest.mark.parametrize("changed", ["images", "labels"])
def test_a_folds_own_images_and_labels_do_not_reach_its_network(changed, monkeypatch):
    folds = assign_folds(POOL, np.random.default_rng(0))
    # The split follows the labels, and must stay the same when they change.
    monkeypatch.setattr(stages, "assign_folds", lambda *_: folds)

    def heads(images, pool):
        trainer = StageTrainer(images, pool, RunSettings(steps=5, device="cpu"), hounsfield=True, on_progress=print)
        stage = trainer.train("ssl", Risk(RunSettings(method="ssl"), np.ones(2)))
        return [network.head.weight for network in stage.ensemble.networks]

    images = IMAGES.copy()
    labels = POOL.labels.copy()
    if changed == "images":
        images[folds == 0] = 0
    else:
        labels[folds == 0] = 1 - TRUTH[folds == 0]
    pairs = zip(heads(IMAGES, POOL), heads(images, replace(POOL, labels=labels)), strict=True)
    assert [before.equal(after) for before, after in pairs] == [True, False, False, False, False]


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("method", "kind"), [(m, h) for m in METHODS for h in UNSUPERVISED[: 1 if m in ("ipw", "supervised") else 3]]
)
def test_every_objective_learns(method, kind):
    result = fit(method=method, unsupervised=kind)
    assert roc_auc_score(TRUTH, np.diff(result.trained.logits)[:, 0]) > 0.95
    # CADR's raw networks rank the cases but can drift towards one class, which only the refit undoes.
    decided = (
        result.findings.primary.calibration.probabilities(result.published.logits)
        if method == "cadr"
        else result.trained.logits
    )
    assert (decided.argmax(1) == TRUTH).mean() > 0.85
    assert result.findings.primary.prevalence[1] == pytest.approx(TRUTH.mean(), abs=0.04)


@pytest.mark.heavy
@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_every_estimator_trains_with_its_own_phi(estimator):
    rates = Rates.exactly([0.2, 0.8]) if estimator == "rates" else None
    result = fit(phi=estimator, rates=rates, steps=60 if estimator.startswith("m") else 20)
    true_phi = POOL.counts / np.bincount(TRUTH)
    at_random = np.full(2, POOL.labelled.mean())
    exact = {"rates": POOL.counts / (160 * np.array([0.2, 0.8])), "balanced": POOL.counts / 80, "mcar": at_random}
    if estimator in exact:
        assert result.trained.phi == pytest.approx(exact[estimator], rel=1e-5)
    else:
        assert (np.abs(result.trained.phi - true_phi) < 0.8 * np.abs(at_random - true_phi)).all()
    # These rates are far from the truth, so they train but are not primary.
    assert result.findings.primary_name == ("images" if estimator in ("auto", "rates") else estimator)


@pytest.mark.heavy
def test_volumes_with_four_classes_are_learnt():
    images, pool, truth = discs(200, dims=3, side=20, phi=(0.25, 0.4, 0.6, 0.8))
    result = fit(images, pool, steps=40)
    assert result.findings.primary.prevalence == pytest.approx(np.bincount(truth) / 200, abs=0.04)
    new, _, answers = discs(50, dims=3, side=20, phi=(1, 1, 1, 1), seed=1)
    assert (result.predict(new).argmax(1) == answers).mean() > 0.9


@pytest.mark.parametrize("method", ["debiased", "cadr"])
def test_a_pool_with_no_unlabelled_case_still_trains(method):
    result = fit(pool=Pool.of(TRUTH, None, 2), method=method)
    assert result.findings.mechanism.basis == "fully-labelled"
    assert (result.predict(IMAGES).argmax(1) == TRUTH).mean() > 0.9


def test_a_seed_repeats_a_run_and_leaves_torch_as_it_was():
    state = torch.get_rng_state()
    threads = torch.get_num_threads()
    first, again, other = (fit(seed=seed, steps=5).published.logits for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)
    assert torch.get_rng_state().equal(state)
    assert torch.get_num_threads() == threads


def test_the_provisional_result_comes_between_the_stages():
    heard = []

    class Listener(Observer):
        def progress(self, stage, losses, fraction):
            heard.append((stage, len(losses), fraction))

        def provisional(self, fit):
            heard.append(fit.published.name)

    fit(observer=Listener(), steps=10)
    assert heard == [("supervised", 10, 0.5), "supervised", ("debiased", 10, 1.0)]


@pytest.mark.parametrize(
    ("labels", "patients", "message"),
    [
        (np.where(TRUTH == 0, 0, -1), None, "No case is labelled '1' yet. Label at least 5"),
        (np.r_[[0] * 9, 1, 1, [-1] * 149], None, "Only 2 cases are labelled '1'"),
        (TRUTH, np.where(TRUTH == 1, -1, np.arange(160)), "Every case labelled '1' is from one patient"),
        (TRUTH, np.arange(160) % 4, "come from 4 patients"),
    ],
)
def test_an_untrainable_pool_is_refused(labels, patients, message):
    with pytest.raises(MedsslError, match=message):
        fit(pool=Pool.of(labels, patients, 2))


def test_a_missing_gpu_is_named():
    with pytest.raises(MedsslError, match="There is no device 'cuda:99'"):
        fit(device="cuda:99")


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.heavy
def test_a_pool_larger_than_the_devices_memory_trains_on_a_weighted_part_and_is_scored_whole(device, monkeypatch):
    n_held = POOL.counts.sum() + 15
    monkeypatch.setattr(device_data, "capacity", lambda *_: n_held)
    trainer = stage_trainer(device=device)
    assert len(trainer.data.images) == n_held < POOL.n_cases
    assert np.bincount(trainer.data.labels + 1, trainer.data.sampling_weights) == pytest.approx(
        np.bincount(POOL.labels + 1)
    )
    sampler = trainer.fold_trainers(Risk(RunSettings(), np.ones(2)))[0].sampler
    weights = sampler.draw(RandomSource.seeded(0, trainer.choice.device))[2]
    assert weights.sum().item() == pytest.approx(POOL.labelled.mean(), abs=0.08)
    assert (fit(device=device, steps=40).published.logits.argmax(1) == TRUTH).mean() > 0.9


@pytest.mark.gpu
@pytest.mark.parametrize("options", [{}, {"method": "cadr"}, {"phi": "mle"}, {"phi": "mm-online-gradient"}])
def test_a_gpu_is_used_when_there_is_one(options):
    result = fit(device="auto", steps=60, **options)
    assert result.device != "CPU"
    assert "The supervised stage ran as CUDA graphs." in result.device_note
    assert (result.predict(IMAGES).argmax(1) == TRUTH).mean() > 0.9

import numpy as np

from support.simulation.verification_by_reads import trial


def test_when_verification_follows_the_reads_they_recover_the_prevalence():
    trials = [trial(seed) for seed in range(10)]
    truth = np.array([each.truth for each in trials])

    def error(estimates):
        return np.abs([each.prevalence[1] for each in estimates] - truth).mean()

    def n_held(estimates):
        low, high = np.array([each.prevalence_interval[1] for each in estimates]).T
        return ((low <= truth) & (truth <= high)).sum()

    with_reads, without = ([getattr(each, name) for each in trials] for name in ("with_reads", "without"))
    assert error([each.by_appearance for each in with_reads]) < 0.02
    assert n_held([each.by_appearance for each in with_reads]) >= 8
    assert error([each.by_appearance for each in without]) > 0.1
    assert n_held(with_reads) == 10
    assert error(with_reads) < 0.8 * error(without)

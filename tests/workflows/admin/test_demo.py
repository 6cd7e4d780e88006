import numpy as np

from medssl.workflows.admin.demo import simulated_outcomes


def test_the_demos_outcomes_are_marked_and_favour_large_and_suspicious_nodules():
    n = 500
    reads = {number: "benign" if number <= 2 * n else "malignant" for number in range(1, 3 * n + 1)}
    found = simulated_outcomes([0] * 2 * n + [2] * n, [5] * n + [12] * 2 * n, reads, np.random.default_rng(0))
    small, large, suspicious = np.bincount([(number - 1) // n for number in found]) / n
    assert small + 0.15 < large < suspicious - 0.15
    assert all(each.outcome == reads[number] for number, each in found.items())
    assert {each.source for each in found.values()} == {"synthetic histology", "synthetic follow-up"}

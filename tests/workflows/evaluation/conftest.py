from types import SimpleNamespace

import numpy as np
import pytest
from scipy.special import expit

from medssl.store.project import Project
from support.evaluated import add_bare_cases, add_diameters, add_outcomes, add_reads

LUNG_RADS = ("1", "2", "3", "4A", "4B", "4X")


@pytest.fixture
def screening(tmp_path, database):
    """A simulated screening study. Work-up follows Ann's category and smoking, and Bob reads every other case."""
    rng = np.random.default_rng(0)
    n = 3000
    smokes = rng.random(n) < 0.4
    diseased = rng.random(n) < np.where(smokes, 0.4, 0.1)
    ann, bob = (np.clip(rng.normal(1.5 + gain * diseased, 1.1).round(), 0, 5).astype(int) for gain in (1.8, 0.6))
    looks = rng.normal(1.5 * diseased)
    risk = expit(1.5 * looks - 1.125 + np.log(0.22 / 0.78))
    verified = rng.random(n) < expit(-3.5 + 0.9 * ann + 1.5 * smokes)
    project = Project.create(tmp_path / "project", LUNG_RADS, ordered=True, database=database)
    columns = {
        "risk": risk.tolist(),
        "density": (100 * looks).round().tolist(),
        "smoker": np.where(smokes, "yes", "no").tolist(),
        "site": ["annex"] * 12 + ["main"] * (n - 12),
        "ki67": np.where(verified, rng.normal(2 * diseased), None).tolist(),
    }
    add_bare_cases(project, columns)
    add_reads(project, "Ann", [LUNG_RADS[rank] for rank in ann])
    add_reads(project, "Bob", [LUNG_RADS[rank] if k % 2 else None for k, rank in enumerate(bob)])
    add_diameters(project, np.exp(rng.normal(1.8 + 0.5 * diseased, 0.4)))
    add_outcomes(project, np.where(verified, diseased, -1))
    return SimpleNamespace(project=project, diseased=diseased, verified=verified, ann=ann, risk=risk, columns=columns)

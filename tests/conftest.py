import gc
import os
import random
import shutil
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import settings

from medssl.store import cases
from medssl.store import project as projects
from medssl.store.project import Project
from medssl.workflows.admin import moving
from medssl.workflows.importing import case_import, label_import
from support import skips
from support.commands import ARRAYS, CLASSES, medssl
from support.postgres import programs, running_postgres

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


# A test that uses one of these fixtures gets the marker, which says why `make test-quick` leaves it out.
SLOW_FIXTURES = {"browser": "browser", "serve": "processes", "postgres": "processes", "real_data": "real_data"}
SLOW_MARKERS = {"heavy", "processes", "browser", "real_data", "simulations"}
REAL_DATA_SETS = ("lidc2d", "lidc3d", "scans")


def pytest_configure(config):
    # By default the collector goes through torch's and pytest's many objects often enough to take a sixth of the time.
    gc.set_threshold(100_000)
    if os.environ.get("CI"):
        config.pluginmanager.register(skips)


def pytest_addoption(parser):
    parser.addoption("--postgres", action="store_true", help="Run only the tests that use a project, on PostgreSQL.")


def pytest_runtest_setup(item):
    # This runs before the test's fixtures, so the projects that they make have the same queue every time.
    cases.queue_generator = np.random.default_rng(0)
    if item.get_closest_marker("gpu") and not import_module("torch").cuda.is_available():
        pytest.skip(f"{skips.BEYOND_CI}there is no CUDA device")


def seed_keys(maker):
    """A project's key orders its patients, and so decides a run's folds. Each fixture and test has keys of its own."""
    projects.secrets = SimpleNamespace(token_bytes=random.Random(maker).randbytes)


@pytest.hookimpl(tryfirst=True)
def pytest_fixture_setup(fixturedef):
    seed_keys(fixturedef.argname)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_call(item):
    seed_keys(item.name)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    for item in items:
        for fixture in SLOW_FIXTURES.keys() & getattr(item, "fixturenames", ()):
            item.add_marker(SLOW_FIXTURES[fixture])
        markers = {marker.name for marker in item.iter_markers()}
        if "smoke" in markers or markers.isdisjoint(SLOW_MARKERS):
            item.add_marker("quick")

    def is_repeated(item):
        """A test that names `postgres` itself has used it in the first pass."""
        fixtures = getattr(item, "fixturenames", ())
        return "database" in fixtures and "postgres" not in fixtures and not item.get_closest_marker("sqlite")

    if config.getoption("postgres"):
        config.hook.pytest_deselected(items=[item for item in items if not is_repeated(item)])
        items[:] = filter(is_repeated, items)


@pytest.fixture(scope="session")
def real_data():
    if not (folder := os.environ.get("MEDSSL_TEST_DATA")):
        pytest.skip(f"{skips.BEYOND_CI}MEDSSL_TEST_DATA does not name a folder of real images")
    if missing := [name for name in REAL_DATA_SETS if not (Path(folder) / name).is_dir()]:
        pytest.fail(
            f"MEDSSL_TEST_DATA has no {', '.join(missing)}. Name the folder of the benchmark data, or unset it."
        )
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def postgres():
    """A real server, which the tests start and stop."""
    if not programs():
        pytest.skip("PostgreSQL is needed: apt-get install postgresql")
    with running_postgres(durable=False) as server:
        yield server


@pytest.fixture
def new_database(postgres):
    """The address of an empty PostgreSQL database."""
    address = postgres.new_database()
    yield address
    postgres.drop_database(address)


@pytest.fixture
def database(request):
    """The `database` setting of this pass's projects."""
    return request.getfixturevalue("new_database") if request.config.getoption("postgres") else ""


@pytest.fixture(scope="session")
def _empty_folder(tmp_path_factory):
    seed_keys("empty")
    project = Project.create(tmp_path_factory.mktemp("empty") / "project", CLASSES, double_read=0)
    project.database.close()
    return project.folder


@pytest.fixture
def empty(_empty_folder, tmp_path, database):
    if database:
        return Project.create(tmp_path / "project", CLASSES, double_read=0, database=database)
    # Making the tables takes ten times as long as copying them.
    return Project.open(shutil.copytree(_empty_folder, tmp_path / "project"))


@pytest.fixture
def unread(empty):
    """The 90 sample slices, with no labels."""
    case_import.import_cases(empty, ARRAYS / "cases.csv", images=ARRAYS / "images.npz")
    return empty


@pytest.fixture
def labelled(unread):
    label_import.import_labels(unread, ARRAYS / "labels.csv")
    return unread


@pytest.fixture(scope="session")
def _trained_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained") / "project"
    # With no template, there are no instructions to cover the first case.
    # The hooks above are not called for a fixture of the whole session.
    seed_keys("trained")
    cases.queue_generator = np.random.default_rng(0)
    medssl("init", folder, "--classes", ",".join(CLASSES))
    medssl("import", folder, ARRAYS / "cases.csv", "--images", ARRAYS / "images.npz")
    medssl("import-labels", folder, ARRAYS / "labels.csv")
    medssl("train", folder)
    return folder


@pytest.fixture
def trained(_trained_folder, tmp_path, database):
    folder = shutil.copytree(_trained_folder, tmp_path / "trained")
    return moving.move(folder, database) if database else Project.open(folder)

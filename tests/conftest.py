import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

from medssl.store.project import Project
from medssl.workflows import importing
from tests.commands import ARRAYS, CLASSES, medssl

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    if not (folder := os.environ.get("MEDSSL_TEST_DATA")):
        pytest.skip("MEDSSL_TEST_DATA does not name a folder of real images")
    return Path(folder).resolve()


@pytest.fixture
def empty(tmp_path):
    return Project.create(tmp_path / "project", CLASSES, double_read=0)


@pytest.fixture
def unread(empty):
    """The 90 sample slices, with no labels."""
    importing.import_cases(empty, ARRAYS / "cases.csv", images=ARRAYS / "images.npz")
    return empty


@pytest.fixture
def labelled(unread):
    importing.import_labels(unread, ARRAYS / "labels.csv")
    return unread


@pytest.fixture(scope="session")
def _trained_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained") / "project"
    medssl("init", folder)
    medssl("import", folder, ARRAYS / "cases.csv", "--images", ARRAYS / "images.npz")
    medssl("import-labels", folder, ARRAYS / "labels.csv")
    medssl("train", folder)
    return folder


@pytest.fixture
def trained(_trained_folder, tmp_path):
    return Project.open(shutil.copytree(_trained_folder, tmp_path / "trained"))

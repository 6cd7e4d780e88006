import re

import pytest

from medssl.errors import MedsslError
from medssl.store.project import Project
from medssl.store.settings import ProjectSettings
from medssl.workflows.admin.templates import TEMPLATES, find_template
from support.commands import medssl

pytestmark = pytest.mark.sqlite


def initialised(folder, *options):
    medssl("init", folder, *options)
    return Project.open(folder).settings


def test_a_plain_project_has_the_scale_of_suspicion_and_nothing_to_read_first(tmp_path):
    plain = initialised(tmp_path / "plain")
    named = initialised(tmp_path / "named", "--template", "three-class")
    assert plain.scale == named.scale == tuple(named.definitions) == ("benign", "indeterminate", "malignant")
    assert (plain.title, plain.instructions, plain.questions, plain.readers_per_case) == ("", "", (), 1)


def test_the_options_of_init_are_saved(tmp_path):
    options = ["--template", "Lung-RADS", "--readers-per-case", "all", "--repeat-read", "0.2", "--title", "Pilot"]
    settings = initialised(tmp_path / "a", *options)
    assert settings.scale == ("1", "2", "3", "4A", "4B", "4X")
    assert (settings.readers_per_case, settings.repeat_read, settings.title) == ("all", 0.2, "Pilot")
    settings = initialised(tmp_path / "b", "--template", "lidc", "--no-ordered", "--readers-per-case", "3")
    assert (settings.ordered, settings.readers_per_case) == (False, 3)
    assert initialised(tmp_path / "c", "--classes", "low,high", "--ordered").scale == ("low", "high")


@pytest.mark.parametrize(
    ("classes", "by_init", "in_an_old_file"),
    [("1,2,10", True, True), ("5,4,3", True, True), ("benign, malignant", True, False), ("solid,other", False, False)],
)
def test_which_classes_are_ordered_unasked(tmp_path, classes, by_init, in_an_old_file):
    settings = initialised(tmp_path / "project", "--classes", classes)
    assert settings.ordered == by_init
    assert ProjectSettings(classes=settings.classes).ordered == in_an_old_file


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--template", "bi-rads"], "Choose from suspicion, lidc, lung-rads, binary"),
        (["--template", "lidc", "--classes", "a,b"], "--template or --classes"),
        (["--readers-per-case", "0"], "from 1 to 100, or 'all'"),
        (["--readers-per-case", "some"], "from 1 to 100, or 'all'"),
        (["--repeat-read", "10"], "repeat_read"),
    ],
)
def test_a_wrong_option_makes_no_folder(tmp_path, options, cause):
    with pytest.raises(MedsslError, match=cause):
        medssl("init", tmp_path / "project", *options)
    assert not (tmp_path / "project").exists()


def test_serving_a_folder_that_is_not_there_says_what_to_type(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(MedsslError, match=r"no such folder.*`medssl init 'my study'`"):
        medssl("serve", "my study")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("template", TEMPLATES, ids=lambda template: template.name)
def test_a_template_keeps_readers_blind_to_the_purpose(template):
    assert find_template(template.caption.upper()) is template
    text = " ".join([template.title, template.instructions, *template.definitions.values()])
    assert not re.search("bias|select|random|skip|model", text, re.IGNORECASE)

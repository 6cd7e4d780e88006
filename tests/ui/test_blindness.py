"""Nothing that a reader can see tells what the study is for, or what anyone else has answered."""

import re
from dataclasses import replace

import numpy as np
import pytest

from medssl.errors import MedsslError
from medssl.imaging.crop import Crop
from medssl.store.accounts.actors import Actor
from medssl.store.queue import Filter
from medssl.ui.viewer import case_viewer, scan_marker
from medssl.workflows.accounts import team
from medssl.workflows.analysis import rounds
from medssl.workflows.importing import case_import
from medssl.workflows.importing.case_import import Incoming
from medssl.workflows.reading import browsing
from support.commands import ROOT
from support.servers import configure
from support.tab import Tab, cookie_from

GIVEAWAYS = re.compile(
    r"\b(?:\w*bias\w*|prevalence|selection|verification|audits?|at random|random sample|drawn for|learning round"
    r"|disputed?|disagree\w*|consensus|second read\w*|repeat read\w*|propensity|misjudge\w*)\b",
    re.IGNORECASE,
)
UI = ROOT / "medssl" / "ui"


def test_a_readers_pages_tell_of_their_own_work_and_not_of_the_studys_purpose(trained, serve):
    configure(trained, title="Nodules *2027*", instructions="Rate each nodule.", definitions={"benign": "Harmless"})
    rounds.start(trained, "audit", 10)
    team.add(trained, "ann", "reader")
    server = serve(trained, readers=["boss", "ann"])
    cookies = [cookie_from(link) for link in server.links]
    boss, ann, reading = (Tab(server.port, cookie) for cookie in (*cookies, cookies[1]))

    def words(tab, page):
        # A component's bytes are data for its script, whose own words the next test reads.
        return "\n".join(str(each) for each in tab.open(page).elements if not each.HasField("bidi_component"))

    home = words(ann, "overview")
    for expected in (r"Nodules \\*2027\\*", "Rate each nodule.", "Harmless", "Start reading", "are recorded"):
        assert expected in home
    reading.open("read").answer("benign")
    assert not reading.viewer["showing"]["others"]
    assert not reading.viewer["showing"]["prediction"]
    seen = {title: words(ann, title.lower()) for title in list(ann.pages)}
    assert "Go on reading" in seen["Overview"]
    assert "You have read" in seen["Overview"]
    assert set(seen) == {"Overview", "Read", "Browse", "History", "Mark"}
    assert {title: found for title, text in seen.items() if (found := GIVEAWAYS.findall(text))} == {}
    assert GIVEAWAYS.search(words(boss, "overview"))


def test_nor_do_the_viewers_the_sign_in_pages_or_the_readers_manual():
    paths = [UI / "static" / name for name in {*case_viewer._FILES, *scan_marker._FILES, "tab.js"}]
    paths += [*(UI / "auth" / "templates").iterdir(), ROOT / "docs" / "reading.md", ROOT / "docs" / "marking.md"]
    # The viewer counts disputes, but only for an adjudicator.
    found = {path.name: set(GIVEAWAYS.findall(path.read_text("utf-8"))) - {"disputed"} for path in paths}
    assert {name: words for name, words in found.items() if words} == {}


def test_a_reader_filters_only_by_the_metadata_that_the_study_shows(empty):
    crop = Crop.plain(np.zeros((1, 4, 4, 1), np.uint8))
    case_import.add_cases(empty, [Incoming("a", None, crop, kept={"age": 60.0, "risk": 0.9})])
    settings = empty.settings.model_copy(update={"shown_metadata": ("age",)})
    project = replace(empty, settings=settings, actor=Actor("ann", "reader"))
    assert browsing.kept_names(project) == ["age"]
    assert browsing.count(project, "ann", Filter(kept={"age": (50, 70)})) == 1
    with pytest.raises(MedsslError, match="needs the role"):
        browsing.kept_values(project, "risk")
    with pytest.raises(MedsslError, match="needs the role"):
        browsing.cards(project, "ann", Filter(kept={"risk": (0.5, 1)}), start=0, limit=9)

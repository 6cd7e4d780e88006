"""The parts of the HTML report that go into a paper."""

from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from bs4 import BeautifulSoup

from medssl.report.paper import checklists, methods
from medssl.report.paper.flow import flow_of
from medssl.stats.rates.population import Rates
from medssl.store import cases, erasure, log, outcomes, queue
from medssl.store.locking import locks
from medssl.store.outcomes import Outcome
from medssl.store.reading import practice
from medssl.ui import html_report
from medssl.workflows.evaluation import locking
from medssl.workflows.evaluation.of_run import evaluate_run
from medssl.workflows.runs import reporting
from support.simulated_readers import ANSWERS, Simulated

SOURCE = "<i>histology</i>"


@pytest.fixture
def world(tmp_path):
    """Of 300 cases, the first 25 are left out in four ways, and the next three are unreadable."""
    world = Simulated.create(tmp_path)
    world.add(300, (0.6, 0.4), lambda n: {"site": "<u>north</u>" if n % 2 else "south", "mrn": f"MRN{n}"})
    project = world.project
    with project.database.writing() as connection:
        erasure.withdraw(connection, cases.get(connection, 1).patient)
        erasure.remove_case(connection, 2)
        erasure.remove_case(connection, 3)
        practice.add(connection, 4, "benign")
        practice.add(connection, 5, "benign")
    lock(world, range(6, 26))
    events = [event(case, "ann", "unreadable", action="excluded") for case in (26, 27, 28)]
    events += [event(29, "ann", None, action="skipped"), event(30, "ann", "benign", prediction_visible=True)]
    events += [event(30, "bo", "malignant"), event(30, "cy", "benign", action="adjudicated", route="adjudication")]
    with project.database.writing() as connection:
        log.append(connection, events)
    world.label("di", (0.3, 0.7), among=np.arange(300) >= 30)
    return world


def event(case, reader, label, **more):
    values = {"action": "labelled", "route": "browse", "prediction_visible": False, "outline_visible": False} | more
    return log.Event(operation=f"{reader} {case}", case=case, reader=reader, label=label, **values)


def lock(world, numbers):
    # The simulated images are all the same, which would lock every case with the first.
    with pytest.MonkeyPatch.context() as patch, world.project.database.writing() as connection:
        patch.setattr(locks, "with_related", lambda _, chosen: set(chosen))
        locks.add(connection, world.project.actor, numbers, "by hand")


def verify(world, numbers):
    new = {n: Outcome(ANSWERS[world.truth[n - 1]], SOURCE if n % 50 else f"report of MRN{n}") for n in numbers}
    with world.project.database.writing() as connection:
        outcomes.add(connection, "ann", new)


def boxes(box):
    """Check that a flow adds up, and list its boxes."""
    below = [*box.branches, *filter(None, [box.aside])]
    for counts in (box.parts.values(), [each.n_cases for each in below]):
        assert not counts or sum(counts) == box.n_cases
        assert all(count >= 0 for count in counts)
    return [box, *(found for each in below for found in boxes(each))]


def flow(world, result):
    report = result.report
    return boxes(flow_of(report, report.study.cases, evaluate_run(world.project, result).results))


def page_of(world, result):
    html = html_report.render(world.project, result).decode()
    ElementTree.fromstring(
        html[html.rindex('<svg class="flow"') : html.rindex("</svg>") + 6] if result.report.study else "<a/>"
    )
    page = BeautifulSoup(html, "html.parser")
    for script in page.select("script"):
        script.decompose()
    return page


def answered(page, checklist):
    """Return the items that a page claims, having checked that it has the sections which they name."""
    table = page.find("h3", string=checklist).find_next("table")
    rows = [[cell.text for cell in row.select("td")] for row in table.select("tbody tr")]
    assert {name for row in rows for name in row[3].split("; ")} <= {each.text for each in page.select("h2, h3")}
    return {row[0] for row in rows}


def test_the_flow_is_that_of_the_snapshot_and_adds_up(world):
    n_labelled = sum(label in ANSWERS[:2] for label in world.project.database.read(queue.labels).values())
    run = world.publish().run
    world.label("eve", (0.5, 0.5), among=np.arange(300) >= 30)
    lock(world, [299])
    result = reporting.result_of(world.project, run)
    found = {box.title: box for box in flow(world, result)}
    assert found["Left out"].parts == {"withdrawn": 1, "removed": 2, "practice cases": 2, "locked as a test set": 20}
    assert found["Excluded by readers"].parts == {"unreadable": 3}
    assert found["Unlabelled"].parts == {"skipped": 1, "not read": 271 - n_labelled}
    assert (found["Imported"].n_cases, found["Labelled"].n_cases) == (300, n_labelled)
    page = page_of(world, result)
    for text in (
        "1 case had 2 readers",
        "adjudicator decided 1 case",
        "5 reads in the app, 1 came after",
        "<u>north</u>",
    ):
        assert text in page.text
    assert page.find(id="digest").text == result.report.data_digest
    assert not answered(page, "STARD 2015") & {"19", "23", "24"}
    assert {"8c", "20a", "18f"} <= answered(page, "TRIPOD+AI (2024)")


@pytest.mark.parametrize("target", ["reads", "outcomes"])
def test_with_outcomes_the_flow_ends_in_the_evaluations_table_and_leaves_locked_cases_alone(world, target):
    verify(world, range(6, 201))
    run = world.publish(target=target).run
    verify(world, range(201, 221))
    lock(world, [100])
    result = reporting.result_of(world.project, run)
    found = flow(world, result)
    counted = evaluate_run(world.project, result).report.naive.confusion
    finals = [count for box in found if box.title == "Final diagnosis" for count in box.parts.values()]
    assert finals == [counted.true_positive, counted.false_positive, counted.false_negative, counted.true_negative]
    # A run on reads leaves out the three unreadable cases, and is judged against the later outcomes too.
    assert sum(finals) == {"reads": 191, "outcomes": 174}[target]
    assert next(box for box in found if box.title == "No index test").parts["left out since the run"] == 1
    page = page_of(world, result)
    assert SOURCE in page.svg.text
    assert "MRN" not in page.text
    assert "The correction assumes" in page.find("h2", string="Assumptions").find_next("ol").text
    assert {"19", "23", "24"} <= answered(page, "STARD 2015")
    assert not locking.describe(world.project).looks


def test_outcomes_of_one_kind_leave_a_report_that_says_why_it_has_no_evaluation(world):
    verify(world, [n for n in range(40, 60) if world.truth[n - 1]])
    page = page_of(world, world.publish())
    assert "There is no evaluation. Every outcome so far is malignant" in page.text
    assert "24" not in answered(page, "STARD 2015")


def test_the_agreement_leaves_out_the_locked_cases(world):
    result = world.publish()
    assert "on the 1 case read more than once" in page_of(world, result).text
    lock(world, [30])
    assert "No case has been answered by two readers" in page_of(world, result).text


def test_an_older_report_says_what_it_lacks_and_claims_none_of_it(world):
    result = world.publish()
    older = result.report.model_copy(update=dict.fromkeys(["study", "command", "data_digest"]))
    page = page_of(world, replace(result, report=older))
    assert "before medssl recorded a command and a digest" in page.text
    assert not answered(page, "TRIPOD+AI (2024)") & {"12c", "18f", "20a"}


def test_rates_are_an_assumption_only_if_the_primary_estimate_rests_on_them(world):
    report = world.publish(rates=Rates.exactly([0.6, 0.4])).report
    for leader, is_assumed in (("rates", True), ("images", False)):
        assumed = methods.further_assumptions(report.model_copy(update={"leader": leader}))
        assert any("malignant 40%" in each for each in assumed) == is_assumed


def test_the_model_is_described_as_it_was_made(trained):
    report = reporting.published(trained).report
    network = report.study.network
    text = methods.model(report)
    for part in (f"{network.n_parameters:,} parameters", "64 × 64 pixels", "5 folds by patient", "“debiased”"):
        assert part in text
    assert "last stage" not in methods.model(report.model_copy(update={"provisional": True}))
    scores = {
        "settings": report.settings | {"scores": ["brock"]},
        "study": report.study.model_copy(update={"network": None}),
    }
    scored = report.model_copy(update=scores)
    assert "the column brock, and no network was trained" in methods.model(scored)
    assert "folds" not in methods.model(scored)
    assert checklists.contents_of(report, None) - checklists.contents_of(scored, None) == {
        checklists.Content.NETWORK,
        checklists.Content.FINAL_NETWORK,
    }


def test_the_checklists_have_every_item():
    assert [len({item.number for item in items}) for items in checklists.CHECKLISTS.values()] == [52, 34]

"""Every workflow that a page or a command calls refuses a reader, unless it is listed here as theirs."""

import ast
import inspect
from dataclasses import replace
from functools import cache
from pkgutil import resolve_name
from unittest.mock import MagicMock

import pytest

from medssl.errors import MedsslError
from medssl.store.accounts.actors import Actor
from medssl.workflows.importing import label_import
from medssl.workflows.reading import reading
from medssl.workflows.reading.answers import Answer, Undo
from support.commands import ROOT, exported, table

WORKFLOWS = "medssl.workflows."
WEB = ("app.py", "pages/*.py", "medssl/ui/**/*.py")
COMMANDS = ("medssl/cli/**/*.py",)


def full_names(by_module):
    return {f"{WORKFLOWS}{module}.{name}" for module, names in by_module.items() for name in names.split()}


FOR_READERS = full_names(
    {
        "analysis.rounds": "current",
        "reading.browsing": "cards count history kept_names kept_values lists_answers",
        "reading.empty_queue": "why_empty",
        "reading.forms": "sealed_questions",
        "reading.guessing": "crop_ahead likely_next",
        "reading.instructions": "for_reader note_read",
        "reading.marking": "count_waiting has_saved problems resume save slices take_next",
        "reading.outlines": "is_offered reveal",
        "reading.progress": "log_position tally",
        "reading.reading": "begin hand_in leave resume submit undo",
        "reading.saved_scans": "add_marks cases_of latest remove_case reopen",
        "reading.whole_scans": "layout packed_slices",
    }
)
# The server's or a command's own work, and parts of workflows that have checked already.
PLUMBING = full_names(
    {
        "accounts.signing_in": "Visitor signed_in",
        "admin.upload_search": "holds_patient",
        "importing.places": "server_roots",
        "importing.records": "get",
        "runs.runner": "execute",
    }
)
# With no project, these cannot check a role. They work only on what their caller was given by a workflow that did.
ON_GIVEN_VALUES = full_names(
    {
        "admin.backups": "describe",
        "admin.templates": "starting_settings",
        "analysis.rounds": "describe",
        "analysis.what_if": "assume prevalence_range",
        "benchmark.draws": "make_draws",
        "benchmark.scoring": "run_benchmark tabulate",
        "reading.whole_scans": "has_scan",
        "export.exporting": "predictions_notice",
        "reading.forms": "in_words number_wanted",
    }
)
# Nor can these, and they open files by their paths, so no page may name them.
FOR_COMMANDS_ONLY = full_names(
    {
        "admin.backups": "former_address restore",
        "admin.demo": "open_demo",
        "admin.moving": "move",
        "benchmark.datasets": "load_dataset",
        "benchmark.draws": "read_draws",
    }
)
FOR_ADMINS = tuple(f"{WORKFLOWS}{part}." for part in ("admin", "accounts.team", "cases.removal"))
FOR_ADMINS += tuple(f"{WORKFLOWS}reading.{part}." for part in ("practice", "practice_scores", "practice_table"))


def names_used(source):
    """Yield the dotted name of all that some code imports from the workflows, or reaches through such an import."""
    nodes = list(ast.walk(ast.parse(source)))
    imported = {}
    for node in nodes:
        if isinstance(node, ast.ImportFrom):
            imported |= {each.asname or each.name: f"{node.module}.{each.name}" for each in node.names}
        elif isinstance(node, ast.Import):
            imported |= {each.asname or each.name: each.name for each in node.names}
    dotted = [node for node in nodes if isinstance(node, ast.Attribute) and ast.unparse(node.value) in imported]
    reached = [f"{imported[ast.unparse(node.value)]}.{node.attr}" for node in dotted]
    return {name for name in (*imported.values(), *reached) if name.startswith(WORKFLOWS)}


def takes_project(workflow):
    return "project" in inspect.signature(workflow).parameters


def workflows_in(source):
    """Return the functions that some code names, and the classes that it could give a project, by their full names."""
    found = {}
    for each in map(resolve_name, names_used(source)):
        is_class = inspect.isclass(each) and not issubclass(each, Exception)
        counts = takes_project(each) if is_class else inspect.isroutine(each)
        if counts and each.__module__.startswith(WORKFLOWS):
            found[f"{each.__module__}.{each.__qualname__}"] = each
    return found


@cache
def workflows_named_by(*patterns):
    paths = [path for pattern in patterns for path in ROOT.glob(pattern)]
    return {name: each for path in paths for name, each in workflows_in(path.read_text("utf-8")).items()}


def refuses(workflow, project, role):
    """The other arguments are placeholders, which a workflow must not get as far as using."""
    parameters = inspect.signature(workflow).parameters.values()
    needed = [each for each in parameters if each.default is each.empty and each.kind != each.VAR_KEYWORD]
    arguments = {each.name: MagicMock() for each in needed} | {"project": replace(project, actor=Actor("ann", role))}
    try:
        workflow(**arguments)
    except Exception as error:
        return "This needs the role" in str(error)
    return False


def test_no_workflow_is_open_to_a_role_by_oversight(empty, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    named = workflows_named_by(*WEB, *COMMANDS)
    closed = {name: each for name, each in named.items() if takes_project(each) and name not in FOR_READERS | PLUMBING}
    for_admins = {name: each for name, each in closed.items() if name.startswith(FOR_ADMINS)}
    assert "medssl.workflows.runs.training.launch" in closed
    assert "medssl.workflows.admin.withdrawal.withdraw" in for_admins
    assert [name for name, each in closed.items() if not refuses(each, empty, "reader")] == []
    assert [name for name, each in for_admins.items() if not refuses(each, empty, "researcher")] == []


def test_every_workflow_that_takes_no_project_is_accounted_for():
    unguarded = {name for name, each in workflows_named_by(*WEB, *COMMANDS).items() if not takes_project(each)}
    assert unguarded == ON_GIVEN_VALUES | FOR_COMMANDS_ONLY
    assert FOR_COMMANDS_ONLY & workflows_named_by(*WEB).keys() == set()


def test_no_exemption_outlives_its_workflow():
    assert (FOR_READERS | PLUMBING) - workflows_named_by(*WEB, *COMMANDS).keys() == set()


@pytest.mark.parametrize(
    "source",
    [
        "from medssl.workflows.admin.moving import move",
        "from medssl.workflows.admin.moving import move as other",
        "from medssl.workflows.admin import moving as other\nother.move(folder)",
        "import medssl.workflows.admin.moving\nmedssl.workflows.admin.moving.move(folder)",
    ],
)
def test_a_workflow_is_found_however_it_is_imported(source):
    assert list(workflows_in(source)) == ["medssl.workflows.admin.moving.move"]


def test_a_reader_cannot_adjudicate_even_with_a_case_left_open_from_before(unread, tmp_path):
    rows = "".join(f"phantom-0{number},benign,A\nphantom-0{number},malignant,B\n" for number in range(2))
    label_import.import_labels(unread, table(tmp_path, f"case_id,label,reader\n{rows}"))
    before, after = (replace(unread, actor=Actor("ann", role)) for role in ("researcher", "reader"))
    judging = reading.ReaderSession("ann", "tab", "adjudication")
    queue = reading.ReaderSession("ann", "tab")

    def ruling(turn):
        return Answer(operation=turn.showing.id, case=turn.showing.case.id, label="benign", seconds=1)

    turn = reading.submit(before, judging, ruling(reading.begin(before, judging)))
    log = exported(unread, "log")
    for attempt in (
        lambda: reading.begin(after, judging),
        lambda: reading.submit(after, queue, ruling(turn)),
        lambda: reading.undo(after, queue, Undo(operation="undo", target=turn.last.operation)),
    ):
        with pytest.raises(MedsslError, match="needs the role 'researcher'"):
            attempt()
    assert exported(unread, "log") == log

"""Every workflow that a page or a command calls refuses a reader, unless it is listed here as theirs."""

import ast
import inspect
from dataclasses import replace
from pkgutil import resolve_name
from unittest.mock import MagicMock

import pytest

from medssl.errors import MedsslError
from medssl.store.accounts.actors import Actor
from medssl.workflows.importing import label_import
from medssl.workflows.reading import reading
from medssl.workflows.reading.answers import Answer, Undo
from support.commands import ROOT, exported, table

FOR_READERS = {
    "browsing": {"cards", "count", "history", "kept_names", "kept_values"},
    "marking": {"count_waiting", "has_saved", "problems", "resume", "save", "slices", "take_next"},
    "saved_scans": {"add_marks", "cases_of", "latest", "remove_case", "reopen"},
    "next_steps": {"next_step"},
    "reading": {"awaiting", "begin", "hand_in", "leave", "log_position", "resume", "submit", "tally", "undo"},
    "rounds": {"current"},
    "slices": {"whole_slice"},
}
# The server's or a command's own work, and parts of workflows that have checked already.
PLUMBING = {
    "exporting": {"record_export"},
    "places": {"server_roots"},
    "records": {"get"},
    "runner": {"execute"},
    "upload_search": {"holds_patient"},
    "signing_in": {"signed_in"},
    "supervisor": {"running_worker"},
    "worker": {"work"},
}
FOR_ADMINS = ("backups", "checking", "removal", "team", "withdrawal")


def called_workflows():
    """Each function that takes a project and that the entry points name, by (module, function)."""
    found = {}
    for path in (path for part in ("pages", "medssl/ui", "medssl/cli") for path in (ROOT / part).rglob("*.py")):
        nodes = list(ast.walk(ast.parse(path.read_text("utf-8"))))
        imports = [node for node in nodes if isinstance(node, ast.ImportFrom) and "workflows" in node.module]
        named = {name.name: resolve_name(f"{node.module}.{name.name}") for node in imports for name in node.names}
        dotted = [node for node in nodes if isinstance(node, ast.Attribute) and ast.unparse(node.value) in named]
        for each in (*named.values(), *(getattr(named[node.value.id], node.attr, None) for node in dotted)):
            if inspect.isfunction(each) and "project" in inspect.signature(each).parameters:
                found[each.__module__.rpartition(".")[2], each.__name__] = each
    return found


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
    workflows = called_workflows()
    exempt = {(module, name) for module, names in (FOR_READERS | PLUMBING).items() for name in names}
    assert ("training", "launch") in workflows
    closed = {key: workflow for key, workflow in workflows.items() if key not in exempt}
    assert [key for key, workflow in closed.items() if not refuses(workflow, empty, "reader")] == []
    assert not [key for key in closed if key[0] in FOR_ADMINS and not refuses(closed[key], empty, "researcher")]


def test_a_reader_cannot_adjudicate_even_with_a_case_left_open_from_before(unread, tmp_path):
    rows = "".join(f"phantom-0{number},benign,A\nphantom-0{number},malignant,B\n" for number in range(2))
    label_import.import_labels(unread, table(tmp_path, f"case_id,label,reader\n{rows}"))
    before, after = (replace(unread, actor=Actor("ann", role)) for role in ("researcher", "reader"))
    judging, queue = reading.ReaderSession("ann", "tab", "adjudication"), reading.ReaderSession("ann", "tab")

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

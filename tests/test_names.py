"""A search for a class's name must find one class."""

import ast
from collections import defaultdict

from support.commands import ROOT


def test_no_two_classes_share_a_name():
    homes = defaultdict(list)
    for path in (ROOT / "medssl").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.ClassDef):
                homes[node.name].append(path.relative_to(ROOT))
    assert "MedsslError" in homes
    assert not {name: paths for name, paths in homes.items() if len(paths) > 1}

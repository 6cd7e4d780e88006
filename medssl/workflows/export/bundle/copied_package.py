"""This file is the `__init__.py` of the package that holds a bundle's copies of medssl's modules.

The copies are unchanged, so they import one another as `medssl`. They get an `__import__` of their own, which leads
that name here. So they never meet an installed medssl, which may be of another version, and they never hide it.
"""

import builtins
import sys
from collections.abc import Sequence
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any

# MONAI does not install safetensors.
STAND_INS = {"safetensors.torch": "medssl.workflows.export.bundle.weight_files"}


def _import_copy(name: str, *arguments: Any, **options: Any) -> ModuleType:
    package, dot, rest = STAND_INS.get(name, name).partition(".")
    return builtins.__import__(__name__ + dot + rest if package == "medssl" else name, *arguments, **options)


class _CopyLoader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__builtins__"] = vars(builtins) | {"__import__": _import_copy}
        super().exec_module(module)


class _CopyFinder(MetaPathFinder):
    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if not name.startswith(f"{__name__}.") or not (spec := PathFinder.find_spec(name, path, target)):
            return None
        spec.loader = _CopyLoader(name, str(spec.origin))
        return spec


sys.meta_path.insert(0, _CopyFinder())

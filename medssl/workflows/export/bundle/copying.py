"""Copying some of medssl's modules, with all that they import, as a package that stands alone."""

import ast
import hashlib
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

import torch
from safetensors.torch import load_file

import medssl
from medssl.workflows.export.bundle import weight_files

SOURCE = Path(medssl.__file__).parent
PACKAGE_INIT = Path(__file__).with_name("copied_package.py")


def copy_package(folder: Path, modules: Iterable[str]) -> str:
    """Write the package into a folder, and return its name.

    The name ends in a digest of the contents, so that one program can hold the bundles of different versions.
    """
    sources = _with_imports([*modules, weight_files.__name__])
    weights = [path for each in {source.parent for source in sources} for path in each.glob("*.safetensors")]
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sorted([*sources, *weights, PACKAGE_INIT])))
    package = folder / f"medssl_{digest.hexdigest()[:12]}"
    for source in sources:
        place = source.relative_to(SOURCE)
        (package / place).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, package / place)
        # A package that only lies on the way stays empty, since its own imports are not needed.
        for parent in place.parents:
            (package / parent / "__init__.py").touch()
    for path in weights:
        with (package / weight_files.bundled_name(path.relative_to(SOURCE))).open("wb") as file:
            torch.save(load_file(path), file)
    shutil.copyfile(PACKAGE_INIT, package / "__init__.py")
    return package.name


def _with_imports(modules: Iterable[str]) -> set[Path]:
    """Return the files of these modules and of all those of medssl that they import, even within a function."""
    found = set()
    waiting = [_file_of(module) for module in modules]
    while waiting:
        if (source := waiting.pop()) not in found:
            found.add(source)
            waiting += _imported_by(source)
    return found


def _imported_by(source: Path) -> Iterator[Path]:
    for node in ast.walk(ast.parse(source.read_bytes())):
        if isinstance(node, ast.ImportFrom) and node.module and node.module.partition(".")[0] == "medssl":
            for alias in node.names:
                submodule = _file_of(f"{node.module}.{alias.name}")
                # Windows and macOS would take the class `Crop` for the module `crop`.
                yield submodule if alias.name.islower() and submodule.exists() else _file_of(node.module)


def _file_of(module: str) -> Path:
    path = SOURCE.parent.joinpath(*module.split("."))
    return path / "__init__.py" if path.is_dir() else path.with_suffix(".py")

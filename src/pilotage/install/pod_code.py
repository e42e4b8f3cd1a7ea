"""Selects the part of Pilotage's code that is copied into every database pod.

It is the programs that run in database pods and in the CLI's helper pods, and all that they import. The imports
are read from the source, so those inside functions count, but a module that is imported by a computed name does not.
"""

import ast
from collections.abc import Iterator, Mapping
from importlib.util import resolve_name
from pathlib import PurePosixPath

# Patterns of paths within the package.
PROGRAMS = (
    "engines/*/pilot/__main__.py",
    "engines/*/shell.py",
    "engines/*/ledger.py",
    "engines/mysql/dump/__main__.py",
    "engines/mysql/partial/__main__.py",
    "engines/mysql/superuser.py",
    "backup/listing.py",
    "verifier.py",
)


def select(files: Mapping[str, bytes]) -> dict[str, bytes]:
    """Return those of the package's files that pods need. `files` has their content by relative path.

    A file that is not Python is needed if the package that it lies in is.
    """
    paths = {_module_name(path): path for path in files if path.endswith(".py")}
    pending = [module for module, path in paths.items() if any(map(PurePosixPath(path).match, PROGRAMS))]
    needed: set[str] = set()
    while pending:
        module = pending.pop()
        if module in paths and module not in needed:
            needed.add(module)
            pending.append(module.rpartition(".")[0])  # Python imports a module's package first.
            pending.extend(_imported_names(paths[module], files[paths[module]]))
    return {path: content for path, content in files.items() if _owning_module(path, paths) in needed}


def _module_name(path: str) -> str:
    return ".".join(("pilotage", *PurePosixPath(path.removesuffix(".py")).parts)).removesuffix(".__init__")


def _owning_module(path: str, paths: Mapping[str, str]) -> str:
    """Return the module that a Python file is, or the nearest package above any other file."""
    if path.endswith(".py"):
        return _module_name(path)
    packages = (_module_name(str(folder)) for folder in PurePosixPath(path).parents)
    return next(package for package in packages if package in paths)


def _imported_names(path: str, source: bytes) -> Iterator[str]:
    """Yield the dotted name of everything that a file imports, whether or not it is a module."""
    package = _module_name(str(PurePosixPath(path).parent))
    for statement in ast.walk(ast.parse(source)):
        if isinstance(statement, ast.Import):
            yield from (alias.name for alias in statement.names)
        elif isinstance(statement, ast.ImportFrom):
            origin = resolve_name("." * statement.level + (statement.module or ""), package)
            yield origin
            yield from (f"{origin}.{alias.name}" for alias in statement.names)

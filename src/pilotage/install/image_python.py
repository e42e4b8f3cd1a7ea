"""A relocatable CPython for the image, with wheels and bytecode."""

import platform
import re
import shutil
import sys
import tempfile
from collections.abc import Iterable, Sequence
from importlib import metadata
from pathlib import Path

from pilotage.install import cache, conda, host

VERSION = "3.13"
SPECS = (f"python {VERSION}.*",)
LIBRARY = f"lib/python{VERSION}"
SITE_PACKAGES = f"{LIBRARY}/site-packages"
KEEP = (f"bin/python{VERSION}", LIBRARY, "lib/libgcc_s.so.1", "ssl/cert.pem")
DROP = (
    *("__pycache__", "site-packages", "config-3*", "ensurepip", "venv", "pydoc_data"),
    *("test", "_test*", "*_test.*", "xx*", "_xx*"),
    *("idlelib", "tkinter", "_tkinter*", "turtle*"),
    *("curses", "_curses*", "readline*", "sqlite3", "_sqlite3*"),
)


def interpreter() -> Path:
    """Return the folder of a trimmed CPython, which runs from wherever it is copied."""
    return cache.entry("python", [SPECS, KEEP, DROP], _build) / "runtime"


def _build(folder: Path) -> None:
    conda.install(SPECS, folder / "full", runs_at="/pilotage")
    conda.extract(folder / "full", folder / "runtime", KEEP, DROP)
    (folder / "runtime/bin/python3").symlink_to(f"python{VERSION}")
    shutil.rmtree(folder / "full")


def compile_bytecode(folder: Path, tree: Path) -> None:
    """Compile the modules under `folder`, which lies in the layer's root `tree`.

    The bytecode is never checked against its source, because the copy into a pod changes every mtime.
    """
    compiler = (interpreter() / "bin/python3", "-I", "-B", "-m", "compileall", "-q", "-f")
    host.run(*compiler, "--invalidation-mode", "unchecked-hash", "-s", tree, "-p", "/", folder)


def install_wheels(names: Sequence[str], target: Path, *, dependencies: bool = True) -> None:
    """Install wheels for the image's Python into `target`, at the versions installed beside this program."""
    host.say(f"Fetching wheels: {', '.join(names)}")
    with tempfile.NamedTemporaryFile("w", suffix=".txt") as constraints:
        constraints.write("\n".join(pins(names)))
        constraints.flush()
        host.run(
            *(sys.executable, "-m", "uv", "pip", "install", "--quiet", "--target", target),
            *("--python", interpreter() / "bin/python3", "--cache-dir", cache.folder("wheels")),
            *("--python-platform", f"{platform.machine()}-manylinux_2_28", "--only-binary", ":all:"),
            *("--link-mode", "copy", "--constraints", constraints.name, *names),
            *(() if dependencies else ("--no-deps",)),
        )
    # Console scripts name the interpreter by its path on this machine.
    shutil.rmtree(target / "bin", ignore_errors=True)


def requirements(name: str, extras: Iterable[str] = ()) -> list[tuple[str, tuple[str, ...]]]:
    """Return the name and extras of each dependency of an installed distribution, on any platform."""
    found = []
    for line in metadata.requires(name) or ():
        condition = re.search(r"""extra\s*==\s*["']([^"']+)""", line)
        parts = re.match(r"([\w.-]+)\s*(?:\[([^]]*)\])?", line)
        if parts and (not condition or condition[1] in extras):
            found.append((_canonical(parts[1]), tuple(re.findall(r"[\w.-]+", parts[2] or ""))))
    return found


def pins(names: Iterable[str]) -> list[str]:
    """Return `name==version` for `names` and all their dependencies, as installed beside this program."""
    installed = {_canonical(found.name) for found in metadata.distributions()}
    seen: set[tuple[str, tuple[str, ...]]] = set()
    pending: list[tuple[str, tuple[str, ...]]] = [(name, ()) for name in names]
    while pending:
        wanted = pending.pop()
        if wanted not in seen and wanted[0] in installed:
            seen.add(wanted)
            pending += requirements(*wanted)
    return sorted({f"{name}=={metadata.version(name)}" for name, _ in seen})


def _canonical(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()

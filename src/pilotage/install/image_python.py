"""A relocatable CPython for the image, with wheels and bytecode."""

import platform
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from pilotage.errors import Refusal
from pilotage.install import cache, conda, host, pins

VERSION = "3.13"
GLIBC = "2.28"  # The oldest that a database's image may have.
MANYLINUX = f"manylinux_{GLIBC.replace('.', '_')}"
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
    return cache.entry("python", [packages(), KEEP, DROP], _build) / "runtime"


def packages() -> list[str]:
    """Return the pins of CPython and its libraries, for this machine's architecture."""
    return pins.read(pins.conda(host.architecture()))


def _build(folder: Path) -> None:
    conda.install(packages(), folder / "full", runs_at="/pilotage")
    if unpinned := conda.installed(folder / "full") - set(packages()):
        raise Refusal(f"CPython needs {', '.join(sorted(unpinned))}, with no pin: run `./dev pin --upgrade`.")
    conda.extract(folder / "full", folder / "runtime", KEEP, DROP)
    (folder / "runtime/bin/python3").symlink_to(f"python{VERSION}")
    shutil.rmtree(folder / "full")


def compile_bytecode(folder: Path, tree: Path) -> None:
    """Compile the modules under `folder`, which lies in the layer's root `tree`.

    The bytecode is never checked against its source, because the copy into a pod changes every mtime.
    """
    compiler = (interpreter() / "bin/python3", "-I", "-B", "-m", "compileall", "-q", "-f")
    host.run(*compiler, "--invalidation-mode", "unchecked-hash", "-s", tree, "-p", "/", folder)


def install_wheels(wheels: Sequence[str], target: Path) -> None:
    """Install these wheels for the image's Python into `target`, and none of their dependencies.

    A name with no version takes the pilot's pin, if there is one.
    """
    host.say(f"Fetching {len(wheels)} wheels")
    host.run(
        *(sys.executable, "-m", "uv", "pip", "install", "--quiet", "--no-deps", "--target", target),
        *("--python", interpreter() / "bin/python3", "--cache-dir", cache.folder("wheels")),
        *("--python-platform", f"{platform.machine()}-{MANYLINUX}", "--only-binary", ":all:"),
        *("--link-mode", "copy", "--constraints", pins.path(pins.PILOT)),
        *wheels,
    )
    remove_scripts(target)


def remove_scripts(target: Path) -> None:
    """Remove console scripts and their recorded hashes, since they hold the interpreter's path on this machine."""
    shutil.rmtree(target / "bin", ignore_errors=True)
    for record in target.glob("*.dist-info/RECORD"):
        lines = record.read_bytes().splitlines(keepends=True)
        record.write_bytes(b"".join(line for line in lines if not line.startswith(b"bin/")))

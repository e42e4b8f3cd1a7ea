"""What image builds and the lab need from this machine: root, programs and Debian packages."""

import importlib.util
import os
import platform
import shutil
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

from pilotage.errors import Refusal

SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}


def say(message: str) -> None:
    """Print a line of progress to stderr."""
    # One write, so that lines from parallel builds do not interleave.
    sys.stderr.write(f"{message}\n")
    sys.stderr.flush()


def search_path() -> str:
    """Return the caller's PATH followed by the system's, since under `su` it may lack the sbin directories."""
    return f"{os.environ.get('PATH', SYSTEM_PATH)}:{SYSTEM_PATH}"


def run(*argv: str | Path, stdin: str = "") -> str:
    """Run a program and return its output. If it fails, raise a Refusal with the last lines that it printed."""
    environment = os.environ | {"PATH": search_path(), "DEBIAN_FRONTEND": "noninteractive"}
    done = subprocess.run(
        argv, input=stdin, capture_output=True, text=True, errors="replace", env=environment, umask=0o022
    )
    if done.returncode:
        last_lines = " ".join(line.strip() for line in (done.stderr or done.stdout).strip().splitlines()[-4:])
        raise Refusal(f"{Path(argv[0]).name} failed with status {done.returncode}: {last_lines}")
    return done.stdout


def architecture() -> str:
    """Return this machine's architecture as images name it, or refuse an unsupported machine."""
    if sys.platform != "linux" or platform.machine() not in ARCHITECTURES:
        raise Refusal("Images and the lab need Linux on x86-64 or 64-bit Arm.")
    return ARCHITECTURES[platform.machine()]


def require_root(what: str) -> None:
    if os.geteuid() != 0:
        raise Refusal(f"{what} needs root: run it again with sudo.")


def require_extra() -> None:
    """Refuse to go on unless the packages of `pilotage[lab]` are installed."""
    if not all(importlib.util.find_spec(module) for module in ("rattler", "uv")):
        raise Refusal("This command needs the [lab] extra: install Pilotage as 'pilotage[lab]'.")


def require_packages(providers: Mapping[str, str]) -> None:
    """Install the Debian package of each program, or absolute path, that this machine lacks."""
    missing = sorted({package for need, package in providers.items() if not _present(need)})
    if not missing:
        return
    names = ", ".join(missing)
    if not _present("apt-get"):
        raise Refusal(f"There is no apt-get here: install the equivalent of Debian's {names} and try again.")
    require_root(f"Installing {names}")
    say(f"Fetching with apt-get: {names}")
    run("apt-get", "update", "-qq")
    run("apt-get", "-o", "DPkg::Lock::Timeout=300", "install", "-qqy", "--no-install-recommends", *missing)


def _present(need: str) -> bool:
    return Path(need).exists() if need.startswith("/") else bool(shutil.which(need, path=search_path()))

"""The versions that the image is built from, in plain files beside this one. `./dev pin` writes them."""

from collections.abc import Iterable
from pathlib import Path

FOLDER = Path(__file__).parent
# Wheels, as `name==version`.
PILOT = "wheels-pilot"  # Every database pod carries these.
OPERATOR = "wheels-operator"  # What the operator needs beside them.
BUILDER = "wheels-builder"  # These run the build, and are not in the image.
# Packages, as `name=version`.
DEBIAN = "debian"
CONDA_PLATFORMS = {"amd64": "linux-64", "arm64": "linux-aarch64"}


def conda(architecture: str) -> str:
    """Return the name of the list of CPython's packages, as `name ==version build`, for an architecture."""
    return f"conda-{architecture}"


def path(name: str) -> Path:
    return FOLDER / f"{name}.txt"


def read(name: str) -> list[str]:
    """Return the pins in a list."""
    return [line for line in path(name).read_text().splitlines() if line and not line.startswith("#")]


def write(name: str, pins: Iterable[str]) -> None:
    path(name).write_text("# Written by `./dev pin`.\n" + "".join(f"{pin}\n" for pin in sorted(pins)))

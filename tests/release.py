"""The last release, for the tests of an upgrade from it."""

import subprocess
from functools import cache
from pathlib import Path

from pilotage.errors import Refusal
from pilotage.install import host
from pilotage.install.cache import entry

RELEASE = "d3995b8"
REPOSITORY = Path(__file__).parents[1]


@cache
def source() -> Path:
    """Return a folder with the release's files, taken from this repository's history and kept in the cache."""
    return entry("release", RELEASE, _extract)


def _extract(folder: Path) -> None:
    git = ("git", "-C", REPOSITORY)
    if subprocess.run([*git, "cat-file", "-e", f"{RELEASE}^{{commit}}"], capture_output=True).returncode:
        raise Refusal(
            f"The tests of an upgrade need commit {RELEASE}, the last release, which this checkout lacks. "
            "Use a full clone, or run `git fetch --unshallow` in a shallow one."
        )
    archive = folder / "release.tar"
    host.run(*git, "archive", "--output", archive, RELEASE)
    host.run("tar", "--extract", "--no-same-owner", "--file", archive, "--directory", folder)
    archive.unlink()

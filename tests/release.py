"""The last release, for the tests of an upgrade from it.

As a program it builds the release's image, which needs a network that the lab does not have.
"""

import json
import subprocess
import sys
from functools import cache
from pathlib import Path

from pilotage.errors import Refusal
from pilotage.install import host, image_base, image_python, oci
from pilotage.install.cache import entry

RELEASE = "d3995b8"
REPOSITORY = Path(__file__).parents[1]
BUILD = """
import dataclasses, json, pathlib, sys
from pilotage.install import image, image_base, image_python, oci
image_base.layer = lambda: oci.Layer(pathlib.Path(sys.argv[1]), sys.argv[2])
image_python.interpreter = lambda: pathlib.Path(sys.argv[3])
print(json.dumps(dataclasses.asdict(image.build()), default=str))
"""


@cache
def source() -> Path:
    """Return a folder with the release's files, taken from this repository's history and kept in the cache."""
    return entry("release", RELEASE, _extract)


def python(*words: str) -> list[str]:
    """Return an argv for this Python, in which `pilotage` is the release's."""
    return ["env", f"PYTHONPATH={source() / 'src'}", sys.executable, "-P", *words]


@cache
def image() -> oci.Image:
    """Return the image of the release's operator and pilot, built by its own recipe.

    It takes today's Debian and CPython, which are cached already.
    """
    debian = image_base.layer()
    built = json.loads(host.run(*python("-c", BUILD), debian.path, debian.digest, image_python.interpreter()))
    layers = [oci.Layer(Path(layer["path"]), layer["digest"]) for layer in built["layers"]]
    return oci.Image(built["name"], layers, built["config"])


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


if __name__ == "__main__":
    try:
        host.say(f"The last release, {RELEASE}, is {image().name}")
    except Refusal as refusal:
        sys.exit(str(refusal))

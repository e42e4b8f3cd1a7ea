"""`./dev pin [--upgrade]`: work out the image's pins, and write them.

A wheel keeps its version while pyproject.toml allows it. `--upgrade` takes the newest of everything, CPython's
packages and Debian's included, and needs root for those.
"""

import sys
import tempfile
import tomllib
from collections.abc import Iterable
from pathlib import Path

from pilotage.errors import Refusal
from pilotage.install import conda, host, image, image_base, image_python, pins

# The Containerfile's first stage runs on Debian's Python.
DEBIAN_PYTHON = "3.11"


def pin_wheels(pyproject: Path, upgrade: bool) -> None:
    """Resolve the project's dependencies, and divide them between the pilot, the operator and the builder."""
    project = tomllib.loads(pyproject.read_text())["project"]
    kept = [] if upgrade else [*pins.read(pins.PILOT), *pins.read(pins.OPERATOR), *pins.read(pins.BUILDER)]
    everything = _resolve(project["dependencies"], kept, image_python.VERSION)
    pilot = _resolve(image.PILOT_WHEELS, everything, image_python.VERSION)
    builder = _resolve(project["optional-dependencies"]["lab"], kept, DEBIAN_PYTHON)
    pins.write(pins.PILOT, pilot)
    pins.write(pins.OPERATOR, everything - pilot)
    pins.write(pins.BUILDER, builder)


def _resolve(requirements: Iterable[str], preferred: Iterable[str], python: str) -> set[str]:
    """Return one set of pins that has wheels for every architecture, with the preferred versions if possible."""
    results = []
    with tempfile.TemporaryDirectory() as folder:
        # uv keeps the versions that its output file already has.
        (output := Path(folder, "pins.txt")).write_text("\n".join(preferred))
        for machine in host.ARCHITECTURES:
            host.run(
                *(sys.executable, "-m", "uv", "pip", "compile", "-", "--output-file", output),
                *("--no-header", "--no-annotate", "--only-binary", ":all:", "--python-version", python),
                *("--python-platform", f"{machine}-{image_python.MANYLINUX}"),
                stdin="\n".join(requirements),
            )
            results.append(set(output.read_text().split()))
    if differing := set.union(*results) - set.intersection(*results):
        raise Refusal(f"The architectures need different wheels: {', '.join(sorted(differing))}.")
    return results[0]


def pin_conda() -> None:
    for architecture, platform in pins.CONDA_PLATFORMS.items():
        newest = conda.resolve([f"python {image_python.VERSION}.*"], platform, image_python.GLIBC)
        pins.write(pins.conda(architecture), newest)


def pin_debian() -> None:
    with tempfile.TemporaryDirectory() as folder:
        image_base.bootstrap(Path(folder))
        pins.write(pins.DEBIAN, image_base.installed(Path(folder)))


def main(pyproject: str, *flags: str) -> None:
    if flags not in ((), ("--upgrade",)):
        raise Refusal("Usage: ./dev pin [--upgrade]")
    if flags:
        pin_debian()
        pin_conda()
    pin_wheels(Path(pyproject), upgrade=bool(flags))


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except Refusal as refusal:
        sys.exit(str(refusal))

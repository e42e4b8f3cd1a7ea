"""The image's pins cover what Pilotage needs."""

import re
import subprocess
import sys
import tomllib
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from pilotage.install import image, image_python, pins

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
IN_THE_IMAGE = {
    "python_version": image_python.VERSION,
    "python_full_version": f"{image_python.VERSION}.0",
    "sys_platform": "linux",
    "platform_system": "Linux",
}


def versions(*lists):
    return dict(pin.split("==") for name in lists for pin in pins.read(name))


def mismatches(requirements, pinned):
    """Return each requirement, direct or not, that no pin meets, and each pin that nothing requires.

    What a wheel requires is read from this environment, which `./dev setup` holds to the pins.
    """
    pending, seen, unmet = list(map(Requirement, requirements)), set(), []
    while pending:
        wanted = pending.pop()
        name = canonicalize_name(wanted.name)
        if name not in pinned or pinned[name] not in wanted.specifier:
            unmet.append(str(wanted))
        for extra in ("", *wanted.extras):
            if name in pinned and (name, extra) not in seen:
                seen.add((name, extra))
                pending += [
                    found
                    for found in map(Requirement, metadata.requires(name) or ())
                    if not found.marker or found.marker.evaluate(IN_THE_IMAGE | {"extra": extra})
                ]
    return unmet + sorted(pinned.keys() - {name for name, _ in seen})


@pytest.mark.parametrize(
    ("requirements", "lists"),
    [
        (PROJECT["dependencies"], (pins.PILOT, pins.OPERATOR)),
        (image.PILOT_WHEELS, (pins.PILOT,)),
        (PROJECT["optional-dependencies"]["lab"], (pins.BUILDER,)),
    ],
    ids=["operator", "pilot", "builder"],
)
def test_the_pins_are_exactly_the_dependencies(requirements, lists):
    assert mismatches(requirements, versions(*lists)) == [], "run ./dev pin"


def test_a_missing_an_old_and_a_needless_pin_are_found():
    pinned = versions(pins.PILOT)
    assert mismatches([*image.PILOT_WHEELS, "rich"], pinned) == ["rich"]
    assert mismatches([*image.PILOT_WHEELS, "msgspec>=999"], pinned) == ["msgspec>=999"]
    assert mismatches(image.PILOT_WHEELS, pinned | {"rich": "15"}) == ["rich"]
    del pinned["attrs"]  # Only aiohttp requires it.
    assert [Requirement(text).name for text in mismatches(image.PILOT_WHEELS, pinned)] == ["attrs"]


def test_pods_do_not_carry_the_operators_wheels():
    assert not versions(pins.PILOT).keys() & {"cryptography", "typer", "rich", *versions(pins.OPERATOR)}


@pytest.mark.parametrize("architecture", pins.CONDA_PLATFORMS)
def test_cpython_is_pinned_to_its_builds(architecture):
    listed = pins.read(pins.conda(architecture))
    assert [pin for pin in listed if not re.fullmatch(r"[\w-]+ ==[\w.]+ \w+", pin)] == []
    assert any(pin.startswith(f"python =={image_python.VERSION}.") for pin in listed)


def test_the_containerfiles_build_imports_no_wheel_of_the_image():
    """Its first stage has only the builder's wheels, which are imported at their first use."""
    subprocess.run(
        [sys.executable, "-S", "-E", "-c", "import pilotage.install.unpack"], cwd=ROOT / "src", check=True
    )

"""Leaves out the long tests unless `--all` is given, and skips the end-to-end tests outside the lab."""

import os
from pathlib import Path

import pytest

from pilotage.lab import control

E2E = Path(__file__).parent / "e2e"


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="also run the long tests")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--all"):
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("long")])
        items[:] = [item for item in items if not item.get_closest_marker("long")]
    if os.geteuid() == 0 and control.inside():
        return
    reason = "needs the lab: run ./dev test" if os.geteuid() == 0 else "needs root, for the lab"
    for item in items:
        if E2E in item.path.parents:
            item.add_marker(pytest.mark.skip(reason=reason))

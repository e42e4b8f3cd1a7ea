"""Selects the tests for each form of `./dev test`, and skips the end-to-end tests outside the lab."""

import os
import tempfile

import pytest

from pilotage.errors import Refusal
from pilotage.lab import control
from tests import parts
from tests.e2e.harness import elsewhere


def pytest_addoption(parser):
    parser.addoption("--ci", action="store_true", help="run the lab tests that CI adds to a plain run")
    parser.addoption("--part", choices=parts.NAMES, help="run one part of all tests, the long ones included")
    parser.addoption("--all", action="store_true", help="run every test, the long ones included")
    parser.addoption(
        "--context", metavar="NAME", help="run the end-to-end tests that need no lab on this cluster"
    )
    parser.addoption(
        "--routed", action="store_true", help="with --context: pods, Services and DNS can be reached"
    )


def pytest_configure(config):
    context = config.getoption("--context")
    if context is None:
        if config.getoption("--routed"):
            raise pytest.UsageError("--routed needs --context.")
        return
    if not context:
        raise pytest.UsageError("--context is empty: the tests never use the current context.")
    if any(map(config.getoption, ("--ci", "--part", "--all"))):
        raise pytest.UsageError("--context has its own tests: leave out --ci, --part and --all.")
    folder = tempfile.TemporaryDirectory()
    config.add_cleanup(folder.cleanup)
    try:
        elsewhere.use(context, folder.name)
    except Refusal as refusal:
        raise pytest.UsageError(str(refusal)) from refusal


def _is_selected(config, item):
    if elsewhere.context:
        return parts.runs_elsewhere(item.path, item.name, config.getoption("--routed"))
    if part := config.getoption("--part"):
        return parts.contains(part, item.path)
    if config.getoption("--all"):
        return True
    if item.get_closest_marker("long"):
        return config.getoption("--ci") and parts.is_ci_sample(item.path, item.name)
    quick = parts.subject(item.path) in (None, *parts.QUICK)
    if config.getoption("--ci"):
        return not quick
    return quick or config.args_source == pytest.Config.ArgsSource.ARGS  # A file that was named runs.


@pytest.hookimpl(tryfirst=True)  # Before pytest-xdist reads the groups.
def pytest_collection_modifyitems(config, items):
    config.hook.pytest_deselected(items=[item for item in items if not _is_selected(config, item)])
    items[:] = [item for item in items if _is_selected(config, item)]
    # The lab's tests start first, since they cannot be shared out. Those that add sites slow all that follows.
    items.sort(key=lambda item: (parts.adds_sites(item.path), parts.subject(item.path) is None))
    for item in items:
        item.add_marker(pytest.mark.xdist_group(parts.group(item.path)))
    if elsewhere.context or (os.geteuid() == 0 and control.inside()):
        return
    reason = "needs the lab: run ./dev test" if os.geteuid() == 0 else "needs root, for the lab"
    for item in items:
        if parts.subject(item.path):
            item.add_marker(pytest.mark.skip(reason=reason))

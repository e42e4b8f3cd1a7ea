import re
from pathlib import Path

import pytest

from tests.e2e.harness import kube, leaks
from tests.e2e.harness.mysql import Cluster

ARTIFACTS = Path(__file__).parents[2] / "test-artifacts"
kube.lookout = leaks.LeakWatcher


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.failed:
        folder = ARTIFACTS / re.sub(r"\W+", "-", item.name)
        kube.dump(folder)
        (folder / "failure.txt").write_text(report.longreprtext)
        report.sections.append(("evidence", f"Events, statuses and logs are in {folder}"))
    return report


@pytest.fixture
def namespace():
    with kube.namespace() as name:
        yield name


@pytest.fixture(scope="module")
def shared_shop():
    with kube.namespace() as name:
        yield Cluster(name).apply()


@pytest.fixture
def shop(shared_shop):
    """The example cluster, healthy. A module's tests share it, and each leaves its spec as it was."""
    return shared_shop.wait_healthy()

import re
from pathlib import Path

import pytest

from tests.e2e.harness import elsewhere, kube, leaks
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


@pytest.fixture(scope="session", autouse=True)
def operator_installed():
    """Stop at once if the cluster of `--context` has no operator. The tests install none there."""
    if elsewhere.context and not kube.operator_pods():
        pytest.exit(f"The context {elsewhere.context} has no operator in {kube.OPERATOR}: install one.", 1)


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

"""Two clusters of one name and one trustSecret, in two namespaces, searched as one."""

import json
import os

import pytest

from pilotage.cluster.security import identity
from pilotage.kube import secrets
from tests.e2e.harness import kube
from tests.e2e.harness.kube import throughout
from tests.e2e.harness.search import EVERY_ROLE, Elasticsearch, OpenSearch, pool, status_of

pytestmark = pytest.mark.long
READER = {"name": "reader", "grants": [{"indices": ["idx"], "privileges": ["read"]}]}


def found(login, indices):
    return {hit["_index"] for hit in login.ask("GET", f"/{indices}/_search")["hits"]["hits"]}


@pytest.mark.parametrize("flavour", [OpenSearch, Elasticsearch])
def test_a_remote_is_searched_moved_lost_and_removed_with_no_restart(namespace, flavour):
    data = secrets.data(identity.new_authority("shared") | {"seed": os.urandom(32)})
    trust = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "shared"}, "data": data}
    with kube.namespace() as elsewhere:
        here, there = flavour(namespace), flavour(elsewhere)
        for cluster in (here, there):
            cluster.kubectl("create", "-f-", stdin=json.dumps(trust))
            cluster.apply(nodePools=[pool("all", 1, EVERY_ROLE)], trustSecret="shared", users=[READER])
        for cluster in (here, there):
            for index in ("idx", "private"):
                cluster.wait_healthy().ask("PUT", f"/{index}", {"settings": {"number_of_replicas": 0}})
                cluster.ask("PUT", f"/{index}/_doc/1?refresh", {"n": 1})
        node = f"{here.base}-all-0"
        before = here.server_process(node)
        for port, expected in ((9, {"idx"}), (9300, {"idx", "other:idx"})):
            here.change(remoteClusters=[{"name": "other", "seeds": [f"{there.address(node)}:{port}"]}])
            assert found(here.wait_healthy().login(), "idx,other:idx") == expected
        reader = here.login("user-reader")
        assert found(reader, "idx,other:idx") == {"idx", "other:idx"}
        assert status_of(reader, "GET", "/other:private/_search") == 403 or not found(reader, "other:private")
        there.change(stopped=True).wait_for("Stopped")
    assert found(here.login(), "idx,other:idx") == {"idx"}
    throughout(10, lambda: here.condition("Healthy")["status"] == "True", "a lost remote affects health")
    here.change(remoteClusters=None).wait_healthy().assert_nothing_left_behind()
    assert here.server_process(node) == before

"""A cluster's creation, its pauses and its end."""

import asyncio
import contextlib
import signal

import pytest

from pilotage.api import mysql, pilot
from pilotage.cluster.observe.caches import SUPPORTING
from pilotage.cluster.resources.workload import Platform
from pilotage.engines.mysql.operator.engine import MySQL
from pilotage.kube import config, kinds
from pilotage.kube.client import Kube
from pilotage.lab import images
from pilotage.operator.run import operate
from tests.e2e.harness import kube, processes
from tests.e2e.harness.kube import until
from tests.e2e.harness.mysql import Cluster, ask

pytestmark = pytest.mark.long


class DiesAfterOneWrite(Kube):
    """A client whose first write lands, but never returns to the operator."""

    def __init__(self):
        super().__init__(config.load())
        self.dead = asyncio.Event()

    async def request(self, method, *arguments, **query):
        response = await super().request(method, *arguments, **query)
        if method != "GET":
            self.dead.set()
            await asyncio.Future()
        return response


async def operate_for_one_write(namespace, image):
    """Run a new operator until its first write, for at most 2 s. Returns whether it wrote."""
    client = DiesAfterOneWrite()
    operator = asyncio.create_task(
        operate(client, [MySQL()], Platform(image, pinned={"mysql": (images.MYSQL_VERSION,)}), [namespace])
    )
    with contextlib.suppress(TimeoutError):
        await asyncio.wait_for(client.dead.wait(), 2)
    operator.cancel()
    await asyncio.wait([operator])
    await client.close()
    return client.dead.is_set()


def test_an_operator_that_dies_after_every_write_still_makes_a_healthy_cluster(namespace):
    shop, image, deaths = Cluster(namespace), kube.operator_pods()[0]["spec"]["containers"][0]["image"], []

    def operate_once_more():
        deaths.append(asyncio.run(operate_for_one_write(namespace, image)))
        return shop.condition("Healthy").get("status") == "True"

    with kube.operator_down():
        shop.apply()
        until(operate_once_more, lambda: shop.condition("Healthy"), every=0)
    assert sum(deaths) > 20
    with shop.wait_healthy().ledger():
        secrets = kube.items(kinds.SECRET, namespace)
        assert len({secret["metadata"]["labels"]["pilotage.dev/cluster-id"] for secret in secrets}) == 1


def test_killing_the_operators_pod_during_a_creation(namespace):
    shop = Cluster(namespace).apply()
    for milestone in (
        lambda: shop.get(kinds.LEASE, shop.base),
        lambda: shop.pod("shop-mysql-0"),
        lambda: shop.primary,
    ):
        until(milestone, "the next point", every=0.01)
        name = kube.operator_pods()[0]["metadata"]["name"]
        processes.send(
            until(lambda name=name: processes.find("HOSTNAME", name, "operator"), "the operator"),
            signal.SIGKILL,
        )
    shop.wait_healthy()
    kube.delete(kinds.POD, kube.OPERATOR, name)  # So that later tests do not meet its backoff.


def test_data_and_passwords_outlive_all_but_deletion_policy_delete(namespace):
    shop = Cluster(namespace).apply().wait_healthy()
    login, identity = shop.login(), shop.resource["status"]["clusterID"]
    with login.connect() as connection:
        ask(connection, "CREATE TABLE kept (id INT PRIMARY KEY)")
        ask(connection, "INSERT INTO kept VALUES (1), (2), (3)")

    def assert_intact():
        shop.wait_healthy().assert_members_agree()
        assert (shop.login(), shop.resource["status"]["clusterID"]) == (login, identity)
        with until(lambda: connected(login), "the write Service") as connection:
            assert ask(connection, "SELECT SUM(id) FROM kept") == [(6,)]

    shop.change(stopped=True).wait_for("Stopped")
    assert shop.pod_uids() == {}
    for ordinal in range(3):  # The flag that a binlog is in use, which only a clean shutdown clears.
        assert max((shop.volume(f"shop-mysql-{ordinal}") / "data").glob("binlog.0*")).read_bytes()[21] == 0
    shop.change(stopped=False)
    assert_intact()

    shop.kubectl("delete", "mysqlcluster/shop")
    until(lambda: not shop.pod_uids(), "the pods to go")
    shop.apply()
    assert_intact()

    shop.kubectl("delete", "mysqlcluster/shop")
    shop.apply(deletionPolicy="Delete")
    assert_intact()
    volumes = [shop.volume(name) for name in shop.record.voters]
    shop.kubectl("delete", "mysqlcluster/shop")

    def remains():
        everything = (*SUPPORTING, kinds.POD, kinds.CLAIM, pilot.KIND, mysql.KIND)
        names = [
            (kind.name, body["metadata"]["name"])
            for kind in everything
            for body in kube.items(kind, namespace)
        ]
        return [(kind, name) for kind, name in names if "shop" in name] + [
            path for path in volumes if path.exists()
        ]

    until(lambda: not remains(), remains)


def connected(login):
    with contextlib.suppress(OSError):
        return login.connect()


def test_uninstalling_leaves_databases_running(namespace):
    shop = Cluster(namespace).apply().wait_healthy()
    image, pods = kube.operator_pods()[0]["spec"]["containers"][0]["image"], shop.pod_uids()
    with shop.ledger() as ledger:
        try:
            kube.pilotage("uninstall")
            until(lambda: not kube.operator_pods(), "the operator to go")
            ledger.wait_for_writes()
            kube.pilotage("install", "--image", image, "--namespaces", namespace, "--replicas=1")
            shop.change(config={"max_connections": 299}).wait_healthy()
        finally:
            kube.pilotage("install", "--image", image, "--replicas=1")
    assert not ledger.errors
    assert shop.pod_uids() == pods


def test_a_typo_at_creation_heals_and_lost_volumes_need_a_person(namespace):
    shop = Cluster(namespace).apply(config={"max_conections": 10})
    assert "max_conections" in shop.wait_for("StartFailed")
    shop.change(config=None).wait_healthy()

    shop.kubectl("delete", "mysqlcluster/shop")
    shop.kubectl("delete", "pvc", "--all")
    assert "--accept-data-loss" in shop.apply().wait_for("VolumesLost")
    shop.pilotage("recover", "shop", "--accept-data-loss")
    with shop.wait_healthy().ledger():
        assert shop.record.acks == 1

"""The sweep of the cluster kinds: the real operator, and for all but MySQL the real pilots, over simulated servers."""

import msgspec
import pytest

from pilotage.api.backup import BACKUP
from pilotage.api.schema import as_json
from pilotage.engines.mysql.operator import resources
from pilotage.engines.search.operator.engine import Elasticsearch
from tests.sim.cassandra.backup import Backup
from tests.sim.cassandra.gossip import KEYSPACE
from tests.sim.cassandra.world import RingWorld
from tests.sim.mysql.world import MySQLWorld
from tests.sim.search.routing import Shard
from tests.sim.search.world import SearchWorld
from tests.sweep import facts
from tests.sweep.case import CONVERGED, Sight
from tests.sweep.simulated import Simulated
from tests.sweep.tables import TABLES, parametrize_runs


class Cluster(Simulated):
    async def create(self):
        world = self.world
        world.open_store()
        world.copied = True
        if self.spec.get("fromBackup", {}).get("name"):
            world.back_up("nightly", cluster=world.reference | {"name": "old"})
            status = {"phase": "Succeeded", "id": world.backup.id, "clusterID": "id"}
            world.api.patch(BACKUP, "nightly", {"status": status}, "status")
        await super().create()

    async def look(self):
        found = facts.of_cluster(self.body | {"kind": self.kind.name}, self.world.api.all)
        return Sight(self.world.why["message"], frozenset(found | self.servers()))

    def servers(self):
        return set()


class Pooled(Cluster):
    def servers(self):
        accounts, passwords = self.world.accounts
        given = {"accounts": msgspec.to_builtins(accounts), "passwords": passwords}
        return facts.lines("Server", given).union(
            *(facts.lines(f"Server/{name}", settings) for name, settings in self.server_settings())
        )


class Search(Pooled):
    async def create(self):
        await super().create()
        self.world.cluster.routing.shards.append(Shard("rows", 0, 0))
        await self.rest(CONVERGED)

    def server_settings(self):
        yield "cluster", self.world.cluster.persistent
        yield "signOn", msgspec.to_builtins(self.world.sign_on)
        for container in self.world.kubelets.containers.values():
            children = container.context.children
            # Some depend on its pod, and on the moment of its start.
            settings = {key: value for key, value in children.node.settings.items() if not _is_volatile(key)}
            plugins = msgspec.to_builtins(children.plugins)
            yield children.node.name, settings | {"version": children.node.number, "plugins": plugins}
            yield children.node.name, {"keystore": children.keystore}


def _is_volatile(setting):
    return any(part in setting for part in (".initial_", "_host", ".host", "pod_uid", "k8s_node"))


class Ring(Pooled):
    async def create(self):
        if "fromBackup" in self.spec:
            Backup(self.world, a=1)
        await super().create()
        self.world.ring.keyspaces[KEYSPACE] = {"dc1": 1}
        await self.rest(CONVERGED)

    def server_settings(self):
        # A keyspace outlives its entry, so only those that are listed count.
        listed = [entry["name"] for entry in self.world.resource["spec"].get("keyspaces", ())]
        yield "keyspaces", {name: self.world.ring.keyspaces.get(name) for name in listed}
        for container in self.world.kubelets.containers.values():
            if server := container.context.children.server:
                orders = container.context.pilot.spec.orders
                heeded = {key: orders.get(key, "") for key in ("schedule", "externalSeeds")}
                started = as_json(server.conf.launch.place) | server.conf.orders.settings
                yield server.name, heeded | started | {"version": server.number}


class ElasticWorld(SearchWorld):
    engine, version = Elasticsearch(), "8.19.1"


SUBJECTS = {
    "MySQLCluster": (Cluster, MySQLWorld),
    "ElasticsearchCluster": (Search, ElasticWorld),
    "OpenSearchCluster": (Search, SearchWorld),
    "CassandraCluster": (Ring, RingWorld),
}


@parametrize_runs(SUBJECTS)
def test_each_change_and_its_reversal(table, cases):
    subject, world = SUBJECTS[table.definition.kind.name]
    subject.play(world(), table, cases)


def ignore_it(orders):
    return lambda view, member: orders(view, member) | {"timeout": 3.0}


def never_undo_it(orders):
    def sticky(view, member):
        new, old = orders(view, member), member.pilot.spec.orders if member.pilot else {}
        return new | {"timeout": max(new.get("timeout", 3.0), old.get("timeout", 3.0))}

    return sticky


@pytest.mark.parametrize(
    ("fault", "told"), [(ignore_it, "no orders.timeout=9"), (never_undo_it, r"\+.*timeout=9")]
)
def test_the_sweep_fails_an_operator_that_would(fault, told, monkeypatch):
    monkeypatch.setattr(type(MySQLWorld.engine), "orders", staticmethod(fault(resources.orders)))
    table = TABLES["MySQLCluster"]
    with pytest.raises(AssertionError, match=told):
        Cluster.play(MySQLWorld(), table, [("failover.timeout", table.by_path["failover.timeout"][0])])

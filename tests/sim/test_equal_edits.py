"""An edit that means the same restarts nothing, in every engine, and a real change is never missed."""

import pytest

from pilotage.api import meta, pilot
from pilotage.kube import kinds
from tests.sim.cassandra.world import RingWorld
from tests.sim.kubernetes import faults
from tests.sim.kubernetes.client import AFTER, BEFORE
from tests.sim.kubernetes.pooled import NOWHERE
from tests.sim.mysql.world import SPEC, MySQLWorld
from tests.sim.search.world import SearchWorld

FIRST = {
    "storage": {"size": "1Gi"},
    "resources": {"limits": {"memory": "2.5Gi", "cpu": 1}},
    "podTemplate": {"spec": {"volumes": [{"name": "tmp", "emptyDir": {"sizeLimit": "1Gi"}}]}},
}
EQUAL = {
    "storage": {"size": "1024Mi"},
    "resources": {"limits": {"cpu": "1000m", "memory": "2560Mi"}, "requests": {"cpu": "1"}},
    "podTemplate": {
        "spec": {
            "volumes": [{"name": "tmp", "emptyDir": {"sizeLimit": 2**30}}],
            "terminationGracePeriodSeconds": 120,
            "tolerations": [],
        }
    },
}
# A config, and an equal one.
CONFIGS = {
    MySQLWorld: ({"innodb_log_buffer_size": "16M"}, {"innodb-log-buffer-size": 2**24}),
    SearchWorld: ({"http.max_content_length": "1gb"}, {"http": {"max_content_length": "1024mb"}}),
    RingWorld: ({"concurrent_reads": 8}, {"concurrent_reads": "8", "commitlog_sync": "batch"}),
}
every_engine = pytest.mark.parametrize("new_world", CONFIGS)


async def create(world):
    spec = FIRST | {"config": CONFIGS[type(world)][0]}
    if isinstance(world, MySQLWorld):
        await world.create(SPEC | spec)
        return
    roles = {"roles": ["master", "data"]} if isinstance(world, SearchWorld) else {}
    world.declare({"name": "a", "replicas": 3, **roles}, **spec)
    await world.settle()


def respell(world):
    old, new = CONFIGS[type(world)]
    world.edit(**EQUAL, config=dict.fromkeys(old) | new)


def pods(world):
    return {*world.kubelets.runs().values()}


def settings(world):
    orders = (body["spec"]["orders"] for body in world.api.all(pilot.KIND))
    return [given.get("setup") or given["settings"] for given in orders]


def upgrade(world):
    """Start an operator over StatefulSets that have no list of revisions, as the last release left them."""
    world.operator.stop()
    for name in list(world.api.objects[kinds.STATEFUL_SET]):
        world.api.patch(kinds.STATEFUL_SET, name, {"metadata": {"annotations": {meta.REVISIONS: None}}})
    world.operator.start()


@every_engine
@pytest.mark.parametrize("crash", [AFTER, pytest.param(BEFORE, marks=pytest.mark.long)])
def test_an_equal_edit_after_an_upgrade_restarts_nothing(new_world, crash):
    async def scenario(world):
        await create(world)
        before = pods(world), settings(world)
        faults.at_every_write(world, crash)
        upgrade(world)
        await world.settle()
        respell(world)
        await world.settle()
        assert (pods(world), settings(world)) == before

    new_world().play(scenario)


@every_engine
def test_a_revert_in_mid_roll_spares_the_members_that_were_not_reached(new_world):
    async def scenario(world):
        await create(world)
        before = pods(world)
        faults.at_every_write(world, AFTER)
        world.edit(podTemplate=NOWHERE)
        await world.until(lambda: pods(world) - before)
        world.edit(podTemplate={"spec": {"nodeSelector": None}})
        respell(world)
        await world.settle()
        assert len(pods(world) & before) == 2

    new_world().play(scenario)


@every_engine
@pytest.mark.parametrize("restarted", [0, 1])
def test_a_change_that_is_unfinished_at_an_upgrade_completes(new_world, restarted):
    async def scenario(world):
        await create(world)
        before = pods(world)
        world.edit(resources={"limits": {"memory": "2561Mi"}})
        await world.until(lambda: len(pods(world) - before) >= restarted)
        upgrade(world)
        await world.settle()
        servers = [pod["spec"]["containers"][0] for pod in world.api.all(kinds.POD)]
        assert [server["resources"]["limits"]["memory"] for server in servers] == ["2561Mi"] * 3

    new_world().play(scenario)


@every_engine
def test_an_azure_identity_labels_the_next_pods_and_restarts_none(new_world):
    async def scenario(world):
        await create(world)
        before = pods(world)
        world.edit(serviceAccount={"annotations": {meta.AZURE_CLIENT_ID: "id"}})
        await world.settle()
        [found] = world.api.all(kinds.STATEFUL_SET)
        assert found["spec"]["template"]["metadata"]["labels"][meta.AZURE_IDENTITY] == "true"
        assert pods(world) == before

    new_world().play(scenario)

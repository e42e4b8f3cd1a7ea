"""What the operator refuses or waits for. It names the cause, touches nothing, and goes on once that is gone."""

from pilotage.engines.cassandra.orders import SIMPLE
from pilotage.kube import kinds
from tests.sim.cassandra.gossip import KEYSPACE
from tests.sim.cassandra.world import RingWorld, played, pod, pool
from tests.sim.kubernetes import faults

A = pool("a", 3)
B = pool("b", 1, datacenter="dc2")


def with_dc2(**options):
    return {"nodePools": [A, B], "datacenters": [{"name": "dc2", **options}]}


HELD = [
    ({"clusterName": "other", "nodePools": [pool("a", 4)]}, "ClusterNameChanged", "'db'"),
    ({"nodePools": [A | {"datacenter": "dc2"}]}, "DatacenterChanged", "datacenter dc1"),
    ({"nodePools": [A | {"rack": "b", "replicas": 4}]}, "RackChanged", "rack a"),
    ({"config": {"num_tokens": 4}}, "TokensChanged", "num_tokens 16"),
    ({"nodePools": [pool("a", 2)]}, "BelowReplicationFactor", "app has 3 replicas in dc1"),
    ({"version": "4.1"}, "DowngradeRefused", "has run on 5.0"),
    ({"repair": {"schedule": "61 * * * *"}}, "InvalidSpec", "bad minute"),
    (with_dc2(), "ReplicationMissing", "the keyspace app"),
    (with_dc2(replication={KEYSPACE: 2}), "BelowReplicationFactor", "which has 1 nodes"),
    (with_dc2(replication={KEYSPACE: 1}, rebuildFrom="dc9"), "NoRebuildSource", "dc9 does not serve"),
]


@played
async def test_a_bad_change_is_held_with_the_ring_untouched(world):
    await world.found(A)
    spec = world.resource["spec"]
    before = (list(world.servers), dict(world.ring.nodes), dict(world.ring.keyspaces))
    for change, reason, cause in HELD:
        world.edit(**change)
        assert cause in await world.waits(reason)
        assert (world.servers, world.ring.nodes, world.ring.keyspaces) == before
        world.edit(**{field: spec.get(field) for field in change})
        await world.until(lambda: world.why["status"] == "True")
    await world.settle()


@played
async def test_no_half_of_a_shrink_is_done_that_cannot_be_finished(world):
    await world.found(pool("a", 4))
    world.resize("a", 2)
    await world.waits("BelowReplicationFactor")
    assert len(world.ring.owners) == 4


@played
async def test_a_shrink_waits_for_room(world):
    await world.found(pool("a", 4))
    world.free = 1000
    await world.settle()
    world.resize("a", 3)
    assert "raise storage.size" in await world.waits("NoRoom")
    world.free = 2**30
    await world.settle()


@played
async def test_a_keyspace_on_simple_strategy_holds_a_new_datacenter(world):
    await world.found(A)
    world.ring.keyspaces["old"] = {SIMPLE: 1}
    await world.settle()
    world.edit(**with_dc2(replication={KEYSPACE: 1, "old": 0}))
    assert "old uses SimpleStrategy" in await world.waits("SimpleStrategy")
    del world.ring.keyspaces["old"]
    await world.settle()


@played
async def test_a_datacenter_stays_while_it_holds_a_keyspace_and_never_takes_the_last_replicas(world):
    await world.found(A, B)
    world.ring.keyspaces["there"] = {"dc2": 1}
    await world.settle()
    world.edit(nodePools=[A])
    assert "holds the keyspace there" in await world.waits("DatacenterInUse")
    world.edit(datacenters=[{"name": "dc2", "replication": {"there": 0}}])
    assert "the only replicas" in await world.waits("DatacenterInUse")
    del world.ring.keyspaces["there"]
    await world.settle()


@played
async def test_two_lost_volumes_wait_for_a_person(world):
    await world.found(pool("a", 4), factor=4)
    world.ring.keyspaces.pop(KEYSPACE)
    world.ring.acknowledged = 0
    for disk in world.disks:
        disk.rows = 0
    world.lose_volume(pod(0))
    world.lose_volume(pod(1))
    assert f"pilotage replace {pod(0)}" in await world.waits("VolumesLost")
    assert not world.server(pod(0)) and not world.server(pod(1))
    statuses = [world.operate(replace={"member": pod(ordinal)}) for ordinal in (0, 1)]
    await world.settle()
    assert [status()["phase"] for status in statuses] == ["Succeeded"] * 2


@played
async def test_a_ring_that_lost_every_volume_is_not_founded_again(world):
    world.declare(pool("a", 2))
    await world.settle()
    for name in world.members:
        world.lose_volume(name)
    assert "Every volume is empty" in await world.waits("VolumesLost")
    assert not world.servers


@played
async def test_replace_keeps_the_only_copy_of_a_keyspace(world):
    await world.found(A, factor=1)
    await world.settle()
    statuses = [
        world.operate(**verb)
        for verb in ({"replace": {"member": pod(1)}}, {"replace": {"member": "x"}}, {"switchover": {}})
    ]
    await world.settle()
    assert [status()["phase"] for status in statuses] == ["Failed"] * 3
    assert "the only copy of rows of app" in statuses[0]()["message"]


@played
async def test_a_dead_machine_is_waited_for_until_its_node_is_replaced(world):
    await world.found(A)
    faults.crash_node(world, pod(0))
    assert f"pilotage replace {pod(0)}" in await world.waits("NodeNotReady")
    world.operate(replace={"member": pod(0)})
    await world.settle()


@played
async def test_a_shrink_goes_past_a_dead_machine_by_removenode(world):
    await world.found(pool("a", 4))
    faults.crash_node(world, pod(3))
    world.resize("a", 3)
    await world.waits("NodeNotReady")
    world.operate(replace={"member": pod(3)})
    await world.settle()
    assert ("removenode", pod(0)) in world.jobs_begun


@played
async def test_an_upgrade_whose_image_is_missing_can_be_reverted(world):
    await world.found(A, version="4.1")
    world.missing_images.add("docker.io/library/cassandra:5.0.99")
    world.edit(version="5.0.99")
    await world.waits("ImagePullBackOff")
    assert len(world.servers) == 2
    world.edit(version="4.1")
    await world.settle()


@played
async def test_a_pod_that_draws_the_address_of_another_node_draws_again(world):
    await world.found(A)
    taken = world.server(pod(0)).address
    dead = faults.crash_node(world, pod(0))
    world.kubelets._addresses = int(taken.rpartition(".")[2]) - 2
    faults.delete_pod(world, pod(1))
    await world.until(lambda: any("address is another node's" in line for line in world.story))
    world.kubelets._addresses += 50
    faults.boot_node(world, dead)
    await world.settle()


@played
async def test_a_held_change_holds_up_no_repair_and_no_repair_hides_it(world):
    await world.found(A)
    world.edit(nodePools=[A | {"rack": "b"}], repair={"schedule": "* * * * *"})
    await world.until(lambda: world.resource["status"].get("repair", {}).get("lastSuccess"))
    since = [
        body["status"]
        for _, body in world.api.history[world.kind]
        if body.get("status", {}).get("observedGeneration") == 2
    ]
    assert "Healthy" not in {status["phase"] for status in since}


@played
async def test_repairs_keep_the_cluster_healthy_and_give_way_to_a_join(world):
    await world.found(A)
    world.graces = {"app.t": 10}
    world.streaming = 20
    world.ring.keyspaces["other"] = {"dc1": 1}
    await world.until(lambda: "app.t" in world.resource["status"].get("repair", {}).get("warning", ""))
    world.edit(repair={"schedule": "* * * * *"})
    await world.until(lambda: world.why["status"] == "True")
    await world.until(
        lambda: world.why["status"] != "True" or world.resource["status"].get("repair", {}).get("lastSuccess")
    )
    assert (world.why["status"], world.api.all(kinds.BUDGET)[0]["spec"]["maxUnavailable"]) == ("True", 1)
    await world.until(lambda: any(server.jobs for server in world.servers))
    world.resize("a", 4)
    await world.until(lambda: len(world.ring.owners) == 4)
    assert "TaskDeferred" in world.events


@RingWorld.played
async def test_nodes_whose_containers_were_killed_are_not_up_by_their_last_reports(world):
    await world.found(A)
    await world.settle()
    killed = {"name": "cassandra", "state": {"terminated": {"reason": "OOMKilled", "exitCode": 137}}}
    for name in map(pod, range(3)):
        faults.crash_node(world, name)
        world.api.patch(
            kinds.POD, name, {"status": {"conditions": [], "containerStatuses": [killed]}}, "status"
        )
    await world.until(lambda: {node["state"] for node in world.resource["status"]["ring"]} == {"Down"}, 10)
    assert "OOMKilled" in world.why["message"] and world.resource["status"]["phase"] == "Unavailable"

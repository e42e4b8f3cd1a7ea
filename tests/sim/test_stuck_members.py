"""What Kubernetes leaves waiting for ever: a file system that needs a new pod, and a pod on a dead node."""

import asyncio

from pilotage.kube import kinds
from tests.sim.kubernetes import faults
from tests.sim.test_maintenance import CLOSED, everywhere, pods

LARGER = {"storage": {"size": "2Gi"}}


def resize_only_at_mount(world, works=True, online_after=None):
    """Give the world a driver that grows a file system when a new pod mounts it, or after some seconds."""
    bind, pending = world.controllers._bind, {}

    def resize(claim):
        name = claim["metadata"]["name"]
        pod = world.api.get(kinds.POD, name.removeprefix("data-"))
        uid = pod and pod["metadata"]["uid"]
        if name not in pending:
            pending[name] = uid, world.now
            condition = {"type": "FileSystemResizePending", "status": "True"}
            conditions = [condition | {"lastTransitionTime": world.timestamp()}]
            world.api.patch(kinds.CLAIM, name, {"status": {"conditions": conditions}}, "status")
        first, since = pending[name]
        if works and (uid not in (None, first) or (online_after and world.now > since + online_after)):
            world.api.patch(kinds.CLAIM, name, {"status": {"conditions": None}}, "status")
            bind(claim)

    world.controllers._bind = resize


@everywhere
async def test_a_file_system_that_grows_only_at_a_mount_gets_one_restart_of_each_member(world):
    await world.begin(None)
    resize_only_at_mount(world)
    world.edit(**LARGER)
    assert "To do it now, delete the pod" in await world.waits("VolumeGrowing")
    await world.settle()
    assert world.events.count("RestartMember") == 3


@everywhere
async def test_one_that_the_kubelet_grows_by_itself_gets_none(world):
    await world.begin(None)
    before = pods(world)
    resize_only_at_mount(world, online_after=120)
    world.edit(**LARGER)
    await world.settle()
    assert pods(world) == before


@everywhere
async def test_the_restart_waits_for_a_window_and_is_not_repeated(world):
    await world.begin(CLOSED)
    resize_only_at_mount(world, works=False)
    world.edit(**LARGER)
    await asyncio.sleep(330)
    assert "RestartMember" not in world.events
    world.edit(maintenance=None)
    await world.until(lambda: world.events.count("RestartMember") == 3)
    await asyncio.sleep(400)
    assert world.events.count("RestartMember") == 3 and "though the pod is new" in world.why["message"]


@everywhere
async def test_a_pod_on_a_dead_node_is_left_alone_and_the_advice_spares_its_volume(world):
    await world.begin(None)
    name = max(world.api.objects[kinds.POD])
    node = faults.crash_node(world, name)
    faults.delete_pod(world, name)
    message = await world.waits("NodeNotReady")
    taint = f"kubectl taint node {node} node.kubernetes.io/out-of-service=nodeshutdown:NoExecute"
    assert message.index(taint) < message.index(f"pilotage replace {name}")
    assert world.api.get(kinds.POD, name)

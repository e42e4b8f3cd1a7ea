"""What must hold at every moment, and what must hold once the ring has settled."""

import msgspec

from pilotage.api import operation, pilot
from pilotage.engines.cassandra import names
from pilotage.kube import kinds
from pilotage.kube.views import Pod
from tests.sim.cassandra.gossip import KEYSPACE, MASKS, RANGES
from tests.sim.kubernetes.client import OPERATOR
from tests.sim.kubernetes.world import Violation

UNNOTICED = 15.0  # For this long after a fault, the operator may not know of it.


def always(world):
    """Check that one node works at a time, the default login is not exposed, and no keyspace lacks nodes."""
    ring = world.ring
    working = {server.name for server in world.servers if server.jobs or server.mode == "JOINING"}
    if len(working) > 1 and not _recently_disturbed(world):
        raise Violation(f"not one at a time: {sorted(working)} work at once")
    if not ring.secured and any(container.context.ready for container in world.kubelets.containers.values()):
        raise Violation("the Service has a node while the default login works")
    if not ring.secured and any(server.serves and not server.loopback for server in world.servers):
        raise Violation("the default login works from the network")
    for datacenter, factor in ring.keyspaces.get(KEYSPACE, {}).items():
        if sum(owner.datacenter == datacenter for owner in ring.owners) < factor:
            raise Violation(f"{datacenter} has fewer nodes than replicas")


def durable(world):
    """Check that every acknowledged row is on at least one of its replicas."""
    for part in RANGES:
        held = 0
        for rows in _copies(world, part):
            held |= rows
        if world.ring.acknowledged & MASKS[part] & ~held:
            raise Violation(f"acknowledged rows of range {part} are on none of its replicas")


def _copies(world, part, datacenter=""):
    disks = {disk.host_id: disk.rows for disk in world.disks}
    return [
        disks.get(replica.host_id, 0)
        for replica in world.ring.replicas(part)
        if datacenter in ("", replica.datacenter)
    ]


def missed(world, rows, datacenter=""):
    """Say whether some read at QUORUM, or at LOCAL_QUORUM in the datacenter, would miss one of these rows."""
    for part in RANGES:
        copies = _copies(world, part, datacenter)
        lacking = [rows & MASKS[part]] + [0] * (len(copies) // 2 + 1)  # By at least so many replicas.
        for copy in copies:
            for count in range(len(lacking) - 1, 0, -1):
                lacking[count] |= lacking[count - 1] & ~copy
        if lacking[-1]:
            return True
    return False


def _recently_disturbed(world):
    return (
        world.now < world.disturbed + UNNOTICED + 2 * (world.lag + world.lateness)
        or world.muted_until > world.disturbed > world.now - 60
    )


def on_write(world, kind, event, body, by):
    """Check that the operator deletes no volume that owns tokens, and stops no node that the ring needs."""
    name = body["metadata"]["name"]
    if by != OPERATOR or not world.ring:
        return
    if kind == pilot.KIND and event != "DELETED":
        if not body["spec"].get("orders", {}).get("restart"):
            world.restarts_ordered.discard(name)
            return
        if name in world.restarts_ordered:
            return
        world.restarts_ordered.add(name)
        kind, body = kinds.POD, world.api.get(kinds.POD, name)  # It is judged as the pod's deletion would be.
        if not body:
            return
    elif not (event == "DELETED" or "deletionTimestamp" in body["metadata"]):
        return
    owners = {owner.host_id for owner in world.ring.owners}
    if kind == kinds.CLAIM and (volume := world.volumes.get(body["metadata"]["uid"])) and volume.data:
        asked = any(
            request["spec"].get("replace", {}).get("member") == volume.member
            for request in world.api.all(operation.KIND)
        )
        if volume.data.host_id in owners and not asked:
            world.fail(Violation(f"{name} is deleted while its node owns tokens"))
    if kind == kinds.POD and not _recently_disturbed(world):
        live = {
            server.data.host_id: server.name
            for server in world.servers
            if server.gossips and server.mode == "NORMAL"
        }
        stopping = [
            pod["metadata"]["name"]
            for pod in world.api.all(kinds.POD)
            if "deletionTimestamp" in pod["metadata"]
        ]
        if name in live.values() and (
            owners - live.keys() or world.ring.moving or {*stopping} & {*live.values()} - {name}
        ):
            world.fail(
                Violation(f"not one at a time: {name} is stopped while another node is down or moving")
            )
        ready = {pod["metadata"]["name"] for pod in world.api.all(kinds.POD) if _ready(pod)}
        serving = {server.name for server in world.servers if server.serves}
        if name in serving and _ready(body) and (out := serving - ready - {name}):
            world.fail(Violation(f"{name} is stopped before {min(out)} is back in the Service"))


def _ready(pod):
    return msgspec.convert(pod, Pod).ready


def left_behind(world):
    """Say what keeps the ring from being settled, or return an empty text."""
    ring = world.ring
    members = sorted(world.members)
    pods = {
        server.data.host_id: server.name
        for server in world.servers
        if server.mode == "NORMAL" and server.serves and not server.loopback
    }
    if not ring or sorted(pods.get(host_id, host_id) for host_id in ring.nodes) != members:
        return f"the ring is {ring and sorted(ring.nodes)}"
    if sorted(volume.member for volume in world.volumes.values()) != members:
        return "a volume is left"
    sizes = {
        owner.datacenter: min(3, sum(other.datacenter == owner.datacenter for other in ring.owners))
        for owner in ring.owners
    }
    if any(ring.keyspaces[name] != sizes for name in names.SYSTEM_KEYSPACES):
        return f"the system keyspaces have {ring.keyspaces}"
    for disk in world.disks:
        if disk.rows & ~sum(MASKS[part] for part in ring.ranges(disk.host_id)):
            return f"{disk.host_id} keeps rows that it does not own"
        if disk.snapshots or not disk.rewritten:
            return f"{disk.host_id} has a snapshot, or old SSTables"
    if missed(world, ring.acknowledged):
        return "a read at QUORUM can miss a row"
    # A cluster is Healthy during a scheduled repair, whose end is still to be written.
    if repairing := world.resource["status"].get("repair", {}).get("running"):
        return f"{repairing} is repairing"
    return ""

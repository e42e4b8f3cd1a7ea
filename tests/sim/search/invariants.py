"""What must always hold. Availability is judged at the moment that Pilotage takes a server away."""

import json

from pilotage.api import pilot
from pilotage.cluster.naming import CLAIM_PREFIX
from pilotage.engines.search.pilot import overrides
from pilotage.kube import kinds
from tests.sim.kubernetes.client import OPERATOR
from tests.sim.kubernetes.controllers import STATEFUL_SETS, deleting
from tests.sim.kubernetes.world import Violation

NOTICE_DELAY = (
    15.0  # A fault this shortly before a decision may be unknown to it, or its node still on the way back.
)


class LostDocuments(Violation):
    """No volume has all the acknowledged documents of a shard."""


class SecondCluster(Violation):
    """A cluster was formed beside one that exists or has served clients."""


class LostQuorum(Violation):
    """Pilotage stopped a master that the quorum needed."""


class TurnedRed(Violation):
    """Pilotage stopped a node with the only started copy of a shard."""


class TwoDown(Violation):
    """Pilotage stopped a node while another that it had stopped was still down."""


def documents(world):
    disks = world.disks
    for shard in world.cluster.routing.shards:
        if not any(shard.whole_on(disk) for disk in disks):
            raise LostDocuments(f"no volume has all {shard.acknowledged} documents of {shard}")


def one_cluster(world):
    """Check a new cluster's forming. An earlier one that nobody saw, and that left nothing, does not count."""
    if world.served or any(disk.cluster is world.cluster for disk in world.disks):
        raise SecondCluster(f"a cluster was formed beside {world.cluster.uuid}")


def left_behind(world):
    """Return what shows that the cluster has not settled, or ""."""
    cluster, settings = world.cluster, world.cluster.persistent | world.cluster.transient
    if world.resource["spec"].get("remoteClusters"):
        settings = {name: value for name, value in settings.items() if "remote" not in name}
    if mark := settings.pop(overrides.MARK, None):
        spec = world.resource["spec"]
        config = spec.get("config", {}) | spec["nodePools"][0].get("config", {})
        values = {name: settings.pop(name, None) for name in json.loads(mark)["settings"]}
        if any(value != str(config.get(name)) for name, value in values.items()):
            return f"the overrides are {values}"
        if all(values.items() <= node.settings.items() for node in cluster.nodes):
            return f"{values} is overridden, though every node was started with it"
    if settings != world.users_settings:
        return f"the settings are {settings}"
    if cluster.exclusions:
        return f"the voting exclusions are {cluster.exclusions}"
    if not cluster.master or cluster.routing.health != "green":
        return "health is not green"
    wanted = sorted(world.members)
    found = {
        "nodes": [node.name for node in cluster.nodes],
        "volumes": [volume.member for volume in world.volumes.values()],
        "Pilots": world.api.objects[pilot.KIND],
    }
    return next(
        (f"the {what} are {[*names]}" for what, names in found.items() if sorted(names) != wanted), ""
    )


class Availability:
    """Checks each restart and each pod deletion by Pilotage against the state of the cluster at that moment."""

    def __init__(self, world):
        self._world, self._decided, self._turn = world, 0.0, None
        self._taken = {}  # The nodes that Pilotage has stopped, by name, until they are back or gone for good.

    def observe(self, kind, event, body, by):
        world, name = self._world, body["metadata"]["name"]
        if kind == kinds.CONFIG_MAP and by == OPERATOR:
            self._decided = world.now
            turn, last, self._turn = world.record.turn, self._turn, world.record.turn
            if turn and turn.in_pod and not (last and last.in_pod):
                self._stop(turn.member, turn.pod, by)
        elif kind == kinds.POD and by in (OPERATOR, STATEFUL_SETS) and (deleting(body) or event == "DELETED"):
            self._stop(name, body["metadata"]["uid"], by)

    def _stop(self, name, pod, by):
        world = self._world
        nodes = world.cluster.nodes if world.cluster and world.served else ()
        node = next((candidate for candidate in nodes if candidate.up and candidate.pod == pod), None)
        if not node or self._taken.get(name) is node:
            return
        claim = world.api.get(kinds.CLAIM, CLAIM_PREFIX + name)
        unknown = world.disturbed > self._decided - NOTICE_DELAY - 2 * (world.lag + world.lateness)
        if not unknown:
            try:
                self._judge(node, for_good=by == STATEFUL_SETS or deleting(claim))
            except Violation as violation:
                world.fail(violation)
            self._taken[name] = node

    def _judge(self, node, for_good):
        world, cluster = self._world, self._world.cluster
        others = [other for other in cluster.nodes if other.up and other is not node]
        back = {other.name for other in others if other is not self._taken.get(other.name)}
        self._taken = {
            name: old
            for name, old in self._taken.items()
            if name not in {*back, node.name}
            and (old.up or (old.disk in world.disks and name in world.members))
        }
        if self._taken:
            raise TwoDown(f"{node.name} is stopped while {', '.join(self._taken)} is still down")
        masters = sum(disk.votes for disk in world.disks)
        if node.votes and not cluster.quorate(others) and (for_good or masters > 2):
            raise LostQuorum(f"{node.name} is stopped, and the voters are {sorted(cluster.voters)}")
        spare = any(other.holds_data for other in others)
        for shard in cluster.routing.shards:
            if shard.started == [node] and (for_good or (shard.replicas and spare)):
                raise TurnedRed(f"{node.name} is stopped with the only started copy of {shard}")

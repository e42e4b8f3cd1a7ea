"""One run of a server, as the child of its pilot, and what it keeps on its volume."""

from dataclasses import dataclass, field

from pilotage.api import search, units
from tests.sim.kubernetes.pooled import Process

BAD_SETTING = "no.such.setting"


@dataclass(eq=False)
class Disk:
    """What a server keeps on its volume."""

    id: str
    cluster: object = None
    version: tuple = ()
    votes: bool = False
    state: int = 0  # The version of the last cluster state that it accepted.
    recovery: str = ""  # Its pilot's note.
    copies: dict = field(default_factory=dict)  # How many documents it has of each shard.


class Node(Process):
    """One run of a simulated search server."""

    def __init__(self, context, settings, say):
        self._world, self._say = context.world, say
        self.name, self.pod, self.settings = settings["node.name"], context.environment.pod_uid, settings
        self.number = context.image.rpartition(":")[2]
        self.version = units.version(self.number)
        roles = tuple(settings["node.roles"])
        self.votes, self.holds_data = search.votes(roles), search.holds_data(roles)
        self.attributes = {
            key.removeprefix("node.attr."): value for key, value in settings.items() if "node.attr." in key
        }
        self.first_masters = next((value for key, value in settings.items() if ".initial_" in key), ())
        self.disk = context.volume.data = context.volume.data or Disk(f"{self.name}@{self.pod}")
        self.up, self.status = False, None
        self._up_at = self._world.now + self._world.random.uniform(1, 4)
        self._led_at = self._up_at
        self._world.nodes.append(self)

    def tick(self):
        cluster = self.disk.cluster
        if self.up and cluster and cluster.master and self in cluster.nodes:
            self.disk.state, self._led_at = cluster.state, self._world.now
        elif self.up and self.votes and self._world.now > self._led_at + 10:
            self._say(
                f"master not discovered; last-accepted version {self.disk.state} in term {bool(cluster):d}"
            )
            self._led_at = self._world.now
        if self.up or self._world.now < self._up_at:
            return
        if refusal := self._refusal():
            self._say(f"java.lang.IllegalArgumentException: {refusal}")
            self.end(1)
        else:
            self.up, self.disk.version, self.disk.votes = True, self.version, self.votes

    def _refusal(self):
        if BAD_SETTING in self.settings:
            return f"unknown setting [{BAD_SETTING}]"
        if self.version < self.disk.version:
            return "cannot downgrade a node"
        if self.disk.copies and not self.holds_data:
            return "node does not have the data role but has shard data"
        return ""

    def end(self, status):
        if self.status is None:
            self.up, self.status = False, status
            self._world.nodes.remove(self)


class Children:
    """Starts a node with the settings that its pilot wrote last."""

    def __init__(self, context):
        self._context = context
        self.settings = self.node = None
        self.keystore = {}

    def start(self, argv, on_line, env):
        self._context.starts += 1
        self.node = Node(self._context, self.settings, on_line)
        return self.node

"""Where the copies of each shard are: allocation, recovery and relocation, and the documents in them."""

from dataclasses import dataclass, field

from pilotage.engines.search.pilot.steering import ENABLE, EXCLUDE, split
from pilotage.engines.search.settings import AWARENESS

DELAY = 30.0  # Before a copy whose node left is rebuilt elsewhere.


@dataclass(eq=False)
class Shard:
    """One shard, and the nodes that have or are getting a copy of it."""

    index: str
    number: int
    replicas: int
    acknowledged: int = 0
    started: list = field(default_factory=list)  # Nodes. The first has the primary.
    recovering: dict = field(default_factory=dict)  # By target: the node it relieves, if any, and the end.
    delayed_until: float = 0.0

    def __str__(self):
        return f"{self.index}[{self.number}]"

    @property
    def missing(self):
        """How many copies have no node."""
        return (
            1 + self.replicas - len(self.started) - sum(not source for source, _ in self.recovering.values())
        )

    def whole_on(self, disk):
        return disk.copies.get(self, 0) == self.acknowledged


class Routing:
    """The master's allocation of shards to nodes."""

    def __init__(self, world, cluster):
        self._world, self._cluster = world, cluster
        self.shards = []

    @property
    def nodes(self):
        return [node for node in self._cluster.nodes if node.holds_data]

    @property
    def health(self):
        if not all(shard.started for shard in self.shards):
            return "red"
        return "green" if all(len(shard.started) > shard.replicas for shard in self.shards) else "yellow"

    def tick(self):
        for shard in self.shards:
            self._forget(shard)
            self._finish(shard)
            if shard.started:
                shard.acknowledged += 1
                for node in shard.started:
                    node.disk.copies[shard] = shard.acknowledged
        if self._world.soon():
            self.reroute()

    def reroute(self):
        for shard in self.shards:
            if shard.missing > 0:
                self._allocate(shard)
            elif not shard.recovering:
                self._move(shard)

    def objection(self, shard, node, source=None):
        """The decider that keeps a copy off this node. With `source`, the copy would move from there."""
        setting = self._cluster.setting
        primary = not shard.started or source is shard.started[0]
        if node in shard.started or node in shard.recovering:
            return "same_shard"
        if node.name in split(setting(EXCLUDE)):
            return "filter"
        if setting(ENABLE) == "none" or (setting(ENABLE) == "primaries" and not primary):
            return "enable"
        if shard.started and node.version < shard.started[0].version:
            return "node_version"
        others = [holder for holder in (*shard.started, *shard.recovering) if holder is not source]
        for name in split(setting(AWARENESS)):
            values = {peer.attributes[name] for peer in self.nodes}
            here = sum(other.attributes[name] == node.attributes[name] for other in others)
            if here * len(values) > shard.replicas:
                return f"awareness attribute [{name}]"
        return ""

    def targets(self, shard, source=None):
        return sorted(
            (node for node in self.nodes if not self.objection(shard, node, source)), key=self._load
        )

    def holders(self, shard):
        """Return the nodes that can have the primary. One with the data is forced to, even if it is excluded."""
        return (
            [node for node in self.nodes if shard.whole_on(node.disk)]
            if shard.acknowledged
            else self.targets(shard)
        )

    def _load(self, node):
        return sum(node in shard.started or node in shard.recovering for shard in self.shards)

    def _forget(self, shard):
        nodes, before = self._cluster.nodes, shard.started
        shard.started = [node for node in before if node in nodes]
        if shard.started != before:
            shard.delayed_until, shard.recovering = self._world.now + DELAY, {}
            shard.started.sort(key=lambda node: (node is not before[0], -node.version[0]))
        shard.recovering = {node: how for node, how in shard.recovering.items() if node in nodes}
        del shard.started[1 + shard.replicas :]

    def _finish(self, shard):
        for node, (source, end) in list(shard.recovering.items()):
            if self._world.now < end:
                continue
            del shard.recovering[node]
            if source:
                shard.started[shard.started.index(source)] = node
            else:
                shard.started.append(node)
        if len(shard.started) > shard.replicas:
            for node in self.nodes:
                if node not in shard.started:
                    node.disk.copies.pop(shard, None)

    def _allocate(self, shard):
        if not shard.started:
            targets = [] if shard.recovering else self.holders(shard)
        else:
            targets = self.targets(shard)
            delayed = self._world.now < shard.delayed_until
            targets = [node for node in targets if shard in node.disk.copies] or ([] if delayed else targets)
        if targets:
            self._recover(shard, targets[0], None)
        elif not shard.recovering:
            self._move(shard)

    def _move(self, shard):
        excluded = split(self._cluster.setting(EXCLUDE))
        for source in shard.started:
            targets = self.targets(shard, source)
            uneven = targets and self._load(source) > self._load(targets[0]) + 1 and self.health == "green"
            if targets and (source.name in excluded or uneven):
                self._recover(shard, targets[0], source)
                return

    def _recover(self, shard, node, source):
        slowest = self._world.recovering if shard in node.disk.copies else self._world.copying
        shard.recovering[node] = source, self._world.now + self._world.random.uniform(0.2, slowest)

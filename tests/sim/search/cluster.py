"""Who is in a cluster, who votes, and who leads it, by the rules of the servers' own Reconfigurator."""

from tests.sim.search.routing import Routing


def bootstrap(world):
    """A blank node with a list of first masters forms a cluster as soon as it can, whatever else runs."""
    blank = {node.name: node for node in world.nodes if node.up and node.votes and not node.disk.cluster}
    for node in blank.values():
        found = [blank[name] for name in node.first_masters if name in blank]
        if node in found and 2 * len(found) > len(node.first_masters):
            voters = {blank[name].disk.id if name in blank else f"no {name}" for name in node.first_masters}
            cluster = Cluster(world, f"uuid-{world.now}", voters)
            for founder in found:
                founder.disk.cluster = cluster
            return cluster
    return None


def unsafe_bootstrap(world, disk):
    """Make this volume the only voter of a new cluster, which has the former one's settings and indices."""
    former = disk.cluster
    disk.cluster = Cluster(world, f"uuid-{world.now}", {disk.id})
    disk.cluster.persistent, disk.cluster.state = dict(former.persistent), disk.state
    disk.cluster.routing.shards = former.routing.shards
    former.master, former.nodes = None, []
    return disk.cluster


class Cluster:
    """One formed cluster: its nodes, voters, master and settings."""

    def __init__(self, world, uuid, voters):
        self._world, self.uuid, self.voters = world, uuid, voters
        self.master, self.nodes = None, []
        self.state = 1  # Its version.
        self.exclusions = {}  # The node ID for each name, or None while no node of that name has been seen.
        self.persistent, self.transient = {}, {}
        self.routing = Routing(world, self)

    def setting(self, name):
        return self.transient.get(name, self.persistent.get(name, self.master.settings.get(name, "")))

    def quorate(self, nodes):
        return _majority(self.voters, nodes)

    def tick(self):
        world = self._world
        self.nodes = [node for node in self.nodes if node.up]
        if self.master not in self.nodes or not self.quorate(self.nodes):
            self._elect(
                [node for node in world.nodes if node.up and node.disk.cluster is self and node.votes]
            )
        if not self.master:
            return
        for node in world.nodes:
            if node.up and node not in self.nodes and node.disk.cluster in (None, self) and world.soon():
                world.tell(f"  {node.name} joins")
                self.nodes.append(node)
                node.disk.cluster = self
        self.state += 1
        self._reconfigure()
        self.routing.tick()
        if self.master.disk.id not in self.voters:
            self._elect([])

    def _elect(self, eligible):
        old, self.master = self.master, None
        if not old and self.quorate(eligible) and self._world.soon():
            self.master = self._world.random.choice(
                [node for node in eligible if node.disk.id in self.voters]
            )
            self.nodes += [node for node in eligible if node not in self.nodes]
        if self.master != old:
            self._world.tell(f"  the master is {self.master and self.master.name}")

    def exclude(self, name):
        self.exclusions.setdefault(name, None)
        self._resolve()

    def _resolve(self):
        self.exclusions |= {node.name: node.disk.id for node in self.nodes if node.name in self.exclusions}

    def _reconfigure(self):
        self._resolve()
        retired = set(self.exclusions.values())
        live = [node for node in self.nodes if node.votes and node.disk.id not in retired]
        live.sort(key=lambda node: (node is not self.master, node.disk.id not in self.voters, node.disk.id))
        ranked = list(dict.fromkeys([*(node.disk.id for node in live), *sorted(self.voters - retired)]))
        size = max(len(live) - 1 + len(live) % 2, 3 if len(self.voters - retired) > 2 else 1)
        if _majority(voters := set(ranked[:size]), self.nodes):
            self.voters = voters


def _majority(voters, nodes):
    return 2 * sum(node.votes and node.disk.id in voters for node in nodes) > len(voters)

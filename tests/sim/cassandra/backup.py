"""A backup of a ring that is gone, in which each node has just the rows of its own ranges."""

from pilotage.api.restore import BackupPart
from pilotage.api.schema import as_json
from pilotage.engines.cassandra import names
from pilotage.engines.cassandra.orders import Summary
from pilotage.engines.cassandra.pilot.description import Description, Details, Keyspace
from tests.sim.cassandra import invariants
from tests.sim.cassandra.gossip import KEYSPACE, MASKS, RANGES, Gossip, Owner
from tests.sim.kubernetes import backup_jobs
from tests.sim.kubernetes.world import Violation


class Backup:
    """Puts such a backup in the world's store. `racks` gives the number of nodes in each rack.

    One that is not `described` is as the last release took it.
    """

    def __init__(self, world, described=True, factor=3, **racks):
        self._world = world
        self._source = Gossip(world)
        world.source = self
        nodes = {
            f"old-{rack}-{ordinal}": Summary(
                cluster="old", datacenter="dc1", rack=rack, tokens=16, described=described
            )
            for rack, size in racks.items()
            for ordinal in range(size)
        }
        self._members = list(nodes)
        self._described = described
        self.steps = []  # What the pilots have done to the ring, once it was whole.
        self.system_keyspaces = {name: {"dc1": min(3, len(nodes))} for name in names.SYSTEM_KEYSPACES}
        self._source.keyspaces[KEYSPACE] = {"dc1": min(factor, len(nodes))}
        self._source.nodes = {token: Owner(token, "dc1", token, "") for token in map(self.token, nodes)}
        self._acknowledged = 2**6000 - 2**5900  # Beyond those that the clients will write.
        shares = (BackupPart(member=name, sha256="", details=as_json(node)) for name, node in nodes.items())
        world.backup = backup_jobs.manifest(world.kind, "5.0.1", shares)

    def token(self, member):
        return str(self._members.index(member))

    def details(self, member):
        ring = Description(
            keyspaces=(Keyspace(name=KEYSPACE, factors=self._source.keyspaces[KEYSPACE]),),
            nodes=dict.fromkeys(self._members, "dc1"),
            datacenters=("dc1",),
        )
        return Details(host_id=member, tokens=(self.token(member),), ring=ring if self._described else None)

    def rows(self, token):
        return self._acknowledged & sum(MASKS[part] for part in self._source.ranges(token))

    def load(self, member):
        """Send a share's rows to the nodes that own them now, as a bulk load does. Say whether all were up."""
        ring = self._world.ring
        if KEYSPACE not in ring.keyspaces or ring.moving:
            self._world.fail(Violation("SSTables are loaded with no table, or while a node joins"))
        if not all(ring.server(owner.host_id) for owner in ring.owners):
            return False
        for part in RANGES:
            for replica in ring.replicas(part):
                ring.server(replica.host_id).data.rows |= self.rows(self.token(member)) & MASKS[part]
        return True

    def restore(self, *pools, **more):
        """Declare a cluster with these pools, to be restored from the backup."""
        self._world.open_store()
        self._world.declare(*pools, fromBackup=backup_jobs.GONE | more)

    def appear(self, world):
        """Count the backup's rows as acknowledged, from the moment that a node takes clients."""
        serving = [server for server in world.servers if server.serves]
        if not serving or world.ring.acknowledged & self._acknowledged:
            return
        if any(server.data.noted_tokens for server in serving):
            if {owner.token for owner in world.ring.owners} != self._source.nodes.keys():
                raise Violation("a node takes clients before the restored ring is whole")
            world.ring.keyspaces.setdefault(KEYSPACE, self._source.keyspaces[KEYSPACE])
        if all(server.loopback for server in serving):
            return
        if KEYSPACE not in world.ring.keyspaces or invariants.missed(world, self._acknowledged):
            raise Violation("a node takes clients before the restored ring has every row")
        if self._described and "roles" not in self.steps:
            raise Violation("a node takes clients before the roles are restored")
        world.ring.acknowledged |= self._acknowledged

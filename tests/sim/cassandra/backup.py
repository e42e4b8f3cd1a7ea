"""A backup of a ring that is gone, in which each node has just the rows of its own ranges."""

from pilotage.api.restore import BackupPart
from pilotage.api.schema import as_json
from pilotage.engines.cassandra import names
from pilotage.engines.cassandra.orders import Place
from tests.sim.cassandra.gossip import KEYSPACE, MASKS, Gossip, Owner
from tests.sim.kubernetes import backup_jobs
from tests.sim.kubernetes.world import Violation


class Backup:
    """Puts such a backup in the world's store. `racks` gives the number of nodes in each rack."""

    def __init__(self, world, **racks):
        self._world = world
        self._source = Gossip(world)
        world.source = self
        places = {
            f"old-{rack}-{ordinal}": Place(cluster="old", datacenter="dc1", rack=rack, tokens=16)
            for rack, size in racks.items()
            for ordinal in range(size)
        }
        self._members = list(places)
        self.system_keyspaces = {name: {"dc1": min(3, len(places))} for name in names.SYSTEM_KEYSPACES}
        self._source.keyspaces[KEYSPACE] = {"dc1": min(3, len(places))}
        self._source.nodes = {token: Owner(token, "dc1", token, "") for token in map(self.token, places)}
        self._acknowledged = 2**6000 - 2**5900  # Beyond those that the clients will write.
        shares = (
            BackupPart(member=name, sha256="", details=as_json(place)) for name, place in places.items()
        )
        world.backup = backup_jobs.manifest(world.kind, "5.0.1", shares)

    def token(self, member):
        return str(self._members.index(member))

    def rows(self, token):
        return self._acknowledged & sum(MASKS[part] for part in self._source.ranges(token))

    def restore(self, *pools):
        """Declare a cluster with these pools, to be restored from the backup."""
        self._world.open_store()
        self._world.declare(*pools, fromBackup=backup_jobs.GONE)

    def appear(self, world):
        """Count the backup's rows as acknowledged, from the moment that a node takes clients."""
        if any(server.serves for server in world.servers) and KEYSPACE not in world.ring.keyspaces:
            if {owner.token for owner in world.ring.owners} != self._source.nodes.keys():
                raise Violation("a node takes clients before the restored ring is whole")
            world.ring.keyspaces[KEYSPACE] = self._source.keyspaces[KEYSPACE]
            world.ring.acknowledged |= self._acknowledged

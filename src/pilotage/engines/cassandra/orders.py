"""What the operator and a Cassandra pilot say to each other through the Pilot resource.

Pilots of earlier releases keep running under a newer operator: add fields, and change none.
"""

from typing import Literal

from pilotage.api.cassandra import Grant
from pilotage.api.pilot import SecretRevision
from pilotage.api.restore import RepositoryPath, Restore
from pilotage.api.schema import Json, Model

# The kinds of task by which a node enters the ring, and those by which one leaves it.
ENTRIES = ("Found", "Join", "Replace")
EXITS = ("Decommission", "RemoveNode")
SIMPLE = "replication_factor"  # In place of a datacenter, for a keyspace on SimpleStrategy.
OUT = -1  # In place of a factor, to take the datacenter out.
STREAMED = "*"  # In place of a share of a backup: the member starts empty, and its rows are streamed to it.

Factors = dict[str, dict[str, int]]  # Replication factors by keyspace, then by datacenter.


class Place(Model, frozen=True, kw_only=True):
    """Where a node is in the ring. None of this can change once the node has joined."""

    cluster: str
    datacenter: str
    rack: str
    tokens: int  # num_tokens.


class Summary(Place, frozen=True, kw_only=True):
    """What a backup's manifest says of one node. It reaches Kubernetes objects, so it names no keyspace or role."""

    described: bool = False  # This node's part has the ring's schema as CQL, and its roles.
    shared: bool = False  # By that description, the ring has datacenters that are not in the backup.


class Task(Model, frozen=True, kw_only=True):
    """A piece of work for one member, such as a join or a repair.

    It may be begun again at any point, and counts as done only when a report gives its own serial.
    """

    kind: str  # One of ENTRIES or EXITS; or one of the others in `operator/tasks.py`.
    member: str = ""  # Without one, the coordinator gets it.
    serial: int = 0
    target: str = ""  # The host ID that goes, the datacenter to rebuild from, or a snapshot's tag.
    volume: str = ""  # The one volume on which an entry may be made.
    place: Place | None = None
    known: tuple[str, ...] = ()  # The ring's host IDs before an entry, or those that share a SurvivorRepair.
    factors: Factors = {}  # Only those that change.
    keyspace: str = ""  # The only one to repair.
    last: bool = False  # The node that leaves is the last of its datacenter.
    routine: bool = False  # A scheduled repair, which gives way to any other work.


class Account(Model, frozen=True, kw_only=True):
    """A CQL role, with the Secret that has its password."""

    name: str
    secret: SecretRevision
    superuser: bool = False
    grants: tuple[Grant, ...] = ()


class Accounts(Model, frozen=True, kw_only=True):
    """All the roles that the ring is to have, and a digest by which the coordinator confirms them."""

    digest: str
    wanted: tuple[Account, ...]
    in_force: bool = False  # They have been set, and need setting again only if something has changed them.


class OtherBackup(Model, frozen=True, kw_only=True):
    """A backup of another cluster that shared the ring, in the same store."""

    lineage: RepositoryPath
    id: str


class RestoreStep(Model, frozen=True, kw_only=True):
    """A step of a restore, once the ring is whole. `operator/restore_steps.py` lists the kinds."""

    kind: str
    index: int = 0  # The member's place among those that take the step.
    sizes: dict[str, int] = {}  # The number of nodes in each datacenter.
    others: tuple[OtherBackup, ...] = ()

    @property
    def needs_cql(self) -> bool:
        return self.kind in ("Schema", "Derive", "Roles", "Query")


class Restoring(Model, frozen=True, kw_only=True):
    """A member's part in a restore from a backup."""

    restore: Restore
    share: str = ""  # The backup's member whose files and tokens this one takes, once known; or STREAMED.
    last: bool = False  # All the others are in the ring.
    step: RestoreStep | None = None


class Orders(Model, frozen=True, kw_only=True):
    """What the operator asks of one pilot: the `orders` in its Pilot's spec."""

    serial: int = 0  # The record's serial. A report that answers these orders is newer than that record.
    volume: str = ""  # The ID of the one volume that may run as this member of the ring.
    seeds: tuple[str, ...] = ()  # Members, by name.
    external_seeds: tuple[str, ...] = ()
    size: int = 0  # How many nodes the record names.
    racks: int = 1  # How many racks its datacenter has.
    settings: Json = {}
    revision: str = ""  # A digest of the settings.
    restart: bool = False  # Restart the server, if it cannot take the settings while it runs.
    serve: bool = False  # Take CQL connections.
    loopback: bool = False  # Take them only from the pod itself, since the default login still works.
    admit: bool = False  # Be in the Service.
    task: Task | None = None
    snapshot: str = ""  # The tag of the one upgrade snapshot to keep.
    schedule: str = ""  # The cron line of repairs.
    repaired: str = ""  # When the last repair of its ranges began.
    restoring: Restoring | None = None
    # The rest is for the coordinator, the one member that speaks CQL.
    login: SecretRevision | None = None
    accounts: Accounts | None = None
    ring_repaired: str = ""  # The earliest `repaired` of all the nodes.
    host_ids: tuple[str, ...] = ()  # Of the cluster's own nodes.


class Volume(Model, frozen=True, kw_only=True):
    """A volume's identity, and its node's state in the ring. The pilot keeps this on the volume."""

    id: str = ""
    state: Literal["new", "joined", "leaving", "left"] = "new"
    host_id: str = ""
    place: Place | None = None
    since: str = ""  # When it joined.
    compatibility: str = ""  # The storage_compatibility_mode that it was last given.
    share: str = ""  # The member of a backup whose files it was filled with, or STREAMED.


class Sight(Model, frozen=True, kw_only=True):
    """The ring as one server sees it, by gossip."""

    mode: str = ""  # The server's own operation mode, such as JOINING or NORMAL.
    owners: dict[str, str] = {}  # The address of each host ID that owns tokens.
    down: tuple[str, ...] = ()  # Host IDs.
    changing: tuple[str, ...] = ()  # The addresses that join, leave or move.
    schema: str = ""  # The schema's version.
    keyspaces: Factors = {}


# Only this very object is left out of a report. The API server would store an emptied map as null.
NO_SIGHT = Sight()


class Report(Model, frozen=True, kw_only=True):
    """What one pilot tells the operator: the `report` in its Pilot's status."""

    volume: Volume = Volume()
    address: str = ""
    sight: Sight = NO_SIGHT
    revision: str = ""  # Of the settings that the server runs with.
    load: int = 0  # Bytes, to within a tenth.
    free: int = 0  # Bytes left on the volume, likewise.
    left: bool = False  # The server is out of the ring, and will not be started.
    address_taken: bool = False  # Gossip ties the pod's address to another node.
    busy: bool = False  # It is running a task or a step of a restore, which may have been withdrawn.
    done: int = 0  # The serial of the last task that succeeded.
    began: str = ""  # When that task began.
    progress: str = ""
    error: str = ""  # Why the last try at the task failed.
    repair_due: bool = False
    repair_warning: str = ""
    vanished: tuple[str, ...] = ()  # Datacenters that a system keyspace names, and that have no node.
    accounts: str = ""  # The digest of those in force.
    accounts_error: str = ""
    describes: bool = False  # Its backups can describe the ring. An earlier release's cannot.
    restore_step: str = ""  # The kind of the step that it is ordered to take, once that has succeeded.
    other_backups: tuple[OtherBackup, ...] = ()  # Those that the step Schema has chosen.

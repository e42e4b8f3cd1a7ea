"""What the operator and a MySQL pilot say to each other through the Pilot resource.

Pilots of earlier releases keep running under a newer operator: add fields, and change none.
"""

from pilotage.api.mysql import ReplicaOf
from pilotage.api.mysql_accounts import Grant
from pilotage.api.pilot import SecretRevision
from pilotage.api.restore import Place, Restore
from pilotage.api.schema import Model

PRIMARY = "primary"
REPLICA = "replica"
LINKED = "Linked"

Settings = dict[str, tuple[str, ...]]  # An option, and the value of each of its lines in my.cnf.


class Permit(Model, frozen=True, kw_only=True):
    """Privileges on a database, on one of its tables, or on the databases whose names begin with it."""

    database: str
    privileges: tuple[str, ...]
    table: str = ""
    prefix: bool = False


class Encoding(Model, frozen=True, kw_only=True):
    """A database's default character set and collation. An empty one is left to the server."""

    character_set: str = ""
    collation: str = ""


class Account(Model, frozen=True, kw_only=True):
    """A user that the primary is to create and keep as ordered."""

    name: str
    secret: SecretRevision
    grants: tuple[Grant, ...] = ()  # Only on whole databases: earlier pilots refuse a Grant's newer fields.
    permits: tuple[Permit, ...] = ()  # The grants on tables and by pattern.
    max_connections: int = 0
    overlap: str = ""  # The ID of a rotation, while the password from before it is to work too.


class Handover(Model, frozen=True, kw_only=True):
    """An order to give up the primary role. It lapses with its epoch."""

    id: str
    epoch: int
    to: str = ""
    patience: float = 0.0  # Seconds for which it may wait for a DDL statement or a long transaction to end.


class Archiving(Model, frozen=True, kw_only=True):
    """An order to archive binlogs to a backup store."""

    place: Place
    purges: bool = True  # The pilot purges expired binlogs, once they are archived.


class Promotion(Model, frozen=True, kw_only=True):
    """An order to stop following the source. If `lossless`, wait until it is read-only and all is applied."""

    id: str
    lossless: bool = False


class Orders(Model, frozen=True, kw_only=True):
    """What the operator asks of one pilot, in the Pilot's spec."""

    members: tuple[str, ...] = ()  # Every pod, those that are leaving included.
    voters: tuple[str, ...] = ()  # The members that are to stay.
    avoid: tuple[str, ...] = ()  # Members on cordoned nodes.
    timeout: float = 3.0
    drain_timeout: float = 1.0
    settings: Settings = {}
    databases: tuple[str, ...] = ()
    encodings: dict[str, Encoding] = {}  # Of the databases for which the spec gives one.
    accounts: tuple[Account, ...] = ()
    handover: Handover | None = None
    force_epoch: int | None = None  # In this epoch, go on alone, whatever may be lost.
    archive: Archiving | None = None
    restore: Restore | None = None  # To found the cluster on, in place of an empty server.
    source: ReplicaOf | None = None  # The cluster is read-only, and its primary follows this server.
    # Earlier pilots end on an unknown field in `source`, so later ones stand beside it.
    source_verify: str = ""  # Identity, Issuer or None. Empty: Issuer with a caSecret, else None.
    source_ignore: tuple[str, ...] = ()  # Tables to leave out, as patterns of replicate_wild_ignore_table.
    promotion: Promotion | None = None  # Take what is left from the source, and let go of it.


class Rescue(Model, frozen=True, kw_only=True):
    """Transactions that the primary lacked, and the file on the volume that keeps them."""

    file: str
    count: int
    gtids: str


class Archived(Model, frozen=True, kw_only=True, omit_defaults=False):
    """The state of the binlog archive: the times that can be restored, its last gap, and any failure."""

    earliest: str = ""
    latest: str = ""
    gap: str = ""
    problem: str = ""


class Link(Model, frozen=True, kw_only=True):
    """The state of replication from the source that the cluster follows."""

    state: str
    message: str
    drained: str = ""  # The ID of a promotion for which the link has ended. `message` says what may be lost.


class Report(Model, frozen=True, kw_only=True):
    """What one pilot tells the operator, in the Pilot's status."""

    epoch: int = 0
    intact: bool = False
    starts: int = 0  # Of pods on its volume. A volume that counts fewer has gone back in time.
    serving: bool = False  # A primary that takes writes through the write Service.
    followers: tuple[str, ...] = ()  # The healthy replicas, as the primary hears them.
    holds: str = ""  # The GTID set; only while there is no primary, since it changes with every write.
    marker: int = 0
    has_data: bool = False
    needs_restart: tuple[str, ...] = ()  # Ordered settings that the running server lacks.
    pending: str = ""  # Orders that are not carried out yet, and why.
    refused: str = ""  # The ID of a handover that failed.
    refusal: str = ""
    repaired_by: str = ""  # "rewind" or "clone", the last time.
    rescue: Rescue | None = None
    unsafe_tables: tuple[str, ...] = ()  # The first few that are not crash-safe. Only from the primary.
    archive: Archived | None = None  # Only from the primary.
    link: Link | None = None  # To the source. Only from a primary that is read-only for it.

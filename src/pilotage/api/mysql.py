"""The MySQLCluster resource."""

from typing import Annotated, Literal

from msgspec import field

from pilotage.api import units
from pilotage.api.backup import StoreName
from pilotage.api.cluster import (
    FROM_BACKUP,
    FROM_BACKUP_AT_CREATION,
    MAX_SET_NAME,
    NAME,
    NAME_RULE,
    OBJECT_NAME,
    Cluster,
    ClusterSpec,
    ClusterStatus,
    Service,
    Storage,
    TimedFromBackup,
)
from pilotage.api.mysql_accounts import Database, MySQLUser
from pilotage.api.schema import API_VERSION, Column, Definition, Input, Kind, Model, doc, rule

KIND = Kind(API_VERSION, "MySQLCluster", "mysqlclusters")
MAX_REPLICAS = 9
MAX_NAME = MAX_SET_NAME - len("-mysql")
# The patch release that a new cluster of each long-term series starts on, unless the installation names another.
PINNED = {"8.4": "8.4.13", "9.7": "9.7.4"}
DATABASE_PATTERN = r"^[^.\x00-\x1f]+$"
TABLE_PATTERN = r"^[^.\x00-\x1f]+\.[^\x00-\x1f]+$"
PINNABLE = r"^(8\.4|9\.7)\.(0|[1-9][0-9]?)$"


class Services(Input, frozen=True, kw_only=True):
    primary: Annotated[Service, doc("The Service that takes writes.")] = Service()
    replicas: Annotated[Service, doc("The Service of the healthy replicas.")] = Service()


class Failover(Input, frozen=True, kw_only=True):
    timeout: Annotated[
        str,
        doc(
            "How long a primary may be silent, or unable to commit, before it is replaced. "
            "A crash is acted on at once.",
            rule(
                "duration(self) >= duration('1s') && duration(self) <= duration('10m')",
                "must be between 1s and 10m",
            ),
            pattern=units.DURATION,
            max_length=16,
        ),
    ] = "3s"
    drain_timeout: Annotated[
        str,
        doc(
            "How long open transactions may take to finish in a switchover. New connections wait meanwhile.",
            rule("duration(self) <= duration('10s')", "must be 10s or less"),
            pattern=units.DURATION,
            max_length=16,
        ),
    ] = "1s"


class BinlogArchive(Input, frozen=True, kw_only=True):
    store: StoreName


class ReplicaOf(Input, frozen=True, kw_only=True):
    host: Annotated[str, doc("The source's name or address.", pattern=r"^[-A-Za-z0-9._:]+$", max_length=253)]
    port: Annotated[int, doc("Its port.", ge=1, le=65535)] = 3306
    credentials_secret: Annotated[
        str,
        doc(
            "A Secret with username and password, of an account with REPLICATION SLAVE and REPLICATION CLIENT, "
            "and BACKUP_ADMIN for a clone.",
            pattern=OBJECT_NAME,
            max_length=253,
        ),
    ]
    ca_secret: Annotated[
        str,
        doc(
            "A Secret with ca.crt, which issued the source's certificate. Default: the public authorities.",
            pattern=OBJECT_NAME,
            max_length=253,
        ),
    ] = ""
    verify: Annotated[
        Literal["Identity", "Issuer", "None"] | None,
        doc(
            "What is checked in the source's certificate: its issuer and its name, its issuer alone, or nothing. "
            "Default: Identity; but Issuer with a caSecret, if host is an IP address or there are clusterIDs."
        ),
    ] = None
    ignore_databases: Annotated[
        tuple[
            Annotated[str, doc("A database. * is any text.", pattern=DATABASE_PATTERN, max_length=64)], ...
        ],
        doc("Databases whose changes are left out.", max_length=256),
    ] = ()
    ignore_tables: Annotated[
        tuple[
            Annotated[str, doc("DATABASE.TABLE. * is any text.", pattern=TABLE_PATTERN, max_length=129)], ...
        ],
        doc("Tables whose changes are left out, such as mysql.rds_*.", max_length=256),
    ] = ()
    seed: Annotated[
        Literal["Clone", "Backup", "Manual"],
        doc("Where a new cluster's data comes from: the source, fromBackup, or you."),
    ] = "Clone"
    epoch: Annotated[
        int,
        doc(
            "To follow again after a promotion, set it to status.replication.epoch. A lower one is ignored.",
            ge=0,
        ),
    ] = 0
    cluster_ids: Annotated[
        tuple[Annotated[str, doc("A clusterID.", max_length=63)], ...],
        doc("The other MySQLClusters that share this data. Their election markers are no difference."),
    ] = field(default=(), name="clusterIDs")


class MySQLSpec(ClusterSpec, frozen=True, kw_only=True):
    storage: Annotated[Storage, doc("Each member's volume.")]
    replicas: Annotated[int, doc("How many members. Odd numbers are best.", ge=1, le=MAX_REPLICAS)] = 3
    port: Annotated[int, doc("The port that clients connect to.", ge=1024, le=65535)] = 3306
    databases: Annotated[
        tuple[Database, ...],
        doc("Databases to create. Removing one never drops it.", keyed_by="name", max_length=256),
    ] = ()
    users: Annotated[
        tuple[MySQLUser, ...],
        doc("Accounts, each with a Secret. Removing one drops it.", keyed_by="name", max_length=128),
    ] = ()
    services: Annotated[Services, doc("How the Services are exposed.")] = Services()
    failover: Annotated[Failover, doc("When a primary is replaced.")] = Failover()
    binlog_archive: Annotated[
        BinlogArchive | None, doc("Where every transaction is kept, so that any moment can be restored.")
    ] = None
    replica_of: Annotated[
        ReplicaOf | None, doc("A server to follow, read-only. Only a promote operation ends that.")
    ] = None
    from_backup: Annotated[TimedFromBackup | None, FROM_BACKUP] = None

    @property
    def stores(self) -> tuple[str, ...]:
        return (self.binlog_archive.store,) if self.binlog_archive else ()


class Window(Model, frozen=True, kw_only=True):
    earliest: Annotated[str, doc("The first moment that can be restored. Empty until there is a backup.")] = (
        ""
    )
    latest: Annotated[str, doc("The archive holds all that was acknowledged before this moment.")]


class Replication(Model, frozen=True, kw_only=True):
    role: Annotated[str, doc("Writable, Closing or Following.")]
    epoch: Annotated[int, doc("That of its last promotion; or, while it follows, its source's.")] = 0
    address: Annotated[str, doc("Where another cluster can follow it.")] = ""
    source: Annotated[str, doc("The server that it follows.")] = ""


class MySQLStatus(ClusterStatus, frozen=True, kw_only=True):
    primary: Annotated[str, doc("The pod that takes writes.")] = ""
    replication: Annotated[Replication | None, doc("Its place among clusters.")] = None
    binlog_archive: Annotated[Window | None, doc("The moments that can be restored.")] = None
    tls_by_default: Annotated[
        bool, doc("Whether TLS is required while spec.tls.required is unset. It is settled at creation.")
    ] = False


class MySQLCluster(Cluster, frozen=True, kw_only=True):
    """A replicated MySQL cluster that loses no acknowledged write."""

    spec: Annotated[MySQLSpec, doc("The cluster that is wanted.")]
    status: Annotated[MySQLStatus, doc("The cluster as it is.")] = MySQLStatus()


DEFINITION = Definition(
    kind=KIND,
    short_name="myc",
    model=MySQLCluster,
    scalable=True,
    rules=(
        rule(
            f"size(self.metadata.name) <= {MAX_NAME}", f"metadata.name may have at most {MAX_NAME} characters"
        ),
        rule(f"self.metadata.name.matches('{NAME}')", f"metadata.name {NAME_RULE}"),
        FROM_BACKUP_AT_CREATION,
    ),
    columns=(
        Column("Phase", ".status.phase"),
        Column("Ready", ".status.readyReplicas", "integer"),
        Column("Replicas", ".spec.replicas", "integer"),
        Column("Primary", ".status.primary"),
        Column("Version", ".status.version"),
        Column("Reason", '.status.conditions[?(@.type=="Progressing")].reason'),
        Column("Message", '.status.conditions[?(@.type=="Progressing")].message', wide=True),
    ),
)

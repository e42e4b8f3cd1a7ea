"""The CassandraCluster resource."""

from typing import Annotated, Literal

from msgspec import field

from pilotage.api import pooled
from pilotage.api.cluster import Cluster, ClusterStatus, Tls, User
from pilotage.api.pooled import NodePool, PooledSpec
from pilotage.api.schema import API_VERSION, Column, Input, Kind, Model, doc, rule

KIND = Kind(API_VERSION, "CassandraCluster", "cassandraclusters")
PLACE = r"^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$"
NO_NODE = "the pools have no node between them; to shut the ring down, set spec.stopped"
_GUEST = "(has(self.spec.externalSeeds) && size(self.spec.externalSeeds) > 0)"

Privilege = Literal["ALL", "ALTER", "AUTHORIZE", "CREATE", "DROP", "MODIFY", "SELECT"]


class CassandraPool(NodePool, frozen=True, kw_only=True):
    datacenter: Annotated[
        str, doc("The nodes' datacenter. It cannot change.", pattern=PLACE, max_length=63)
    ] = "dc1"
    rack: Annotated[
        str, doc("The nodes' rack. It cannot change. Default: the pool's name.", pattern=PLACE, max_length=63)
    ] = ""


class Datacenter(Input, frozen=True, kw_only=True):
    name: Annotated[str, doc("The datacenter's name.", pattern=PLACE, max_length=63)]
    rebuild_from: Annotated[
        str,
        doc("The datacenter that it is filled from. Default: any that serves.", pattern=PLACE, max_length=63),
    ] = ""
    replication: Annotated[
        dict[str, Annotated[int, doc("A replication factor.", ge=0, le=pooled.MAX_REPLICAS)]],
        doc(
            "Each keyspace's replication factor here, applied when the datacenter is added or removed. "
            "0 keeps a keyspace out, and lets the datacenter go."
        ),
    ] = {}


class Keyspace(Input, frozen=True, kw_only=True):
    name: Annotated[str, doc("The keyspace's exact name.", pattern=r"^[A-Za-z0-9_]{1,48}$")]
    replication: Annotated[
        dict[str, Annotated[int, doc("A replication factor.", ge=0, le=pooled.MAX_REPLICAS)]],
        doc("Its replication factor in each datacenter. One that is left out keeps the factor that it has."),
    ]


class Repair(Input, frozen=True, kw_only=True):
    schedule: Annotated[
        str, doc('When a full repair of the ring begins: a cron line, in UTC. "" is never.', max_length=128)
    ] = "0 3 * * 0"


class CassandraTls(Tls, frozen=True, kw_only=True):
    required: Annotated[bool, doc("Whether clients that connect without TLS are refused.")] = True


class Grant(Input, frozen=True, kw_only=True):
    keyspace: Annotated[
        str, doc('A keyspace\'s exact name, or "*" for all.', pattern=r"^(\*|[A-Za-z0-9_]{1,48})$")
    ]
    privileges: Annotated[
        tuple[Annotated[Privilege, doc("A permission, such as SELECT or MODIFY.")], ...],
        doc("What the user may do there.", min_length=1, max_length=8),
    ]


class CassandraUser(User, frozen=True, kw_only=True):
    grants: Annotated[tuple[Grant, ...], doc("The user's permissions.", max_length=64)] = ()


class CassandraSpec(PooledSpec, frozen=True, kw_only=True):
    node_pools: Annotated[tuple[CassandraPool, ...], pooled.POOLS]
    tls: Annotated[CassandraTls, doc("The certificate that clients see.")] = CassandraTls()
    cluster_name: Annotated[
        str, doc("The ring's own name. It cannot change. Default: the resource's name.", max_length=128)
    ] = ""
    datacenters: Annotated[
        tuple[Datacenter, ...],
        doc("How datacenters are added and removed. Pools make them.", keyed_by="name", max_length=32),
    ] = ()
    keyspaces: Annotated[
        tuple[Keyspace, ...],
        doc(
            "Keyspaces to create, and to keep at these replication factors. Removing one drops nothing.",
            keyed_by="name",
            max_length=256,
        ),
    ] = ()
    repair: Annotated[Repair, doc("Anti-entropy repair, one node at a time.")] = Repair()
    external_seeds: Annotated[
        tuple[Annotated[str, doc("A DNS name or an IPv4 address.", max_length=253)], ...],
        doc(
            "Nodes of a ring elsewhere, which these datacenters join. With no replicas, they leave it.",
            max_length=16,
        ),
    ] = ()
    users: Annotated[
        tuple[CassandraUser, ...],
        doc(
            "Roles that can log in, each with a Secret. Removing one drops it.",
            keyed_by="name",
            max_length=128,
        ),
    ] = ()


class NodeStatus(Model, frozen=True, kw_only=True):
    name: Annotated[str, doc("The node's pod.")]
    datacenter: Annotated[str, doc("Its datacenter.")]
    rack: Annotated[str, doc("Its rack.")]
    host_id: Annotated[str, doc("Its identity in the ring.")] = field(name="hostID")
    state: Annotated[str, doc("Up, Down, Leaving, or Lost once its volume is.")]


class RepairStatus(Model, frozen=True, kw_only=True):
    last_success: Annotated[str, doc("All that was written before this time has been repaired.")] = ""
    running: Annotated[str, doc("The pod whose turn it is.")] = ""
    warning: Annotated[str, doc("Set when gc_grace_seconds is running out.")] = ""


class CassandraStatus(ClusterStatus, frozen=True, kw_only=True):
    ring: Annotated[tuple[NodeStatus, ...], doc("The nodes that own tokens.")] = ()
    repair: Annotated[RepairStatus, doc("How repairs stand.")] = RepairStatus()


class CassandraCluster(Cluster, frozen=True, kw_only=True):
    """A Cassandra ring that joins, shrinks, replaces, repairs and upgrades its nodes by itself."""

    spec: Annotated[CassandraSpec, doc("The ring that is wanted.")]
    status: Annotated[CassandraStatus, doc("The ring as it is.")] = CassandraStatus()


DEFINITION = pooled.definition(
    KIND,
    "cac",
    CassandraCluster,
    "cassandra",
    columns=(Column("Repaired", ".status.repair.lastSuccess", wide=True),),
    rules=(rule(f"self.spec.nodePools.exists(p, p.replicas > 0) || {_GUEST}", NO_NODE),),
)

"""The ElasticsearchCluster and OpenSearchCluster resources, which share one model."""

from typing import Annotated, Literal

from pilotage.api import pooled
from pilotage.api.cluster import OBJECT_NAME, Cluster, ClusterStatus, User
from pilotage.api.pooled import NodePool, PooledSpec
from pilotage.api.schema import API_VERSION, Column, Definition, Input, Json, Kind, doc, rule

Role = Literal[
    "master",
    "cluster_manager",
    "data",
    "data_content",
    "data_hot",
    "data_warm",
    "data_cold",
    "data_frozen",
    "ingest",
    "ml",
    "remote_cluster_client",
    "transform",
]
Privilege = Literal["read", "write", "manage", "all"]
SETTING = r"^[A-Za-z0-9_][-._A-Za-z0-9]*$"
MASTER_ROLES = ("master", "cluster_manager")
NO_MASTER = "no pool has the role master, so no node could lead the cluster"
MASTERS_EMPTIED = (
    "a pool of masters cannot be emptied: add other masters, then take this pool out of the list"
)


def votes(roles: tuple[str, ...]) -> bool:
    """Return whether a node with these roles is master-eligible."""
    return any(role in MASTER_ROLES for role in roles)


def holds_data(roles: tuple[str, ...]) -> bool:
    return any(role.startswith("data") for role in roles)


class SearchPool(NodePool, frozen=True, kw_only=True):
    roles: Annotated[
        tuple[Annotated[Role, doc("A role. cluster_manager is another name for master.")], ...],
        doc("What the nodes do. With none, they only coordinate requests.", max_length=16),
    ]


class Plugin(Input, frozen=True, kw_only=True):
    name: Annotated[
        str,
        doc(
            "The plugin's name, such as analysis-icu.",
            pattern=r"^[A-Za-z0-9][-A-Za-z0-9_.]*$",
            max_length=128,
        ),
    ]
    url: Annotated[
        str,
        doc(
            "Where its zip is, with no login in it. Default: the maker's own repository.",
            pattern=r"^(https?|file)://[^/@\s]*/\S*$",
            max_length=2048,
        ),
    ] = ""


class Grant(Input, frozen=True, kw_only=True):
    indices: Annotated[
        tuple[
            Annotated[
                str, doc("An index's name, in which * matches anything.", min_length=1, max_length=255)
            ],
            ...,
        ],
        doc("Where the privileges hold.", min_length=1, max_length=64),
    ]
    privileges: Annotated[
        tuple[Annotated[Privilege, doc("read, write (which creates indices too), manage or all.")], ...],
        doc("What the user may do there.", min_length=1, max_length=4),
    ]


ServerRoles = Annotated[
    tuple[
        Annotated[str, doc("A role's name.", pattern=r"^[A-Za-z0-9_][-A-Za-z0-9_.]*$", max_length=128)], ...
    ],
    doc("Roles that the server already has, beside the grants.", max_length=64),
]


class SearchUser(User, frozen=True, kw_only=True):
    grants: Annotated[tuple[Grant, ...], doc("The user's privileges.", max_length=64)] = ()
    roles: ServerRoles = ()


class RoleMapping(Input, frozen=True, kw_only=True):
    name: Annotated[
        str, doc("The mapping's name.", pattern=r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?$", max_length=63)
    ]
    groups: Annotated[
        tuple[
            Annotated[str, doc("A group's DN, or its name in a token.", min_length=1, max_length=1024)], ...
        ],
        doc("It applies to the members of any of these groups.", max_length=64),
    ] = ()
    users: Annotated[
        tuple[Annotated[str, doc("A name that a user logs in with.", min_length=1, max_length=1024)], ...],
        doc("It applies to these users too.", max_length=64),
    ] = ()
    grants: Annotated[tuple[Grant, ...], doc("Their privileges.", max_length=64)] = ()
    roles: ServerRoles = ()


class SecureEntry(Input, frozen=True, kw_only=True):
    key: Annotated[str, doc("A key of the Secret.", pattern=r"^[-._A-Za-z0-9]+$", max_length=253)]
    setting: Annotated[
        str, doc("The secure setting to give its value. Default: the key.", pattern=SETTING, max_length=253)
    ] = ""


class SecureSettings(Input, frozen=True, kw_only=True):
    secret_name: Annotated[
        str, doc("A Secret in the cluster's namespace.", pattern=OBJECT_NAME, max_length=253)
    ]
    entries: Annotated[
        tuple[SecureEntry, ...], doc("The keys to take. Default: all, under their own names.", max_length=64)
    ] = ()


class RemoteCluster(Input, frozen=True, kw_only=True):
    name: Annotated[
        str,
        doc(
            "What searches call it, as in NAME:INDEX.",
            pattern=r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?$",
            max_length=63,
        ),
    ]
    seeds: Annotated[
        tuple[
            Annotated[
                str,
                doc(
                    "A node's transport address, such as 10.1.2.3:9300.",
                    pattern=r"^([-.A-Za-z0-9]+|\[[0-9A-Fa-f:.]+\]):[0-9]{1,5}$",
                    max_length=259,
                ),
            ],
            ...,
        ],
        doc("Some of its nodes. The others are learnt from these.", min_length=1, max_length=8),
    ]


class SearchSpec(PooledSpec, frozen=True, kw_only=True):
    node_pools: Annotated[tuple[SearchPool, ...], pooled.POOLS]
    plugins: Annotated[
        tuple[Plugin, ...], doc("Plugins to install on every node.", keyed_by="name", max_length=32)
    ] = ()
    remote_clusters: Annotated[
        tuple[RemoteCluster, ...],
        doc("Clusters with the same trustSecret that searches may reach.", keyed_by="name", max_length=64),
    ] = ()
    users: Annotated[
        tuple[SearchUser, ...],
        doc("Accounts, each with a Secret. Removing one drops it.", keyed_by="name", max_length=128),
    ] = ()
    role_mappings: Annotated[
        tuple[RoleMapping, ...],
        doc("What the users of an LDAP, SAML or OIDC provider may do.", keyed_by="name", max_length=64),
    ] = ()
    security_config: Annotated[
        Json,
        doc(
            "OpenSearch only: `config.dynamic` of the security plugin's config.yml, such as `authc` and `authz`. "
            "Elasticsearch's realms go in `config`."
        ),
    ] = {}
    secure_settings: Annotated[
        tuple[SecureSettings, ...],
        doc(
            "Secrets whose keys go into the keystore. A change of a reloadable one restarts nothing.",
            max_length=16,
        ),
    ] = ()


class SearchStatus(ClusterStatus, frozen=True, kw_only=True):
    health: Annotated[str, doc("green, yellow, red, or unknown while no master reports.")] = ""
    master: Annotated[str, doc("The pod of the elected master.")] = ""
    uuid: Annotated[str, doc("The UUID that the servers gave the cluster.")] = ""


class SearchCluster(Cluster, frozen=True, kw_only=True):
    """A search cluster that scales, shrinks and upgrades without losing a shard."""

    spec: Annotated[SearchSpec, doc("The cluster that is wanted.")]
    status: Annotated[SearchStatus, doc("The cluster as it is.")] = SearchStatus()


def _definition(name: str, infix: str) -> Definition:
    masters = f"p.roles.exists(role, role in {list(MASTER_ROLES)})"
    return pooled.definition(
        Kind(API_VERSION, name, f"{name.lower()}s"),
        f"{infix}c",
        SearchCluster,
        infix,
        columns=(Column("Health", ".status.health"),),
        rules=(
            rule(f"self.spec.nodePools.exists(p, {masters})", NO_MASTER),
            rule(f"self.spec.nodePools.all(p, p.replicas > 0 || !{masters})", MASTERS_EMPTIED),
        ),
    )


ELASTICSEARCH = _definition("ElasticsearchCluster", "es")
OPENSEARCH = _definition("OpenSearchCluster", "os")

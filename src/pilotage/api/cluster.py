"""The fields that clusters of every engine have."""

import re
from typing import Annotated, Literal

from msgspec import field
from msgspec.structs import asdict

from pilotage.api import units
from pilotage.api.maintenance import Maintenance, MaintenanceStatus
from pilotage.api.meta import Metadata
from pilotage.api.schema import Input, Json, Model, doc, rule

OBJECT_NAME = r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$"
NAME = r"^[a-z]([-a-z0-9]*[a-z0-9])?$"
NAME_RULE = "must start with a letter, and hold only lower-case letters, digits and '-'"
# A pod's controller-revision-hash label is the StatefulSet's name and 11 more characters, at most 63.
MAX_SET_NAME = 52
LIFETIME_RULE = "must be from 2m to 87600h"

Annotations = Annotated[dict[str, str], doc("Annotations to put on the object.")]


class Storage(Input, frozen=True, kw_only=True):
    size: Annotated[
        str,
        doc("Size of each member's volume. It can grow, not shrink.", pattern=units.QUANTITY, max_length=32),
    ]
    max_size: Annotated[
        str,
        doc(
            "With this, volumes grow by themselves before they fill, up to this size.",
            pattern=units.QUANTITY,
            max_length=32,
        ),
    ] = ""
    class_name: Annotated[
        str, doc("The StorageClass of new volumes. Default: the cluster's default class.", max_length=253)
    ] = ""


class Resources(Input, frozen=True, kw_only=True):
    limits: Annotated[dict[str, int | float | str], doc("The most that the server may use.")] = {}
    requests: Annotated[dict[str, int | float | str], doc("What is reserved for the server.")] = {}


class PodMetadata(Input, frozen=True, kw_only=True):
    labels: Annotated[dict[str, str], doc("Labels to put on the pods.")] = {}
    annotations: Annotations = {}


Removable = Literal[
    "affinity",
    "imagePullSecrets",
    "securityContext",
    "securityContext.fsGroup",
    "securityContext.fsGroupChangePolicy",
    "securityContext.runAsGroup",
    "securityContext.runAsNonRoot",
    "securityContext.runAsUser",
    "securityContext.seccompProfile",
    "server.livenessProbe",
    "server.securityContext",
]


class PodTemplate(Input, frozen=True, kw_only=True):
    metadata: Annotated[PodMetadata, doc("Labels and annotations of the pods.")] = PodMetadata()
    spec: Annotated[Json, doc("Merged over the pod's spec. Containers, volumes and env merge by name.")] = {}
    remove: Annotated[
        tuple[Annotated[Removable, doc("A field of the pod's spec, or of the server's container.")], ...],
        doc("Pilotage's defaults to leave out, before `spec` is merged.", max_length=16),
    ] = ()


class Service(Input, frozen=True, kw_only=True):
    type: Annotated[Literal["ClusterIP", "NodePort", "LoadBalancer"], doc("The Service's type.")] = (
        "ClusterIP"
    )
    annotations: Annotations = {}
    labels: Annotated[dict[str, str], doc("Labels to put on the Service.")] = {}
    load_balancer_source_ranges: Annotated[
        tuple[Annotated[str, doc("A CIDR, such as 192.0.2.0/24.", max_length=43)], ...],
        doc("For a LoadBalancer: the only networks that may connect.", max_length=256),
    ] = ()
    load_balancer_class: Annotated[
        str, doc("For a LoadBalancer: its implementation. A change needs a new Service.", max_length=317)
    ] = ""
    external_traffic_policy: Annotated[
        Literal["Cluster", "Local"] | None,
        doc("For a NodePort or LoadBalancer. Local keeps the clients' addresses. Default: Cluster."),
    ] = None
    internal_traffic_policy: Annotated[
        Literal["Cluster", "Local"] | None,
        doc("With Local, a pod reaches only a member on its own node. Default: Cluster."),
    ] = None
    ip_family_policy: Annotated[
        Literal["SingleStack", "PreferDualStack", "RequireDualStack"] | None,
        doc("Whether it has an address of each IP family. Default: SingleStack."),
    ] = None
    ip_families: Annotated[
        tuple[Annotated[Literal["IPv4", "IPv6"], doc("An IP family.")], ...],
        doc("Its IP families. A change of the first needs a new Service.", max_length=2),
    ] = ()

    @property
    def dual_stack(self) -> bool:
        return self.ip_family_policy in ("PreferDualStack", "RequireDualStack")


class ServiceAccount(Input, frozen=True, kw_only=True):
    annotations: Annotations = {}


class Tls(Input, frozen=True, kw_only=True):
    server_secret: Annotated[
        str,
        doc(
            "A Secret with tls.crt, tls.key and optionally ca.crt, which clients see in place of "
            "the certificate that Pilotage issues.",
            pattern=OBJECT_NAME,
            max_length=253,
        ),
    ] = ""
    extra_names: Annotated[
        tuple[Annotated[str, doc("A DNS name or an IP address.", max_length=253)], ...],
        doc("More names on the certificate that Pilotage issues.", max_length=64),
    ] = ()
    required: Annotated[
        bool | None,
        doc(
            "Whether clients without TLS are refused. Default: true, except for a MySQL cluster that was "
            "created while the default was false. The search engines always refuse them."
        ),
    ] = None
    duration: Annotated[
        str,
        doc(
            "The life of the certificate that Pilotage issues, such as 2160h. It is renewed with a third left.",
            rule("duration(self) >= duration('2m') && duration(self) <= duration('87600h')", LIFETIME_RULE),
            pattern=units.PERIOD,
            max_length=8,
        ),
    ] = "8760h"


class SecretKey(Input, frozen=True, kw_only=True):
    name: Annotated[str, doc("A Secret in the cluster's namespace.", pattern=OBJECT_NAME, max_length=253)]
    key: Annotated[str, doc("The key that holds the value.", min_length=1, max_length=253)] = "password"


class User(Input, frozen=True, kw_only=True):
    name: Annotated[str, doc("The name to log in with.", min_length=1, max_length=32)]
    secret_name: Annotated[
        str,
        doc("The Secret to write the user's credentials to.", pattern=OBJECT_NAME, max_length=253),
    ] = ""
    password_secret: Annotated[
        SecretKey | None, doc("Where the password comes from. Default: it is generated.")
    ] = None

    def secret(self, base: str) -> str:
        """Return the name of the user's Secret. By default, the user `App_RW` gets `BASE-user-app-rw`."""
        slug = re.sub(r"[^a-z0-9]+", "-", self.name.lower()).strip("-")
        return self.secret_name or f"{base}-user-{slug}"


class Origin(Input, frozen=True, kw_only=True):
    namespace: Annotated[str, doc("The namespace that it was in.", pattern=OBJECT_NAME, max_length=63)]
    name: Annotated[str, doc("Its name.", pattern=NAME, max_length=63)]
    id: Annotated[
        str, doc("Its clusterID. Needed if several have had this name.", pattern=OBJECT_NAME, max_length=63)
    ] = ""


class RestoreCheck(Input, frozen=True, kw_only=True):
    query: Annotated[
        str,
        doc(
            "SQL or CQL that must return a row whose first value is not 0, false or null. "
            "For a search engine, `INDEX/_search?q=...`, which must have a hit.",
            max_length=4096,
        ),
    ] = ""


class FromBackup(Input, frozen=True, kw_only=True):
    name: Annotated[str, doc("A DatabaseBackup in this namespace.", pattern=OBJECT_NAME, max_length=253)] = ""
    store: Annotated[str, doc("Or a BackupStore in this namespace.", pattern=OBJECT_NAME, max_length=253)] = (
        ""
    )
    cluster: Annotated[Origin | None, doc("With store: the cluster that was backed up.")] = None
    backup: Annotated[
        str,
        doc(
            "With store: the backup's ID or name. Default: the latest.",
            pattern="^[-.a-zA-Z0-9]+$",
            max_length=253,
        ),
    ] = ""
    or_create: Annotated[
        bool,
        doc(
            "With store: restore the latest data of any cluster of that name, and start empty only if the store "
            "answers and has none. Retained volumes are taken back. `cluster` defaults to this one."
        ),
    ] = False
    check: Annotated[
        RestoreCheck | None,
        doc("Run the engine's own checks on the restored data. The restore fails unless they pass."),
    ] = None


class TimedFromBackup(FromBackup, frozen=True, kw_only=True):
    time: Annotated[
        str,
        doc(
            "Go on from the backup to this moment, by the binlog archive. Such as 2030-01-31T14:05:00Z.",
            rule(
                "self.matches('(Z|:[0-9.]+[-+][0-9:]+)$')",
                "a time without a zone is ambiguous: add Z for UTC, or an offset such as +01:00",
            ),
            max_length=40,
        ),
    ] = ""


def with_time(wanted: FromBackup) -> TimedFromBackup:
    """Return `wanted` as a TimedFromBackup, with an empty time if its kind has no such field."""
    return TimedFromBackup(**asdict(wanted))


FROM_BACKUP_RULE = "give either name, or store and cluster"
OR_CREATE_RULE = (
    "orCreate takes the latest data, so it goes with store, and with no name, backup, time or cluster.id"
)
_OR_CREATE = "(has(self.orCreate) && self.orCreate)"
FROM_BACKUP = doc(
    "The backup to start from. It is read at creation. Without orCreate, it is refused beside retained volumes.",
    rule(
        "has(self.name) ? !(has(self.store) || has(self.cluster) || has(self.backup))"
        f" : has(self.store) && (has(self.cluster) || {_OR_CREATE})",
        FROM_BACKUP_RULE,
    ),
    rule(
        f"!{_OR_CREATE} || !(has(self.name) || has(self.backup) || (has(self.cluster) && has(self.cluster.id)))",
        OR_CREATE_RULE,
    ),
)
FROM_BACKUP_AT_CREATION = rule(
    "!has(self.spec.fromBackup) || has(oldSelf.spec.fromBackup)"
    " || (has(self.spec.fromBackup.orCreate) && self.spec.fromBackup.orCreate)",
    "spec.fromBackup cannot be added to a cluster that exists: restore into a new one",
)


class ClusterSpec(Input, frozen=True, kw_only=True):
    version: Annotated[
        str,
        doc(
            'The server\'s version, in quotes. "8.4" means a patch release that Pilotage pins in status.',
            pattern=units.VERSION,
            max_length=16,
        ),
    ]
    image: Annotated[str, doc("An image to run in place of the stock one.", max_length=512)] = ""
    config: Annotated[Json, doc("Server settings. Those that Pilotage owns are refused.")] = {}
    resources: Annotated[
        Resources, doc("CPU and memory of each member. The server's caches follow the memory limit.")
    ] = Resources()
    pod_template: Annotated[PodTemplate, doc("Merged over each member's pod.")] = PodTemplate()
    service_account: Annotated[ServiceAccount, doc("The members' ServiceAccount.")] = ServiceAccount()
    tls: Annotated[Tls, doc("The certificate that clients see.")] = Tls()
    maintenance: Annotated[
        Maintenance | None,
        doc("When restarts and upgrades may begin. Repairs never wait. Default: at any time."),
    ] = None
    paused: Annotated[
        bool, doc("The operator changes only certificates and the disruption budget. Elections go on.")
    ] = False
    stopped: Annotated[bool, doc("The pods are shut down cleanly. Volumes stay.")] = False
    deletion_policy: Annotated[
        Literal["Retain", "Delete"],
        doc("What becomes of volumes, credentials and identity when the resource is deleted."),
    ] = "Retain"
    trust_secret: Annotated[
        str,
        doc(
            "A Secret with ca.crt, ca.key and seed, read at creation. Clusters that are made with one such "
            "Secret trust each other's certificates, and generate the same passwords.",
            pattern=OBJECT_NAME,
            max_length=253,
        ),
    ] = ""
    from_backup: Annotated[FromBackup | None, FROM_BACKUP] = None

    @property
    def stores(self) -> tuple[str, ...]:
        """The BackupStores that the cluster writes to without a DatabaseBackup, as for a binlog archive."""
        return ()


class Condition(Model, frozen=True, kw_only=True):
    type: Annotated[str, doc("Ready, Healthy or Progressing.")]
    status: Annotated[str, doc("True or False.")]
    reason: Annotated[str, doc("The cause, as a code.")]
    message: Annotated[str, doc("What is awaited, and what a person can do.")] = ""
    last_transition_time: Annotated[str, doc("When the status last changed.")] = ""
    observed_generation: Annotated[int, doc("The generation of the spec that was judged.")] = 0


class PoolStatus(Model, frozen=True, kw_only=True):
    name: Annotated[str, doc("The pool's name.")]
    replicas: Annotated[int, doc("How many members it has.")]
    ready_replicas: Annotated[int, doc("How many of them serve clients.")]


class LastBackup(Model, frozen=True, kw_only=True):
    name: Annotated[str, doc("Its DatabaseBackup.")]
    time: Annotated[str, doc("When it began.")]


class TlsStatus(Model, frozen=True, kw_only=True):
    expires: Annotated[str, doc("When the members' certificate, or the user's own if sooner, expires.")]
    authority_expires: Annotated[str, doc("When the CA that issues the members' certificate expires.")]


class ClusterStatus(Model, frozen=True, kw_only=True):
    cluster_id: Annotated[str, doc("The cluster's identity, which outlives the resource.")] = field(
        default="", name="clusterID"
    )
    observed_generation: Annotated[int, doc("The generation of the spec that this status describes.")] = 0
    phase: Annotated[
        str, doc("Creating, Healthy, Updating, Degraded, Unavailable, Paused, Stopped or Deleting.")
    ] = ""
    replicas: Annotated[int, doc("How many members there are.")] = 0
    ready_replicas: Annotated[int, doc("How many members serve clients.")] = 0
    pools: Annotated[tuple[PoolStatus, ...], doc("The same counts for each pool.")] = ()
    selector: Annotated[str, doc("The label selector of the members' pods.")] = ""
    version: Annotated[str, doc("The version that every member has reached.")] = ""
    last_backup: Annotated[LastBackup | None, doc("The last backup that succeeded.")] = None
    last_proven_backup: Annotated[LastBackup | None, doc("The last backup that passed a restore test.")] = (
        None
    )
    tls: Annotated[TlsStatus | None, doc("When the certificates expire.")] = None
    maintenance: Annotated[MaintenanceStatus | None, doc("What waits for the maintenance window.")] = None
    conditions: Annotated[tuple[Condition, ...], doc("Ready, Healthy and Progressing.", keyed_by="type")] = ()

    def condition(self, name: str) -> Condition | None:
        return next((condition for condition in self.conditions if condition.type == name), None)


class Cluster(Model, frozen=True, kw_only=True):
    metadata: Metadata
    spec: ClusterSpec
    status: ClusterStatus = ClusterStatus()

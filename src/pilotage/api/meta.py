"""Object metadata, and the labels and annotations that Pilotage uses."""

from collections.abc import Sequence

from pilotage.api.schema import Model

ENGINE = "pilotage.dev/engine"
CLUSTER = "pilotage.dev/cluster"
CLUSTER_ID = "pilotage.dev/cluster-id"
POOL = "pilotage.dev/pool"
POOL_SPEC = "pilotage.dev/pool-spec"
ROLE = "pilotage.dev/role"
DEMOTE = "pilotage.dev/demote"
APPLY_NOW = "pilotage.dev/apply-now"
DUAL_STACK = "pilotage.dev/dual-stack"
EPOCH = "pilotage.dev/epoch"
REVISION = "pilotage.dev/revision"
REVISIONS = "pilotage.dev/revisions"
IMAGE = "pilotage.dev/image"
RESTORE = "pilotage.dev/restore"
RESTORED_AS = "pilotage.dev/restored-as"
ROTATION = "pilotage.dev/rotation"
AZURE_CLIENT_ID = "azure.workload.identity/client-id"  # An annotation of a ServiceAccount.
ARCHITECTURE = "kubernetes.io/arch"
AZURE_IDENTITY = "azure.workload.identity/use"  # Azure's webhook changes only pods with this label.
RESTORED = "velero.io/restore-name"  # The label on all that Velero has restored.
DEFAULT_CONTAINER = "kubectl.kubernetes.io/default-container"
POD_NAME = "statefulset.kubernetes.io/pod-name"


class Owner(Model, frozen=True):
    """An owner reference, cut down to the owner's UID."""

    uid: str


class Metadata(Model, frozen=True, kw_only=True):
    """The fields of ObjectMeta that Pilotage reads."""

    name: str
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    generation: int = 0
    creation_timestamp: str = ""
    deletion_timestamp: str | None = None
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    finalizers: tuple[str, ...] = ()
    owner_references: tuple[Owner, ...] = ()


def ordinal(member: str) -> int:
    """Return the number at the end of a member's name: 2 for `db-mysql-2`."""
    return int(member.rpartition("-")[2])


def with_finalizer(finalizers: Sequence[str], name: str, present: bool) -> list[str] | None:
    """Return the finalizers with `name` added or removed, as `present` asks, or None if nothing would change."""
    if (name in finalizers) == present:
        return None
    if present:
        return [*finalizers, name]
    return [finalizer for finalizer in finalizers if finalizer != name]

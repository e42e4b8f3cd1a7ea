"""A frozen snapshot of one cluster and all of its objects, from which every decision is made."""

from collections.abc import Mapping
from datetime import datetime
from typing import Generic, NamedTuple, TypeVar

from msgspec import Struct, convert

from pilotage.api import meta
from pilotage.api.backup import BackupSchedule, BackupStore, DatabaseBackup
from pilotage.api.cluster import Cluster
from pilotage.api.operation import DatabaseOperation
from pilotage.api.pilot import Pilot, PilotStatus, SecretRevision
from pilotage.api.restore import Restore
from pilotage.api.schema import Json, Kind
from pilotage.kube import kinds
from pilotage.kube.views import Claim, Node, Pod

C = TypeVar("C", bound=Cluster)
T = TypeVar("T")


class Key(NamedTuple):
    """The work queue's key for one cluster."""

    engine: str
    namespace: str
    name: str


class Identity(Struct, frozen=True):
    """What a cluster's identity Secret says, without its keys. See `security/identity.py`."""

    id: str
    version: str = ""  # The highest server version that has run on the volumes.
    restore: Restore | None = None
    trust: str = ""  # The name of the trustSecret that its CA came from, if that was recorded.
    shared: bool = False  # Its CA and passwords came from a trustSecret.
    tls_by_default: bool = False  # It was created by a release in which clients need TLS by default.
    established: bool = (
        False  # It is past its creation. Only a cluster with a maintenance window records that.
    )


class Window(Struct, frozen=True):
    """The state of a cluster's maintenance window. See `observe/window.py`."""

    open: bool
    until: datetime  # When that may next change.


class Member(Struct, frozen=True, kw_only=True):
    """One database server: its pod, Pilot, claim and node, any of which may be missing."""

    name: str
    pod: Pod | None = None
    pilot: Pilot | None = None
    claim: Claim | None = None
    node: Node | None = None

    @property
    def report(self) -> PilotStatus | None:
        """The pilot's report, unless an earlier pod made it."""
        if self.pod and self.pilot and self.pilot.status.pod_uid == self.pod.metadata.uid:
            return self.pilot.status
        return None

    def ordered(self, model: type[T]) -> T:
        """Return the member's orders, decoded as the engine's `model`."""
        return convert(self.pilot.spec.orders if self.pilot else {}, model)

    def reported(self, model: type[T]) -> T:
        """Return the engine's part of the report, decoded as `model`. With no report, it has the defaults."""
        return convert(self.report.report if self.report else {}, model)

    @property
    def answered(self) -> bool:
        """Whether the report answers the current orders, and not earlier ones."""
        return bool(
            self.pilot and self.report and self.report.observed_generation == self.pilot.metadata.generation
        )

    @property
    def pilot_dead(self) -> bool:
        """Whether the server's container has ended. A pilot that was killed has left its last report standing."""
        container = self.pod.server if self.pod else None
        return bool(container and (container.state.terminated or container.state.waiting))

    @property
    def leaving(self) -> bool:
        """Whether the pod is terminating."""
        return bool(self.pod and self.pod.metadata.deletion_timestamp)

    @property
    def ready(self) -> bool:
        """Whether the pod is ready, and not terminating."""
        return bool(self.pod and self.pod.ready and not self.leaving)

    @property
    def healthy(self) -> bool:
        """Whether the pod is ready, and its pilot reports that it is healthy under the current orders."""
        return bool(self.ready and self.answered and self.report and self.report.healthy)

    @property
    def broken(self) -> bool:
        """Whether the member is stuck or its pod is Pending. It does not run, so no health gate need protect it."""
        return self.stuck or bool(self.pod and self.pod.status.phase == "Pending")

    @property
    def stuck(self) -> bool:
        """Whether the pod or the server fails to run, as opposed to being slow to start."""
        return bool((self.pod and self.pod.trouble) or (self.report and self.report.failing))

    @property
    def has_volume(self) -> bool:
        """Whether the member has a volume that may hold data.

        A claim that was never bound holds none, unless it names its source or a backup tool is to fill it.
        """
        if not (claim := self.claim):
            return False
        has_source = claim.spec.volume_name or claim.spec.data_source or claim.spec.selector is not None
        return bool(claim.status.phase != "Pending" or has_source or meta.RESTORED in claim.metadata.labels)

    @property
    def claim_deleted(self) -> bool:
        """Whether the claim is being deleted, so that the volume goes as soon as the pod does."""
        return bool(self.claim and self.claim.metadata.deletion_timestamp)

    @property
    def cordoned(self) -> bool:
        return bool(self.node and self.node.spec.unschedulable)

    @property
    def revision(self) -> str:
        """The revision of the template that the pod was made from. See `workload.revision`."""
        return self.pod.metadata.annotations.get(meta.REVISION, "") if self.pod else ""


class View(Struct, Generic[C], frozen=True, kw_only=True):
    """One cluster's resource and its objects. Of the objects under its labels, it has only those with its ID."""

    cluster: C
    identity: Identity
    members: Mapping[str, Member] = {}
    objects: Mapping[tuple[Kind, str], Json] = {}  # StatefulSets, Secrets, Services and so on, by name.
    operations: tuple[DatabaseOperation, ...] = ()  # The unfinished ones, oldest first.
    backups: tuple[DatabaseBackup, ...] = ()  # Oldest first. Those of an earlier cluster of this name too.
    schedules: tuple[BackupSchedule, ...] = ()
    stores: Mapping[str, BackupStore] = {}  # All in the namespace.
    origin: DatabaseBackup | None = None  # The backup that `fromBackup` names.
    restore_test: Json | None = None  # The cluster that has the name of this one's throwaway cluster.
    pinned: tuple[str, ...] = ()  # Patch releases that the installation names in place of the engine's own.
    window: Window | None = None
    remounts: frozenset[str] = frozenset()  # The members whose file systems need a new pod to grow.

    @property
    def window_closed(self) -> bool:
        """Whether restarts and upgrades wait. They never do while the cluster is being created or restored."""
        if not self.window or self.window.open or self.restore:
            return False
        created = bool(self.identity.version) and self.cluster.status.phase not in ("", "Creating")
        return created or self.identity.established

    @property
    def restore(self) -> Restore | None:
        """The restore that is under way, or None if there is none or it is done."""
        found = self.identity.restore
        return found if found and not found.done else None

    @property
    def name(self) -> str:
        return self.cluster.metadata.name

    @property
    def namespace(self) -> str:
        return self.cluster.metadata.namespace

    def member(self, name: str) -> Member:
        """Return the member of this name, or an empty one if none of its objects exists."""
        return self.members.get(name) or Member(name=name)

    def secret(self, name: str) -> SecretRevision:
        """Return a Secret's name and revision, for orders. The revision is empty if the Secret is missing."""
        found = self.objects.get((kinds.SECRET, name))
        return SecretRevision(name=name, revision=found["metadata"]["resourceVersion"] if found else "")

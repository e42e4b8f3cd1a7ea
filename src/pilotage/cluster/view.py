"""One cluster and all that belongs to it, as frozen data for the decisions."""

from collections.abc import Mapping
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
    engine: str
    namespace: str
    name: str


class Identity(Struct, frozen=True):
    id: str
    version: str = ""  # The highest that has run on the volumes.
    restore: Restore | None = None
    trust: str = ""  # The trustSecret that they came from, where that is on record.
    shared: bool = False  # Its CA and passwords came from a trustSecret.
    tls_by_default: bool = False  # It was created since clients need TLS unless the spec says otherwise.


class Member(Struct, frozen=True, kw_only=True):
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
        """Its orders, in its engine's terms."""
        return convert(self.pilot.spec.orders if self.pilot else {}, model)

    def reported(self, model: type[T]) -> T:
        return convert(self.report.report if self.report else {}, model)

    @property
    def answered(self) -> bool:
        """The report answers the present orders."""
        return bool(
            self.pilot and self.report and self.report.observed_generation == self.pilot.metadata.generation
        )

    @property
    def leaving(self) -> bool:
        return bool(self.pod and self.pod.metadata.deletion_timestamp)

    @property
    def ready(self) -> bool:
        return bool(self.pod and self.pod.ready and not self.leaving)

    @property
    def healthy(self) -> bool:
        return bool(self.ready and self.answered and self.report and self.report.healthy)

    @property
    def broken(self) -> bool:
        """It does not run, so no health gate need protect it."""
        return self.stuck or bool(self.pod and self.pod.status.phase == "Pending")

    @property
    def stuck(self) -> bool:
        """It does not run, and not because it is only starting."""
        return bool((self.pod and self.pod.trouble) or (self.report and self.report.failing))

    @property
    def has_volume(self) -> bool:
        """A claim that was never bound holds nothing."""
        claim = self.claim
        return bool(
            claim and (claim.status.phase != "Pending" or claim.spec.volume_name or claim.spec.data_source)
        )

    @property
    def doomed(self) -> bool:
        """Its claim is deleted, so its volume goes as soon as its pod does."""
        return bool(self.claim and self.claim.metadata.deletion_timestamp)

    @property
    def cordoned(self) -> bool:
        return bool(self.node and self.node.spec.unschedulable)

    @property
    def revision(self) -> str:
        return self.pod.metadata.annotations.get(meta.REVISION, "") if self.pod else ""


class View(Struct, Generic[C], frozen=True, kw_only=True):
    """Only objects that carry the cluster's ID are in it."""

    cluster: C
    identity: Identity
    members: Mapping[str, Member] = {}
    objects: Mapping[tuple[Kind, str], Json] = {}
    operations: tuple[DatabaseOperation, ...] = ()  # The unfinished ones, oldest first.
    backups: tuple[DatabaseBackup, ...] = ()  # Oldest first. Those of an earlier cluster of this name too.
    schedules: tuple[BackupSchedule, ...] = ()
    stores: Mapping[str, BackupStore] = {}  # All in the namespace.
    origin: DatabaseBackup | None = None  # The one that `fromBackup` names.
    pinned: tuple[str, ...] = ()  # Patch releases that the installation names in place of the engine's own.

    @property
    def restore(self) -> Restore | None:
        """Only until it is done."""
        found = self.identity.restore
        return found if found and not found.done else None

    @property
    def name(self) -> str:
        return self.cluster.metadata.name

    @property
    def namespace(self) -> str:
        return self.cluster.metadata.namespace

    def member(self, name: str) -> Member:
        return self.members.get(name) or Member(name=name)

    def secret(self, name: str) -> SecretRevision:
        """A Secret that is missing has no revision."""
        found = self.objects.get((kinds.SECRET, name))
        return SecretRevision(name=name, revision=found["metadata"]["resourceVersion"] if found else "")

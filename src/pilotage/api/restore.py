"""A backup's manifest and address in its store, and a cluster's record of the backup that it was restored from."""

import msgspec

from pilotage.api import meta
from pilotage.api.backup import StoreSpec
from pilotage.api.cluster import RestoreCheck, TimedFromBackup
from pilotage.api.schema import Json, Model

FORMAT = 1
LATEST = "latest"  # In place of a time: as far as the store reaches.


class RepositoryPath(Model, frozen=True):
    """The address of one cluster's backups within a store. The ID tells apart clusters of the same name."""

    namespace: str
    kind: str
    name: str
    id: str = ""

    @property
    def path(self) -> str:
        return f"{self.namespace}/{self.kind}/{self.name}/{self.id}".rstrip("/")


class Place(Model, frozen=True):
    """The full address of one cluster's backups: the store, and the path within it."""

    store: StoreSpec
    lineage: RepositoryPath


class BackupPart(Model, frozen=True, kw_only=True):
    """A summary of one member's part of a backup."""

    member: str
    sha256: str  # The digest of the member's list of files.
    size: int = 0
    uploaded: int = 0
    details: Json = {}  # Defined by the engine.


class Manifest(Model, frozen=True, kw_only=True):
    """The description of one finished backup."""

    id: str
    name: str
    lineage: RepositoryPath
    version: str  # The newest among the servers.
    started: str  # All that was acknowledged before this is in it.
    finished: str
    shares: tuple[BackupPart, ...]
    recipient: str = ""  # The age key that it is encrypted to, if any.
    spec: Json = {}  # The cluster's spec, for `pilotage restore`. Only the copy in the store has it.

    @property
    def aliases(self) -> tuple[str, ...]:
        """The names by which a user may refer to this backup, or to its cluster."""
        cluster = self.lineage
        return self.id, self.name, cluster.id, cluster.name, f"{cluster.namespace}/{cluster.name}"

    @property
    def size(self) -> int:
        return sum(share.size for share in self.shares)


class Damage(Model, frozen=True):
    """An object in a store that is missing or damaged, and the IDs of the backups that need it."""

    key: str
    problem: str  # Such as "it is missing".
    backups: tuple[str, ...] = ()
    sound: bool = False  # It may well be: it needs another key, or a later release.


class Restore(Model, frozen=True, kw_only=True, omit_defaults=False):
    """The progress of a cluster's restore, kept in an annotation of its identity Secret.

    Each stage sets one more field: `place`, then `chosen`, then `done`. One that is done with nothing chosen
    found no backup under `orCreate`.
    """

    format: int = FORMAT
    owner: str  # The UID of the resource that asked.
    wanted: TimedFromBackup
    test: bool = False  # Into a throwaway cluster, which must not act on the world as its source does.
    place: Place | None = None
    backup: str = ""  # An ID or a name. Without it, the latest.
    chosen: Manifest | None = None
    done: bool = False

    @property
    def time(self) -> str:
        return self.wanted.time

    @property
    def goal(self) -> str:
        """How far to go on from the backup, if the engine can: to a time, to LATEST, or not at all."""
        return LATEST if self.wanted.or_create else self.time

    @property
    def check(self) -> RestoreCheck | None:
        return self.wanted.check

    @property
    def annotations(self) -> dict[str, str]:
        return {meta.RESTORE: msgspec.json.encode(self).decode()}

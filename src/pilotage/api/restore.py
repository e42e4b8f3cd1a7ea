"""What a backup is, in the store, and what a cluster remembers of the one that it came from."""

import msgspec

from pilotage.api import meta
from pilotage.api.backup import StoreSpec
from pilotage.api.cluster import TimedFromBackup
from pilotage.api.schema import Json, Model

FORMAT = 1


class RepositoryPath(Model, frozen=True):
    """One cluster, by its identity. Its files lie together."""

    namespace: str
    kind: str
    name: str
    id: str = ""

    @property
    def path(self) -> str:
        return f"{self.namespace}/{self.kind}/{self.name}/{self.id}".rstrip("/")


class Place(Model, frozen=True):
    store: StoreSpec
    lineage: RepositoryPath


class Share(Model, frozen=True, kw_only=True):
    """One member's part of a backup, in short."""

    member: str
    sha256: str  # Of its list of files.
    size: int = 0
    uploaded: int = 0
    details: Json = {}  # The engine's.


class Manifest(Model, frozen=True, kw_only=True):
    id: str
    name: str
    lineage: RepositoryPath
    version: str  # The newest among the servers.
    started: str  # All that was acknowledged before this is in it.
    finished: str
    shares: tuple[Share, ...]
    spec: Json = {}  # The cluster's, for `pilotage restore`. Only the store has it.

    @property
    def aliases(self) -> tuple[str, ...]:
        """What a person may call it, or its cluster."""
        lineage = self.lineage
        return self.id, self.name, lineage.id, lineage.name, f"{lineage.namespace}/{lineage.name}"

    @property
    def size(self) -> int:
        return sum(share.size for share in self.shares)


class Restore(Model, frozen=True, kw_only=True, omit_defaults=False):
    """Kept with the cluster's identity. Each stage adds a field: `place`, then `chosen`, then `done`."""

    format: int = FORMAT
    owner: str  # The UID of the resource that asked.
    wanted: TimedFromBackup
    place: Place | None = None
    backup: str = ""  # An ID or a name. Without it, the latest.
    chosen: Manifest | None = None
    done: bool = False

    @property
    def time(self) -> str:
        return self.wanted.time

    @property
    def annotations(self) -> dict[str, str]:
        return {meta.RESTORE: msgspec.json.encode(self).decode()}

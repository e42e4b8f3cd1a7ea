"""BackupDriver, which an engine's pilot implements, and the objects that it is given to work with."""

import contextlib
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from pilotage.api.restore import BackupPart, Manifest
from pilotage.api.schema import Json
from pilotage.backup.orders import Take
from pilotage.backup.repository import pieces
from pilotage.backup.repository.pieces import File, Piece, Progress
from pilotage.backup.repository.repository import Part, Repository, repositories
from pilotage.errors import Refusal


class Interrupted(Refusal):
    """The member cannot go on just now, as when its server stops. The operator starts the backup again."""


class PartInfo(NamedTuple):
    """What an engine says about its part of a backup, beside the files that it uploaded."""

    version: str  # Of the server. A backup is not restored into an older one.
    summary: Json = {}  # It goes into the manifest and onto Kubernetes objects: keep it small.
    details: Json = {}  # It stays in the store, as `Part.details`, for a restore to read.


class BackupUpload:
    """One member's part of a backup that is being taken.

    Upload files with `put` or `stream`. If the server writes to the store itself, add to `progress` instead.
    """

    def __init__(self, repository: Repository, order: Take, member: str, progress: Progress) -> None:
        self.repository = repository
        self.order = order
        self.member = member
        self.progress = progress
        self.files: list[File] = []
        self.shared = False

    async def put(self, sources: Mapping[str, Path], shared: bool = False) -> None:
        """Upload the files, each under its key in `sources`. Call it at most once.

        `shared` is for files that never change: what an earlier backup sent is not sent again.
        """
        self.shared = shared
        folder = self.repository.pieces(self.order.id, shared)
        present = await self.repository.usable_pieces(folder) if shared else set()
        earlier = await self._earlier_files() if present else ()
        self.files = await pieces.upload(
            self.repository.bucket, folder, sources, self.progress, present, earlier
        )

    async def stream(self, source: Iterator[Piece]) -> dict[str, tuple[str, ...]]:
        """Upload shared pieces that come from no file, as `pieces.send` does. The caller then sets `files`."""
        self.shared = True
        folder = self.repository.pieces(self.order.id, self.shared)
        present = await self.repository.usable_pieces(folder)
        return await pieces.send(self.repository.bucket, folder, source, self.progress, present)

    async def _earlier_files(self) -> Sequence[File]:
        """Return this member's files in the newest backup that it had a part in."""
        async for manifest in self.repository.manifests():
            if not isinstance(manifest, Manifest):
                continue
            for share in manifest.shares:
                if share.member == self.member:
                    try:
                        return (await self.repository.part(manifest.id, share)).files
                    except Refusal:  # A damaged backup must not stop the next.
                        return ()
        return ()


class RestoreSource:
    """The backup that is being restored."""

    def __init__(self, repository: Repository, manifest: Manifest, progress: Progress) -> None:
        self.repository, self.manifest, self.progress = repository, manifest, progress

    async def part(self, share: BackupPart) -> Part:
        """Read the part that one of the manifest's shares stands for."""
        return await self.repository.part(self.manifest.id, share)

    async def fetch(self, part: Part, root: Path) -> None:
        """Download, verify and sync the part's files, into a directory that holds none of them."""
        folder = self.repository.pieces(self.manifest.id, part.shared)
        try:
            await pieces.download(self.repository.bucket, folder, part.files, root, self.progress)
        except pieces.BadPiece as bad:
            with contextlib.suppress(Refusal):  # The store may be readOnly.
                await self.repository.mark_damaged(bad.key)
            raise

    async def others(self) -> AsyncIterator["RestoreSource"]:
        """Yield the readable backups that other clusters of the same kind have in the same store.

        Clusters that share a Cassandra ring each back up a part of it.
        """
        ours = self.repository
        for repository in await repositories(ours.bucket, "", ours.lineage.kind):
            if repository.lineage != ours.lineage:
                async for manifest in repository.manifests():
                    if isinstance(manifest, Manifest):
                        yield RestoreSource(repository, manifest, self.progress)


class BackupDriver:
    """The engine's half of backups in a pilot. BackupRunner calls it, and does the rest.

    Any method may be cancelled. A Refusal fails the job, and is shown to the user as it is. A restore is not
    a method here: the engine begins it at the right moment, inside `BackupRunner.restoring`.
    """

    async def take(self, job: BackupUpload) -> PartInfo:
        """Copy this member's data to the store, and return what a restore needs to know.

        Every engine must implement it. It is called on each member that `BackupPolicy.backup_members` names. The copy
        must hold all that was acknowledged before the call. Upload it with `job.put`, or have the server
        write it under `job.repository.root`. The runner writes the manifest afterwards. Raise Interrupted if
        another attempt may succeed.
        """
        raise NotImplementedError

    async def tidy(self, repository: Repository, kept: Sequence[Manifest]) -> None:
        """Delete the engine's own files that none of the `kept` backups needs.

        Only an engine that stores something outside `backups/` and `pieces/`, such as binlogs or snapshots,
        must implement it. It is called on one member after old backups have been deleted, and only if `kept`
        is known to be every backup that remains.
        """

    async def choose(self, repository: Repository, candidates: Sequence[Manifest], time: str) -> Manifest:
        """Return the backup to restore from `candidates`, which are newest first and never empty.

        The default is the newest. An engine that restores to a point in time must return a backup from which
        it can reach `time`, or raise a Refusal. `time` is `Restore.goal`, which any other engine ignores.
        """
        return candidates[0]

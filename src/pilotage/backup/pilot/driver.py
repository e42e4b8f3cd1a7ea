"""What an engine's pilot gives the backup_runner, and what it is given to work with."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from pilotage.api.restore import Manifest, Share
from pilotage.api.schema import Json
from pilotage.backup.orders import Take
from pilotage.backup.repository import pieces
from pilotage.backup.repository.pieces import File, Progress
from pilotage.backup.repository.repository import Part, Repository
from pilotage.errors import Refusal


class Interrupted(Refusal):
    """The member cannot go on just now, as when its server stops. The backup is begun again."""


class Copy(NamedTuple):
    """What a member took, beside the files that it put."""

    version: str
    summary: Json = {}  # It goes into the manifest and onto Kubernetes objects: keep it small.
    details: Json = {}


class Job:
    """One member's part of one backup. Where the server writes the files itself, add to `progress`."""

    def __init__(self, repository: Repository, order: Take, member: str, progress: Progress) -> None:
        self.repository, self.order, self.member, self.progress = repository, order, member, progress
        self.files: list[File] = []
        self.shared = False

    async def put(self, sources: Mapping[str, Path], shared: bool = False) -> None:
        """Once. `shared` is for files that never change: what an earlier backup sent is not sent again."""
        folder, self.shared = self.repository.pieces(self.order.id, shared), shared
        present = await pieces.whole(self.repository.bucket, folder) if shared else set()
        earlier = await self._earlier() if present else ()
        self.files = await pieces.upload(
            self.repository.bucket, folder, sources, self.progress, present, earlier
        )

    async def _earlier(self) -> Sequence[File]:
        async for manifest in self.repository.manifests():
            for share in manifest.shares if isinstance(manifest, Manifest) else ():
                if share.member == self.member and isinstance(manifest, Manifest):
                    try:
                        return (await self.repository.part(manifest.id, share)).files
                    except Refusal:  # A damaged backup must not stop the next.
                        return ()
        return ()


class Source:
    """The backup that is being restored."""

    def __init__(self, repository: Repository, manifest: Manifest, progress: Progress) -> None:
        self.repository, self.manifest, self.progress = repository, manifest, progress

    async def part(self, share: Share) -> Part:
        return await self.repository.part(self.manifest.id, share)

    async def fetch(self, part: Part, root: Path) -> None:
        """The part's files, checked and durable, into a directory that holds none of them."""
        folder = self.repository.pieces(self.manifest.id, part.shared)
        await pieces.download(self.repository.bucket, folder, part.files, root, self.progress)


class BackupDriver:
    """Any method may be cancelled. A Refusal is shown to the user as it is."""

    async def take(self, job: Job) -> Copy:
        """It must hold all that was acknowledged before it was called."""
        raise NotImplementedError

    async def tidy(self, repository: Repository, kept: Sequence[Manifest]) -> None:
        """Delete whatever the engine keeps outside `backups/` and `pieces/`, and no kept backup needs."""

    async def choose(self, repository: Repository, candidates: Sequence[Manifest], time: str) -> Manifest:
        """Of candidates that come newest first. Only an engine that takes a `time` gets one."""
        return candidates[0]

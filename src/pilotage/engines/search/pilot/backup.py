"""Takes and deletes backups, which are the server's own snapshots.

Invariant: a snapshot counts only if it has every shard, and its files are deleted only by the server.
"""

import asyncio
from collections.abc import Callable, Sequence

from pilotage.api import units
from pilotage.api.restore import Manifest
from pilotage.api.schema import Json
from pilotage.backup.pilot.driver import BackupDriver, BackupUpload, Interrupted, PartInfo
from pilotage.backup.repository.pieces import Progress
from pilotage.backup.repository.repository import Repository
from pilotage.engines.search.pilot import snapshot_repository
from pilotage.engines.search.pilot.http import Api, root_cause
from pilotage.engines.search.pilot.registry import PATH, PAUSE, STORE_TIMEOUT, Registry, as_refusal


def name(backup: str) -> str:
    """Return the snapshot's name for a backup's ID. The servers allow only lower case."""
    return backup.lower()


class Snapshots(BackupDriver):
    """The BackupDriver of a search cluster. Only the elected master's pilot is given its jobs."""

    def __init__(self, api: Api, registry: Registry, elected: Callable[[], bool]) -> None:
        self._api = api
        self._registry = registry
        self._elected = elected

    async def take(self, job: BackupUpload) -> PartInfo:
        path = f"{PATH}/{name(job.order.id)}"
        with as_refusal("The snapshot failed"):
            async with self._registry.writing(job.repository):
                await self._api.call("PUT", path, {"expand_wildcards": "all"}, timeout=STORE_TIMEOUT)
                while (found := await self._describe(path))["state"] == "IN_PROGRESS":
                    await self._update_progress(path, job.progress)
                    await asyncio.sleep(PAUSE)
                if found["state"] != "SUCCESS":
                    raise Interrupted(f"The snapshot is {found['state']}: {_failure(found)}.")
                await self._update_progress(path, job.progress)
            nodes = (await self._api.call("GET", "/_nodes/_all/none?filter_path=nodes.*.version"))["nodes"]
        version = max((node["version"].partition("-")[0] for node in nodes.values()), key=units.version)
        return PartInfo(version, {"snapshot": found["snapshot"], "indices": len(found["indices"])})

    async def tidy(self, repository: Repository, kept: Sequence[Manifest]) -> None:
        with as_refusal("Old snapshots cannot be deleted"):
            self._require_election()
            await self._registry.unregister()
            if not await repository.bucket.children(f"{repository.root}/{snapshot_repository.FOLDER}"):
                return
            async with self._registry.writing(repository):
                listed = await self._api.call("GET", f"{PATH}/_all?verbose=false", timeout=STORE_TIMEOUT)
                needed = {name(manifest.id) for manifest in kept}
                for snapshot in sorted({entry["snapshot"] for entry in listed["snapshots"]} - needed):
                    self._require_election()
                    await self._registry.delete(snapshot)

    def _require_election(self) -> None:
        """Raise Interrupted unless this member is still the elected master.

        Under another master, a backup may have begun that this pilot has not heard of.
        """
        if not self._elected():
            raise Interrupted("Another master has been elected.")

    async def _describe(self, path: str) -> Json:
        found: Json = (await self._api.call("GET", path, timeout=STORE_TIMEOUT))["snapshots"][0]
        return found

    async def _update_progress(self, path: str, progress: Progress) -> None:
        answer = await self._api.call(
            "GET", f"{path}/_status?filter_path=snapshots.stats", timeout=STORE_TIMEOUT
        )
        stats = answer["snapshots"][0]["stats"]
        total = stats["total"]["size_in_bytes"]
        new = stats["incremental"]["size_in_bytes"]
        sent = stats.get("processed", stats["incremental"])["size_in_bytes"]  # Left out once they are equal.
        done = total - new + sent
        progress.add(total - progress.total, done - progress.done, sent - progress.uploaded)


def _failure(snapshot: Json) -> str:
    if failures := snapshot.get("failures"):
        failure = failures[0]
        cause = root_cause(failure["reason"])
        return f"shard {failure['shard_id']} of the index {failure['index']} failed with {cause}"
    return root_cause(snapshot.get("reason", "the server gives no reason"))

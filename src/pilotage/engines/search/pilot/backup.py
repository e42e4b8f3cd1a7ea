"""Backups, which are the server's own snapshots.

Invariant: a snapshot counts only if it has every shard, and its files are deleted only by the server.
"""

import asyncio
from collections.abc import Callable, Sequence

from pilotage.api import units
from pilotage.api.restore import Manifest
from pilotage.api.schema import Json
from pilotage.backup.pilot.driver import BackupDriver, Copy, Interrupted, Job
from pilotage.backup.repository.pieces import Progress
from pilotage.backup.repository.repository import Repository
from pilotage.engines.search.pilot import snapshot_repository
from pilotage.engines.search.pilot.http import Api, innermost
from pilotage.engines.search.pilot.registry import PATH, PAUSE, SLOW, Registry, explained


def name(backup: str) -> str:
    return backup.lower()


class Snapshots(BackupDriver):
    def __init__(self, api: Api, registry: Registry, elected: Callable[[], bool]) -> None:
        self._api, self._registry, self._elected = api, registry, elected

    async def take(self, job: Job) -> Copy:
        path = f"{PATH}/{name(job.order.id)}"
        with explained("The snapshot failed"):
            async with self._registry.writing(job.repository):
                await self._api.call("PUT", path, {"expand_wildcards": "all"}, patience=SLOW)
                while (found := await self._describe(path))["state"] == "IN_PROGRESS":
                    await self._measure(path, job.progress)
                    await asyncio.sleep(PAUSE)
                if found["state"] != "SUCCESS":
                    raise Interrupted(f"The snapshot is {found['state']}: {_failure(found)}.")
                await self._measure(path, job.progress)
            nodes = (await self._api.call("GET", "/_nodes/_all/none?filter_path=nodes.*.version"))["nodes"]
        version = max((node["version"].partition("-")[0] for node in nodes.values()), key=units.version)
        return Copy(version, {"snapshot": found["snapshot"], "indices": len(found["indices"])})

    async def tidy(self, repository: Repository, kept: Sequence[Manifest]) -> None:
        with explained("Old snapshots cannot be deleted"):
            self._require_election()
            await self._registry.unregister()
            if not await repository.bucket.children(f"{repository.root}/{snapshot_repository.FOLDER}"):
                return
            async with self._registry.writing(repository):
                listed = await self._api.call("GET", f"{PATH}/_all?verbose=false", patience=SLOW)
                needed = {name(manifest.id) for manifest in kept}
                for snapshot in sorted({entry["snapshot"] for entry in listed["snapshots"]} - needed):
                    self._require_election()
                    await self._registry.delete(snapshot)

    def _require_election(self) -> None:
        """Under another master, a backup may have begun that this pilot has not heard of."""
        if not self._elected():
            raise Interrupted("Another master has been elected.")

    async def _describe(self, path: str) -> Json:
        found: Json = (await self._api.call("GET", path, patience=SLOW))["snapshots"][0]
        return found

    async def _measure(self, path: str, progress: Progress) -> None:
        answer = await self._api.call("GET", f"{path}/_status?filter_path=snapshots.stats", patience=SLOW)
        stats = answer["snapshots"][0]["stats"]
        total, new = stats["total"]["size_in_bytes"], stats["incremental"]["size_in_bytes"]
        sent = stats.get("processed", stats["incremental"])["size_in_bytes"]  # Left out once they are equal.
        progress.add(total - progress.total, total - new + sent - progress.done, sent - progress.uploaded)


def _failure(snapshot: Json) -> str:
    for failure in snapshot.get("failures", ()):
        return f"shard {failure['shard_id']} of the index {failure['index']} failed with {innermost(failure['reason'])}"
    return innermost(snapshot.get("reason", "the server gives no reason"))

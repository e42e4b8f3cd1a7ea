"""Takes and deletes backups, which are the server's own snapshots.

Invariant: a snapshot counts only if it has every shard. In a folder that a backup needs, only the server
deletes files.
"""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence

from pilotage.api import units
from pilotage.api.restore import Manifest
from pilotage.api.schema import Json
from pilotage.backup.pilot.driver import BackupDriver, BackupUpload, Interrupted, PartInfo
from pilotage.backup.repository.pieces import Progress
from pilotage.backup.repository.repository import Repository
from pilotage.engines.search import snapshot_names
from pilotage.engines.search.pilot.http import Api, Error, root_cause
from pilotage.engines.search.pilot.registry import PATH, PAUSE, STORE_TIMEOUT, Registry, as_refusal

log = logging.getLogger(__name__)

_RUNNING = "/_cluster/state/customs?filter_path=snapshots.snapshots.snapshot,snapshots.snapshots.shards.state"


async def choose_folder(repository: Repository) -> str:
    """Return the folder for the next snapshot: that of the last backup, unless it is known to be damaged."""
    folder = snapshot_names.FIRST_FOLDER
    async for manifest in repository.manifests():
        if isinstance(manifest, Manifest):
            folder = snapshot_names.folder(manifest)
            break
    else:
        if await repository.bucket.files(f"{repository.root}/{folder}"):  # It may be half deleted.
            return snapshot_names.new_folder()
    return snapshot_names.new_folder() if _within(repository, folder, await repository.damaged()) else folder


def _within(repository: Repository, folder: str, keys: Collection[str]) -> list[str]:
    return [key for key in keys if key.startswith(f"{repository.root}/{folder}/")]


class Snapshots(BackupDriver):
    """The BackupDriver of a search cluster. Only the elected master's pilot is given its jobs."""

    def __init__(self, api: Api, registry: Registry, elected: Callable[[], bool]) -> None:
        self._api = api
        self._registry = registry
        self._elected = elected

    async def take(self, job: BackupUpload) -> PartInfo:
        name = snapshot_names.snapshot(job.order.id)
        path = f"{PATH}/{name}"
        folder = await choose_folder(job.repository)
        with as_refusal("The snapshot failed"):
            async with self._registry.writing(job.repository, folder):
                await self._api.call("PUT", path, {"expand_wildcards": "all"}, timeout=STORE_TIMEOUT)
                await self._follow(name, job.progress)
                found = (await self._api.call("GET", path, timeout=STORE_TIMEOUT))["snapshots"][0]
                if found["state"] != "SUCCESS":
                    raise Interrupted(f"The snapshot is {found['state']}: {_failure(found)}.")
                await self._count_bytes(path, job.progress)
            nodes = (await self._api.call("GET", "/_nodes/_all/none?filter_path=nodes.*.version"))["nodes"]
        version = max((node["version"].partition("-")[0] for node in nodes.values()), key=units.version)
        summary = {"snapshot": name, "indices": len(found["indices"]), snapshot_names.FOLDER_KEY: folder}
        return PartInfo(version, summary)

    async def tidy(self, repository: Repository, kept: Sequence[Manifest]) -> None:
        needed: dict[str, set[str]] = defaultdict(set)
        for manifest in kept:
            needed[snapshot_names.folder(manifest)].add(snapshot_names.snapshot(manifest.id))
        damaged = await repository.damaged()
        folders = {*filter(snapshot_names.is_folder, await repository.bucket.children(repository.root))}
        with as_refusal("Old snapshots cannot be deleted"):
            self._require_election()
            await self._registry.unregister()
            for folder in sorted(folders - needed.keys()):
                root = f"{repository.root}/{folder}"
                files = await repository.bucket.files(root)
                self._require_election()
                await repository.bucket.delete(f"{root}/{name}" for name in files)
            in_use = {key for folder in needed for key in _within(repository, folder, damaged)}
            await repository.unmark_damaged(key for key in damaged - in_use if _in_a_folder(repository, key))
            for folder in sorted(folders & needed.keys()):
                try:
                    await self._delete_snapshots(repository, folder, needed[folder])
                except Error as error:
                    if error.transient or not _within(repository, folder, damaged):
                        raise
                    log.warning("The damaged folder %s stays until its last backup goes: %s", folder, error)
                    await self._registry.unregister()

    async def _delete_snapshots(self, repository: Repository, folder: str, needed: set[str]) -> None:
        async with self._registry.writing(repository, folder):
            listed = await self._api.call("GET", f"{PATH}/_all?verbose=false", timeout=STORE_TIMEOUT)
            for snapshot in sorted({entry["snapshot"] for entry in listed["snapshots"]} - needed):
                self._require_election()
                await self._registry.delete(snapshot)

    def _require_election(self) -> None:
        """Raise Interrupted unless this member is still the elected master.

        Under another master, a backup may have begun that this pilot has not heard of.
        """
        if not self._elected():
            raise Interrupted("Another master has been elected.")

    async def _follow(self, name: str, progress: Progress) -> None:
        """Wait for the snapshot's end, and estimate its progress from the share of its shards that are done.

        It reads only the cluster state. `_status` has bytes, but asks every node, and reads the store for each shard.
        """
        rows = await self._api.call("GET", "/_cat/shards?format=json&bytes=b&h=prirep,store", timeout=60)
        progress.add(total=sum(int(row["store"] or 0) for row in rows if row["prirep"] == "p"))
        while True:
            running = (await self._api.call("GET", _RUNNING)).get("snapshots", {}).get("snapshots", ())
            if not (entry := next((entry for entry in running if entry["snapshot"] == name), None)):
                return
            states = [shard["state"] for shard in entry.get("shards", ())]
            progress.add(done=progress.total * states.count("SUCCESS") // (len(states) or 1) - progress.done)
            await asyncio.sleep(PAUSE)

    async def _count_bytes(self, path: str, progress: Progress) -> None:
        """Put the finished snapshot's size, and the bytes that it sent, in place of the estimate."""
        answer = await self._api.call(
            "GET", f"{path}/_status?filter_path=snapshots.stats", timeout=STORE_TIMEOUT
        )
        stats = answer["snapshots"][0]["stats"]
        total, sent = stats["total"]["size_in_bytes"], stats["incremental"]["size_in_bytes"]
        progress.add(total - progress.total, total - progress.done, sent)


def _in_a_folder(repository: Repository, key: str) -> bool:
    return snapshot_names.is_folder(key.removeprefix(f"{repository.root}/").partition("/")[0])


def _failure(snapshot: Json) -> str:
    if failures := snapshot.get("failures"):
        failure = failures[0]
        cause = root_cause(failure["reason"])
        return f"shard {failure['shard_id']} of the index {failure['index']} failed with {cause}"
    return root_cause(snapshot.get("reason", "the server gives no reason"))

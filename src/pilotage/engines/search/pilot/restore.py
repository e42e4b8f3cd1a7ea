"""Restores a snapshot into a new cluster. The elected master's pilot does it, and any later one carries on.

Invariant: the mark says `done` before any client is served, and no index is deleted once it does.
"""

import asyncio
import contextlib
import time
from collections.abc import Callable
from urllib.parse import quote

import msgspec

from pilotage import backoff
from pilotage.api.restore import Restore
from pilotage.api.schema import Json, Model
from pilotage.backup.pilot.driver import Interrupted, RestoreSource
from pilotage.backup.pilot.runner import BackupRunner
from pilotage.engines.search.pilot import backup as snapshots
from pilotage.engines.search.pilot import shards
from pilotage.engines.search.pilot.coordinator import EXPLAIN
from pilotage.engines.search.pilot.http import Api, root_cause
from pilotage.engines.search.pilot.registry import PATH, PAUSE, STORE_TIMEOUT, Registry, as_refusal
from pilotage.engines.search.pilot.steering import read_mark
from pilotage.errors import Refusal

MARK = "cluster.metadata.pilotage_restore"
FORMAT = 1
SECURITY_INDEX = ".opendistro_security"
FIRST_PAUSE, LONGEST_PAUSE = 10.0, 600.0  # Each try may read the whole backup.
# These name nodes of the cluster that is gone.
_NODE_FILTERS = [
    f"index.routing.allocation.*.{attribute}"
    for attribute in ("_name", "_id", "_ip", "_host*", "_publish_ip")
]


class Mark(Model, frozen=True, kw_only=True):
    """Pilotage's note, in a cluster setting, that a restore has begun or is done."""

    format: int
    backup: str
    done: bool = False


class Contents:
    """What is restored of a snapshot: all but the accounts, and Elasticsearch's own indices."""

    def __init__(self, snapshot: Json) -> None:
        features = (name for feature in snapshot.get("feature_states", ()) for name in feature["indices"])
        self.indices = {*snapshot["indices"]} - {SECURITY_INDEX, *features}
        self.streams = {*snapshot.get("data_streams", ())}
        self.request = {
            "indices": ["*", f"-{SECURITY_INDEX}"] if SECURITY_INDEX in snapshot["indices"] else ["*"],
            "include_global_state": False,
            "ignore_index_settings": _NODE_FILTERS,
        }

    def missing_indices(self, health: Json) -> list[str]:
        """Return the indices that are absent, or have a primary that has not started."""
        found = health["indices"].items()
        whole = {name for name, index in found if index["active_primary_shards"] == index["number_of_shards"]}
        return sorted(self.indices - whole)


class Restorer:
    """Tries a restore until it succeeds, with a growing pause between tries."""

    def __init__(
        self, api: Api, registry: Registry, backup_runner: BackupRunner, elected: Callable[[], bool]
    ) -> None:
        self._api = api
        self._registry = registry
        self._backup_runner = backup_runner
        self._elected = elected
        self._tries = 0
        self._not_before = 0.0
        self.restored = ""  # The ID of the backup.

    async def attempt(self, restore: Restore) -> None:
        """Begin or resume the restore, unless it is done or the last try failed too recently."""
        if self.restored or time.monotonic() < self._not_before:
            return
        with contextlib.suppress(Refusal):  # The BackupRunner reports it.
            async with self._backup_runner.restoring(restore) as source:
                with as_refusal("The snapshot cannot be restored"):
                    await self._restore(source)
                self.restored = source.manifest.id
        self._tries += 1
        self._not_before = time.monotonic() + backoff.pause(self._tries, FIRST_PAUSE, LONGEST_PAUSE)

    async def _restore(self, source: RestoreSource) -> None:
        path = f"{PATH}/{snapshots.name(source.manifest.id)}"
        source.progress.add(total=source.manifest.size)
        if (mark := await self._read_mark()) and mark.done:
            await self._registry.unregister()
            return
        resumed = bool(mark) and await self._wait_for_restore(source)
        if not resumed:
            await self._registry.register(source.repository, read_only=True)
        contents = Contents((await self._api.call("GET", path, timeout=STORE_TIMEOUT))["snapshots"][0])
        if contents.indices and (not mark or contents.missing_indices(await self._health())):
            await self._write_mark(None)
            await self._delete_existing(contents)
            await self._api.call("POST", f"{path}/_restore", contents.request, timeout=STORE_TIMEOUT)
            await self._write_mark(Mark(format=FORMAT, backup=source.manifest.id))
            await self._wait_for_restore(source)
        if missing := contents.missing_indices(await self._health()):
            raise Refusal(f"The index {missing[0]} cannot be restored: {await self._cause(missing[0])}.")
        await self._write_mark(Mark(format=FORMAT, backup=source.manifest.id, done=True))
        await self._registry.unregister()

    async def _wait_for_restore(self, source: RestoreSource) -> bool:
        """Report progress until no restore runs, and return whether one did."""
        ran = False
        running = "/_cluster/state/customs?filter_path=restore.snapshots.state"
        while await self._api.call("GET", running):
            rows = await self._api.call("GET", "/_cat/recovery?format=json&bytes=b&h=type,bytes_recovered")
            done = sum(int(row["bytes_recovered"]) for row in rows if row["type"] == "snapshot")
            source.progress.add(done=done - source.progress.done)
            ran = True
            await asyncio.sleep(PAUSE)
        return ran

    async def _delete_existing(self, contents: Contents) -> None:
        """Delete what is in the restore's way: left by a failed try, or made by a plugin under the same name."""
        present = (await self._health())["indices"].keys()
        for stream in contents.streams:
            if any(index.startswith(f".ds-{stream}-") for index in present):
                await self._change("DELETE", f"/_data_stream/{quote(stream)}", tolerate=404)
        for index in contents.indices & present:
            await self._change("DELETE", f"/{quote(index)}", tolerate=404)

    async def _cause(self, index: str) -> str:
        state = await self._api.call("GET", "/_cluster/state/nodes,routing_nodes")
        for copy in msgspec.convert(state, shards.Placement).routing_nodes.unassigned:
            if copy.index == index and copy.primary:
                answer = await self._api.call("POST", EXPLAIN, copy.explain_request)
                details = answer["unassigned_info"].get("details", "")
                return (
                    root_cause(details) if "Exception" in details else shards.allocation_obstacle(answer, ())
                )
        return "it is not there after the restore"

    async def _health(self) -> Json:
        found: Json = await self._api.call("GET", "/_cluster/health?level=indices&expand_wildcards=all")
        return found

    async def _read_mark(self) -> Mark | None:
        settings = await self._api.call("GET", "/_cluster/settings?flat_settings")
        return read_mark(settings["persistent"], MARK, Mark, FORMAT)

    async def _write_mark(self, mark: Mark | None) -> None:
        text = msgspec.json.encode(mark).decode() if mark else None
        await self._change("PUT", "/_cluster/settings", {"persistent": {MARK: text}})

    async def _change(self, method: str, path: str, body: object = None, tolerate: int = 0) -> None:
        """Send a request that changes the cluster, unless this member is no longer master or the restore is
        done.
        """
        if not self._elected() or ((mark := await self._read_mark()) and mark.done):
            raise Interrupted("Another master has taken the restore over.")
        await self._api.call(method, path, body, timeout=60, tolerate=tolerate)

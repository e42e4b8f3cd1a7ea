"""Restores a snapshot into a new cluster. The elected master's pilot does it, and any later one carries on.

The mark, a cluster setting, has the stage that has been reached:

| Stage | What follows |
|---|---|
| BEGUN | Register the repository, delete what is in the way, and ask for the indices and feature states |
| INDICES | Wait for them, and go back to BEGUN if one is missing. Merge the accounts. Restore the global state. |
| STATE | Run the checks, and set `done` |

The global state comes last, so that no lifecycle policy or allocation rule acts on half a restore. It replaces
every persistent setting, and so the mark: with none, or with that of the source's own restore, which names
another backup. The repository is registered only after the first mark. So if it is there and the mark is not,
the stage was INDICES.

Invariant: the mark says `done` before any client is served, and nothing is changed once it does.
"""

import asyncio
import contextlib
import re
import time
from collections.abc import Callable, Mapping
from urllib.parse import quote

import msgspec

from pilotage import backoff
from pilotage.api import search
from pilotage.api.restore import Restore
from pilotage.api.schema import Json, Model
from pilotage.backup.pilot.driver import Interrupted, RestoreSource
from pilotage.backup.pilot.runner import BackupRunner
from pilotage.engines.search import snapshot_names
from pilotage.engines.search.pilot import restore_check, restored_accounts, restored_settings, shards
from pilotage.engines.search.pilot.coordinator import EXPLAIN
from pilotage.engines.search.pilot.http import Api, root_cause
from pilotage.engines.search.pilot.registry import PATH, PAUSE, STORE_TIMEOUT, Registry, as_refusal
from pilotage.engines.search.pilot.restored_accounts import SECURITY_COPY, SECURITY_INDEX
from pilotage.engines.search.pilot.steering import read_mark
from pilotage.errors import Refusal

MARK = "cluster.metadata.pilotage_restore"
FORMAT = 1
BEGUN, INDICES, STATE = "", "indices", "state"
# What holds watches, monitors and their channels. A restore test leaves them out, so that it sends no alert.
ALERTING_FEATURES = {"watcher"}
ALERTING_INDICES = {
    ".opendistro-alerting-config",
    ".opendistro-ism-config",
    ".opensearch-notifications-config",
}
FIRST_PAUSE, LONGEST_PAUSE = 10.0, 600.0  # Each try may read the whole backup.


class Mark(Model, frozen=True, kw_only=True):
    """Pilotage's note, in a cluster setting, of how far the restore of a backup has come."""

    format: int
    backup: str
    stage: str = BEGUN
    done: bool = False


class Contents:
    """What a snapshot holds, and the requests that restore it. For a `test`, that is without its alerting."""

    def __init__(self, snapshot: Json, test: bool = False) -> None:
        states = {state["feature_name"]: state["indices"] for state in snapshot.get("feature_states", ())}
        self.features = states.keys() - (ALERTING_FEATURES if test else set())
        self._system = {name for indices in states.values() for name in indices}
        self._left_out = ALERTING_INDICES.intersection(snapshot["indices"] if test else ())
        self.indices = {*snapshot["indices"]} - {SECURITY_INDEX, *self._system, *self._left_out}
        self.copies = {SECURITY_COPY} if SECURITY_INDEX in snapshot["indices"] else set()
        self.streams = {*snapshot.get("data_streams", ())}

    def indices_request(self, one_node: bool) -> Json:
        request: Json = {
            "indices": ["*", *(f"-{name}" for name in sorted(self._left_out))],
            "include_global_state": False,
            "ignore_index_settings": restored_settings.ignored_index_settings(one_node),
        }
        if self.copies:
            request |= {
                "rename_pattern": f"^{re.escape(SECURITY_INDEX)}$",
                "rename_replacement": SECURITY_COPY,
            }
        return request | ({"feature_states": sorted(self.features)} if self.features else {})

    def state_request(self) -> Json:
        request = {"indices": ["-*"], "include_global_state": True}
        return request | ({"feature_states": ["none"]} if self.features else {})

    def missing_indices(self, health: Json) -> list[str]:
        """Return the indices that are absent, or have a primary that has not started.

        A system index may be absent: Elasticsearch hides some, and deletes others that it finds out of date.
        """
        found = health["indices"]
        whole = {
            name
            for name, index in found.items()
            if index["active_primary_shards"] == index["number_of_shards"]
        }
        return sorted((self.indices | self.copies | (self._system & found.keys())) - whole)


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
                    await _Attempt(self._api, self._registry, self._elected, source, restore).run()
                self.restored = source.manifest.id
        self._tries += 1
        self._not_before = time.monotonic() + backoff.pause(self._tries, FIRST_PAUSE, LONGEST_PAUSE)


class _Attempt:
    """One try of a restore, from the stage that the cluster has reached."""

    def __init__(
        self,
        api: Api,
        registry: Registry,
        elected: Callable[[], bool],
        source: RestoreSource,
        restore: Restore,
    ) -> None:
        self._api = api
        self._registry = registry
        self._elected = elected
        self._source = source
        self._check, self._test = restore.check, restore.test
        self._path = f"{PATH}/{snapshot_names.snapshot(source.manifest.id)}"
        self._one_node = False  # A check on one data node, which must take every shard.

    async def run(self) -> None:
        self._source.progress.add(total=self._source.manifest.size)
        mark = self._own_mark(await self._settings())
        if not (mark and mark.done):
            self._one_node = bool(self._check) and await self._data_nodes() == 1
            await self._resume(mark.stage if mark else await self._mark_again())
        await self._registry.unregister()

    async def _mark_again(self) -> str:
        """Write the mark, which the cluster has never had or has lost to the global state. Return the stage."""
        stage = INDICES if await self._registry.registered() else BEGUN
        await self._write_mark(stage, await self._corrections())
        return stage

    async def _resume(self, stage: str) -> None:
        if not await self._wait_for_restore():
            folder = snapshot_names.folder(self._source.manifest)
            await self._registry.register(self._source.repository, folder, read_only=True)
        found = await self._api.call("GET", self._path, timeout=STORE_TIMEOUT)
        contents = Contents(found["snapshots"][0], self._test)
        if stage == BEGUN or (stage == INDICES and contents.missing_indices(await self._health())):
            await self._restore_indices(contents)
        if stage != STATE:
            await self._restore_accounts(contents)
            await self._change("POST", f"{self._path}/_restore", contents.state_request())
            await self._write_mark(STATE, await self._corrections())
        for index in contents.copies:
            await self._change("DELETE", f"/{index}", tolerate=404)
        if self._check:
            await restore_check.run(self._api, contents.indices, self._check.query)
        await self._write_mark(STATE, done=True)

    async def _restore_indices(self, contents: Contents) -> None:
        scopes = await self._api.call("GET", "/_cluster/settings?flat_settings&include_defaults", timeout=60)
        known = {name for scope in scopes.values() for name in scope}
        await self._write_mark(BEGUN, restored_settings.while_restoring(known, self._one_node))
        await self._delete_existing(contents)
        await self._change("POST", f"{self._path}/_restore", contents.indices_request(self._one_node))
        await self._write_mark(INDICES)
        await self._wait_for_restore()
        if missing := contents.missing_indices(await self._health()):
            raise Refusal(f"The index {missing[0]} cannot be restored: {await self._cause(missing[0])}.")

    async def _restore_accounts(self, contents: Contents) -> None:
        await self._require_charge()
        if contents.copies:
            await restored_accounts.merge_opensearch(self._api)
        if "security" in contents.features:
            await restored_accounts.prune_elasticsearch(self._api)

    async def _wait_for_restore(self) -> bool:
        """Report progress until no restore runs, and return whether one did."""
        ran = False
        progress = self._source.progress
        running = "/_cluster/state/customs?filter_path=restore.snapshots.state"
        while await self._api.call("GET", running):
            rows = await self._api.call("GET", "/_cat/recovery?format=json&bytes=b&h=type,bytes_recovered")
            done = sum(int(row["bytes_recovered"]) for row in rows if row["type"] == "snapshot")
            progress.add(done=done - progress.done)
            ran = True
            await asyncio.sleep(PAUSE)
        return ran

    async def _delete_existing(self, contents: Contents) -> None:
        """Delete what is in the restore's way: left by a failed try, or made by a plugin under the same name.

        Elasticsearch replaces its system indices and system data streams by itself.
        """
        present = (await self._health())["indices"].keys()
        for stream in contents.streams:
            backing = f".ds-{stream}-"
            if all(any(name.startswith(backing) for name in names) for names in (present, contents.indices)):
                await self._change("DELETE", f"/_data_stream/{quote(stream)}", tolerate=404)
        for index in (contents.indices | contents.copies) & present:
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

    async def _data_nodes(self) -> int:
        nodes = (await self._api.call("GET", "/_nodes?filter_path=nodes.*.roles"))["nodes"]
        return sum(search.holds_data(tuple(node["roles"])) for node in nodes.values())

    async def _health(self) -> Json:
        found: Json = await self._api.call("GET", "/_cluster/health?level=indices&expand_wildcards=all")
        return found

    async def _settings(self) -> Json:
        found: Json = (await self._api.call("GET", "/_cluster/settings?flat_settings"))["persistent"]
        return found

    async def _corrections(self) -> dict[str, str | None]:
        return restored_settings.corrections(await self._settings(), self._one_node)

    def _own_mark(self, persistent: Json) -> Mark | None:
        mark = read_mark(persistent, MARK, Mark, FORMAT)
        return mark if mark and mark.backup == self._source.manifest.id else None

    async def _write_mark(
        self, stage: str, changes: Mapping[str, str | None] = {}, done: bool = False
    ) -> None:
        """Write the mark, in one request with these changes of settings."""
        mark = Mark(format=FORMAT, backup=self._source.manifest.id, stage=stage, done=done)
        # A newer server archives the source's settings that it does not know, and they make every update fail.
        archived = {name: None for name in await self._settings() if name.startswith("archived.")}
        body = {"persistent": {**archived, **changes, MARK: msgspec.json.encode(mark).decode()}}
        await self._change("PUT", "/_cluster/settings", body)

    async def _change(self, method: str, path: str, body: object = None, tolerate: int = 0) -> None:
        await self._require_charge()
        await self._api.call(method, path, body, timeout=STORE_TIMEOUT, tolerate=tolerate)

    async def _require_charge(self) -> None:
        """Raise Interrupted if this member is no longer master, or the restore is done."""
        if not self._elected() or ((mark := self._own_mark(await self._settings())) and mark.done):
            raise Interrupted("Another master has taken the restore over.")

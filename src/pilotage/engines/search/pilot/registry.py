"""The snapshot repository that Pilotage registers, for as long as it has work there.

Invariant: there is only one, so the cluster never has two writers on the same files.
"""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Iterator

from pilotage.backup.pilot.driver import Interrupted
from pilotage.backup.repository.repository import Repository
from pilotage.engines.search.pilot import snapshot_repository
from pilotage.engines.search.pilot.http import Api, Error
from pilotage.errors import Refusal

NAME = "pilotage"
PATH = f"/_snapshot/{NAME}"
SLOW = 600.0  # For a request that reads the store.
KEYS_DUE = 60.0  # By then every node has read the store's Secret again.
PAUSE = 1.0


@contextlib.contextmanager
def explained(what: str) -> Iterator[None]:
    try:
        yield
    except Error as error:
        raise (Interrupted if error.passing else Refusal)(f"{what}: {str(error).rstrip('.')}.") from None


class Registry:
    def __init__(self, api: Api, salt: str) -> None:
        self._api, self._salt = api, salt

    @contextlib.asynccontextmanager
    async def writing(self, repository: Repository) -> AsyncIterator[None]:
        """After a failure it stays, with any snapshot that runs, for the removal of leftovers that follows."""
        await self.register(repository, read_only=False)
        yield
        with contextlib.suppress(Error):
            await self._api.call("DELETE", PATH)

    async def register(self, repository: Repository, read_only: bool) -> None:
        store = repository.bucket.spec
        client = snapshot_repository.Client(store, repository.bucket.secret, self._salt)
        body = snapshot_repository.definition(store, repository.root, client.name, read_only)
        if cloud := snapshot_repository.cloud(store):
            await self._require(cloud.plugin)
        deadline = time.monotonic() + KEYS_DUE * bool(client.secure)
        while True:
            await self.unregister()
            try:
                await self._api.call("PUT", PATH, body, patience=SLOW)
                return
            except Error as error:
                if error.passing or time.monotonic() >= deadline:
                    with explained(f"Not every node can use the store {repository.bucket.name}"):
                        raise
            await asyncio.sleep(2 * PAUSE)

    async def unregister(self) -> None:
        """Aborts what a pilot that was stopped has left running."""
        deadline = time.monotonic() + SLOW
        while True:
            try:
                await self._api.call("DELETE", PATH, patience=60, tolerate=404)
                return
            except Error as error:
                if "currently used" not in str(error) or time.monotonic() > deadline:
                    raise
            for running in (await self._api.call("GET", f"{PATH}/_status"))["snapshots"]:
                await self.delete(running["snapshot"])
            await asyncio.sleep(PAUSE)

    async def delete(self, snapshot: str) -> None:
        await self._api.call("DELETE", f"{PATH}/{snapshot}", patience=SLOW, tolerate=404)

    async def _require(self, plugin: str) -> None:
        wanted = "nodes.*.name,nodes.*.plugins.name,nodes.*.modules.name"
        for node in (await self._api.call("GET", f"/_nodes/plugins?filter_path={wanted}"))["nodes"].values():
            if {"name": plugin} not in (*node.get("plugins", ()), *node.get("modules", ())):
                raise Refusal(
                    f"{node['name']} lacks the plugin {plugin}: add `plugins: [{{name: {plugin}}}]` to the "
                    "cluster's spec, use an image that has it, or use a store on a claim."
                )

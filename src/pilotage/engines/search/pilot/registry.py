"""The snapshot repository that Pilotage registers, for as long as it has work there.

Invariant: there is only one, so the cluster never has two writers on the same files.
"""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Iterator

from pilotage.backup.pilot.driver import Interrupted
from pilotage.backup.repository.repository import Repository
from pilotage.engines.search.flavours import Flavour
from pilotage.engines.search.pilot import snapshot_repository
from pilotage.engines.search.pilot.http import Api, Error
from pilotage.errors import Refusal

NAME = "pilotage"
PATH = f"/_snapshot/{NAME}"
STORE_TIMEOUT = 600.0  # For a request that reads the store.
KEYS_TIMEOUT = 60.0  # By then every node has read the store's Secret again.
PAUSE = 1.0


@contextlib.contextmanager
def as_refusal(what: str) -> Iterator[None]:
    """Raise the server's Error as a Refusal that begins with `what`, or as Interrupted if it is transient."""
    try:
        yield
    except Error as error:
        failure = Interrupted if error.transient else Refusal
        raise failure(f"{what}: {str(error).rstrip('.')}.") from None


class Registry:
    """Registers and unregisters the server's snapshot repository `pilotage`."""

    def __init__(self, api: Api, flavour: Flavour, salt: str) -> None:
        self._api = api
        self._flavour = flavour
        self._salt = salt

    @contextlib.asynccontextmanager
    async def writing(self, repository: Repository, folder: str) -> AsyncIterator[None]:
        """Keep the repository registered for writing during the block.

        After a failure it stays, with any snapshot that runs, for the removal of leftovers that follows.
        """
        await self.register(repository, folder, read_only=False)
        yield
        with contextlib.suppress(Error):
            await self._api.call("DELETE", PATH)

    async def register(self, repository: Repository, folder: str, read_only: bool) -> None:
        """Register the repository in place of any earlier one, retrying while the nodes load its credentials."""
        store = repository.bucket.spec
        client = snapshot_repository.Client(self._flavour, store, repository.bucket.secret, self._salt)
        body = snapshot_repository.definition(store, f"{repository.root}/{folder}", client.name, read_only)
        if cloud := snapshot_repository.cloud(store):
            await self._require_plugin(cloud.plugin)
        deadline = time.monotonic() + (KEYS_TIMEOUT if client.secure or client.authority else 0)
        while True:
            await self.unregister()
            try:
                await self._api.call("PUT", PATH, body, timeout=STORE_TIMEOUT)
                return
            except Error as error:
                if error.transient or time.monotonic() >= deadline:
                    with as_refusal(f"Not every node can use the store {repository.bucket.name}"):
                        raise
            await asyncio.sleep(2 * PAUSE)

    async def registered(self) -> bool:
        return NAME in await self._api.call("GET", PATH, tolerate=404)

    async def unregister(self) -> None:
        """Unregister the repository, and abort any snapshot that a stopped pilot has left running."""
        deadline = time.monotonic() + STORE_TIMEOUT
        while True:
            try:
                await self._api.call("DELETE", PATH, timeout=60, tolerate=404)
                return
            except Error as error:
                if "currently used" not in str(error) or time.monotonic() > deadline:
                    raise
            for running in (await self._api.call("GET", f"{PATH}/_status"))["snapshots"]:
                await self.delete(running["snapshot"])
            await asyncio.sleep(PAUSE)

    async def delete(self, snapshot: str) -> None:
        await self._api.call("DELETE", f"{PATH}/{snapshot}", timeout=STORE_TIMEOUT, tolerate=404)

    async def _require_plugin(self, plugin: str) -> None:
        wanted = "nodes.*.name,nodes.*.plugins.name,nodes.*.modules.name"
        for node in (await self._api.call("GET", f"/_nodes/plugins?filter_path={wanted}"))["nodes"].values():
            if {"name": plugin} not in (*node.get("plugins", ()), *node.get("modules", ())):
                raise Refusal(
                    f"{node['name']} lacks the plugin {plugin}: add `plugins: [{{name: {plugin}}}]` to the "
                    "cluster's spec, use an image that has it, or use a store on a claim."
                )

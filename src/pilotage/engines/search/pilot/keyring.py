"""The stores' keys, in this node's keystore.

Invariant: they go in only once the server has started, since a key that it dislikes would keep it from starting.
"""

import logging
import tempfile
import time
from pathlib import Path

from pilotage.api.backup import StoreSpec
from pilotage.api.pod import PRIVATE
from pilotage.backup.pilot.runner import BackupRunner
from pilotage.engines.search.pilot import snapshot_repository
from pilotage.engines.search.pilot.http import Api, Error
from pilotage.engines.search.pilot.server import Server
from pilotage.errors import Refusal

log = logging.getLogger(__name__)

AGAIN = 20.0  # No watch covers a store's Secret.


class Keyring:
    def __init__(self, api: Api, server: Server, backup_runner: BackupRunner, salt: str) -> None:
        self._api, self._server, self._backup_runner, self._salt = api, server, backup_runner, salt
        self._loaded: set[tuple[int, str]] = set()  # Each client, with the run of the server that has it.
        self._tried: object = None
        self._at = 0.0

    def tried(self, stores: tuple[StoreSpec, ...]) -> bool:
        return self._tried == (self._server.runs, stores)

    async def keep(self, stores: tuple[StoreSpec, ...]) -> None:
        if self.tried(stores) and time.monotonic() < self._at + AGAIN:
            return
        run = self._server.runs
        for store in stores:
            try:
                await self._load(store, run)
            except (Refusal, Error, OSError) as error:
                log.warning("Cannot give the server the keys of %s: %s", store.url, error)
        self._tried, self._at = (run, stores), time.monotonic()

    async def _load(self, store: StoreSpec, run: int) -> None:
        cloud = snapshot_repository.cloud(store)
        if not cloud or not self._server.has(cloud.plugin):
            return
        client = snapshot_repository.Client(
            store, (await self._backup_runner.bucket(store)).secret, self._salt
        )
        if (run, client.name) in self._loaded:
            return
        with tempfile.TemporaryDirectory(dir=PRIVATE) as folder:
            words = []
            for name, value in client.secure.items():
                Path(folder, name).write_bytes(value)
                words += [name, f"{folder}/{name}"]
            if failure := await self._server.tool("keystore", "add-file", "--force", *words):
                raise Refusal(failure)
        answer = await self._api.call("POST", "/_nodes/_local/reload_secure_settings", patience=60)
        if [node for node in answer["nodes"].values() if "reload_exception" not in node] == []:
            raise Refusal("the server does not take them; its own log says why")
        self._loaded.add((run, client.name))

"""Loads the backup stores' credentials into this server's keystore, and their CAs into its trust store.

Invariant: they go in only once the server has started, since a key that it dislikes would keep it from
starting.
"""

import logging
import time

from pilotage.api.backup import StoreSpec
from pilotage.backup.pilot.runner import BackupRunner
from pilotage.engines.search.pilot import snapshot_repository
from pilotage.engines.search.pilot.http import Error
from pilotage.engines.search.pilot.server import Server
from pilotage.errors import Refusal

log = logging.getLogger(__name__)

RETRY_AFTER = 20.0  # No watch covers a store's Secret.


class Keyring:
    """Keeps the server's keystore supplied with the credentials of the ordered stores."""

    def __init__(self, server: Server, backup_runner: BackupRunner, salt: str) -> None:
        self._server = server
        self._backup_runner = backup_runner
        self._salt = salt
        self._loaded: set[tuple[int, str]] = set()  # Each client, with the run of the server that has it.
        self._tried: object = None
        self._tried_at = 0.0

    def tried(self, stores: tuple[StoreSpec, ...]) -> bool:
        """Return whether this run of the server has been offered the credentials of these stores."""
        return self._tried == (self._server.runs, stores)

    async def sync(self, stores: tuple[StoreSpec, ...]) -> None:
        """Load the stores' credentials that the server lacks. A failure is logged, and tried again later."""
        if self.tried(stores) and time.monotonic() < self._tried_at + RETRY_AFTER:
            return
        run = self._server.runs
        for store in stores:
            try:
                await self._load(store, run)
            except (Refusal, Error, OSError) as error:
                log.warning("Cannot give the server the keys of %s: %s", store.url, error)
        self._tried = (run, stores)
        self._tried_at = time.monotonic()

    async def _load(self, store: StoreSpec, run: int) -> None:
        cloud = snapshot_repository.cloud(store)
        if not cloud or not self._server.has(cloud.plugin):
            return
        secret = (await self._backup_runner.bucket(store)).secret
        client = snapshot_repository.Client(self._server.flavour, store, secret, self._salt)
        async with self._server.keystore.lock:
            if await self._server.truststore.add(client.authority) or (run, client.name) not in self._loaded:
                await self._server.keystore.add(client.secure)
                await self._server.keystore.reload()
        self._loaded.add((run, client.name))

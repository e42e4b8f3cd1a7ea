"""Writes documents and checks that none that was acknowledged is lost. Run as a program, it is a drill's
writers.
"""

import contextlib
import json
import sys
from collections.abc import Collection, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from pilotage.client import ledger
from pilotage.client.writers import serve
from pilotage.engines.search.login import FAILURES, Login, Rejected

# The server gives up on a shard with no primary before the client gives up on the server.
SHARD_SECONDS, REQUEST_SECONDS = 2, 4
BATCH = 2000
INDEX_MISSING, INDEX_EXISTS = "index_not_found_exception", "resource_already_exists_exception"
DRILL_PAUSE = 0.05


class Ledger(ledger.Ledger):
    """A ledger in an index of its own, `name`. By default it writes under 20 documents a second.

    With `replicas` of None, each shard has one replica unless the cluster has a single data node.
    """

    failures = FAILURES

    def __init__(
        self, login: Login, writers: int = 2, pause: float = 0.1, shards: int = 3, replicas: int | None = 1
    ) -> None:
        super().__init__(login.host, writers, pause)
        self._login, self._shards, self._replicas = login, shards, replicas

    def _create(self) -> None:
        replicas = self._replicas
        if replicas is None:
            data_nodes = self._ask("GET", "/_cluster/health", None, 30)["number_of_data_nodes"]
            replicas = 1 if data_nodes > 1 else 0
        # Nothing searches it: a lookup by ID needs no refresh.
        settings = {"number_of_shards": self._shards, "number_of_replicas": replicas, "refresh_interval": -1}
        body = {"settings": settings, "mappings": {"dynamic": False}}
        # Until the replicas have started, a fault would strike a shard's only copy.
        self._ask("PUT", f"/{self.name}?wait_for_active_shards=all", body, 60, unless=INDEX_EXISTS)

    @contextlib.contextmanager
    def _writer(self, address: str) -> Iterator[ledger.Write]:
        limits = {"connect_timeout": ledger.CONNECT_TIMEOUT, "timeout": REQUEST_SECONDS}
        with self._login.connect(address=address, **limits) as connection:
            yield lambda key: connection.ask(
                "PUT", f"/{self.name}/_doc/{key}?timeout={SHARD_SECONDS}s", {"key": key}
            )

    def _held(self, keys: Collection[int], timeout: float) -> set[int]:
        wanted, held = sorted(keys), set()
        for start in range(0, len(wanted), BATCH):
            held |= self._retry(partial(self._look_up, wanted[start : start + BATCH]), timeout)
        return held

    def _look_up(self, keys: list[int]) -> set[int]:
        found = self._login.ask("POST", f"/{self.name}/_mget?_source=false", {"ids": list(map(str, keys))})
        for document in found["docs"]:
            # A shard that does not answer has lost nothing yet.
            if "error" in document and document["error"]["type"] != INDEX_MISSING:
                raise Rejected(503, json.dumps(document).encode())
        return {int(document["_id"]) for document in found["docs"] if document.get("found")}

    def drop(self, timeout: float = 20) -> None:
        self._ask("DELETE", f"/{self.name}", None, timeout, unless=INDEX_MISSING)

    def _cause(self, error: Exception) -> str:
        return f"{error.status} {error.kind}".strip() if isinstance(error, Rejected) else type(error).__name__

    def _ask(self, method: str, path: str, body: object, timeout: float, unless: str | None = None) -> Any:
        """Send a request, and retry until `timeout`.

        The error `unless` counts as success: an earlier try, whose answer was lost, would cause it.
        """

        def attempt() -> Any:
            try:
                return self._login.ask(method, path, body, timeout=timeout)
            except Rejected as error:
                if error.kind != unless:
                    raise

        return self._retry(attempt, timeout)


if __name__ == "__main__":
    serve(Ledger(Login.from_folder(Path(sys.argv[1])), writers=4, pause=DRILL_PAUSE, replicas=None))

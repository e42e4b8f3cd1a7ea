"""An API client that cannot change anything."""

from typing import Any

from pilotage.kube.client import Kube


class ReadOnlyKube(Kube):
    """Passes on reads, and creations and patches that are dry runs. Any other request is a bug, and is not sent."""

    def __init__(self, kube: Kube) -> None:
        self.namespace, self.server = kube.namespace, kube.server
        self._send = kube.request

    async def request(
        self, method: str, url: str, body: Any = None, media: str = "application/json", **query: str
    ) -> bytes:
        if method != "GET" and not (method in ("POST", "PATCH") and query.get("dryRun") == "All"):
            raise RuntimeError(f"{method} {url} was not sent, since this command must change nothing.")
        return await self._send(method, url, body, media, **query)

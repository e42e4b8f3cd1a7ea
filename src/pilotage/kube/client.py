"""Requests to one Kubernetes API server. Objects go in and out as JSON."""

from collections import Counter
from collections.abc import AsyncIterator
from typing import Any

import aiohttp
import msgspec

from pilotage.api.schema import Json, Kind
from pilotage.kube import kinds
from pilotage.kube.connection import Connection
from pilotage.kube.transport import FAILURES, Transport, retry_after

MANAGER = "pilotage"
WATCH_SECONDS = 240
PAGE_SIZE = 25  # A page is decoded whole, so this sets the peak of memory while a cache fills.
Page = tuple[list[Json], str]


class ApiError(Exception):
    """The API server refused a request, or did not answer (`code` 0).

    `retry_after` is the seconds that it asks a caller to wait before the next try.
    """

    def __init__(self, code: int, message: str, retry_after: float = 0.0) -> None:
        super().__init__(message)
        self.code, self.retry_after = code, retry_after


def path(kind: Kind, namespace: str = "", name: str = "", subresource: str = "") -> str:
    """Return the URL path of a collection, an object or a subresource."""
    root = "apis" if "/" in kind.api_version else "api"
    scope = f"namespaces/{namespace}" if namespace and kind.namespaced else ""
    return "/" + "/".join(filter(None, (root, kind.api_version, scope, kind.plural, name, subresource)))


def _decoded(content: bytes) -> Json:
    try:
        return msgspec.json.decode(content, type=Json)
    except msgspec.DecodeError as error:
        raise ApiError(0, "something other than the Kubernetes API answered") from error


def _api_error(response: aiohttp.ClientResponse, content: bytes) -> ApiError:
    """Return the error for a failed response, which may come from a proxy or load balancer and not be JSON."""
    try:
        message = _decoded(content)["message"]
    except (ApiError, KeyError):
        message = content.decode(errors="replace").strip()[:300] or f"HTTP status {response.status}"
    return ApiError(response.status, message, retry_after(response))


class Kube:
    """An asynchronous client for one API server. Every failed request raises ApiError."""

    def __init__(self, connection: Connection, timeout: float = 15) -> None:
        self.namespace = connection.namespace
        self.server, self.server_name = connection.server, connection.server_name
        self.requests: Counter[tuple[str, int]] = Counter()  # By verb and status, which is 0 for no answer.
        self._transport = Transport(connection, timeout)

    async def close(self) -> None:
        await self._transport.close()

    async def request(
        self, method: str, url: str, body: Any = None, media: str = "application/json", **query: str
    ) -> bytes:
        """Send `body` as JSON to any path of the API, and return the body of the response."""
        content = None if body is None else msgspec.json.encode(body)
        try:
            async with await self._transport.send(method, url, query, content, media) as response:
                answer = await response.read()
        except FAILURES as error:
            self.requests[method, 0] += 1
            raise self._no_answer(error) from error
        self.requests[method, response.status] += 1
        if not response.ok:
            raise _api_error(response, answer)
        return answer

    async def request_json(self, *arguments: Any, **query: str) -> Json:
        """Do as `request`, and decode the response."""
        return _decoded(await self.request(*arguments, **query))

    async def log(self, namespace: str, pod: str, **query: str) -> str:
        """Return a pod's log. `query` takes the API's own options, such as `container` and `tailLines`."""
        content = await self.request("GET", path(kinds.POD, namespace, pod, "log"), **query)
        return content.decode(errors="replace")

    def _no_answer(self, error: Exception) -> ApiError:
        # The text of aiohttp's own error holds a memory address, which would change a status at each try.
        cause = str(error.__cause__ or "") or str(error) or type(error).__name__
        if isinstance(error, aiohttp.ClientHttpProxyError):  # Its text has the proxy's password.
            cause = f"the proxy says {error.status} {error.message}"
        return ApiError(0, f"the Kubernetes API at {self.server} does not answer ({cause})")

    async def get(self, kind: Kind, namespace: str, name: str) -> Json | None:
        """Return an object, or None if it does not exist."""
        try:
            return await self.request_json("GET", path(kind, namespace, name))
        except ApiError as error:
            if error.code == 404:
                return None
            raise

    async def list(self, kind: Kind, namespace: str = "", **selectors: str) -> tuple[list[Json], str]:
        """Return the matching objects, and the version to watch from."""
        pages = [page async for page in self.pages(kind, namespace, **selectors)]
        return [body for bodies, _ in pages for body in bodies], pages[-1][1]

    async def pages(self, kind: Kind, namespace: str = "", **selectors: str) -> AsyncIterator[Page]:
        """Yield what `list` returns, one page at a time."""
        query = {"limit": str(PAGE_SIZE), **selectors}
        while True:
            page = await self.request_json("GET", path(kind, namespace), **query)
            query["continue"] = page["metadata"].get("continue", "")
            yield page.pop("items") or [], page["metadata"]["resourceVersion"]
            if not query["continue"]:
                return

    async def watch(
        self, kind: Kind, namespace: str, version: str, **selectors: str
    ) -> AsyncIterator[tuple[str, Json]]:
        """Yield the type and object of each event after `version`, until the server ends the watch."""
        query = {"watch": "1", "resourceVersion": version, "allowWatchBookmarks": "true", **selectors}
        query["timeoutSeconds"] = str(WATCH_SECONDS)
        try:
            sending = self._transport.send("GET", path(kind, namespace), query, silence=WATCH_SECONDS + 10)
            async with await sending as response:
                self.requests["WATCH", response.status] += 1
                if not response.ok:
                    raise _api_error(response, await response.read())
                rest = b""
                async for chunk in response.content.iter_any():
                    # Bytes, because text would also split at U+0085, which the server does not escape.
                    *lines, rest = (rest + chunk).split(b"\n")
                    for line in lines:
                        event = _decoded(line)
                        if event["type"] == "ERROR":
                            raise ApiError(event["object"]["code"], event["object"]["message"])
                        yield event["type"], event["object"]
        except FAILURES as error:
            raise self._no_answer(error) from error

    async def create(self, kind: Kind, body: Json) -> Json:
        url = path(kind, body["metadata"].get("namespace", ""))
        return await self.request_json("POST", url, _typed(kind, body), fieldManager=MANAGER)

    async def apply(self, kind: Kind, body: Json, subresource: str = "", manager: str = MANAGER) -> Json:
        """Server-side apply: fields that an earlier apply set, and this one omits, are removed."""
        url = path(kind, body["metadata"].get("namespace", ""), body["metadata"]["name"], subresource)
        media = "application/apply-patch+yaml"
        return await self.request_json(
            "PATCH", url, yaml_safe(_typed(kind, body)), media, fieldManager=manager, force="true"
        )

    async def patch(self, kind: Kind, namespace: str, name: str, body: Json, subresource: str = "") -> Json:
        """Send a JSON merge patch. A `uid` or `resourceVersion` in its metadata is a precondition."""
        url = path(kind, namespace, name, subresource)
        return await self.request_json(
            "PATCH", url, body, "application/merge-patch+json", fieldManager=f"{MANAGER}-patch"
        )

    async def delete(
        self, kind: Kind, namespace: str, name: str, *, uid: str = "", version: str = "", now: bool = False
    ) -> None:
        """Delete an object, if it is still the one with this UID and version. Gone already is fine."""
        preconditions = {key: value for key, value in (("uid", uid), ("resourceVersion", version)) if value}
        options: Json = {"preconditions": preconditions, "propagationPolicy": "Background"}
        if now:
            options["gracePeriodSeconds"] = 0
        try:
            await self.request("DELETE", path(kind, namespace, name), options)
        except ApiError as error:
            if error.code != 404:
                raise


def _typed(kind: Kind, body: Json) -> Json:
    return {"apiVersion": kind.api_version, "kind": kind.name, **body}


def yaml_safe(body: Json) -> msgspec.Raw:
    """Encode JSON that also reads as YAML, which refuses or folds some characters unless they are escaped."""
    text = msgspec.json.encode(body).decode()
    return msgspec.Raw(text.translate(_ESCAPES).encode())


_ESCAPES = {code: f"\\u{code:04x}" for code in (*range(0x7F, 0xA0), 0x2028, 0x2029, 0xFEFF, 0xFFFE, 0xFFFF)}

"""The lab's own calls to its API server, in plain JSON. They work only in the lab's network."""

import json
import ssl
import urllib.request
from collections.abc import Iterator
from http.client import HTTPException, HTTPResponse
from typing import Any

from pilotage.lab import layout
from pilotage.lab.layout import Site

Object = dict[str, Any]
ERRORS = (OSError, HTTPException)
WATCH_SECONDS = 60


def call(site: Site, method: str, path: str, body: Object | None = None) -> Object:
    with _open(site, method, path, body, timeout=10) as response:
        answer: Object = json.load(response)
        return answer


def follow(site: Site, path: str) -> Iterator[Object]:
    """Every object of a collection, then each one that changes, for about a minute."""
    listing = call(site, "GET", path)
    yield from listing["items"]
    query = f"watch=1&timeoutSeconds={WATCH_SECONDS}&resourceVersion={listing['metadata']['resourceVersion']}"
    with _open(site, "GET", f"{path}?{query}", None, timeout=WATCH_SECONDS + 10) as response:
        for event in map(json.loads, response):
            if event["type"] in ("ADDED", "MODIFIED"):
                yield event["object"]


def ready(site: Site) -> bool:
    try:
        with _open(site, "GET", "/readyz", None, timeout=2):
            return True
    except ERRORS:
        return False


def _open(site: Site, method: str, path: str, body: Object | None, timeout: float) -> HTTPResponse:
    token = (layout.KEYS / "tokens.csv").read_text().partition(",")[0]
    media = "application/merge-patch+json" if method == "PATCH" else "application/json"
    request = urllib.request.Request(
        site.api + path,
        data=None if body is None else json.dumps(body).encode(),
        headers={"Authorization": f"Bearer {token}", "Content-Type": media},
        method=method,
    )
    context = ssl.create_default_context(cafile=layout.KEYS / "ca.crt")
    response: HTTPResponse = urllib.request.urlopen(request, timeout=timeout, context=context)
    return response

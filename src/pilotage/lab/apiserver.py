"""The lab's own calls to its API server, in plain JSON. They work only in the lab's network."""

import json
import ssl
import urllib.request
from collections.abc import Iterator
from http.client import HTTPException, HTTPResponse
from typing import Any

from pilotage.lab import layout
from pilotage.lab.layout import LabSite

Object = dict[str, Any]
ERRORS = (OSError, HTTPException)
WATCH_SECONDS = 60


def call(site: LabSite, method: str, path: str, body: Object | None = None) -> Object:
    """Send one request to a site's API server, and return the decoded answer."""
    with _open(site, method, path, body, timeout=10) as response:
        answer: Object = json.load(response)
        return answer


def follow(site: LabSite, path: str) -> Iterator[Object]:
    """Yield every object of a collection, then each one that is added or changed, for about a minute."""
    listing = call(site, "GET", path)
    yield from listing["items"]
    query = f"watch=1&timeoutSeconds={WATCH_SECONDS}&resourceVersion={listing['metadata']['resourceVersion']}"
    with _open(site, "GET", f"{path}?{query}", None, timeout=WATCH_SECONDS + 10) as response:
        for event in map(json.loads, response):
            if event["type"] in ("ADDED", "MODIFIED"):
                yield event["object"]


def ready(site: LabSite) -> bool:
    """Return whether a site's API server passes its readiness check."""
    try:
        with _open(site, "GET", "/readyz", None, timeout=2):
            return True
    except ERRORS:
        return False


def _open(site: LabSite, method: str, path: str, body: Object | None, timeout: float) -> HTTPResponse:
    token = (layout.KEYS / "tokens.csv").read_text().partition(",")[0]
    media = "application/merge-patch+json" if method == "PATCH" else "application/json"
    request = urllib.request.Request(
        site.api + path,
        data=None if body is None else json.dumps(body).encode(),
        headers={"Authorization": f"Bearer {token}", "Content-Type": media},
        method=method,
    )
    context = ssl.create_default_context(cafile=layout.KEYS / "ca.crt")
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # For an unusual lab's CA.
    response: HTTPResponse = urllib.request.urlopen(request, timeout=timeout, context=context)
    return response

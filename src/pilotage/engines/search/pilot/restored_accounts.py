"""Gives a restored cluster the accounts and roles that were made by hand, and none from its source's spec.

Both functions may be repeated.
"""

import base64
from collections.abc import Callable

import msgspec

from pilotage.api.schema import Json
from pilotage.engines.search import security_config
from pilotage.engines.search.pilot import security_plugin
from pilotage.engines.search.pilot.http import Api, Error
from pilotage.engines.search.pilot.security import MAPPING_PREFIX, ROLE_PREFIX
from pilotage.engines.search.pilot.sign_on import OURS

SECURITY_INDEX = ".opendistro_security"
# The source's is restored under this name. In place of the cluster's own, it would bring back old passwords.
SECURITY_COPY = ".pilotage_restored_security"
_CONFLICT = 409


def _is_our_config(_: str, entry: Json) -> bool:
    internal = entry.get("dynamic", {}).get("authc", {}).get(security_config.INTERNAL, {})
    return str(internal.get("description")).startswith(OURS)


# The documents of OpenSearch's security index, and which of their entries come from a spec. Each is ordered after
# those that it refers to. `nodesdn` is left out: it names the nodes that the old cluster trusted.
_FROM_SPEC: dict[str, Callable[[str, Json], bool]] = {
    "actiongroups": lambda *_: False,
    "tenants": lambda *_: False,
    "roles": lambda name, _: name.startswith((ROLE_PREFIX, MAPPING_PREFIX)),
    "rolesmapping": lambda _, entry: entry.get("description") == OURS,
    "internalusers": lambda _, entry: security_plugin.MARK in (entry.get("attributes") or {}),
    "config": _is_our_config,
    "audit": lambda *_: False,
    "allowlist": lambda *_: False,
}


def merged(kind: str, current: Json, source: Json) -> Json:
    """Return a document of the security index with the source's own entries in it.

    Where both have a name, the new spec's entry wins, and so does one that the new server's release reserves.
    """
    from_spec = _FROM_SPEC[kind]
    by_hand = {name: entry for name, entry in source.items() if not from_spec(name, entry)}
    fixed = {
        name: entry
        for name, entry in current.items()
        if name == "_meta" or from_spec(name, entry) or entry.get("reserved")
    }
    return current | by_hand | fixed


async def merge_opensearch(api: Api) -> None:
    """Merge the restored copy of the source's security index into the cluster's own.

    The documents are written as they are, since the security API refuses hidden and reserved entries.
    """
    for kind in _FROM_SPEC:
        found = await api.call("GET", f"/{SECURITY_COPY}/_doc/{kind}", tolerate=404)
        if "error" in found:
            raise Error(503, "the copy of the security index cannot be read")
        while found["found"] and not await _merge(api, kind, _content(found, kind)):
            pass
    await api.call("DELETE", f"{security_plugin.API}/cache", timeout=60)  # Every node reads the index again.


async def _merge(api: Api, kind: str, source: Json) -> bool:
    """Merge one document, and return False if it was changed meanwhile, as for a user of the spec."""
    path = f"/{SECURITY_INDEX}/_doc/{kind}"
    found = await api.call("GET", path, tolerate=404)
    unchanged = "op_type=create"
    if found.get("found"):
        unchanged = f"if_seq_no={found['_seq_no']}&if_primary_term={found['_primary_term']}"
    content = msgspec.json.encode(merged(kind, _content(found, kind), source))
    body = {kind: base64.b64encode(content).decode()}
    answer = await api.call("PUT", f"{path}?refresh=true&{unchanged}", body, timeout=60, tolerate=_CONFLICT)
    return "error" not in answer


def _content(document: Json, kind: str) -> Json:
    found: Json = (
        msgspec.json.decode(base64.b64decode(document["_source"][kind])) if document.get("found") else {}
    )
    return found


async def prune_elasticsearch(api: Api) -> None:
    """Delete the source's `roleMappings` from the restored security index. Its spec's users were only in files."""
    for kind in ("role_mapping", "role"):
        for name in await api.call("GET", f"/_security/{kind}", timeout=60, tolerate=404):
            if name.startswith(MAPPING_PREFIX):
                await api.call("DELETE", f"/_security/{kind}/{name}", timeout=60, tolerate=404)

"""Creating and deleting the hub's account on a site, with the rights of the person who runs the command."""

import asyncio
import time
from collections.abc import Collection, Sequence

from msgspec.structs import replace

from pilotage.api.schema import Json, Kind
from pilotage.errors import Refusal
from pilotage.federation.credentials import LEGACY_ACCOUNT, Grant
from pilotage.install import hub_access
from pilotage.install.objects import CLUSTER_ROLE_BINDING, NAMESPACE_KIND, identity
from pilotage.kube import kinds, secrets
from pilotage.kube.client import Kube

TIMEOUT = 60
ROOT_CA = "kube-root-ca.crt"  # The ConfigMap that Kubernetes puts in every namespace.


async def create(site: Kube, grant: Grant, copied: Sequence[Kind], namespaces: Sequence[str]) -> Grant:
    """Create the account, bind it in those of the namespaces that exist, and return the Grant that lists them.

    A namespace is never created: its labels, quotas and policies are for the site's owner to choose.
    """
    for kind, body in hub_access.objects(grant, copied):
        await site.apply(kind, body)
    bound = []
    for name in namespaces:
        found = await site.get(NAMESPACE_KIND, "", name)
        if found and "deletionTimestamp" not in found["metadata"]:
            await site.apply(kinds.ROLE_BINDING, hub_access.binding(grant, name))
            bound.append(name)
    return replace(grant, namespaces=tuple(bound))


async def unbind(site: Kube, account: str, keep: Collection[str] = ()) -> list[str]:
    """Delete the account's RoleBindings outside the namespaces `keep`, and return the namespaces that had one."""
    bindings, _ = await site.list(kinds.ROLE_BINDING, fieldSelector=f"metadata.name={account}")
    surplus = [
        body["metadata"]["namespace"] for body in bindings if body["metadata"]["namespace"] not in keep
    ]
    for namespace in surplus:
        await site.delete(kinds.ROLE_BINDING, namespace, account)
    return surplus


async def delete(site: Kube, namespace: str, account: str) -> None:
    """Delete the account, which revokes all its tokens, and then its rights."""
    for kind, body in hub_access.objects(Grant(namespace=namespace, account=account, seconds=0), []):
        await site.delete(*identity(kind, body))
    await unbind(site, account)


async def has_legacy(site: Kube, namespace: str) -> bool:
    """Return whether the site has the account with rights in every namespace, or its binding."""
    return bool(
        await site.get(CLUSTER_ROLE_BINDING, "", LEGACY_ACCOUNT)
        or await site.get(kinds.SERVICE_ACCOUNT, namespace, LEGACY_ACCOUNT)
    )


async def legacy_token(site: Kube, namespace: str) -> str:
    """Return the permanent token of that account, or ""."""
    return secrets.values(await site.get(kinds.SECRET, namespace, LEGACY_ACCOUNT)).get("token", b"").decode()


async def delete_legacy(site: Kube, namespace: str) -> None:
    for place in hub_access.legacy_objects(namespace):
        await site.delete(*place)


async def authority(site: Kube, namespace: str) -> bytes:
    """Return the CA with which the site's pods verify its API server."""
    deadline = time.monotonic() + TIMEOUT
    while True:
        found: Json = await site.get(kinds.CONFIG_MAP, namespace, ROOT_CA) or {}
        if "ca.crt" in found.get("data", {}):
            return str(found["data"]["ca.crt"]).encode()
        if time.monotonic() > deadline:
            raise Refusal(f"The site has put no CA in the ConfigMap {namespace}/{ROOT_CA}.")
        await asyncio.sleep(0.2)

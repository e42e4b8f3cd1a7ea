"""Look up names in Kubernetes for shell completion. A user is waiting, so any error gives no names."""

import asyncio
import subprocess
from collections import Counter

from pilotage.api import backup, federation, meta, pilot
from pilotage.api.schema import Json, Kind
from pilotage.cli import engines
from pilotage.errors import Refusal
from pilotage.install.objects import NAMESPACE_KIND
from pilotage.kube import config
from pilotage.kube.client import ApiError, Kube

TIMEOUT = 3
CLUSTERS = tuple(definition.kind for definition in engines.DEFINITIONS)
# The kinds whose names complete a parameter. A key is its name, its name and metavar, or its metavar.
KINDS: dict[object, tuple[Kind, ...]] = {
    "given_namespace": (NAMESPACE_KIND,),
    "operator_namespace": (NAMESPACE_KIND,),
    "store": (backup.STORE,),
    "source": (backup.BACKUP,),
    "resource": (federation.RESOURCE,),
    ("name", "NAME"): (*CLUSTERS, federation.RESOURCE),
    ("name", "[NAME]"): (*CLUSTERS, federation.RESOURCE),
    "POD": (pilot.KIND,),
    "SITE": (federation.SITE,),
    "POD|SITE": (pilot.KIND, federation.SITE),
}


def candidates(parameter: str, metavar: str, given: dict[str, str]) -> list[str]:
    """Return the names that a parameter can take. `given` holds the values already on the command line."""
    kinds = KINDS.get(parameter) or KINDS.get((parameter, metavar)) or KINDS.get(metavar)
    try:
        if parameter.endswith("context"):
            return _contexts(given.get("kubeconfig"))
        return asyncio.run(asyncio.wait_for(_list_names(kinds, given), TIMEOUT)) if kinds else []
    except (Refusal, OSError, ValueError, subprocess.SubprocessError):
        return []


def _contexts(kubeconfig: str | None) -> list[str]:
    command = ["kubectl", "config", "get-contexts", "--output=name", f"--kubeconfig={kubeconfig or ''}"]
    return subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT).stdout.splitlines()


async def _list_names(kinds: tuple[Kind, ...], given: dict[str, str]) -> list[str]:
    kube = Kube(config.load(given.get("kubeconfig"), given.get("context")))
    namespace = given.get("given_namespace") or kube.namespace
    cluster = given.get("name", "").rpartition("/")[2]

    async def items(kind: Kind) -> list[Json]:
        selectors = {"labelSelector": f"{meta.CLUSTER}={cluster}"} if kind == pilot.KIND and cluster else {}
        try:
            return (await kube.list(kind, namespace, **selectors))[0]
        except ApiError:
            return []

    try:
        pages = await asyncio.gather(*map(items, kinds))
    finally:
        await kube.close()
    found = [
        (kind, body["metadata"]["name"]) for kind, page in zip(kinds, pages, strict=True) for body in page
    ]
    uses = Counter(name for kind, name in found if kind in CLUSTERS)
    spelled = (
        f"{kind.name.lower()}/{name}" if kind in CLUSTERS and uses[name] > 1 else name for kind, name in found
    )
    return sorted(set(spelled))

"""Putting Pilotage into a Kubernetes cluster, and taking it out."""

import asyncio
import time
from collections.abc import Callable, Sequence

from pilotage.api.schema import Definition, Json, Kind
from pilotage.errors import Refusal
from pilotage.install import crds, deployment, objects, pods, policy, rbac
from pilotage.install.objects import LABEL, NAME, Installation, Object
from pilotage.kube import kinds
from pilotage.kube.client import ApiError, Kube

PATIENCE = 180
# A failed pull or a crash may pass; one that lasts this long is reported.
OBSTACLE_PATIENCE = 30
GRANTS = (kinds.ROLE_BINDING, kinds.ROLE, objects.CLUSTER_ROLE_BINDING, objects.CLUSTER_ROLE)

Say = Callable[[str], None]


def manifests(plan: Installation) -> list[Object]:
    restricted = {"pod-security.kubernetes.io/enforce": "restricted"}
    return [
        (objects.NAMESPACE_KIND, objects.metadata(plan.namespace, labels=restricted)),
        *((objects.CRD, crds.crd(each)) for each in plan.definitions),
        *rbac.objects(plan),
        *policy.objects(),
        (objects.DEPLOYMENT, deployment.deployment(plan)),
    ]


async def home(kube: Kube) -> str:
    """The namespace of the installed operator, if there is one."""
    binding = await kube.get(objects.CLUSTER_ROLE_BINDING, "", rbac.OPERATOR)
    return str(binding["subjects"][0]["namespace"]) if binding else ""


async def install(kube: Kube, plan: Installation, say: Say) -> None:
    await _require_room(kube, plan)
    namespace, *parts, operator = manifests(plan)
    if not await kube.get(objects.NAMESPACE_KIND, "", plan.namespace):
        await kube.apply(*namespace)
    for kind, body in parts:
        await kube.apply(kind, body)
    for definition in plan.definitions:
        await _established(kube, crds.name(definition))
    await kube.apply(*operator)
    await _prune(kube, GRANTS, keep=parts)
    say(f"Waiting for the operator in {plan.namespace}")
    await _rolled_out(kube, plan)


async def uninstall(kube: Kube, namespace: str, clusters: Sequence[Definition]) -> int:
    """Return how many databases run on."""
    databases = [each for definition in clusters for each in await _all(kube, definition.kind)]
    await _prune(kube, (objects.DEPLOYMENT, kinds.SERVICE_ACCOUNT, *GRANTS))
    await kube.delete(kinds.LEASE, namespace, NAME)
    if not databases:  # Pilots go on patching their Services, so their policy stays with them.
        await _prune(kube, (objects.POLICY_BINDING, objects.POLICY))
    found = await kube.get(objects.NAMESPACE_KIND, "", namespace)
    ours = found and LABEL in found["metadata"].get("labels", {})
    holds_databases = any(each["metadata"]["namespace"] == namespace for each in databases)
    if ours and not holds_databases and not await _in_use(kube, namespace):
        await kube.delete(objects.NAMESPACE_KIND, "", namespace)
    return len(databases)


async def _require_room(kube: Kube, plan: Installation) -> None:
    if (current := await home(kube)) not in ("", plan.namespace):
        raise Refusal(f"Pilotage is installed in {current}: give `-n {current}`, or uninstall it first.")
    for name in plan.watched:
        if name != plan.namespace and not await kube.get(objects.NAMESPACE_KIND, "", name):
            raise Refusal(f"There is no namespace {name}: create it, or leave it out of --namespaces.")
    deadline = time.monotonic() + PATIENCE
    while _ending(await kube.get(objects.NAMESPACE_KIND, "", plan.namespace)):
        if time.monotonic() > deadline:
            raise Refusal(
                f"The namespace {plan.namespace} is still being deleted: try again once it is gone."
            )
        await asyncio.sleep(0.5)


def _ending(found: Json | None) -> bool:
    return found is not None and "deletionTimestamp" in found["metadata"]


async def _all(kube: Kube, kind: Kind, namespace: str = "", **selectors: str) -> list[Json]:
    try:
        return (await kube.list(kind, namespace, **selectors))[0]
    except ApiError as error:
        if error.code == 404:
            return []
        raise


async def _in_use(kube: Kube, namespace: str) -> bool:
    others = await _all(kube, kinds.POD, namespace, labelSelector=f"app.kubernetes.io/name!={NAME}")
    return bool(others or await _all(kube, kinds.CLAIM, namespace))


async def _prune(kube: Kube, targets: Sequence[Kind], keep: Sequence[Object] = ()) -> None:
    def identity(kind: Kind, body: Json) -> tuple[Kind, str, str]:
        return kind, body["metadata"].get("namespace", ""), body["metadata"]["name"]

    wanted = {identity(*each) for each in keep}
    for kind in targets:
        for found in await _all(kube, kind, labelSelector=f"{LABEL}={NAME}"):
            if identity(kind, found) not in wanted:
                await kube.delete(*identity(kind, found), uid=found["metadata"]["uid"])


async def _established(kube: Kube, name: str) -> None:
    deadline = time.monotonic() + OBSTACLE_PATIENCE
    while True:
        conditions = (await kube.get(objects.CRD, "", name) or {}).get("status", {}).get("conditions") or ()
        if any(each["type"] == "Established" and each["status"] == "True" for each in conditions):
            return
        if time.monotonic() > deadline:
            causes = "; ".join(each["message"] for each in conditions if each["status"] == "False")
            raise Refusal(
                f"The API server has not established the CRD {name}: {causes or 'no reason given'}."
            )
        await asyncio.sleep(0.1)


async def _rolled_out(kube: Kube, plan: Installation) -> None:
    began = last_clear = time.monotonic()
    while not _complete(found := await kube.get(objects.DEPLOYMENT, plan.namespace, NAME) or {}):
        obstacle, now = await _obstacle(kube, plan, found), time.monotonic()
        last_clear = last_clear if obstacle else now
        if now - last_clear > OBSTACLE_PATIENCE or now - began > PATIENCE:
            raise Refusal(
                f"The operator's pod is not ready ({obstacle or 'it does not pass its probe'}): "
                f"see `kubectl -n {plan.namespace} logs -l app.kubernetes.io/name={NAME}`."
            )
        await asyncio.sleep(0.3)


def _complete(found: Json) -> bool:
    status = found.get("status", {})
    counts = [status.get(each) for each in ("replicas", "updatedReplicas", "availableReplicas")]
    return counts == [1, 1, 1] and status["observedGeneration"] == found["metadata"]["generation"]


async def _obstacle(kube: Kube, plan: Installation, found: Json) -> str:
    for condition in found.get("status", {}).get("conditions", ()):
        if condition["type"] == "ReplicaFailure":
            return str(condition["message"])
    candidates = await _all(kube, kinds.POD, plan.namespace, labelSelector=f"app.kubernetes.io/name={NAME}")
    current = [pod for pod in candidates if pod["spec"]["containers"][0]["image"] == plan.image]
    return next(filter(None, map(pods.obstacle, current)), "")

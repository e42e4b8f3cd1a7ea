"""Putting Pilotage into a Kubernetes cluster, and taking it out."""

import asyncio
import time
from collections.abc import Callable, Sequence

from pilotage.api.schema import Definition, Json, Kind
from pilotage.errors import Refusal
from pilotage.install import (
    crds,
    deployment,
    helm,
    monitoring_objects,
    network,
    objects,
    policy,
    rbac,
    rollout,
)
from pilotage.install.objects import LABEL, NAME, Installation, Object, identity
from pilotage.kube import kinds
from pilotage.kube.client import ApiError, Kube

OPERATOR = (objects.DEPLOYMENT, kinds.BUDGET, kinds.SERVICE_ACCOUNT)
GRANTS = (kinds.ROLE_BINDING, kinds.ROLE, objects.CLUSTER_ROLE_BINDING, objects.CLUSTER_ROLE)
OPTIONAL = (objects.NETWORK_POLICY, objects.POD_MONITOR, objects.PROMETHEUS_RULE, kinds.CONFIG_MAP)
PULL_TYPES = ("kubernetes.io/dockerconfigjson", "kubernetes.io/dockercfg")

Say = Callable[[str], None]


def manifests(installation: Installation) -> list[Object]:
    """Return every object of an installation, with the namespace first and the Deployment last."""
    restricted = {"pod-security.kubernetes.io/enforce": "restricted"}
    return [
        (objects.NAMESPACE_KIND, objects.metadata(installation.namespace, labels=restricted)),
        *((objects.CRD, crds.crd(definition)) for definition in installation.definitions),
        *rbac.objects(installation),
        *policy.objects(),
        *network.objects(installation),
        *monitoring_objects.objects(installation),
        (kinds.BUDGET, deployment.budget(installation)),
        (objects.DEPLOYMENT, deployment.deployment(installation)),
    ]


async def installed_namespace(kube: Kube) -> str:
    """Return the namespace of the installed operator, or an empty string if there is none."""
    binding = await kube.get(objects.CLUSTER_ROLE_BINDING, "", rbac.OPERATOR)
    return str(binding["subjects"][0]["namespace"]) if binding else ""


async def install(kube: Kube, installation: Installation, say: Say) -> None:
    """Install or upgrade Pilotage, prune what is no longer wanted, and wait until the operator is ready."""
    await helm.require_absent(kube, "change it with `helm upgrade`")
    await _require_namespaces(kube, installation)
    namespace, *parts, operator = manifests(installation)
    await _require_kinds(kube, parts)
    if not await kube.get(objects.NAMESPACE_KIND, "", installation.namespace):
        await kube.apply(*namespace)
    for kind, body in (*parts, operator):
        await helm.take_back(kube, kind, body)
    for kind, body in parts:
        await kube.apply(kind, body)
    for definition in installation.definitions:
        await rollout.wait_until_established(kube, crds.name(definition))
    await kube.apply(*operator)
    await _prune(kube, (*GRANTS, *OPTIONAL), keep=parts)
    for warning in await _pull_secret_warnings(kube, installation):
        say(warning)
    say(f"Waiting for the operator in {installation.namespace}")
    await rollout.wait_for_operator(kube, installation)


async def uninstall(kube: Kube, namespace: str, clusters: Sequence[Definition]) -> int:
    """Remove the operator, and return how many databases keep running. The CRDs stay."""
    await helm.require_absent(kube, "remove it with `helm uninstall`")
    running = await databases(kube, clusters)
    await _prune(kube, (*OPERATOR, *OPTIONAL, *GRANTS))
    await kube.delete(kinds.LEASE, namespace, NAME)
    if not running:  # Pilots go on patching their Services, so their policy stays with them.
        for kind, body in reversed(policy.objects()):  # By name, since Helm may have left it.
            await kube.delete(*identity(kind, body))
    found = await kube.get(objects.NAMESPACE_KIND, "", namespace)
    ours = found and LABEL in found["metadata"].get("labels", {})
    holds_databases = any(database["metadata"]["namespace"] == namespace for database in running)
    if ours and not holds_databases and not await _in_use(kube, namespace):
        await kube.delete(objects.NAMESPACE_KIND, "", namespace)
    return len(running)


async def databases(kube: Kube, clusters: Sequence[Definition]) -> list[Json]:
    """List the clusters of these kinds, in every namespace."""
    return [database for definition in clusters for database in await _list(kube, definition.kind)]


async def hand_over(kube: Kube, namespace: str, clusters: Sequence[Definition], release: str) -> None:
    """Label the installed objects so that `helm install RELEASE` adopts them. Nothing restarts."""
    if (current := await helm.release(kube)) not in (None, release):
        raise Refusal(f"Helm manages Pilotage already, as the release {current}.")
    installation = Installation(clusters=tuple(clusters), image="")
    kept_by_helm = [
        *((objects.CRD, crds.crd(definition)) for definition in installation.definitions),
        *policy.objects(),
    ]
    found = [(kind, await kube.get(*identity(kind, body))) for kind, body in kept_by_helm]
    for kind in (*OPERATOR, *OPTIONAL, *GRANTS):
        found += [(kind, body) for body in await _list_installed(kube, kind)]
    for kind, body in found:
        if body:
            await helm.hand_over(kube, kind, body, release, namespace)
    # So that no later `pilotage uninstall` deletes it, with the release's history.
    if await kube.get(objects.NAMESPACE_KIND, "", namespace):
        await kube.patch(objects.NAMESPACE_KIND, "", namespace, {"metadata": {"labels": {LABEL: None}}})


async def _require_kinds(kube: Kube, parts: Sequence[Object]) -> None:
    """Refuse to go on if the objects need Prometheus Operator's CRDs and those are missing."""
    for kind in {kind for kind, _ in parts} & {objects.POD_MONITOR, objects.PROMETHEUS_RULE}:
        if not await kube.get(objects.CRD, "", f"{kind.plural}.{kind.api_version.partition('/')[0]}"):
            raise Refusal(
                f"This Kubernetes has no kind {kind.name}: install Prometheus Operator's CRDs, "
                "or turn it off under `monitoring`."
            )


async def _pull_secret_warnings(kube: Kube, installation: Installation) -> list[str]:
    """Return a warning for each pull secret that is missing or of the wrong type.

    The kubelet ignores such a Secret, and then says only that the pull was denied.
    """
    warnings = []
    for namespace in dict.fromkeys((installation.namespace, *installation.watched)):
        for name in filter(None, installation.pull_secret.split(",")):
            found = await kube.get(kinds.SECRET, namespace, name)
            if not found or found.get("type") not in PULL_TYPES:
                fault = f"is of type {found.get('type')}" if found else "does not exist"
                command = f"kubectl -n {namespace} create secret docker-registry {name}"
                warnings.append(f"The pull secret {namespace}/{name} {fault}: make it with `{command}`.")
    return warnings


async def _require_namespaces(kube: Kube, installation: Installation) -> None:
    """Refuse a second installation or a missing namespace, and wait out a deletion of the operator's own."""
    if (current := await installed_namespace(kube)) not in ("", installation.namespace):
        raise Refusal(f"Pilotage is installed in {current}: give `-n {current}`, or uninstall it first.")
    guarded = installation.values.network_policy.database_namespaces
    for name in (*installation.watched, *guarded):
        if name != installation.namespace and not await kube.get(objects.NAMESPACE_KIND, "", name):
            where = "--namespaces" if name in installation.watched else "networkPolicy.databaseNamespaces"
            raise Refusal(f"There is no namespace {name}: create it, or leave it out of {where}.")
    deadline = time.monotonic() + rollout.TIMEOUT
    while _is_terminating(await kube.get(objects.NAMESPACE_KIND, "", installation.namespace)):
        if time.monotonic() > deadline:
            raise Refusal(
                f"The namespace {installation.namespace} is still being deleted: try again once it is gone."
            )
        await asyncio.sleep(0.5)


def _is_terminating(found: Json | None) -> bool:
    return found is not None and "deletionTimestamp" in found["metadata"]


async def _list(kube: Kube, kind: Kind, namespace: str = "", **selectors: str) -> list[Json]:
    """List the objects of a kind. A kind that the API server does not know has none."""
    try:
        return (await kube.list(kind, namespace, **selectors))[0]
    except ApiError as error:
        if error.code == 404:
            return []
        raise


async def _in_use(kube: Kube, namespace: str) -> bool:
    """Return whether the namespace has any claim, or any pod that is not Pilotage's operator."""
    others = await _list(kube, kinds.POD, namespace, labelSelector=f"app.kubernetes.io/name!={NAME}")
    return bool(others or await _list(kube, kinds.CLAIM, namespace))


async def _list_installed(kube: Kube, kind: Kind) -> list[Json]:
    """List the objects of a kind that `install` made.

    Someone who may not list an optional kind has made none of it.
    """
    try:
        return await _list(kube, kind, labelSelector=f"{LABEL}={NAME}")
    except ApiError as error:
        if error.code == 403 and kind in OPTIONAL:
            return []
        raise


async def _prune(kube: Kube, targets: Sequence[Kind], keep: Sequence[Object] = ()) -> None:
    """Delete the objects of these kinds that `install` made, except those in `keep`."""
    wanted = {identity(*kept) for kept in keep}
    for kind in targets:
        for found in await _list_installed(kube, kind):
            if identity(kind, found) not in wanted:
                await kube.delete(*identity(kind, found), uid=found["metadata"]["uid"])

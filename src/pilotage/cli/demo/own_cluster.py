"""`pilotage demo --context`: prepare a cluster that the user names, and remove what the demo made there.

The demo marks what it makes, and changes or deletes nothing that lacks the mark.
"""

import asyncio
import re
import time
from dataclasses import dataclass

from pilotage.api import mysql
from pilotage.api.schema import Json, Kind
from pilotage.cli import engines
from pilotage.cli.demo import tour
from pilotage.cli.diff import installation
from pilotage.cli.output import say
from pilotage.errors import Refusal
from pilotage.install import delivery, objects, setup
from pilotage.install.values import Values
from pilotage.kube import kinds
from pilotage.kube.client import Kube

NAMESPACE = "pilotage-demo"
MARK = {"pilotage.dev/demo": "true"}
OLDEST_KUBERNETES = (1, 30)
STORAGE_CLASS = Kind("storage.k8s.io/v1", "StorageClass", "storageclasses", namespaced=False)
DEFAULT_CLASS = "storageclass.kubernetes.io/is-default-class"
DELETION_SECONDS = 300


@dataclass(frozen=True)
class ImageSource:
    """Where the operator's image comes from: it exists, is pushed to a registry, or else is loaded into kind."""

    image: str = ""
    registry: str = ""


async def prepare(kube: Kube, namespace: str, source: ImageSource) -> None:
    """Check that the demo can run, install the operator unless there is one, and make the namespace."""
    await _require_version(kube)
    await _require_storage(kube)
    shop = await kube.get(mysql.KIND, namespace, tour.NAME)
    if shop and not _is_marked(shop):
        raise Refusal(
            f"The namespace {namespace} has a MySQLCluster {tour.NAME} that the demo did not make: "
            "choose another with -n."
        )
    found = await kube.get(objects.NAMESPACE_KIND, "", namespace)
    if found and "deletionTimestamp" in found["metadata"]:
        raise Refusal(f"The namespace {namespace} is still being deleted: try again once it is gone.")
    home = await setup.installed_namespace(kube)
    if home and not await _operator_is_the_demos(kube, home):
        await _require_usable_operator(kube, home, namespace, source)
    else:
        await _install(kube, source, home)
    if not found:
        labels = MARK | {"pod-security.kubernetes.io/enforce": "restricted"}
        await kube.apply(objects.NAMESPACE_KIND, {"metadata": {"name": namespace, "labels": labels}})


def manifest() -> Json:
    """Return the demo's cluster, marked, and set to take its volumes with it."""
    return {"metadata": {"labels": MARK}, "spec": tour.SPEC | {"deletionPolicy": "Delete"}}


async def remove(kube: Kube, namespace: str) -> None:
    """Delete the demo's cluster, its namespace and its operator, as far as the demo made them and none is in use."""
    await _delete_if_marked(kube, mysql.KIND, namespace, tour.NAME)
    databases = await setup.databases(kube, engines.DEFINITIONS)
    if not any(database["metadata"]["namespace"] == namespace for database in databases):
        await _delete_if_marked(kube, objects.NAMESPACE_KIND, "", namespace)
    home = await setup.installed_namespace(kube)
    if home and await _operator_is_the_demos(kube, home):
        if databases:
            say("The operator stays, since other clusters use it")
        else:
            say("Removing the operator. The CRDs stay")
            await setup.uninstall(kube, home, engines.DEFINITIONS)


async def _require_version(kube: Kube) -> None:
    version = (await kube.request_json("GET", "/version"))["gitVersion"]
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < OLDEST_KUBERNETES:
        oldest = ".".join(map(str, OLDEST_KUBERNETES))
        raise Refusal(f"Pilotage needs Kubernetes {oldest} or later, and this cluster runs {version}.")


async def _require_storage(kube: Kube) -> None:
    classes, _ = await kube.list(STORAGE_CLASS)
    if not any(found["metadata"].get("annotations", {}).get(DEFAULT_CLASS) == "true" for found in classes):
        raise Refusal(f"The demo needs a default StorageClass: annotate one with {DEFAULT_CLASS}=true.")


async def _require_usable_operator(kube: Kube, home: str, namespace: str, source: ImageSource) -> None:
    """Refuse unless the operator that someone else installed will serve the demo as it is."""
    operator = await installation.find(kube, home)
    running = operator.platform.image
    if source.registry or source.image not in ("", running):
        raise Refusal(
            f"Pilotage is installed in {home} with {running}, and the demo does not replace it: "
            f"leave out {'--registry' if source.registry else '--image'}."
        )
    if operator.namespaces and namespace not in operator.namespaces:
        raise Refusal(f"The operator manages only {', '.join(operator.namespaces)}: choose one with -n.")
    deployment = await kube.get(kinds.DEPLOYMENT, home, objects.NAME) or {}
    if not deployment.get("status", {}).get("availableReplicas"):
        raise Refusal(f"Pilotage is installed in {home}, but no pod of its operator is ready.")
    say(f"Using the operator in {home}, with {running}")


async def _install(kube: Kube, source: ImageSource, home: str) -> None:
    """Install the operator, or bring up to date the one that an earlier demo left in `home`."""
    plan = objects.Installation(
        clusters=engines.DEFINITIONS,
        image=source.image or await _deliver(kube, source.registry, home),
        namespace=home or objects.NAMESPACE,
        # A later `pilotage install` drops the mark, and the demo then leaves the operator alone.
        values=Values(replicas=1, pod_annotations=MARK),
    )
    say(f"Installing the operator, with {plan.image}")
    await setup.install(kube, plan, say)


async def _deliver(kube: Kube, registry: str, home: str) -> str:
    """Return the name of an image that the nodes can get, building it if there is a way to deliver it."""
    nodes, _ = await kube.list(kinds.NODE)
    if registry:
        return await asyncio.to_thread(delivery.push, registry, delivery.architectures(nodes))
    if cluster := delivery.kind_cluster(nodes):
        return await asyncio.to_thread(delivery.load_into_kind, cluster, delivery.architectures(nodes))
    if home:
        return (await installation.find(kube, home)).platform.image
    raise Refusal(
        "Pilotage is not installed, and only kind takes an image directly: give --registry, "
        "which you can push to and the nodes can pull from, or --image."
    )


async def _operator_is_the_demos(kube: Kube, home: str) -> bool:
    deployment = await kube.get(kinds.DEPLOYMENT, home, objects.NAME)
    return deployment is not None and _is_marked(deployment["spec"]["template"], "annotations")


def _is_marked(body: Json, field: str = "labels") -> bool:
    return bool(MARK.items() <= body.get("metadata", {}).get(field, {}).items())


async def _delete_if_marked(kube: Kube, kind: Kind, namespace: str, name: str) -> None:
    """Delete an object that the demo made, and wait until it is gone, since that may need the operator."""
    found = await kube.get(kind, namespace, name)
    if not found or not _is_marked(found):
        return
    say(f"Deleting the {kind.name} {name}")
    await kube.delete(kind, namespace, name, uid=found["metadata"]["uid"])
    deadline = time.monotonic() + DELETION_SECONDS
    while await kube.get(kind, namespace, name):
        if time.monotonic() > deadline:
            raise Refusal(f"The {kind.name} {name} is still being deleted after {DELETION_SECONDS} s.")
        await asyncio.sleep(0.5)

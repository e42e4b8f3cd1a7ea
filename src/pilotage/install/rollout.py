"""Waiting for what was applied to take effect, and saying why it does not."""

import asyncio
import time

from pilotage.api.schema import Json
from pilotage.errors import Refusal
from pilotage.install import objects, pods
from pilotage.install.objects import NAME, Installation
from pilotage.kube import kinds
from pilotage.kube.client import Kube

TIMEOUT = 180
# A failed pull or a crash may clear up by itself; one that lasts this long is reported.
OBSTACLE_TIMEOUT = 30


async def wait_until_established(kube: Kube, name: str) -> None:
    """Wait until the API server serves the CRD `name`, or refuse with its reasons."""
    deadline = time.monotonic() + OBSTACLE_TIMEOUT
    while True:
        conditions = (await kube.get(objects.CRD, "", name) or {}).get("status", {}).get("conditions") or ()
        if any(
            condition["type"] == "Established" and condition["status"] == "True" for condition in conditions
        ):
            return
        if time.monotonic() > deadline:
            causes = "; ".join(
                condition["message"] for condition in conditions if condition["status"] == "False"
            )
            raise Refusal(
                f"The API server has not established the CRD {name}: {causes or 'no reason given'}."
            )
        await asyncio.sleep(0.1)


async def wait_for_operator(kube: Kube, installation: Installation) -> None:
    """Wait until the operator's Deployment is rolled out, or refuse with what holds it up."""
    began = last_clear = time.monotonic()
    while not _is_rolled_out(
        deployment := await kube.get(objects.DEPLOYMENT, installation.namespace, NAME) or {}
    ):
        obstacle = await _obstacle(kube, installation, deployment)
        now = time.monotonic()
        if not obstacle:
            last_clear = now
        if now - last_clear > OBSTACLE_TIMEOUT or now - began > TIMEOUT:
            raise Refusal(_not_ready_message(obstacle, installation.namespace))
        await asyncio.sleep(0.3)


def _not_ready_message(obstacle: str, namespace: str) -> str:
    kubectl = f"kubectl -n {namespace}"
    selector = f"-l app.kubernetes.io/name={NAME}"
    what = f"The operator's pod is not ready ({obstacle or 'it does not pass its probe'})"
    if obstacle.startswith(("ErrImagePull", "ImagePullBackOff")):
        again = f"{kubectl} delete pod {selector} --field-selector status.phase=Pending"
        return f"{what}: fix the image or its pull secret, then run `{again}` to retry at once."
    return f"{what}: see `{kubectl} logs {selector}`."


def _is_rolled_out(deployment: Json) -> bool:
    status = deployment.get("status", {})
    if not status or status.get("observedGeneration") != deployment["metadata"]["generation"]:
        return False
    counts = {status.get(field, 0) for field in ("replicas", "updatedReplicas", "availableReplicas")}
    return counts == {deployment["spec"]["replicas"]}


async def _obstacle(kube: Kube, installation: Installation, deployment: Json) -> str:
    """Return what keeps the operator's new pods from starting, or an empty string."""
    for condition in deployment.get("status", {}).get("conditions", ()):
        if condition["type"] == "ReplicaFailure":
            return str(condition["message"])
    candidates, _ = await kube.list(
        kinds.POD, installation.namespace, labelSelector=f"app.kubernetes.io/name={NAME}"
    )
    current = [
        pod
        for pod in candidates
        if installation.image in (entry["image"] for entry in pod["spec"]["containers"])
    ]
    return next(filter(None, map(pods.obstacle, current)), "")

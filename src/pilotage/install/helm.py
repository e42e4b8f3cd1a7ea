"""Who manages an installation: Helm or `pilotage install`. Objects pass between them with no restart.

Server-side apply remembers which manager set each field. A field that the former manager still held
would conflict with every later change, and could never be removed. So its entry in `managedFields`
is transferred too.
"""

from pilotage.api.schema import Json, Kind
from pilotage.errors import Refusal
from pilotage.install import objects, rbac
from pilotage.install.objects import LABEL, identity
from pilotage.kube import kinds
from pilotage.kube.client import MANAGER, Kube

HELM_MANAGER = "helm"
MANAGED_BY = "app.kubernetes.io/managed-by"
RELEASE = "meta.helm.sh/release-name"
RELEASE_NAMESPACE = "meta.helm.sh/release-namespace"
KEEP = "helm.sh/resource-policy"


async def release(kube: Kube) -> str | None:
    """Return the name of the Helm release that manages Pilotage, or None if there is none.

    The name is empty where a tool such as Argo CD applies the chart.
    """
    binding = await kube.get(objects.CLUSTER_ROLE_BINDING, "", rbac.OPERATOR)
    if not binding or not _is_labelled_for_helm(binding):
        return None
    annotations = binding["metadata"].get("annotations", {})
    name: str = annotations.get(RELEASE, "")
    if name and LABEL in binding["metadata"]["labels"]:  # Handed over, but has Helm taken it?
        history = f"owner=helm,name={name}"
        records, _ = await kube.list(
            kinds.SECRET, annotations.get(RELEASE_NAMESPACE, ""), labelSelector=history
        )
        return name if records else None
    return name


async def require_absent(kube: Kube, instead: str) -> None:
    """Refuse to go on if Pilotage came from its Helm chart. `instead` tells the user what to do."""
    if name := await release(kube):
        raise Refusal(f"Helm manages Pilotage here, as the release {name}: {instead}.")
    if name is not None:
        raise Refusal("Pilotage was applied here from its Helm chart: use the tool that applied it.")


async def hand_over(kube: Kube, kind: Kind, body: Json, name: str, namespace: str) -> None:
    """Label an object for the Helm release `name`, and make Helm the manager of its fields."""
    metadata = {"labels": {MANAGED_BY: "Helm"}, "annotations": {RELEASE: name, RELEASE_NAMESPACE: namespace}}
    await _transfer(kube, kind, body, metadata, MANAGER, HELM_MANAGER)


async def take_back(kube: Kube, kind: Kind, body: Json) -> None:
    """Make `pilotage install` the manager of an object that is labelled for Helm.

    Such an object was kept by `helm uninstall`, or handed to a release that was never installed.
    """
    if (found := await kube.get(*identity(kind, body))) and _is_labelled_for_helm(found):
        metadata = {
            "labels": {MANAGED_BY: None},
            "annotations": dict.fromkeys((RELEASE, RELEASE_NAMESPACE, KEEP)),
        }
        await _transfer(kube, kind, found, metadata, HELM_MANAGER, MANAGER)


def _is_labelled_for_helm(body: Json) -> bool:
    return bool(body["metadata"].get("labels", {}).get(MANAGED_BY) == "Helm")


async def _transfer(kube: Kube, kind: Kind, body: Json, metadata: Json, old: str, new: str) -> None:
    """Patch an object's metadata, and move the fields of the manager `old` to the manager `new`."""
    marked = await kube.patch(*identity(kind, body), {"metadata": metadata})
    # Drop the entries of that patch and of any `kubectl scale`, which would also hold fields.
    records = [
        record
        for record in marked["metadata"].get("managedFields", ())
        if record["manager"] != f"{MANAGER}-patch" and record.get("subresource") != "scale"
    ]
    if any(record["manager"] == new and record["operation"] == "Apply" for record in records):
        records = [record for record in records if record["manager"] != old]
    else:
        records = [record | {"manager": new} if record["manager"] == old else record for record in records]
    await kube.patch(*identity(kind, body), {"metadata": {"managedFields": records}})

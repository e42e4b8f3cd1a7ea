"""Asks the API server what it would store for a manifest, by a dry run of the request that would apply it.

Which fields an apply removes depends on who applies. So the request is that of whoever applied the resource
last, as its managedFields tell, unless the flags say otherwise.
"""

import json
from dataclasses import dataclass
from typing import Any, Literal

from pilotage.api.schema import Json, Kind
from pilotage.kube.client import MANAGER, Kube, path, yaml_safe

LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
_KUBECTL_CLIENT = "kubectl-client-side-apply"
_HELM = ("helm", "helm-controller")
_FORCING = ("argocd-controller", "kustomize-controller", "helm-controller")  # They always override conflicts.
_USERS_METADATA = ("labels", "annotations")
_SET_BY_SERVER = ("managedFields", "resourceVersion", "uid", "generation", "creationTimestamp")


@dataclass(frozen=True)
class Flags:
    """What the user says of how the manifest will be applied."""

    server_side: bool | None = None
    field_manager: str = ""
    force_conflicts: bool = False


@dataclass(frozen=True)
class Method:
    """How a manifest is applied."""

    way: Literal["client-side", "server-side", "helm"]
    manager: str
    force: bool = False


def choose(live: Json | None, flags: Flags) -> Method:
    """Return the method that the flags name, or else the one by which the resource was applied."""
    entries = [entry for entry in _spec_entries(live) if flags.field_manager in ("", entry["manager"])]
    if flags.server_side or flags.force_conflicts:
        entries = [entry for entry in entries if entry["operation"] == "Apply"]
        server_side = True
    else:
        entries = [entry for entry in entries if _applies(entry)]
        server_side = False
    # Whoever applies the whole manifest owns spec.version, which is required.
    last = max(entries, key=lambda entry: ("f:version" in _owned(entry), entry.get("time", "")), default=None)
    manager = last["manager"] if last else flags.field_manager
    if flags.server_side is False:
        return Method("client-side", flags.field_manager or _KUBECTL_CLIENT)
    if server_side or (last and last["operation"] == "Apply"):
        return Method("server-side", manager or "kubectl", flags.force_conflicts or manager in _FORCING)
    return (
        Method("helm", manager)
        if last and manager in _HELM
        else Method("client-side", manager or _KUBECTL_CLIENT)
    )


def caveats(live: Json | None, method: Method) -> list[str]:
    """Return what the dry run cannot show of this method."""
    others = {entry["manager"] for entry in _spec_entries(live)} - {method.manager}
    if method.way == "helm" and others:
        return [
            f"The spec has also been edited by {', '.join(sorted(others))}. Helm 3 leaves such a field as it is "
            "unless the chart's value changes, while this takes the manifest's value."
        ]
    if method.way == "server-side" and _KUBECTL_CLIENT in others:
        return [
            "Fields of an earlier client-side apply that the manifest lacks are kept here. kubectl may remove them."
        ]
    return []


async def dry_run(kube: Kube, kind: Kind, manifest: Json, live: Json | None, method: Method) -> Json:
    """Return the resource as it would be stored, with its defaults. Raises ApiError if it would be refused."""
    metadata = {key: value for key, value in manifest["metadata"].items() if key not in _SET_BY_SERVER}
    body = {key: value for key, value in manifest.items() if key != "status"} | {"metadata": metadata}
    collection = path(kind, metadata.get("namespace", ""))
    url = f"{collection}/{metadata['name']}"
    query = {"dryRun": "All", "fieldManager": method.manager, "fieldValidation": "Strict"}
    if method.way == "server-side":
        query["force"] = str(method.force).lower()
        return await kube.request_json("PATCH", url, yaml_safe(body), "application/apply-patch+yaml", **query)
    if not live:
        return await kube.request_json("POST", collection, body, **query)
    # kubectl's own annotation is always there, so it removes annotations one by one, and never all at once.
    metadata["annotations"] = metadata.get("annotations") or {}
    patch = three_way_patch(_last_manifest(live, method), body, live)
    return await kube.request_json("PATCH", url, patch, "application/merge-patch+json", **query)


def three_way_patch(last: Json, wanted: Json, live: Json) -> Json:
    """Return kubectl's merge patch for a custom resource: it sets what differs, and removes what only `last` has."""
    patch: Json = dict.fromkeys(last.keys() - wanted.keys())
    for key, value in wanted.items():
        if isinstance(value, dict) and isinstance(live.get(key), dict):
            if nested := three_way_patch(_mapping(last.get(key)), value, live[key]):
                patch[key] = nested
        elif value != live.get(key) or type(value) is not type(live.get(key)):
            patch[key] = value
    return patch


def _last_manifest(live: Json, method: Method) -> Json:
    """Return the manifest that was applied before, or at least its keys."""
    if method.way == "helm":  # Helm keeps it in a Secret, but the fields that it owns say as much.
        owned = (_owned(entry) for entry in _spec_entries(live) if entry["manager"] == method.manager)
        return {"spec": _keys(next(owned))}
    try:
        last = _mapping(json.loads(live["metadata"].get("annotations", {}).get(LAST_APPLIED, "{}")))
    except ValueError:
        return {}
    metadata = {key: value for key, value in _mapping(last.get("metadata")).items() if key in _USERS_METADATA}
    return {"metadata": metadata, "spec": last.get("spec")}


def _spec_entries(live: Json | None) -> list[Json]:
    """Return the managedFields that hold some of the spec, other than Pilotage's own."""
    entries = live["metadata"].get("managedFields", ()) if live else ()
    return [entry for entry in entries if _owned(entry) and entry["manager"] != MANAGER]


def _applies(entry: Json) -> bool:
    """Whether this manager applies manifests, as opposed to editing single fields."""
    if entry["operation"] == "Apply" or entry["manager"] in _HELM:
        return True
    annotations = entry["fieldsV1"].get("f:metadata", {}).get("f:annotations", {})
    return f"f:{LAST_APPLIED}" in annotations


def _owned(entry: Json) -> Json:
    return _mapping(entry.get("fieldsV1", {}).get("f:spec"))


def _keys(fields: Json) -> Json:
    return {key.removeprefix("f:"): _keys(value) for key, value in fields.items() if key.startswith("f:")}


def _mapping(value: Any) -> Json:
    return value if isinstance(value, dict) else {}

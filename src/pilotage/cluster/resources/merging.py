"""Merging a user's `podTemplate` over a pod's spec, and a pool's settings over its cluster's."""

from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from pilotage.api.schema import Json
from pilotage.cluster.naming import CLAIM_PREFIX

CLAIM_VOLUME = CLAIM_PREFIX[:-1]
USERS_VOLUME = f"user-{CLAIM_VOLUME}"
_PROBES = ("livenessProbe", "readinessProbe", "startupProbe")
_HANDLERS = {"exec", "httpGet", "tcpSocket", "grpc"}


def merged(ours: Any, theirs: Any, keep_nulls: bool = False) -> Any:
    """Merge `theirs` over `ours`, much as a strategic merge patch does.

    Maps merge by key, and lists by mountPath, containerPort or name. Any other value replaces. A null removes
    its key, or with `keep_nulls` stays, for a later merge.
    """
    if isinstance(ours, dict) and isinstance(theirs, dict):
        both = ours | {key: merged(ours.get(key), value, keep_nulls) for key, value in theirs.items()}
        return {key: value for key, value in both.items() if value is not None or keep_nulls}
    if isinstance(ours, list) and isinstance(theirs, list):
        for key in ("mountPath", "containerPort", "name"):
            if all(isinstance(item, dict) and key in item for item in ours + theirs):
                ours_by_key = {item[key]: item for item in ours}
                theirs_by_key = {item[key]: item for item in theirs}
                return list(merged(ours_by_key, theirs_by_key, keep_nulls).values())
    return theirs


def merged_pod(ours: Json, theirs: Json, keep_nulls: bool = False) -> Json:
    """Merge two pods' specs. Where Kubernetes allows only one of several fields, `theirs` chooses which.

    Those are a probe's handler, a volume's source, and a variable's value or its source.
    """
    ours = _copy(ours)
    for mine, other in _pairs(ours, theirs, "volumes"):
        _give_way(mine, other, {*mine, *other} - {"name"})
    for field in ("containers", "initContainers"):
        for container, override in _pairs(ours, theirs, field):
            for probe in _PROBES:
                _give_way(container.get(probe) or {}, override.get(probe) or {}, _HANDLERS)
            for mine, other in _pairs(container, override, "env"):
                _give_way(mine, other, {"value", "valueFrom"})
    result: Json = merged(ours, theirs, keep_nulls)
    return result


def without(spec: Json, paths: Iterable[str]) -> Json:
    """Return our pod's spec without the fields that `podTemplate.remove` names."""
    spec = _copy(spec)
    for path in paths:
        parent, _, field = path.rpartition(".")
        holders = {
            "": spec,
            "server": spec["containers"][0],
            "securityContext": spec.get("securityContext", {}),
        }
        holders[parent].pop(field, None)
    return spec


def with_own_data_volume(theirs: Json) -> Json:
    """Return a user's pod spec with any volume of theirs named `data` renamed, in its mounts too.

    The StatefulSet would put the member's claim in its place. With no such volume, a mount of `data` is that claim.
    """
    if not any(volume.get("name") == CLAIM_VOLUME for volume in _maps(theirs, "volumes")):
        return theirs
    theirs = _copy(theirs)
    containers = (*_maps(theirs, "containers"), *_maps(theirs, "initContainers"))
    uses = (
        use
        for container in containers
        for key in ("volumeMounts", "volumeDevices")
        for use in _maps(container, key)
    )
    for entry in (*_maps(theirs, "volumes"), *uses):
        if entry.get("name") == CLAIM_VOLUME:
            entry["name"] = USERS_VOLUME
    return theirs


def port_names(theirs: Json) -> list[Any]:
    """Return the names of the ports in a user's pod spec."""
    containers = (*_maps(theirs, "containers"), *_maps(theirs, "initContainers"))
    return [port.get("name") for container in containers for port in _maps(container, "ports")]


def init_container(theirs: Json, name: str) -> Json:
    """Return the init container of this name in a user's pod spec, or an empty one."""
    return next((entry for entry in _maps(theirs, "initContainers") if entry.get("name") == name), {})


def _copy(spec: Json) -> Json:
    """Return a deep copy. Each reconciliation makes several, and `copy.deepcopy` is slow."""
    copied: Json = msgspec.to_builtins(spec)
    return copied


def _maps(parent: Json, key: str) -> list[Json]:
    """Return the maps in a list of a user's pod spec, which may be malformed."""
    found = parent.get(key)
    return [item for item in found if isinstance(item, dict)] if isinstance(found, list) else []


def _pairs(ours: Json, theirs: Json, key: str) -> Iterator[tuple[Json, Json]]:
    """Yield the entries of the two lists that have the same name."""
    for mine in _maps(ours, key):
        yield from ((mine, other) for other in _maps(theirs, key) if other.get("name") == mine.get("name"))


def _give_way(mine: Json, other: Json, choices: set[str]) -> None:
    """Take out of `mine` the choices that `other` has not made, if it has made one."""
    if not isinstance(mine, dict) or not isinstance(other, dict):
        return
    if chosen := {name for name in choices if other.get(name) is not None}:
        for name in choices - chosen:
            if mine.get(name) is not None:  # A null is for a later merge.
                del mine[name]

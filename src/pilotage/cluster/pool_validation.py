"""Checks of the fields that every cluster of node pools has."""

from collections.abc import Callable, Iterator
from typing import Any

from pilotage.api.cluster import MAX_SET_NAME
from pilotage.api.schema import Json, Problem
from pilotage.cluster import validation
from pilotage.cluster.validation import Path


def problems(
    cluster: Any, base: str, container: str, data: str, config: Callable[[Path, Json], Iterator[Problem]]
) -> Iterator[Problem]:
    """Yield the problems of a cluster's name, TLS settings and pools.

    `container` and `data` are the server's container and mount path. `config` is the engine's check of server
    settings, which is run on the cluster's and on each pool's.
    """
    spec = cluster.spec
    yield from validation.name(cluster.metadata.name)
    yield from validation.tls(spec.tls)
    yield from validation.service("client", spec.services.client)
    yield from validation.maintenance(spec.maintenance)
    yield from validation.repeats(("spec", "nodePools"), spec.node_pools)
    parts: list[tuple[Path, Any]] = [(("spec",), spec)]
    for index, pool in enumerate(spec.node_pools):
        path = ("spec", "nodePools", index)
        parts.append((path, pool))
        if (excess := len(f"{base}-{pool.name}") - MAX_SET_NAME) > 0:
            yield Problem((*path, "name"), f"with the cluster's name, it is {excess} characters too long")
        if not pool.storage and not spec.storage:
            yield Problem((*path, "storage"), "give a size here, or in spec.storage")
    for where, part in parts:
        if part.storage:
            yield from validation.storage((*where, "storage"), part.storage)
        if part.resources:
            yield from validation.resources((*where, "resources"), part.resources)
        yield from validation.pod_template((*where, "podTemplate"), part.pod_template, container, data)
        yield from config((*where, "config"), part.config)

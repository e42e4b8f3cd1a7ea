"""The fields of clusters that are made of node pools."""

from typing import Annotated

from pilotage.api.cluster import (
    FROM_BACKUP_AT_CREATION,
    MAX_SET_NAME,
    NAME,
    NAME_RULE,
    ClusterSpec,
    PodTemplate,
    Resources,
    Service,
    Storage,
)
from pilotage.api.schema import Column, Definition, Input, Json, Kind, doc, rule

MAX_POOLS = 32
MAX_REPLICAS = 500


class NodePool(Input, frozen=True, kw_only=True):
    name: Annotated[
        str, doc("The pool's name.", pattern=r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?$", max_length=MAX_SET_NAME)
    ]
    replicas: Annotated[int, doc("How many members it has.", ge=0, le=MAX_REPLICAS)]
    storage: Annotated[Storage | None, doc("Each member's volume. Default: the cluster's.")] = None
    resources: Annotated[Resources | None, doc("Each member's CPU and memory. Default: the cluster's.")] = (
        None
    )
    config: Annotated[Json, doc("Server settings, over the cluster's.")] = {}
    pod_template: Annotated[PodTemplate, doc("Merged over the cluster's podTemplate.")] = PodTemplate()


class Services(Input, frozen=True, kw_only=True):
    client: Annotated[Service, doc("The Service that clients connect to.")] = Service()


class PooledSpec(ClusterSpec, frozen=True, kw_only=True):
    """The spec of a cluster of node pools.

    Each kind redeclares `node_pools`, with its own pool type and `POOLS`.
    """

    node_pools: tuple[NodePool, ...]
    storage: Annotated[Storage | None, doc("Each member's volume, in pools that name none.")] = None
    services: Annotated[Services, doc("How the Service is exposed.")] = Services()


POOLS = doc(
    "Groups of like members. A pool that is taken out hands over its data first.",
    keyed_by="name",
    min_length=1,
    max_length=MAX_POOLS,
)


def definition(
    kind: Kind,
    short_name: str,
    model: type,
    infix: str,
    columns: tuple[Column, ...] = (),
    rules: tuple[Json, ...] = (),
) -> Definition:
    """Return the Definition of a kind with node pools: the given rules and columns, plus those that all share."""
    room = MAX_SET_NAME - len(f"-{infix}-")
    return Definition(
        kind=kind,
        short_name=short_name,
        model=model,
        infix=infix,
        rules=(
            rule(
                f"self.spec.nodePools.all(p, size(self.metadata.name) + size(p.name) <= {room})",
                f"metadata.name and a pool's name may have at most {room} characters together",
            ),
            rule(f"self.metadata.name.matches('{NAME}')", f"metadata.name {NAME_RULE}"),
            rule(
                "has(self.spec.storage) || self.spec.nodePools.all(p, has(p.storage))",
                "give storage in every pool, or in spec.storage",
            ),
            FROM_BACKUP_AT_CREATION,
            *rules,
        ),
        columns=(
            Column("Phase", ".status.phase"),
            *columns,
            Column("Ready", ".status.readyReplicas", "integer"),
            Column("Replicas", ".status.replicas", "integer"),
            Column("Version", ".status.version"),
            Column("Reason", '.status.conditions[?(@.type=="Progressing")].reason'),
            Column("Message", '.status.conditions[?(@.type=="Progressing")].message', wide=True),
        ),
    )

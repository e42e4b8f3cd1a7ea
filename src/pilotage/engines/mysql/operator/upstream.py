"""Whether a cluster follows a source, and its promotion.

Invariant: following begins with the spec, is then on record, and ends only by a promotion. That raises the
site's epoch, so that an order from before it is never obeyed again.
"""

from msgspec.structs import replace

from pilotage.api.mysql import MySQLCluster, ReplicaOf
from pilotage.api.operation import DatabaseOperation
from pilotage.api.reasons import Reason
from pilotage.api.schema import Json, Kind, Model
from pilotage.cluster.actions import Action
from pilotage.cluster.plan import records
from pilotage.cluster.plan.operations import active, begin, fail, succeed
from pilotage.cluster.view import View
from pilotage.controller.result import Wait
from pilotage.engines.mysql import names
from pilotage.engines.mysql.orders import Link, Promotion
from pilotage.kube import kinds

FORMAT = 1


class UpstreamRecord(Model, frozen=True, kw_only=True, omit_defaults=False):
    """What the operator stores about a cluster's source and its last promotion."""

    format: int = FORMAT
    source: ReplicaOf | None = None
    epoch: int = 0  # In which it was last promoted.
    promotion: str = ""  # The UID of that operation.
    note: str = ""  # What it may have lost.
    verifies: bool = False  # The source is verified by default. The first release did not do that.


def read_record(view: View[MySQLCluster]) -> UpstreamRecord:
    """Return the stored record or, if there is none, the one that the spec implies."""
    return records.read(view, names.base(view.name), UpstreamRecord, FORMAT) or UpstreamRecord(
        source=view.cluster.spec.replica_of, verifies=True
    )


def initial_records(view: View[MySQLCluster]) -> list[tuple[Kind, Json]]:
    """Return the record's ConfigMap as it is first created. A cluster that has never followed has none."""
    return [records.first(names.base(view.name), read_record(view))] if view.cluster.spec.replica_of else []


def revise(view: View[MySQLCluster]) -> Action | None:
    """Record a new or changed spec.replicaOf, unless it is from before the last promotion."""
    known = read_record(view)
    wanted = view.cluster.spec.replica_of
    if not wanted or wanted == known.source or wanted.epoch < known.epoch:
        return None
    revised = replace(known, source=wanted, verifies=known.verifies or not _same_link(known.source, wanted))
    return records.write(revised, Reason.FOLLOW, f"Following {wanted.host}:{wanted.port}.")


def _same_link(old: ReplicaOf | None, new: ReplicaOf) -> bool:
    """Whether this is the same server, with no word on `verify`, and no authority taken away."""
    if not old or new.verify or (old.ca_secret and not new.ca_secret):
        return False
    return (old.host, old.port) == (new.host, new.port)


def promotion(view: View[MySQLCluster]) -> Promotion | None:
    """Return the pilots' order for the promotion that is running, if there is one."""
    operation = active(view.operations)
    if not operation or not operation.spec.promote or operation.status.phase != "Running":
        return None
    return Promotion(id=operation.metadata.uid, lossless=operation.spec.promote.lossless)


def promote(
    view: View[MySQLCluster], operation: DatabaseOperation, link: Link | None, writable: bool
) -> Action | Wait | None:
    """Return the next step of a promotion: begin, wait for the link to drain, record the new epoch, succeed."""
    known = read_record(view)
    spec = operation.spec.promote
    uid = operation.metadata.uid
    assert spec
    if known.promotion == uid:
        return (
            succeed(operation, f"{view.name} takes writes. {known.note}")
            if writable or known.source
            else None
        )
    if not known.source:
        return fail(operation, f"{view.name} follows no source, so there is nothing to promote.")
    if spec.epoch not in (None, known.source.epoch):
        return fail(
            operation, f"It was meant for epoch {spec.epoch}, and the source is of {known.source.epoch}."
        )
    if operation.status.phase != "Running":
        return begin(operation, "Applying the source's remaining transactions.", {})
    if not link:
        return None
    if link.drained != uid:
        until = "the source is read-only and " if spec.lossless else ""
        return Wait(
            Reason.PROMOTING,
            f"Waiting until {until}this cluster has caught up with the source. {link.message}",
        )
    ended = UpstreamRecord(epoch=max(known.epoch, known.source.epoch) + 1, promotion=uid, note=link.message)
    return records.write(ended, Reason.PROMOTED, link.message)


def address(view: View[MySQLCluster]) -> str:
    """Return where another site reaches the write Service. It is empty while a load balancer is awaited."""
    service = view.objects.get((kinds.SERVICE, names.primary_service(view.name)), {"spec": {}})
    if service["spec"].get("type") != "LoadBalancer":
        return str(service["spec"].get("clusterIP", ""))
    entries = service.get("status", {}).get("loadBalancer", {}).get("ingress", ())
    return next((entry.get("ip") or entry["hostname"] for entry in entries), "")

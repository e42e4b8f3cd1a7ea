"""The orders by which a pilot verifies and filters the source that its cluster follows."""

import ipaddress
import re

from msgspec.structs import replace

from pilotage.api.mysql import MySQLCluster, ReplicaOf
from pilotage.cluster.resources import workload
from pilotage.cluster.view import Member, View
from pilotage.engines.mysql import names
from pilotage.engines.mysql.operator import upstream
from pilotage.engines.mysql.orders import Orders
from pilotage.kube import kinds

# A source keeps a pilot read-only, and one whose Secret it cannot read keeps it from connecting. The host
# differs too, since only a new address ends the link that it has.
_NOWHERE = {"host": "awaiting-restart.invalid", "credentials_secret": "awaiting-restart.invalid"}


def default_verification(source: ReplicaOf) -> str:
    """Return what to check in the source's certificate if the spec does not say.

    A certificate seldom names a bare address, or the load balancer of another site.
    """
    unnamed = _is_address(source.host) or source.cluster_ids
    return "Issuer" if source.ca_secret and unnamed else "Identity"


def verification(known: upstream.UpstreamRecord) -> str:
    """Return what is checked in the source's certificate. A link from the first release stays as it was."""
    if not (source := known.source):
        return ""
    earlier = "Issuer" if source.ca_secret else "None"
    return source.verify or (default_verification(source) if known.verifies else earlier)


def ignored(source: ReplicaOf) -> tuple[str, ...]:
    """Return the tables to leave out, as patterns of replicate_wild_ignore_table."""
    globs = (*(f"{database}.*" for database in source.ignore_databases), *source.ignore_tables)
    return tuple(re.sub(r"[\\%_]", r"\\\g<0>", glob).replace("*", "%") for glob in globs)


def needs_newer_pilot(view: View[MySQLCluster], member: Member) -> bool:
    """Whether the link asks for more than this member's pilot can do."""
    known = upstream.read_record(view)
    if not known.source or not (verification(known) == "Identity" or ignored(known.source)):
        return False
    if member.pod:
        return workload.pilot_level(member.pod.metadata.annotations) < 2
    found = view.objects.get((kinds.STATEFUL_SET, names.base(view.name)))
    return (
        found is not None and workload.pilot_level(found["spec"]["template"]["metadata"]["annotations"]) < 2
    )


def added_to(orders: Orders, view: View[MySQLCluster], member: Member) -> Orders:
    """Return the orders with the source added, in fields that pilots of every release can decode."""
    known = upstream.read_record(view)
    verify = verification(known)
    promotion = upstream.promotion(view)
    if not known.source:
        return replace(orders, source=None, source_verify="", source_ignore=(), promotion=promotion)
    source = replace(known.source, verify=None, ignore_databases=(), ignore_tables=())
    if verify == "None":
        source = replace(source, ca_secret="")
    if needs_newer_pilot(view, member):
        source = replace(source, **_NOWHERE)
        promotion = None
    return replace(
        orders, source=source, source_verify=verify, source_ignore=ignored(known.source), promotion=promotion
    )


def remark(view: View[MySQLCluster]) -> str:
    """Return advice for the status if the link is verified less than a new one would be."""
    known = upstream.read_record(view)
    source = known.source
    if not source or source.verify or verification(known) == default_verification(source):
        return ""
    if source.ca_secret:
        return (
            f"The name in the certificate of {source.host} is not checked: "
            "set spec.replicaOf.verify to Identity, or to Issuer to leave it so."
        )
    return (
        f"The password goes to {source.host} unverified: set spec.replicaOf.verify to Identity, "
        "with a caSecret unless its authority is public, or to None to leave it so."
    )


def _is_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True

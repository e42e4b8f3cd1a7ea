"""Views of a MySQL cluster: a healthy one, and what a test changes in it."""

import msgspec

from pilotage.api import meta
from pilotage.api.mysql import MySQLCluster
from pilotage.api.operation import DatabaseOperation
from pilotage.api.pilot import Pilot
from pilotage.cluster.resources import workload
from pilotage.cluster.view import Identity, Member, View
from pilotage.controller.result import Done
from pilotage.engines.mysql import record
from pilotage.engines.mysql.operator import plan, resources
from pilotage.kube import kinds
from pilotage.kube.views import Claim, Node, Pod
from tests.cluster.parts import NAMING

SPEC = {"version": "8.4", "storage": {"size": "1Gi"}}
PLATFORM = workload.Platform("pilot:1")

# Changes to one member. Each key but `without` is merged over that part of it.
UNREADY = {"pod_status": {"conditions": []}}
SICK = UNREADY | {"status": {"healthy": False, "state": "Lagging"}}
FAILING = UNREADY | {"status": {"healthy": False, "state": "StartFailed", "failing": True}}
PENDING = {"pod_status": {"phase": "Pending", "conditions": []}, "status": {"podUID": "earlier"}}
LEAVING = {"pod": {"deletionTimestamp": "then"}}
OLD = {"pod": {"annotations": {meta.REVISION: "old"}}}
UNANSWERED = {"status": {"observedGeneration": 0}}
CORDONED = {"node": {"spec": {"unschedulable": True}}}
NODE_DOWN = {"node": {"status": {}}}
NO_POD = {"without": ("pod", "node")}
CLAIM_DELETING = {"claim": {"deletionTimestamp": "then"}}


def name(ordinal):
    return f"x-mysql-{ordinal}"


def cluster(cluster_name="x", **spec):
    body = {"metadata": {"name": cluster_name, "namespace": "ns"}, "spec": SPEC | spec}
    return msgspec.convert(body | {"status": {"phase": "Healthy"}}, MySQLCluster)


def operation(verb, details=None, intent=None, called="op"):
    body = {
        "metadata": {"name": called, "uid": called},
        "spec": {"cluster": {"kind": "MySQLCluster", "name": "x"}, verb: details or {}},
        "status": {"phase": "Running", "intent": intent} if intent else {},
    }
    return msgspec.convert(body, DatabaseOperation)


def scene(
    size=3, *, spec=None, pods=None, voters=None, primary=0, lease=None, ran="8.4.2", ops=(), **changes
):
    """Return a view of `size` members on the default spec, while `spec` is asked for.

    `m1=SICK` changes member 1.
    """
    identity = Identity("id", ran)
    listed = tuple(map(name, range(size if voters is None else voters)))
    pool = resources.pool(View(cluster=cluster(replicas=size), identity=identity))
    leader = "" if primary is None else name(primary)
    fields = {"epoch": 5, "primary": leader, "last": name(0), "voters": listed, "acks": len(listed) // 2}
    stateful_set = workload.stateful_set(NAMING, PLATFORM, pool, size if pods is None else pods, None)
    changed = {name(n): changes.get(f"m{n}", {}) for n in range(size)}
    followers = [member for member in listed if member != leader and "pod_status" not in changed[member]]
    return View(
        cluster=cluster(**{"replicas": size} | (spec or {})),
        identity=identity,
        members={
            member: _member(member, pool, leader, followers, change) for member, change in changed.items()
        },
        objects={
            (kinds.STATEFUL_SET, "x-mysql"): stateful_set,
            (kinds.LEASE, "x-mysql"): record.lease_patch(
                record.Record(**fields | {"formed": True} | (lease or {}))
            ),
        },
        operations=tuple(ops),
    )


def decided(view):
    """Return the next outcome in short: its reason, and the member's ordinal or the pool's size."""
    outcome = plan.next_action(view)
    if isinstance(outcome, Done):
        return "Done"
    subject = getattr(outcome, "member", "")[-1:] or getattr(outcome, "replicas", "")
    return f"{outcome.reason} {subject}".strip()


def _member(me, pool, leader, followers, change):
    def part(key, **base):
        return base | change.get(key, {})

    leads = me == leader
    ready = {"conditions": [{"type": "Ready", "status": "True"}]}
    report = part("report", epoch=5, hasData=True, serving=leads, followers=followers if leads else [])
    role = "primary" if leads else "replica"
    size = {"storage": "1Gi"}
    pod = {
        "metadata": part("pod", name=me, uid=me, annotations={meta.REVISION: workload.revision(pool)}),
        "spec": {"nodeName": "node"},
        "status": part("pod_status", phase="Running", **ready),
    }
    pilot = {
        "metadata": {"name": me, "generation": 1},
        "spec": {"clusterID": "id", "tls": {"name": "tls", "revision": "1"}, "orders": part("orders")},
        "status": part("status", podUID=me, observedGeneration=1, role=role, healthy=True, report=report),
    }
    claim = {
        "metadata": part("claim", name=f"data-{me}", uid="claim"),
        "spec": part("claim_spec", resources={"requests": size}, storageClassName="standard"),
        "status": part("claim_status", phase="Bound", capacity=size),
    }
    parts = {
        "pod": msgspec.convert(pod, Pod),
        "pilot": msgspec.convert(pilot, Pilot),
        "claim": msgspec.convert(claim, Claim),
        "node": msgspec.convert(part("node", status=ready), Node),
    }
    return Member(
        name=me, **{key: value for key, value in parts.items() if key not in change.get("without", ())}
    )


EMPTY = UNREADY | {"status": {"healthy": False, "state": "Empty"}, "report": {"hasData": False}}

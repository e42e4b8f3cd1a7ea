"""Describe the state of clusters, both as data and as lines for a terminal."""

from collections.abc import Iterator
from typing import NamedTuple

import msgspec

from pilotage.api import backup, operation, times
from pilotage.api.maintenance import Maintenance
from pilotage.api.schema import Json
from pilotage.cli import clusters, federated
from pilotage.cli.clusters import FoundCluster, Member
from pilotage.cli.diagnosis import Diagnosis
from pilotage.cli.output import printable, table
from pilotage.cluster.observe import window
from pilotage.controller import clock
from pilotage.install import pods
from pilotage.kube.client import Kube


class Summary(NamedTuple):
    """One state in two forms: `data` for `--output`, and `lines` for a terminal."""

    data: Json
    lines: list[str]


async def of_all(kube: Kube, namespace: str) -> Summary:
    """List every cluster and FederatedResource in a namespace, or in all namespaces for ""."""
    items = [_overview(cluster) for cluster in await clusters.list_clusters(kube, namespace)]
    items += map(federated.overview, await federated.list_resources(kube, namespace))
    if not items:
        return Summary({"items": []}, [f"There are no clusters in {namespace or 'any namespace'}."])
    columns = {"NAME": "name", "KIND": "kind", "PHASE": "phase", "READY": "ready"}
    if not namespace:
        columns = {"NAMESPACE": "namespace"} | columns
    if any("health" in item for item in items):
        columns["HEALTH"] = "health"
    columns |= {"PRIMARY": "primary", "VERSION": "version", "WAITING FOR": "reason"}
    rows = ([_with_ready_count(item).get(key, "") for key in columns.values()] for item in items)
    return Summary({"items": items}, table(list(columns), rows))


async def of_cluster(kube: Kube, namespace: str, name: str) -> Summary:
    """Describe one cluster, with its members, operations, backups and troubles."""
    cluster = await clusters.find(kube, namespace, name)
    members = await clusters.members(kube, cluster)
    data = _overview(cluster) | {
        "conditions": msgspec.to_builtins(cluster.status.conditions),
        "members": [describe(cluster, member) for member in members],
        "operations": await _unfinished_operations(kube, cluster),
        "backups": await _recent_backups(kube, cluster),
    }
    data |= {
        key: cluster.body.get("status", {}).get(key)
        for key in ("lastBackup", "lastProvenBackup", "binlogArchive")
    }
    data |= _maintenance(cluster)
    diagnosis = Diagnosis(kube, cluster)
    data |= {"troubles": await diagnosis.troubles(members), "unread": diagnosis.unread}
    # Unlike the status, the Service is right even while the operator is down.
    data["primary"], _ = await cluster.engine.client.primary(kube, namespace, cluster.name)
    return Summary(data, _cluster_lines(data, cluster.engine.client.highlights))


def describe(cluster: FoundCluster, member: Member) -> Json:
    """Return a member's state as data. A report from an earlier pod is left out."""
    status = member.status
    facts = {"name": member.name, "node": member.node, "stale": not member.fresh, "ready": member.ready}
    facts |= {"pool": member.pool, "details": {}}
    if not member.fresh:
        state, message = ("Starting", "its pod has not reported yet") if member.pod else ("NoPod", "")
        message = pods.obstacle(member.pod or {}) or message
        blank: Json = {"role": "", "version": "", "healthy": False, "report": {}, "notes": []}
        return facts | {"state": state, "message": message} | blank
    reported = {
        name: getattr(status, name) for name in ("state", "message", "role", "version", "healthy", "report")
    }
    client = cluster.engine.client
    return facts | reported | {"details": client.columns(status.report), "notes": client.notes(status.report)}


def _overview(cluster: FoundCluster) -> Json:
    status = cluster.status
    reason, message = cluster.waiting
    plain = cluster.body.get("status", {})
    return {
        "kind": cluster.kind.name,
        "namespace": cluster.namespace,
        "name": cluster.name,
        "phase": status.phase or "Pending",
        "replicas": cluster.body["spec"].get("replicas", status.replicas),
        "readyReplicas": status.ready_replicas,
        "primary": plain.get("primary", ""),
        **{key: plain.get(key, "") for key in cluster.engine.client.highlights},
        "pools": msgspec.to_builtins(status.pools) if "nodePools" in cluster.body["spec"] else [],
        "version": status.version,
        "reason": reason,
        "message": message,
    }


async def _unfinished_operations(kube: Kube, cluster: FoundCluster) -> list[Json]:
    found = []
    for body in await clusters.list_objects(kube, operation.KIND, cluster.namespace):
        status = msgspec.convert(body.get("status", {}), operation.OperationStatus)
        if (
            body["spec"]["cluster"] == {"kind": cluster.kind.name, "name": cluster.name}
            and not status.finished
        ):
            name = body["metadata"]["name"]
            found.append({"name": name, "phase": status.phase or "Pending", "message": status.message})
    return found


async def _recent_backups(kube: Kube, cluster: FoundCluster) -> list[Json]:
    """Return the cluster's last three DatabaseBackups."""
    reference = {"kind": cluster.kind.name, "name": cluster.name}
    bodies = await clusters.list_if_allowed(kube, backup.BACKUP, cluster.namespace)
    own = [body for body in bodies if body["spec"]["cluster"] == reference]
    return [
        {"name": body["metadata"]["name"], "store": body["spec"]["store"]}
        | {key: body.get("status", {}).get(key, "") for key in ("phase", "message")}
        for body in sorted(own, key=lambda body: body["metadata"]["creationTimestamp"])[-3:]
    ]


def _maintenance(cluster: FoundCluster) -> Json:
    """Return the state of the maintenance window and what waits for it, or nothing if there is no window."""
    wanted = msgspec.convert(cluster.body["spec"].get("maintenance"), Maintenance | None)
    if not (state := window.scheduled(wanted, clock.now())):
        return {}
    waiting = list(cluster.status.maintenance.waiting) if cluster.status.maintenance else []
    return {"maintenance": {"open": state.open, "until": times.text(state.until), "waiting": waiting}}


def _maintenance_lines(data: Json) -> list[str]:
    if not (state := data.get("maintenance")):
        return []
    line = f"Maintenance window: {'open' if state['open'] else 'closed'} until {state['until']}"
    unsaid = [change for change in state["waiting"] if change not in data["message"]]
    return [printable(f"{line}; waiting: {'; '.join(unsaid)}" if unsaid else line)]


def _backup_lines(data: Json) -> list[str]:
    lines = []
    if last := data["lastBackup"]:
        lines.append("Last backup: {name}, at {time}".format_map(last))
    if proven := data["lastProvenBackup"]:
        lines.append("Last proven backup: {name}, at {time}".format_map(proven))
    window = data["binlogArchive"] or {}
    if window.get("earliest"):
        lines.append("Restorable: {earliest} to {latest}".format_map(window))
    return lines


def _cluster_lines(data: Json, highlights: tuple[str, ...]) -> list[str]:
    headline = "{kind} {namespace}/{name}: {phase}, {readyReplicas}/{replicas} ready".format_map(data)
    headline += "".join(f", {key} {data[key]}" for key in ("primary", *highlights, "version") if data[key])
    waiting = [printable(f"Waiting ({data['reason']}): {data['message']}")] if data["reason"] else []
    members = [
        member | {"ready": "yes" if member["ready"] else "no"} | member["details"]
        for member in data["members"]
    ]
    details = (key for member in members for key in member["details"])
    columns = dict.fromkeys(("name", "role", "state", "ready", *details, "version", "node", "message"))
    conditions = [
        condition | {"message": "As above."}
        if waiting and condition.get("message") == data["message"]
        else condition
        for condition in data["conditions"]
    ]
    sections = [
        [printable(headline), *waiting, *_maintenance_lines(data), *_backup_lines(data)],
        _section("POOL", [_with_ready_count(pool) for pool in data["pools"]], "name", "ready"),
        _section("MEMBER", members, *columns),
        _section("CONDITION", conditions, "type", "status", "reason", "message"),
        _section("OPERATION", data["operations"], "name", "phase", "message"),
        _section("BACKUP", data["backups"], "name", "store", "phase", "message"),
        [printable(f"{member['name']}: {note}") for member in members for note in member["notes"]],
        *_trouble_sections(data["troubles"]),
    ]
    if data["unread"]:
        sections.append([f"A full diagnosis needs the right to list {', '.join(data['unread'])}."])
    return [line for section in sections if section for line in ("", *section)][1:]


def _trouble_sections(troubles: list[Json]) -> Iterator[list[str]]:
    """Yield the lines of each trouble once, however many members have it."""
    alike: dict[str, list[Json]] = {}
    for trouble in troubles:
        key = f"{trouble['reason']}{trouble['message']}{trouble['error']}".replace(trouble["member"], "")
        alike.setdefault(key, []).append(trouble)
    for first, *others in alike.values():
        details = {
            "Error": first["error"],
            "To do": first["advice"],
            "Also": ", ".join(other["member"] for other in others),
        }
        yield [
            printable("{reason}: {message}".format_map(first)),
            *(printable(f"  {title + ':':6} {text}") for title, text in details.items() if text),
        ]


def _with_ready_count(item: Json) -> Json:
    return item | {"ready": f"{item['readyReplicas']}/{item['replicas']}"}


def _section(title: str, items: list[Json], *keys: str) -> list[str]:
    rows = [[item.get(key, "") for key in keys] for item in items]
    return table([title, *map(str.upper, keys[1:])], rows) if rows else []

"""The part of a server's REST API that its pilot uses, in place of `pilot.http.Api`."""

import asyncio
from urllib.parse import parse_qsl

from pilotage.engines.search.dynamic import is_known_dynamic
from pilotage.engines.search.pilot.http import Error
from tests.sim.kubernetes import context


class Api:
    """Answers a pilot's requests from the simulated cluster."""

    def __init__(self):
        self._context = context.current.get()

    async def call(self, method, path, body=None, **_):
        await asyncio.sleep(0.01)
        node, (route, _, query) = self._context.children.node, path.partition("?")
        if not node or not node.up:
            raise Error(0, "the server does not answer")
        cluster, query = node.disk.cluster, dict(parse_qsl(query))
        led = cluster and node in cluster.nodes and cluster.master
        if route == "/_nodes/_local":
            return {"nodes": {node.disk.id: {"version": node.number}}}
        if "filter_path" in query:
            seen = _nodes(cluster.nodes if led else [node]) | {
                "cluster_uuid": cluster.uuid if cluster else "_na_"
            }
            return seen | ({route.rpartition("/")[2].partition(",")[0]: led.disk.id} if led else {})
        if not led:
            raise Error(503, "no master")
        if (method, route) == ("POST", "/_cluster/voting_config_exclusions"):
            return await _exclude_voter(cluster, query["node_names"])
        return _answer(cluster, f"{method} {route}", query, body)


def _answer(cluster, request, query, body):
    match request:
        case "GET /_cluster/settings":
            return {"persistent": dict(cluster.persistent), "transient": dict(cluster.transient)}
        case "PUT /_cluster/settings":
            for name, value in body["persistent"].items():
                if value is not None and not (name.startswith("cluster.") or is_known_dynamic(name)):
                    raise Error(400, f"persistent setting [{name}], not dynamically updateable")
            for scope, changes in body.items():
                both = getattr(cluster, scope) | changes
                setattr(cluster, scope, {name: value for name, value in both.items() if value is not None})
        case "DELETE /_cluster/voting_config_exclusions":
            cluster.exclusions = {}
        case "GET /_cluster/health":
            if "wait_for_events" in query:
                cluster.routing.reroute()
            return _health(cluster)
        case "GET /_cluster/state/nodes":
            return _nodes(cluster.nodes)
        case "GET /_cluster/state/nodes,routing_nodes":
            return _nodes(cluster.nodes) | {"routing_nodes": _routing_nodes(cluster.routing)}
        case "POST /_cluster/allocation/explain":
            return _explain(cluster.routing, body)
        case "GET /_internal/desired_nodes/_latest":
            pass
        case _:
            assert request == "POST /_flush", f"the simulated server lacks {request}"
    return {}


async def _exclude_voter(cluster, name):
    """For a node that is away it answers at once, though its ID still votes."""
    cluster.exclude(name)
    for _ in range(20):
        if cluster.exclusions.get(name) not in cluster.voters:
            return {}
        await asyncio.sleep(0.25)
    raise Error(500, "timed out waiting for voting config exclusions to take effect")


def _nodes(nodes):
    return {"nodes": {node.disk.id: {"name": node.name, "attributes": node.attributes} for node in nodes}}


def _health(cluster):
    shards, now = cluster.routing.shards, context.current.get().world.now
    return {
        "status": cluster.routing.health,
        "timed_out": False,
        "initializing_shards": sum(not source for shard in shards for source, _ in shard.recovering.values()),
        "delayed_unassigned_shards": sum(shard.missing for shard in shards if now < shard.delayed_until),
        "number_of_in_flight_fetch": 0,
    }


def _routing_nodes(routing):
    held, unassigned = {node.disk.id: [] for node in routing.nodes}, []
    for shard in routing.shards:
        copy, first = {"index": shard.index, "shard": shard.number}, next(iter(shard.started), None)
        sources = [source for source, _ in shard.recovering.values()]
        for node in shard.started:
            state = "RELOCATING" if node in sources else "STARTED"
            held[node.disk.id].append(copy | {"primary": node is first, "state": state})
        for node, (source, _) in shard.recovering.items():
            held[node.disk.id].append(copy | {"primary": source is first, "state": "INITIALIZING"})
        headless = not shard.started and not shard.recovering
        unassigned += [
            copy | {"primary": headless and not n, "state": "UNASSIGNED"} for n in range(shard.missing)
        ]
    return {"nodes": held, "unassigned": unassigned}


def _explain(routing, question):
    shard = next(
        shard
        for shard in routing.shards
        if (shard.index, shard.number) == (question["index"], question["shard"])
    )
    source = next((node for node in shard.started if node.name == question.get("current_node")), None)
    if "current_node" in question and not source:
        return {"error": "unable to find the shard on that node"}
    if not shard.started:
        return {"can_allocate": "yes" if routing.holders(shard) else "no_valid_shard_copy"}
    objections = {
        node.name: routing.objection(shard, node, source) for node in routing.nodes if node is not source
    }
    return {
        "can_move_to_other_node" if source else "can_allocate": "no" if all(objections.values()) else "yes",
        "node_allocation_decisions": [
            {
                "node_name": name,
                "node_decision": "no" if why else "yes",
                "deciders": [{"decider": why.split()[0], "decision": "NO", "explanation": why}]
                if why
                else [],
            }
            for name, why in objections.items()
        ],
    }

"""A search node's metrics: its own statistics, and from the elected master, the cluster's health."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from pilotage.api.schema import Json
from pilotage.engines.search import names
from pilotage.engines.search.orders import GREEN, RED, YELLOW
from pilotage.engines.search.pilot.http import Api, Error
from pilotage.engines.search.pilot.server import Server
from pilotage.pilot import metrics
from pilotage.telemetry.figures import Figure, Reading, Readings, Source, counter, gauge

HEALTH = gauge("search_health", "1 for the cluster's health, and 0 for the other two.", "status")
SHARDS = gauge("search_shards", "The cluster's shards in each state.", "state")
_CLUSTER = {
    "number_of_nodes": gauge("search_nodes", "Nodes in the cluster."),
    "number_of_data_nodes": gauge("search_data_nodes", "Those that hold data."),
    "number_of_pending_tasks": gauge("search_pending_tasks", "Changes that wait for the master."),
}
# A * stands for the label. Milliseconds become seconds.
_NODE = {
    "jvm.mem.heap_used_in_bytes": metrics.HEAP,
    "jvm.mem.heap_max_in_bytes": metrics.HEAP_MAX,
    "jvm.gc.collectors.*.collection_count": metrics.COLLECTIONS,
    "jvm.gc.collectors.*.collection_time_in_millis": metrics.COLLECTING,
    "indices.docs.count": gauge("search_documents", "Documents in the node's shards."),
    "indices.store.size_in_bytes": gauge("search_store_size_bytes", "The size of those shards."),
    "indices.indexing.index_total": counter("search_indexed_documents", "Documents that were indexed."),
    "indices.indexing.index_time_in_millis": counter("search_indexing_seconds", "Time spent indexing."),
    "indices.search.query_total": counter("search_queries", "Queries of a shard."),
    "indices.search.query_time_in_millis": counter("search_query_seconds", "Time spent on queries."),
    "indices.merges.total_time_in_millis": counter("search_merge_seconds", "Time spent merging segments."),
    "http.current_open": gauge("search_http_connections", "Open HTTP connections."),
    "thread_pool.*.queue": gauge("search_queued_tasks", "Tasks that wait for a thread.", "thread_pool"),
    "thread_pool.*.rejected": counter(
        "search_rejected_tasks", "Tasks that found a queue full.", "thread_pool"
    ),
    "breakers.*.tripped": counter("search_breaker_trips", "Requests refused to save memory.", "breaker"),
}
_POOLS = ("write", "search", "get", "management", "snapshot")
_STATISTICS = (
    "/_nodes/_local/stats/jvm,indices,http,thread_pool,breaker/docs,store,indexing,search,merge?filter_path="
    + ",".join(f"nodes.*.{path}" for path in _NODE if not path.startswith("thread_pool"))
    + "".join(f",nodes.*.thread_pool.{pool}" for pool in _POOLS)
)


def sources(api: Api, server: Server, elected: Callable[[], bool]) -> list[Source]:
    """Return the sources of this member's metrics.

    Each request has a connection to itself, so none of the pilot's own waits behind these.
    """

    async def own() -> Readings:
        yield metrics.STARTS(server.runs)

    async def node() -> Readings:
        if server.process.up:
            for statistics in (await api.call("GET", _STATISTICS)).get("nodes", {}).values():
                for path, figure in _NODE.items():
                    for reading in _pick(figure, statistics, path.split(".")):
                        yield reading

    async def cluster() -> Readings:
        try:
            health = await api.call("GET", "/_cluster/health?local=true") if elected() else None
        except Error:
            return
        for reading in _of_health(health) if health else ():
            yield reading

    return [
        own,
        cluster,
        partial(metrics.of_server, node, Error),
        partial(metrics.of_certificate, "127.0.0.1", names.HTTP_PORT),
    ]


def _pick(figure: Figure, found: Any, path: list[str], *labels: str) -> Iterator[Reading]:
    """Yield the readings at a path in the statistics. The key that a `*` matches becomes a label."""
    step, *rest = path
    for key in found if step == "*" else found.keys() & {step}:
        if rest:
            inner_labels = (*labels, key) if step == "*" else labels
            yield from _pick(figure, found[key], rest, *inner_labels)
        elif found[key] >= 0:  # -1 is how the server says unknown.
            yield figure(found[key] / (1000 if step.endswith("_millis") else 1), *labels)


def _of_health(health: Json) -> Iterator[Reading]:
    for status in (GREEN, YELLOW, RED):
        yield HEALTH(health["status"] == status, status)
    for state in ("active", "relocating", "initializing", "unassigned"):
        yield SHARDS(health.get(f"{state}_shards"), state)
    for key, figure in _CLUSTER.items():
        yield figure(health.get(key))

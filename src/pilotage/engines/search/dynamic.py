"""The settings that a search server is known to take while it runs, for `pilotage diff`.

The operator does not need this list: it offers every setting to the server.
"""

from fnmatch import fnmatchcase

PATTERNS = (
    "action.auto_create_index",
    "action.destructive_requires_name",
    "action.search.shard_count.limit",
    "cluster.indices.close.enable",
    "cluster.info.update.*",
    "cluster.max_shards_per_node*",
    "cluster.routing.allocation.awareness.force.*",
    "cluster.routing.allocation.allow_rebalance",
    "cluster.routing.allocation.balance.index",
    "cluster.routing.allocation.balance.shard",
    "cluster.routing.allocation.balance.threshold",
    "cluster.routing.allocation.cluster_concurrent_rebalance",
    "cluster.routing.allocation.disk.threshold_enabled",
    "cluster.routing.allocation.disk.watermark.flood_stage*",
    "cluster.routing.allocation.disk.watermark.high*",
    "cluster.routing.allocation.disk.watermark.low*",
    "cluster.routing.allocation.node_*_recoveries",
    "cluster.routing.allocation.same_shard.host",
    "cluster.routing.allocation.total_shards_per_node",
    "cluster.routing.rebalance.enable",
    "cluster.routing.use_adaptive_replica_selection",
    "indices.breaker.*.limit",
    "indices.breaker.*.overhead",
    "indices.recovery.max_bytes_per_sec",
    "indices.recovery.max_concurrent_file_chunks",
    "indices.recovery.max_concurrent_operations",
    "logger.*.*",
    "logger._root",
    "network.breaker.inflight_requests.*",
    "script.max_compilations_rate",
    "script.max_size_in_bytes",
    "search.allow_expensive_queries",
    "search.default_*",
    "search.max_buckets",
    "search.max_keep_alive",
    "search.max_open_scroll_context",
    "snapshot.max_concurrent_operations",
)


def is_known_dynamic(name: str) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in PATTERNS)

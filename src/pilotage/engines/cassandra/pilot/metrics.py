"""A Cassandra node's metrics: the ring as it sees it, its repairs, and the server's own through Jolokia."""

import contextlib
from collections.abc import Iterator
from typing import NamedTuple

from pilotage.engines.cassandra.orders import Orders, Sight
from pilotage.engines.cassandra.pilot.jolokia import JmxError, Jolokia, read
from pilotage.pilot import metrics
from pilotage.telemetry.figures import Figure, Reading, Readings, counter, gauge, timestamp

NODES = gauge("cassandra_nodes", "Nodes of the ring, as this one sees them.", "state")
REPAIRED = gauge(
    "cassandra_last_repair_timestamp_seconds", "When the node's last repair began, or the ring was founded."
)
GRACE = gauge("cassandra_shortest_gc_grace_seconds", "The shortest gc_grace_seconds above 0, from one node.")


class Bean(NamedTuple):
    """A JMX bean that is exported as a metric.

    Beans are read by their exact names, since a pattern is matched against every bean of every table.
    """

    name: str  # With {} for the scope.
    figure: Figure
    attribute: str = "Count"
    scopes: dict[str, str] | None = None  # The label's value for each scope.
    unit: float = 1  # The bean's value is divided by this.


def _requests(name: str, figure: str, help: str, unit: float = 1) -> Bean:
    return Bean(
        f"type=ClientRequest,scope={{}},name={name}",
        counter(f"cassandra_{figure}", help, "operation"),
        scopes={"Read": "read", "Write": "write", "RangeSlice": "range"},
        unit=unit,
    )


_BEANS = (
    Bean("type=Storage,name=Load", gauge("cassandra_load_bytes", "The node's data on disk.")),
    Bean("type=Storage,name=Exceptions", counter("cassandra_exceptions", "Exceptions that went unhandled.")),
    Bean("type=Storage,name=TotalHints", counter("cassandra_hints", "Writes kept for a node that was away.")),
    Bean(
        "type=Client,name=connectedNativeClients",
        gauge("cassandra_connections", "Open CQL connections."),
        "Value",
    ),
    Bean(
        "type=Compaction,name=PendingTasks",
        gauge("cassandra_pending_compactions", "Compactions that are due."),
        "Value",
    ),
    Bean("type=Compaction,name=BytesCompacted", counter("cassandra_compacted_bytes", "Bytes compacted.")),
    _requests("Latency", "requests", "Requests that the node coordinated."),
    _requests("TotalLatency", "request_seconds", "The time that they took.", 1e6),
    _requests("Timeouts", "timed_out_requests", "Those that timed out."),
    _requests("Unavailables", "unavailable_requests", "Those that found too few live replicas."),
    _requests("Failures", "failed_requests", "Those that a replica failed."),
    Bean(
        "type=DroppedMessage,scope={},name=Dropped",
        counter("cassandra_dropped_messages", "Messages that waited too long to be handled.", "verb"),
        scopes={"MUTATION_REQ": "mutation", "READ_REQ": "read", "HINT_REQ": "hint"},
    ),
    Bean(
        "type=ThreadPools,path=request,scope={},name=PendingTasks",
        gauge("cassandra_queued_tasks", "Tasks that wait for a thread.", "thread_pool"),
        "Value",
        {"MutationStage": "mutation", "ReadStage": "read"},
    ),
)


async def of_server(jolokia: Jolokia) -> Readings:
    """Yield the JVM's and the server's own metrics.

    Each request has a connection and an agent's thread to itself.
    """
    memory, collectors = await jolokia.ask(
        read("java.lang:type=Memory", "HeapMemoryUsage"),
        read("java.lang:type=GarbageCollector,name=*", "Name", "CollectionCount", "CollectionTime"),
    )
    yield metrics.HEAP(memory["HeapMemoryUsage"]["used"])
    yield metrics.HEAP_MAX(memory["HeapMemoryUsage"]["max"])
    for collector in collectors.values():
        yield metrics.COLLECTIONS(collector["CollectionCount"], collector["Name"])
        yield metrics.COLLECTING(collector["CollectionTime"] / 1000, collector["Name"])
    for bean in _BEANS:
        scopes = bean.scopes or {"": ""}
        names = (f"org.apache.cassandra.metrics:{bean.name.format(scope)}" for scope in scopes)
        with contextlib.suppress(JmxError):  # Some beans are made at their first use.
            values = await jolokia.ask(*(read(name, bean.attribute) for name in names))
            for label, value in zip(scopes.values(), values, strict=True):
                labels = [label] if label else []
                yield bean.figure(value[bean.attribute] / bean.unit, *labels)


def of_ring(orders: Orders, sight: Sight, graces: dict[str, int]) -> Iterator[Reading]:
    """Yield the metrics that the pilot knows without asking the server."""
    if sight.owners:
        yield NODES(len(sight.owners) - len(sight.down), "up")
        yield NODES(len(sight.down), "down")
        yield NODES(len(sight.changing), "changing")
    yield REPAIRED(timestamp(orders.repaired))
    if orders.login:  # It is the coordinator, and keeps these current.
        yield GRACE(min(filter(None, graces.values()), default=None))

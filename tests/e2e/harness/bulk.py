"""Rows that do not compress, in bulk, and JVMs that run as the stock images' do."""

import base64
import os

from cassandra.concurrent import execute_concurrent_with_args
from cassandra.query import SimpleStatement

ROW = 2**18
STOCK_JVM = "-XX:TieredStopAtLevel=4 -XX:+AlwaysPreTouch"
STOCK_CASSANDRA = {
    "spec": {
        "containers": [
            {"name": "cassandra", "env": [{"name": "CASSANDRA_CONF", "value": "/etc/cassandra-stock"}]}
        ]
    }
}


def fill_index(cluster, rows, replicas):
    settings = {"number_of_shards": 6, "number_of_replicas": replicas, "refresh_interval": "30s"}
    cluster.ask(
        "PUT", "/bulk?wait_for_active_shards=all", {"settings": settings, "mappings": {"enabled": False}}
    )
    value = base64.b64encode(os.urandom(ROW * 3 // 4))
    with cluster.login().connect(timeout=120) as connection:
        for start in range(0, rows, 16):
            lines = (
                b'{"index":{"_id":"%d"}}\n{"v":"%s"}\n' % (key, value) for key in range(start, start + 16)
            )
            assert not connection.ask("POST", "/bulk/_bulk?filter_path=errors", b"".join(lines))["errors"]
    cluster.ask("POST", "/bulk/_refresh")


def fill_table(ring, rows):
    """Fill a table in the keyspace `bulk`, which the spec must list."""
    value = os.urandom(ROW)
    with ring.login().connect() as session:
        session.execute(
            "CREATE TABLE bulk.t (k int PRIMARY KEY, v blob) WITH read_repair = 'NONE'", timeout=60
        )
        insert, left = session.prepare("INSERT INTO bulk.t (k, v) VALUES (?, ?)"), range(rows)
        for _ in range(5):  # A write can time out while a node flushes.
            given = ((key, value) for key in left)
            done = execute_concurrent_with_args(
                session, insert, given, concurrency=4, raise_on_first_error=False
            )
            left = [key for key, outcome in zip(left, done, strict=True) if not outcome.success]
    assert not left


def table_keys(ring):
    with ring.login().connect() as session:
        return {
            row.k
            for row in session.execute(SimpleStatement("SELECT k FROM bulk.t", fetch_size=50), timeout=60)
        }

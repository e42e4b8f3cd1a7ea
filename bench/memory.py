"""The peak memory of one member, with its pilot, as a share of its limit.

It counts what the kernel cannot reclaim: anonymous and shared memory, and not the page cache. The JVMs have their
stock compilers and collectors, and touch their whole heap. The lab enforces no limit, so a share may exceed 1.
"""

import argparse
import contextlib
import os
import re
import threading
from pathlib import Path

from pilotage.api import units
from tests.e2e.harness import bulk, cassandra, kube, mysql, search

ROWS = 2**28 // bulk.ROW


def resident(pod_uid):
    """Return the MiB that each program of a pod holds, by its process's ID and name."""
    found = {}
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if f"PILOTAGE_POD_UID={pod_uid}".encode() in (folder / "environ").read_bytes():
                sizes = re.findall(r"Rss(?:Anon|Shmem):\s+(\d+)", (folder / "status").read_text())
                found[folder.name, (folder / "comm").read_text().strip()] = sum(map(int, sizes)) // 1024
    return found


@contextlib.contextmanager
def watching(look):
    """Yield a list that gets an answer of `look` five times a second."""
    samples, over = [look()], threading.Event()

    def watch():
        while not over.wait(0.2):
            samples.append(look())

    threading.Thread(target=watch, daemon=True).start()
    yield samples
    over.set()


def search_node(flavour, namespace, resources):
    cluster = flavour(namespace)
    template = cluster.pod_template(**{flavour.java_options: bulk.STOCK_JVM})
    cluster.apply(
        nodePools=[search.pool("a", 1, search.EVERY_ROLE, resources=resources)], podTemplate=template
    )
    return cluster, lambda: bulk.fill_index(cluster, ROWS, replicas=0)


def cassandra_node(namespace, resources):
    ring = cassandra.Cassandra(namespace).apply(
        nodePools=[cassandra.pool("a", 1, resources=resources)],
        keyspaces=[{"name": "bulk", "replication": {"dc1": 1}}],
        podTemplate=bulk.STOCK_CASSANDRA,
    )
    return ring, lambda: (bulk.fill_table(ring, ROWS), bulk.table_keys(ring))


def mysql_member(namespace, resources):
    cluster = mysql.Cluster(namespace).apply(replicas=1, resources=resources, storage={"size": "4Gi"})

    def load():
        with cluster.login().connect() as connection, connection.cursor() as cursor:
            cursor.execute("CREATE TABLE shop.t (k INT PRIMARY KEY, v MEDIUMBLOB)")
            cursor.executemany(
                "INSERT INTO shop.t VALUES (%s, %s)", [(k, os.urandom(bulk.ROW)) for k in range(ROWS)]
            )

    return cluster, load


ENGINES = {
    "elasticsearch": lambda *given: search_node(search.Elasticsearch, *given),
    "opensearch": lambda *given: search_node(search.OpenSearch, *given),
    "cassandra": cassandra_node,
    "mysql": mysql_member,
}


def main():
    parser = argparse.ArgumentParser(prog="bench/memory", description=__doc__)
    parser.add_argument("engine", choices=ENGINES)
    parser.add_argument("limit", help="such as 1Gi")
    args = parser.parse_args()
    with kube.namespace() as namespace:
        cluster, load = ENGINES[args.engine](namespace, {"limits": {"memory": args.limit}})
        [uid] = cluster.wait_healthy().pod_uids().values()
        with watching(lambda: resident(uid)) as samples:
            load()
    peak = max(samples, key=lambda sample: sum(sample.values()))
    total, parts = sum(peak.values()), ", ".join(f"{name} {size}" for (_, name), size in peak.items())
    share = total * 2**20 / float(units.quantity(args.limit))
    print(f"{args.engine}: {total} MiB ({parts}), {share:.2f} of {args.limit}")


if __name__ == "__main__":
    main()

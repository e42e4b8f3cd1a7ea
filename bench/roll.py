"""A search cluster's rolling restart, beside the sum of its nodes' bare restart and recovery times."""

import argparse
import contextlib
from functools import partial

from bench import rolling
from pilotage.engines.search.login import FAILURES
from tests.e2e.harness import kube
from tests.e2e.harness.search import Elasticsearch, OpenSearch

FLAVOURS = {"opensearch": OpenSearch, "elasticsearch": Elasticsearch}


def back(cluster, name, old_pid):
    """A new server process answers, with every node joined and every shard recovered."""
    with contextlib.suppress(*FAILURES, KeyError, TypeError):
        if cluster.server_process(name) in (None, old_pid):
            return False
        with cluster.login().connect(address=cluster.address(name), connect_timeout=0.3) as connection:
            health = connection.ask("GET", "/_cluster/health")
        return health["status"] == "green" and health["number_of_nodes"] == cluster.status["replicas"]
    return False


def main():
    parser = argparse.ArgumentParser(prog="bench/roll", description=__doc__)
    parser.add_argument("flavour", choices=FLAVOURS)
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()
    with kube.namespace() as namespace:
        cluster = FLAVOURS[args.flavour](namespace).apply().wait_healthy()
        rolling.compare(cluster, partial(back, cluster), args.runs, "thread_pool.get.size")


if __name__ == "__main__":
    main()

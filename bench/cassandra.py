"""A Cassandra ring's rolling restart, beside the sum of its nodes' bare restart times."""

import argparse
import contextlib
import socket
from functools import partial

from bench import rolling
from pilotage.engines.cassandra import names
from tests.e2e.harness import kube
from tests.e2e.harness.cassandra import Cassandra


def back(ring, name, old_pid):
    """A new server process has opened its port for clients, which it does last. Its peers are not asked."""
    with contextlib.suppress(OSError, KeyError, TypeError):
        if ring.server_process(name) not in (None, old_pid):
            socket.create_connection((ring.address(name), names.PORT), 0.3).close()
            return True
    return False


def main():
    parser = argparse.ArgumentParser(prog="bench/cassandra", description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()
    with kube.namespace() as namespace:
        ring = Cassandra(namespace).apply().wait_healthy()
        rolling.compare(ring, partial(back, ring), args.runs, "concurrent_reads")


if __name__ == "__main__":
    main()

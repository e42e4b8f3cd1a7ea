"""The gap in writes with a new binlog on every member, beside that with one that is nearly full.

A replica that attaches waits while the primary reads its current binlog from the start, for the first
transaction to send. The new primary's marker needs that replica, so the gap grows with the file.
"""

import argparse
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from statistics import median

from bench import failover
from tests.e2e.harness import kube
from tests.e2e.harness.mysql import Cluster, ask

SCENARIOS = {"switchover": failover.switchover, "kill -9": failover.crash}
SESSIONS = 48
ROOM = 4 * 2**20  # For what the ledger writes, so that no binlog rotates while it is measured.
SMALL_COMMITS = """
CREATE PROCEDURE shop.small_commits()
BEGIN
  DECLARE done INT DEFAULT 0;
  WHILE done < 50 DO
    INSERT INTO shop.filler VALUES ();
    SET done = done + 1;
  END WHILE;
END"""


def rotate(shop):
    for name in shop.wait_healthy().record.voters:
        shop.query(name, "FLUSH LOCAL BINARY LOGS")


def fill(shop):
    """Nearly fill a new binlog on every member. Small transactions are the slowest to read, byte for byte."""
    rotate(shop)
    primary = shop.primary
    wanted = int(shop.variable(primary, "max_binlog_size")) - ROOM

    def write(_):
        with shop.connect(primary) as connection:
            while int(ask(connection, "SHOW BINARY LOG STATUS")[0][1]) < wanted:
                ask(connection, "CALL shop.small_commits()")

    with ThreadPoolExecutor(SESSIONS) as pool:
        list(pool.map(write, range(SESSIONS)))
    written = shop.executed(primary)
    kube.until(lambda: all(written <= shop.executed(name) for name in shop.replicas), "the replicas", 600)


def binlog(shop, name):
    """Return the name and the size of a member's current binlog."""
    return shop.query(name, "SHOW BINARY LOG STATUS")[0][:2]


def gap(shop, scenario, full):
    """Measure one fault, and check that the winner's binlog was as full as it was meant to be."""
    limit = int(shop.variable(shop.wait_healthy().primary, "max_binlog_size"))
    before = {name: binlog(shop, name) for name in shop.replicas}
    seconds = failover.measure(shop, scenario, pause=0)
    file, size = before[shop.primary]
    assert binlog(shop, shop.primary)[0] == file, "the winner's binlog rotated while it was measured"
    assert (size > limit / 2) == full, f"the winner's binlog had {size} of {limit} bytes"
    return seconds


def main():
    parser = argparse.ArgumentParser(prog="bench/binlog", description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--max-binlog-size", metavar="SIZE", help="such as 64M, in place of the default")
    args = parser.parse_args()
    config = {"max_binlog_size": args.max_binlog_size} if args.max_binlog_size else {}
    gaps = defaultdict(list)
    with kube.namespace() as namespace:
        shop = Cluster(namespace).apply(config=config).wait_healthy()
        shop.query(shop.primary, "CREATE TABLE shop.filler (id SERIAL PRIMARY KEY)")
        shop.query(shop.primary, SMALL_COMMITS)
        for _ in range(args.runs):
            for prepare in (rotate, fill):
                for name, scenario in SCENARIOS.items():
                    prepare(shop)  # For each fault, as a fast machine's ledger fills ROOM in two.
                    gaps[name, prepare].append(gap(shop, scenario, full=prepare is fill))
                    print(f"{name} after {prepare.__name__}: {gaps[name, prepare][-1]:.2f} s")
    for name in SCENARIOS:
        new, full = median(gaps[name, rotate]), median(gaps[name, fill])
        print(
            f"{name}: {new:.2f} s with a new binlog, {full:.2f} s with a full one, {full / new:.1f} x as long"
        )


if __name__ == "__main__":
    main()

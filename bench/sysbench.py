"""sysbench through the write Service, beside three plain semi-synchronous servers; then a failover under it.

The two sides take turns, and the one that waits is frozen. So its heartbeats, flushing and backlog cost
the other nothing, and each side's windows add up to one unbroken run.
"""

import argparse
import re
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import median, quantiles

from bench import failover
from bench.plain import Plain
from pilotage.engines.mysql import names
from pilotage.engines.mysql.gtid import GtidSet
from pilotage.engines.mysql.ledger import Ledger
from pilotage.engines.mysql.login import Login
from pilotage.kube import kinds, secrets
from tests.e2e.harness import kube, processes
from tests.e2e.harness.mysql import Cluster, ask

WORKLOADS = ("oltp_read_write", "oltp_write_only")
MARK = 0.95
WINDOW = 4  # Seconds. Well under replica_net_timeout, or the links of a frozen side would break.
# Frozen pilots must not suspect each other, nor fail their probes. The heartbeat stays at one a second.
PATIENT = {
    "failover": {"timeout": "60s"},
    "podTemplate": {
        "spec": {"containers": [{"name": names.CONTAINER, "readinessProbe": {"failureThreshold": 30}}]}
    },
}
BACKLOG = (
    "SELECT GTID_SUBTRACT(RECEIVED_TRANSACTION_SET, @@global.gtid_executed) "
    "FROM performance_schema.replication_connection_status"
)
# What tells one server from another, or differs from moment to moment.
IDENTITY = re.compile(
    r"gtid_(executed|purged|owned)|server_uuid|hostname|admin_address|report_host|init_file|.*_log_file"
)


@dataclass
class Side:
    name: str
    login: Login
    address: str  # Of its Service.
    primary: object  # Connections.
    replicas: list
    pids: list[int]

    def backlog(self):
        """The most transactions that a replica has received and not applied."""
        return max(GtidSet.parse(ask(replica, BACKLOG)[0][0]).count() for replica in self.replicas)

    def catch_up(self):
        ((executed,),) = ask(self.primary, "SELECT @@global.gtid_executed")
        for replica in self.replicas:
            assert ask(replica, "SELECT WAIT_FOR_EXECUTED_GTID_SET(%s, 240)", executed) == [(0,)]

    def settings(self):
        found = ask(self.primary, "SHOW GLOBAL VARIABLES")
        return {name: value for name, value in found if not IDENTITY.fullmatch(name)}

    def assert_semi_synchronous(self):
        status = dict(ask(self.primary, "SHOW GLOBAL STATUS LIKE 'Rpl_semi_sync_source_%'"))
        found = [status[f"Rpl_semi_sync_source_{name}"] for name in ("status", "clients", "no_tx")]
        assert found == ["ON", str(len(self.replicas)), "0"], (self.name, status)


class Sysbench:
    def __init__(self, shop, folder, args):
        """sysbench reads its certificates from its working directory, under these names."""
        values = secrets.values(shop.get(kinds.SECRET, f"{shop.base}-tls"))
        for file, key in (("cacert", "ca.crt"), ("client-cert", "tls.crt"), ("client-key", "tls.key")):
            (folder / f"{file}.pem").write_bytes(values[key])
        self._folder = folder
        self._size = [f"--threads={args.threads}", f"--tables={args.tables}", f"--table-size={args.rows}"]

    def start(self, side, workload, *words):
        login, file = side.login, self._folder / f"{side.name}.cnf"
        file.write_text(f"mysql-user={login.username}\nmysql-password={login.password}\n")
        target = [f"--mysql-host={side.address}", f"--mysql-port={login.port}", "--mysql-db=shop"]
        argv = ["sysbench", workload, f"--config-file={file}", *target, "--mysql-ssl=on", *self._size, *words]
        return subprocess.Popen(
            argv, cwd=self._folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )

    def run(self, side, workload, *words):
        process = self.start(side, workload, *words)
        output, _ = process.communicate()
        assert process.returncode == 0, output
        return output

    def rate(self, side, workload):
        """Transactions a second in one window."""
        output = self.run(side, workload, f"--time={WINDOW}", "run")
        return float(re.search(r"transactions: +\d+ +\(([\d.]+) per sec", output)[1])


def compare(sysbench, ours, theirs, workload, pairs):
    rates, backlogs = {ours.name: [], theirs.name: []}, {ours.name: [], theirs.name: []}
    running, waiting = ours, theirs
    for number in range(2 * pairs + 2):
        with processes.frozen(*waiting.pids):
            rate = sysbench.rate(running, workload)
            if number >= 2:  # Each side's first window only warms it up.
                rates[running.name].append(rate)
                backlogs[running.name].append(running.backlog())
        running, waiting = waiting, running
    for side in (ours, theirs):
        side.catch_up()
        side.assert_semi_synchronous()
    ratios = [first / second for first, second in zip(*rates.values(), strict=True)]
    low, middle, high = quantiles(ratios, n=4, method="inclusive")
    overall = sum(rates[ours.name]) / sum(rates[theirs.name])
    print(f"\n{workload}, {pairs} pairs of {WINDOW} s")
    for name, found in rates.items():
        print(f"  {name:9} {median(found):6.0f} transactions/s; largest backlog {max(backlogs[name])}")
    print(
        f"  ratio {overall:.2f}x (mark {MARK}x); in a pair: median {middle:.2f}, quartiles {low:.2f}-{high:.2f}"
    )


def gap_under_load(sysbench, shop, side, seconds):
    """Kill the primary's mysqld. Return the gap that the ledger sees, and the backlog just before."""
    epoch = shop.wait_healthy().record.epoch
    side.replicas = [shop.connect(name) for name in shop.replicas]
    with Ledger(shop.login(), writers=2, pause=0.005, database="shop") as ledger:
        load = sysbench.start(side, "oltp_write_only", "--time=0", "--mysql-ignore-errors=all", "run")
        try:
            time.sleep(seconds)
            assert load.poll() is None, load.stdout.read()
            backlog = side.backlog()
            with failover.crash(shop) as killed:
                time.sleep(0.6)  # Polling would take the CPU from what is measured.
                shop.wait_for_election(epoch)
            ledger.wait_for_writes(120)
            ledger.stop()
        finally:
            load.kill()
            load.communicate()
    assert not ledger.lost()
    return ledger.gap(killed), backlog


def sides(shop, plain):
    members = [shop.primary, *shop.replicas]
    address = shop.get(kinds.SERVICE, names.primary_service(shop.name))["spec"]["clusterIP"]
    primary, *replicas = (shop.connect(name, timeout=300) for name in members)
    pids = [find(name) for find in (shop.pilot_process, shop.mysqld) for name in members]
    yield Side("Pilotage", shop.login(), address, primary, replicas, pids)
    primary, *replicas = map(plain.connect, plain.members)
    yield Side("plain", plain.login, plain.address, primary, replicas, [*map(plain.process, plain.members)])


def main():
    parser = argparse.ArgumentParser(prog="bench/sysbench", description=__doc__)
    parser.add_argument("--pairs", type=int, default=10, help="windows of each side, for each workload")
    parser.add_argument("--failovers", type=int, default=3)
    parser.add_argument("--load", type=float, default=10, help="seconds of load before each failover")
    parser.add_argument("--threads", type=int, default=8)
    parser.add_argument("--tables", type=int, default=4)
    parser.add_argument("--rows", type=int, default=25_000, help="in each table")
    args = parser.parse_args()
    if args.pairs < 2:
        parser.error("--pairs must be at least 2, for a spread")
    with kube.namespace() as namespace, tempfile.TemporaryDirectory() as folder:
        shop = Cluster(namespace).apply(tls={"required": True}, **PATIENT).wait_healthy()
        sysbench = Sysbench(shop, Path(folder), args)
        ours, theirs = sides(shop, Plain(shop))
        different = dict(ours.settings().items() - theirs.settings().items())
        print(f"Global variables in which Pilotage's primary differs: {different or 'none'}")
        for side in (ours, theirs):
            sysbench.run(side, WORKLOADS[0], "prepare")
            side.catch_up()
        epoch = shop.record.epoch
        for workload in WORKLOADS:
            compare(sysbench, ours, theirs, workload, args.pairs)
        assert shop.record.epoch == epoch, "The cluster held an election while it was measured."

        shop.kubectl("delete", "pod", "-l", "plain", "--grace-period=0", "--force")
        shop.change(failover=None)
        gaps = []
        for _ in range(args.failovers):
            gap, backlog = gap_under_load(sysbench, shop, ours, args.load)
            gaps.append(gap)
            print(f"kill -9 under oltp_write_only, with a backlog of {backlog}: gap {gap:.2f} s")
        if gaps:
            print(f"gap: median {median(gaps):.2f} s, range {min(gaps):.2f}-{max(gaps):.2f} s")


if __name__ == "__main__":
    main()

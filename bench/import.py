"""`pilotage import` beside the mysql client in the same pod, and its memory as the file grows."""

import argparse
import contextlib
import random
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from pilotage.engines.mysql import dump
from tests.e2e.harness import kube
from tests.e2e.harness.mysql import Cluster


def write(path, megabytes):
    """Statements of 1 MB, as mysqldump writes them, with rows of about 200 bytes."""
    chance, key = random.Random(0), 0
    with path.open("w") as file:
        file.write("CREATE TABLE t (id INT PRIMARY KEY, amount INT, name TEXT, body TEXT);\n")
        for _ in range(megabytes):
            rows = (
                f"({key + number},{chance.randrange(10**6)},'O\\'Brien','{chance.randbytes(85).hex()}')"
                for number in range(5000)
            )
            file.write(f"INSERT INTO t VALUES {','.join(rows)};\n")
            key += 5000
    return key


def peak(process):
    """A process's peak memory so far in MB, or 0 if it has ended."""
    with contextlib.suppress(OSError, TypeError):
        return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process}/status").read_text())[1]) / 1000
    return 0


def find_loader():
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if (process / "cmdline").read_text(errors="replace").split("\0")[2:4] == ["-m", dump.__name__]:
                return process.name
    return None


def measure(shop, path, rows, *words):
    """Seconds, and the peak memory of the command and of the loader in the pod."""
    shop.query(shop.primary, "DROP TABLE IF EXISTS shop.t")
    shop.wait_healthy()
    argv = [sys.executable, "-m", "pilotage", "-n", shop.namespace, *words]
    began, loader, here, there = time.monotonic(), None, 0, 0
    with path.open("rb") as file, subprocess.Popen(argv, stdin=file, stdout=subprocess.DEVNULL) as command:
        while command.poll() is None:
            if words[0] == "import":
                loader = loader or find_loader()
                here, there = max(here, peak(command.pid)), max(there, peak(loader))
            time.sleep(0.05)
    took = time.monotonic() - began
    assert command.returncode == 0
    assert shop.query(shop.primary, "SELECT COUNT(*) FROM shop.t") == [(rows,)]
    return took, here, there


def main():
    parser = argparse.ArgumentParser(prog="bench/import", description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--megabytes", type=int, default=30, help="the smaller file")
    args = parser.parse_args()
    with kube.namespace() as namespace, tempfile.TemporaryDirectory() as folder:
        shop = Cluster(namespace).apply(replicas=1, storage={"size": "10Gi"}).wait_healthy()
        path = Path(folder) / "dump.sql"
        for megabytes in (args.megabytes, args.megabytes * 10):
            rows, plain, ours = write(path, megabytes), [], []
            for _ in range(args.runs):
                plain.append(measure(shop, path, rows, "connect", "shop", "--", "shop")[0])
                ours.append(measure(shop, path, rows, "import", "shop", "-f", path, "--database", "shop"))
            took, here, there = map(median, zip(*ours, strict=True))
            print(
                f"{path.stat().st_size / 1e6:.0f} MB: import {took:.1f} s, mysql {median(plain):.1f} s: "
                f"{took / median(plain):.2f}x; peaks of {here:.0f} MB in the command and {there:.0f} MB in the pod"
            )


if __name__ == "__main__":
    main()

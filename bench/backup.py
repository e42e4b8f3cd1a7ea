"""An encrypted MySQL backup and its restore, beside a plain copy of the same files to and from the same store."""

import argparse
import asyncio
import os
import re
import shutil
import tempfile
import time
from pathlib import Path
from statistics import median

from bench import beside
from pilotage.backup.repository import pieces
from pilotage.pilot import durable
from tests.e2e.harness import kube
from tests.e2e.harness.backups import Vault
from tests.e2e.harness.kube import until
from tests.e2e.harness.mysql import Cluster, fill


def timed(work):
    began = time.monotonic()
    work()
    return time.monotonic() - began


def peak(cluster):
    status = Path(f"/proc/{cluster.pilot_process(f'{cluster.base}-0')}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) / 1000


def plain(vault, shop):
    """Time a plain copy of the files that a clone has.

    It makes as many requests at once as a backup, each of 8 MiB, with no compression, checksum or encryption.
    """
    data, bucket = shop.volume(shop.primary) / "data", vault.bucket
    files = [*data.rglob("*.ibd"), *data.glob("ibdata*"), *data.glob("undo*")]
    parts = [(path, at) for path in files for at in range(0, path.stat().st_size, pieces.PIECE)]
    folder = Path(tempfile.mkdtemp(dir=data.parent))

    def read(path, at):
        with path.open("rb") as file:
            file.seek(at)
            return file.read(pieces.PIECE)

    def write(path, at, content):
        with (folder / path.name).open("r+b") as file:
            file.seek(at)
            file.write(content)

    async def up(part):
        await bucket.put(f"plain/{part[0].name}-{part[1]}", await asyncio.to_thread(read, *part))

    async def down(part):
        await asyncio.to_thread(write, *part, await bucket.get(f"plain/{part[0].name}-{part[1]}"))

    def fetch():
        for path in files:
            (folder / path.name).touch()
        asyncio.run(pieces.run_concurrently(parts, down))
        for path in folder.iterdir():
            durable.sync(path)

    took = timed(lambda: asyncio.run(pieces.run_concurrently(parts, up))), timed(fetch)
    shutil.rmtree(folder)
    vault.delete(*(f"plain/{path.name}-{at}" for path, at in parts))
    return took


def start(namespace, **spec):
    """Measure the time from apply to Healthy, and the pilot's peak memory."""
    copy = Cluster(namespace, "copy")
    took = timed(lambda: copy.apply(replicas=1, deletionPolicy="Delete", **spec).wait_healthy(900))
    memory = peak(copy)
    copy.kubectl("delete", "mysqlcluster", "copy")
    return took, memory


def incremental(vault, shop, megabytes):
    """Return the bytes that a backup sends after 1% of the rows are appended, and after 1% in one range are changed."""
    count = megabytes * 10
    [(first,)] = shop.query(shop.primary, f"SELECT id FROM shop.bulk ORDER BY id LIMIT {megabytes * 400}, 1")
    sent = []
    for name, statement in (
        (
            "appended",
            f"INSERT INTO shop.bulk (body) SELECT HEX(RANDOM_BYTES(500)) FROM shop.bulk LIMIT {count}",
        ),
        ("changed", f"UPDATE shop.bulk SET body = HEX(RANDOM_BYTES(500)) WHERE id >= {first} LIMIT {count}"),
    ):
        shop.query(shop.primary, statement)
        sent.append(vault.back_up(shop, name, deletionPolicy="Delete")["uploaded"])
    return sent


def delete_backups(vault, shop):
    shop.kubectl("delete", "databasebackups", "--all")
    until(lambda: not vault.files(shop), "the backup's files to go")


def measure(vault, shop, rows):
    up, down = plain(vault, shop)
    backup = timed(lambda: vault.back_up(shop, "b", deletionPolicy="Delete"))
    status = vault.status(shop, "b")
    restore, memory = start(shop.namespace, fromBackup={"name": "b"})
    appended, changed = incremental(vault, shop, rows)
    delete_backups(vault, shop)
    megabytes = (size / 1e6 for size in (status["size"], status["uploaded"], appended, changed))
    return *megabytes, up, backup, down, restore, peak(shop), memory


def unencrypted(megabytes, runs):
    """Print and return the median times of a backup and a restore at each size. The last release cannot encrypt."""
    medians, loaded = {}, 0
    with kube.namespace() as namespace:
        vault = Vault().open_in(namespace)
        shop = Cluster(namespace).apply(replicas=1, storage={"size": "10Gi"}).wait_healthy()
        for rows in (megabytes, megabytes * 10):
            fill(shop, rows - loaded)
            loaded, times = rows, {"backup": [], "restore": []}
            for _ in range(runs):
                os.sync()  # Or the kernel writes the last run's files during this one.
                times["backup"].append(timed(lambda: vault.back_up(shop, "b", deletionPolicy="Delete")))
                times["restore"].append(start(namespace, fromBackup={"name": "b"})[0])
                delete_backups(vault, shop)
            for name, taken in times.items():
                label = f"{name} of {rows} MB of rows"
                medians[label] = median(taken)
                print(f"{label}: {median(taken):.1f} s ({min(taken):.1f}-{max(taken):.1f})")
    return medians


def main():
    parser = argparse.ArgumentParser(prog="bench/backup", description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--megabytes", type=int, default=150, help="rows at the smaller size")
    parser.add_argument("--released", action="store_true", help="without encryption, beside the last release")
    args = parser.parse_args()
    if args.released:
        today, released = beside.the_release(lambda: unencrypted(args.megabytes, args.runs))
        for label, seconds in today.items():
            print(f"{label}: {seconds / released[label]:.2f} x the last release's")
        return
    with kube.namespace() as namespace:
        vault, loaded = Vault(), 0
        vault.encrypt(namespace)
        shop = Cluster(namespace).apply(replicas=1, storage={"size": "10Gi"}).wait_healthy()
        empty, _ = start(namespace)
        print(f"An empty cluster is Healthy after {empty:.1f} s")
        for rows in (args.megabytes, args.megabytes * 10):
            fill(shop, rows - loaded)
            loaded, runs = rows, [measure(vault, shop, rows) for _ in range(args.runs)]
            size, sent, appended, changed, up, backup, down, restore, taker, restorer = map(
                median, zip(*runs, strict=True)
            )
            print(
                f"{size:.0f} MB of files, {sent:.0f} MB sent; the pilots' peaks {taker:.0f} and {restorer:.0f} MB"
            )
            print(
                f"  the next sends {appended / sent:.1%} after an append, {changed / sent:.1%} after a change"
            )
            print(f"  backup {backup:.1f} s, plain copy {up:.1f} s: {backup / up:.2f}x")
            print(
                f"  restore {restore:.1f} s, plain copy {down:.1f} s: {restore / down:.2f}x, "
                f"or {restore / (down + empty):.2f}x the copy and an empty cluster's start"
            )


if __name__ == "__main__":
    main()

"""With storage.maxSize, a real file system grows under writes, up to the ceiling."""

import threading
from concurrent.futures import ThreadPoolExecutor

from pilotage.kube import kinds
from tests.e2e.harness import disks
from tests.e2e.harness.kube import until
from tests.e2e.harness.mysql import Cluster, fill

FIRST, SECOND = "shop-mysql-0", "shop-mysql-1"
STORAGE = {"size": "512Mi", "maxSize": "1Gi"}


def write_until(shop, stop):
    """Add at most about 12 MB of rows and binlog a second, and return the rows. A failed write raises."""
    rows = 0
    while not stop.wait(0.4):
        fill(shop, 2)
        rows += 2000
    return rows


def test_a_volume_grows_twice_under_writes_stops_at_its_ceiling_and_a_new_member_gets_the_size(namespace):
    shop = Cluster(namespace)

    def asked(member):
        return shop.get(kinds.CLAIM, f"data-{member}")["spec"]["resources"]["requests"]["storage"]

    def growth():
        return shop.condition("VolumesCanGrow")

    with disks.small(shop, STORAGE["size"], FIRST) as found, ThreadPoolExecutor(1) as threads:
        disk = found[FIRST]
        shop.apply(replicas=1, storage=STORAGE).wait_healthy()
        assert growth()["reason"] == "BelowMaxSize"
        pods, stop = shop.pod_uids(), threading.Event()
        writer = threads.submit(write_until, shop, stop)
        try:
            disk.grow("768Mi")
            disk.grow("1Gi")
            until(lambda: growth().get("reason") == "MaxSizeReached", growth, 30)
        finally:
            stop.set()
            rows = writer.result()
        assert shop.query(FIRST, "SELECT COUNT(*) FROM shop.bulk") == [(rows,)]

        disk.fill(75)
        until(lambda: "over 70% full" in growth().get("message", ""), growth, 30)
        assert (growth()["status"], asked(FIRST)) == ("False", "1Gi")
        assert "MaxSizeReached" in shop.pilotage("status", shop.name).stdout
        assert (shop.resource["spec"]["storage"], shop.pod_uids()) == (STORAGE, pods)
        disk.make_room()

        shop.change(replicas=2).wait_healthy()
        assert asked(SECOND) == "1Gi"
        assert shop.query(SECOND, "SELECT COUNT(*) FROM shop.bulk") == [(rows,)]
        events = shop.events()
        assert events.count("GrowVolume") == 2  # So the new claim was created with its size.
        assert "MaxSizeReached" in events and "DiskFull" not in events

"""Backups that are cut short, refused, damaged and expired. The tests share one small MySQL."""

import contextlib
import json
import time

import pytest

from pilotage.api.backup import BACKUP, SCHEDULE
from pilotage.kube import kinds, secrets
from pilotage.lab import s3
from tests.e2e.harness import backups, kube, processes
from tests.e2e.harness.backups import Vault
from tests.e2e.harness.kube import until
from tests.e2e.harness.mysql import Cluster, fill
from tests.e2e.harness.pooled import Pooled, kill_operator

pytestmark = pytest.mark.long
ROWS = 60_000
POD = "shop-mysql-0"


@pytest.fixture(scope="module")
def shared():
    with kube.namespace() as name:
        cluster = Cluster(name).apply(replicas=1).wait_healthy()
        fill(cluster, ROWS // 1000)
        yield cluster


@pytest.fixture
def shop(shared):
    yield shared.wait_healthy()
    shared.kubectl("delete", "backupschedules,databasebackups", "--all")


@pytest.fixture
def vault(shop):
    return Vault().open_in(shop.namespace)


def restored(shop, name, wanted):
    return Cluster(shop.namespace, name).apply(replicas=1, deletionPolicy="Delete", fromBackup=wanted)


def assert_whole(copy):
    assert copy.wait_healthy(300).query(copy.primary, "SELECT COUNT(*) FROM shop.bulk") == [(ROWS,)]
    copy.kubectl("delete", "mysqlcluster", copy.name, "--wait=false")


def stored(vault, shop):
    """The IDs of the backups of which any file is there."""
    return {key.split("/")[5] for key in vault.files(shop) if "/backups/" in key}


@contextlib.contextmanager
def catch_in_the_middle(vault, shop, name):
    """Begin a backup, and freeze its pilot once some pieces are in the store. The pilot runs only between looks."""
    pilot = shop.pilot_process(POD)
    vault.begin(shop, name)
    until(lambda: f"-{name}" in shop.log(POD), "the job to begin", every=0.005)
    for _ in range(2000):
        with processes.frozen(pilot):
            files = vault.files(shop)
            if any("/pieces/" in key for key in files):
                assert not any(key.endswith(".json") for key in files)
                yield
                return
        time.sleep(0.03)
    pytest.fail("no piece came")


def test_a_backup_outlives_its_pilot_and_the_operator(shop, vault):
    with catch_in_the_middle(vault, shop, "cut"):
        kill_operator()
        Pooled.kill_pilot(shop, POD)
    status = vault.ended(shop, "cut")
    assert (status["phase"], status["attempts"]) == ("Succeeded", 2)
    until(lambda: stored(vault, shop) == {status["id"]}, "the first attempt's files to go")
    assert [listed["id"] for listed in vault.listed(shop.namespace)] == [status["id"]]
    assert_whole(restored(shop, "after-kill", {"name": "cut"}))


def test_a_backup_fails_if_the_store_stays_away_and_is_never_listed(shop, vault):
    with backups.server_stopped(catch_in_the_middle(vault, shop, "lost")):
        status = vault.ended(shop, "lost")
    assert (status["phase"], "does not answer" in status["message"]) == ("Failed", True)
    assert vault.listed(shop.namespace) == []
    until(lambda: not vault.files(shop), "its files to go")
    assert "The backup lost is Failed" in restored(shop, "never", {"name": "lost"}).wait_for("RestoreFailed")


def test_a_store_that_cannot_be_used_is_named_and_no_key_shows(shop, vault):
    keys = secrets.values(shop.get(kinds.SECRET, s3.SECRET))
    backups.apply(
        shop.namespace, "Secret", "wrong", data=secrets.data(keys | {"AWS_SECRET_ACCESS_KEY": "h4nter2"})
    )
    backups.apply(shop.namespace, "Secret", "other", stringData={"password": "x"})
    for number, (change, cause) in enumerate(
        (
            ({"credentialsSecret": "wrong"}, "it refuses the credentials"),
            ({"credentialsSecret": "other"}, "has none of the keys AWS_ACCESS_KEY_ID"),
            ({"url": "s3://absent/a"}, "bucket"),
            ({"readOnly": True}, "is readOnly"),
        )
    ):
        vault.open_in(shop.namespace, **change).begin(shop, f"bad-{number}")
        status = vault.ended(shop, f"bad-{number}")
        print(status["message"])
        assert (status["phase"], cause in status["message"]) == ("Failed", True)
    shown = shop.log(POD) + shop.kubectl("get", "pilotage,events,configmaps", "-oyaml").stdout
    assert not any(secret in shown for secret in ("h4nter2", *(value.decode() for value in keys.values())))
    backups.apply(shop.namespace, "BackupStore", "volume", spec={"claim": "absent"})
    before = shop.pod_uids()
    vault.begin(shop, "waits", store="volume")
    until(
        lambda: "The claim absent does not exist" in vault.status(shop, "waits").get("message", ""),
        "the cause",
    )
    assert shop.wait_healthy().pod_uids() == before
    shop.kubectl("delete", "backupstore", "volume")


def test_a_damaged_backup_fails_its_restore_and_says_how(shop, vault):
    vault.back_up(shop, "good")
    files = vault.files(shop)
    [manifest] = [key for key in files if key.endswith("manifest.json")]
    piece, whole = max(files, key=files.get), vault.get(manifest)

    def fails(cause):
        until(
            lambda: cause in copy.condition("Healthy").get("message", ""),
            lambda: copy.condition("Healthy"),
            240,
        )
        assert (copy.condition("Healthy")["reason"], copy.condition("Ready")["status"]) == (
            "RestoreFailed",
            "False",
        )
        assert not (copy.volume(f"{copy.base}-0") / "data").exists()

    with vault.flipped(piece):
        with vault.flipped(manifest):
            copy = restored(shop, "copy", vault.source(shop))
            fails("manifest.json is damaged")
            vault.put(manifest, json.dumps(json.loads(whole) | {"format": 3}).encode())
            fails("has format 3, which needs a newer Pilotage")
        fails("does not match its checksum")
        vault.delete(piece)
        fails("is missing from the store")
    assert_whole(copy)
    older = Cluster(shop.namespace, "older").apply(
        replicas=1, version="8.4.0", image="mysql:8.4.2", fromBackup={"name": "good"}
    )
    assert "is from version 8.4.2, which is newer than 8.4.0" in older.wait_for("RestoreFailed")
    older.kubectl("delete", "mysqlcluster", "older")


def test_a_backup_is_not_deleted_from_under_a_restore(shop, vault):
    vault.back_up(shop, "deleted", deletionPolicy="Delete")
    files = vault.files(shop)
    with vault.flipped(max(files, key=files.get)):  # This holds the restore up.
        copy = restored(shop, "slow", vault.source(shop))
        copy.wait_for("RestoreFailed")
        shop.kubectl("delete", "databasebackup", "deleted", "--wait=false")
        until(lambda: "it is being restored" in vault.status(shop, "deleted")["message"], "the reason")
    assert_whole(copy)
    until(lambda: not shop.get(BACKUP, "deleted"), "the backup to go")
    assert vault.files(shop) == {}


def test_a_schedule_of_every_minute_keeps_two_and_both_restore(shop, vault):
    spec = {"cluster": {"kind": "MySQLCluster", "name": "shop"}, "store": "vault", "retention": {"count": 2}}
    backups.apply(shop.namespace, "BackupSchedule", "often", spec=spec | {"schedule": "61 * * * *"})
    until(
        lambda: "not a cron line" in shop.get(SCHEDULE, "often").get("status", {}).get("message", ""),
        "the cause",
    )
    by_hand = vault.back_up(shop, "by-hand")["id"]
    kube.patch(
        SCHEDULE, shop.namespace, "often", {"spec": {"schedule": "* * * * *", "timeZone": "Asia/Kathmandu"}}
    )
    seen = set()

    def settled():
        found = [
            backup.get("status", {})
            for backup in kube.items(BACKUP, shop.namespace, "pilotage.dev/schedule=often")
        ]
        seen.update(
            backup_status["id"] for backup_status in found if backup_status.get("phase") == "Succeeded"
        )
        return len(seen) >= 3 and [backup_status.get("phase") for backup_status in found] == ["Succeeded"] * 2

    until(settled, "three backups, and the first to expire", 300)
    kube.patch(SCHEDULE, shop.namespace, "often", {"spec": {"suspend": True}})
    kept = sorted(seen)[-2:]
    assert stored(vault, shop) == {by_hand, *kept}
    for copy in [
        restored(shop, f"kept-{n}", vault.source(shop, backup=backup_id)) for n, backup_id in enumerate(kept)
    ]:
        assert_whole(copy)

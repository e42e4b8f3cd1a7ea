"""Take samples of all that the last release stores and sends for MySQL. It runs in the lab."""

import asyncio
import json
import ssl
import tempfile
from pathlib import Path

import aiohttp
from prometheus_client.parser import text_string_to_metric_families

from pilotage.api import pilot
from pilotage.api.pod import PEER_PORT
from pilotage.kube import kinds, secrets
from tests import release
from tests.e2e.harness import faults, kube, upgrade
from tests.e2e.harness.backups import Vault
from tests.e2e.harness.kube import until
from tests.e2e.harness.mysql import Cluster
from tests.e2e.harness.prometheus import scrape

FOLDER = Path(__file__).parent / release.RELEASE / "mysql"
USERS = [
    {"name": "app", "grants": [{"database": "shop", "privileges": ["ALL"]}]},
    {"name": "reader", "grants": [{"database": "shop_eu", "privileges": ["SELECT", "SHOW VIEW"]}]},
    {
        "name": "mover",
        "grants": [{"database": "*", "privileges": ["REPLICATION SLAVE", "REPLICATION CLIENT"]}],
    },
]


def keep(name, content):
    """Save a sample. Bytes and text are saved as they are, and anything else as JSON."""
    if not isinstance(content, str | bytes):
        content = json.dumps(content, indent=2) + "\n"
    (FOLDER / f"{name}.json").write_bytes(content.encode() if isinstance(content, str) else content)


def keep_object(name, body):
    del body["metadata"]["managedFields"]
    keep(name, body)


def keep_member(cluster, name, label):
    keep_object(f"pilot-{label}", cluster.get(pilot.KIND, name))
    keep(f"notes-{label}", (cluster.volume(name) / "pilot.json").read_bytes())
    keep(f"hail-{label}", asyncio.run(read_peer_message(cluster, name)))


async def read_peer_message(cluster, name):
    """Listen to a pilot as its peers do."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    values = secrets.values(cluster.get(kinds.SECRET, f"{cluster.base}-tls"))
    context.load_verify_locations(cadata=values["ca.crt"].decode())
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(values["tls.crt"] + values["tls.key"])
        context.load_cert_chain(file.name)
    url = f"wss://{cluster.address(name)}:{PEER_PORT}/peers/{name}?from=sample&address=127.0.0.1"
    brief = aiohttp.ClientWSTimeout(ws_close=0.01)  # A pilot answers no closing handshake.
    async with (
        aiohttp.ClientSession() as session,
        session.ws_connect(url, ssl=context, timeout=brief) as socket,
    ):
        message = json.loads(await socket.receive_bytes(timeout=10))
    return message | {"password": "removed" if message["password"] else ""}


def keep_accounts(shop):
    rows = shop.query(
        shop.primary, "SELECT User, User_attributes FROM mysql.user WHERE User_attributes IS NOT NULL"
    )
    keep("account-attributes", {user: json.loads(text) for user, text in rows})
    accounts = shop.query(shop.primary, "SELECT User, Host FROM mysql.user WHERE User NOT LIKE 'mysql.%'")
    grants = {
        f"{user}@{host}": [line for (line,) in shop.query(shop.primary, "SHOW GRANTS FOR %s@%s", user, host)]
        for user, host in accounts
    }
    keep("grants", grants)


def keep_archive(vault, shop):
    files = sorted(vault.files(shop))
    keep("archive-head", vault.get(next(key for key in files if key.endswith("/binlogs/head.json"))))
    keep("archive-segment", vault.get([key for key in files if "/binlogs/index/" in key][-1]))
    keep("backup-manifest", vault.get(next(key for key in files if key.endswith("/manifest.json"))))


def keep_metrics(*pods):
    """Save the type and the labels of each metric that these pods serve."""
    found = {}
    for pod in pods:
        for family in text_string_to_metric_families(scrape(pod["status"]["podIP"])):
            for sample in family.samples:
                if sample.name.startswith("pilotage_"):
                    found[sample.name] = {"type": family.type, "labels": sorted(sample.labels)}
    keep("metrics", dict(sorted(found.items())))


def take(namespace):
    def pilotage(*words):
        return upgrade.released_pilotage("-n", namespace, *words).stdout

    vault, shop = Vault().open_in(namespace), Cluster(namespace)
    shop.apply(
        databases=[{"name": "shop"}, {"name": "shop_eu"}], users=USERS, binlogArchive={"store": "vault"}
    )
    shop.wait_healthy().query(shop.primary, "CREATE TABLE shop.t (id INT PRIMARY KEY)")
    epoch = shop.record.epoch
    with faults.crash(shop, shop.primary):
        shop.wait_for_election(epoch)
    vault.back_up(shop.wait_healthy(), "first")
    shop.query(shop.primary, "INSERT INTO shop.t VALUES (1)")
    until(lambda: any("/binlogs/index/" in key for key in vault.files(shop)), "a segment")

    mover = f"{shop.base}-user-mover"
    source = {"host": f"{shop.base}-primary", "credentialsSecret": mover, "caSecret": mover, "seed": "Backup"}
    copy = Cluster(namespace, "copy").apply(replicas=1, fromBackup={"name": "first"}, replicaOf=source)
    until(lambda: copy.condition("Healthy").get("status") == "True", lambda: copy.condition("Healthy"))
    until(lambda: shop.status.get("binlogArchive", {}).get("earliest"), "a window")

    keep_object("cluster", shop.resource)
    keep_object("cluster-following", copy.resource)
    keep_object("lease", shop.get(kinds.LEASE, shop.base))
    keep_member(shop, shop.primary, "primary")
    keep_member(shop, shop.replicas[0], "replica")
    keep_member(copy, copy.primary, "following")
    keep_accounts(shop)
    keep_archive(vault, shop)
    keep_metrics(*shop.pods().values(), *copy.pods().values(), *kube.operator_pods())
    keep("status", pilotage("status", "shop", "-ojson"))
    keep("status-list", pilotage("status", "-ojson"))
    keep_object("record-following", copy.get(kinds.CONFIG_MAP, f"{copy.base}-record"))
    pilotage("promote", "copy")
    keep_object("record-promoted", copy.get(kinds.CONFIG_MAP, f"{copy.base}-record"))


if __name__ == "__main__":
    FOLDER.mkdir(parents=True, exist_ok=True)
    with upgrade.released_operator(), kube.namespace() as name:
        take(name)

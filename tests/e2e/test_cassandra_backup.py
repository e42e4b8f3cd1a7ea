"""Backups of a ring, and new rings made of them with nothing but the bucket."""

import hashlib
import json
from types import SimpleNamespace

import pytest
from cassandra import AuthenticationFailed

from pilotage.api.backup import BACKUP
from pilotage.engines.cassandra import names
from pilotage.engines.cassandra.ledger import Ledger
from pilotage.kube import kinds
from tests.e2e.harness import cassandra_shop as shop
from tests.e2e.harness import kube
from tests.e2e.harness.backups import Vault
from tests.e2e.harness.cassandra import Cassandra, pool, refusal
from tests.e2e.harness.kube import until
from tests.e2e.harness.pooled import PATIENCE

pytestmark = pytest.mark.long

ROWS = 60
VALUE = 50_000
USERS = [{"name": "app", "grants": [{"keyspace": "shop", "privileges": ["SELECT"]}]}]


def value(key):
    return hashlib.shake_128(bytes([key])).digest(VALUE)


def fill(ring, factor):
    """Write rows, and what a schema's text alone would not bring back: a dropped column, and an index."""
    with ring.login().connect() as session:
        replication = {"class": "NetworkTopologyStrategy", "dc1": factor}
        session.execute("CREATE KEYSPACE shop WITH replication = %s", (replication,))
        session.execute("CREATE TABLE shop.items (k int PRIMARY KEY, v blob, tag int, old int)")
        session.execute("CREATE INDEX ON shop.items (tag)")
        for key in range(ROWS + 1):
            row = (key, value(key), key % 10)
            session.execute("INSERT INTO shop.items (k, v, tag, old) VALUES (%s, %s, %s, 1)", row)
        session.execute("DELETE FROM shop.items WHERE k = %s", (ROWS,))
        session.execute("ALTER TABLE shop.items DROP old")


def assert_filled(ring, secret="admin"):
    rows = ring.cql("SELECT * FROM shop.items", secret=secret)
    assert {row.k: tuple(row) for row in rows} == {key: (key, key % 10, value(key)) for key in range(ROWS)}
    assert {row.k for row in ring.cql("SELECT k FROM shop.items WHERE tag = 3")} == {*range(3, ROWS, 10)}


def snapshots(ring):
    return [path for name in ring.pods() for path in ring.volume(name).glob("data/*/*/snapshots/*")]


def piece_of_items(vault, source, backup):
    """Return the key of a piece of the table's data."""
    [part] = [key for key in vault.files(source) if key.endswith(f"{backup}/parts/{source.member(0)}.json")]
    files = json.loads(vault.get(part))["content"]["files"]
    file = next(
        entry for entry in files if entry["path"].startswith("shop/items") and "Data.db" in entry["path"]
    )
    return f"{part.partition('/backups/')[0]}/pieces/{file['pieces'][0]}.zst"


@pytest.fixture(scope="module")
def lost():
    """Back a ring up twice, delete its namespace, and return what is known of it.

    `shop` has one replica, so every token matters.
    """
    with kube.namespace() as name:
        vault = Vault().open_in(name)
        ring = Cassandra(name).apply(nodePools=[pool("a", 2), pool("b", 1)], users=USERS, config=shop.CONFIG)
        fill(ring.wait_healthy(), factor=1)
        shop.make_schema(ring)
        shop.make_roles(ring)
        with Ledger(ring.login(), writers=2, pause=0.02) as ledger:
            first = vault.back_up(ring, "first", deletionPolicy="Delete")
            ledger.wait_for_writes()
            promised = {key for key, _ in ledger.acknowledged}
            second = vault.back_up(ring, "second")
            ledger.wait_for_writes()
        print(f"{len(promised)} acknowledged, gap {ledger.gap():.1f} s; {first}; {second}")
        assert (ledger.errors, snapshots(ring)) == ({}, [])
        kube.delete(BACKUP, name, "first")
        until(lambda: not ring.get(BACKUP, "first"), "the first backup to be deleted")
        known = SimpleNamespace(ring=ring, vault=vault, first=first, second=second, promised=promised)
        known.table = ledger.table
        known.host_ids = {*ring.host_ids().values()}
        known.logins = [ring.login(secret) for secret in ("admin", "pilot", "user-app")]
    until(lambda: not kube.items(kinds.POD, name), "the source to go")
    return known


def test_a_second_backup_uploads_only_what_is_new_and_outlives_the_first(lost):
    assert lost.second["size"] > lost.first["uploaded"] > ROWS * VALUE > 10 * lost.second["uploaded"]
    keys = lost.vault.files(lost.ring)
    assert {key.split("/")[5] for key in keys if "/backups/" in key} == {lost.second["id"]}


def test_a_ring_comes_back_from_the_bucket_alone_but_not_damaged(lost, namespace):
    vault = lost.vault.open_in(namespace)
    ring = Cassandra(namespace, "reborn")

    def untouched():
        started = [name for name in ring.pods() if ring.server_process(name)]
        return (ring.condition("Ready")["status"], started) == ("False", [])

    with vault.flipped(piece_of_items(vault, lost.ring, lost.second["id"])):
        ring.apply(
            nodePools=[pool("x", 1), pool("y", 2)],
            fromBackup=vault.source(lost.ring),
            users=USERS,
            config=shop.CONFIG,
        )
        message = ring.wait_for("RestoreFailed")
        assert ("shop/items" in message, "is damaged" in message, untouched()) == (True, True, True), message
    with ring.watching(lambda: (ring.ready_pods(), len(ring.status.get("ring", ())))) as seen:
        until(lambda: ring.report(ring.member(0, "y")).volume.host_id, "the second node to enter", PATIENCE)
        ring.kill_pilot(ring.member(0, "y"))
        ring.wait_healthy()
    assert {nodes for ready, nodes in seen if ready} == {3}
    assert lost.promised <= {row.key for row in ring.cql(f"SELECT key FROM {lost.table}")}
    assert_filled(ring, "user-app")
    shop.assert_schema(ring)
    shop.assert_roles(ring)
    for old in (*lost.logins, SimpleNamespace(username="cassandra", password="cassandra")):
        assert isinstance(
            refusal(ring.login(), username=old.username, password=old.password), AuthenticationFailed
        )
    assert not lost.host_ids & {*ring.host_ids().values()}
    assert ring.factors(names.AUTH) == {"dc1": 3}
    with ring.ledger():
        ring.assert_no_ghost()


@pytest.mark.parametrize("version", ["4.1", "5.0"])
def test_one_node_is_restored_by_name_on_5_0(namespace, version):
    vault = Vault().open_in(namespace)
    one = [pool("a", 1)]
    old = Cassandra(namespace).apply(version=version, nodePools=one).wait_healthy()
    fill(old, factor=1)
    shop.make_roles(old)
    old.nodetool(old.member(0), "snapshot", "-t", f"{names.BACKUP_PREFIX}cut-short", "shop")
    old.kill_pilot(old.member(0))
    until(lambda: not snapshots(old), "the stale snapshot to be cleared")
    vault.back_up(old, "nightly")
    source = {"name": "nightly", "check": {"query": "SELECT count(*) FROM shop.items WHERE tag = 3"}}
    new = Cassandra(namespace, "new").apply(nodePools=one, fromBackup=source).wait_healthy()
    assert_filled(new)
    shop.assert_roles(new)
    assert (new.status["version"][:4], len(old.ring(old.member(0)))) == ("5.0.", 1)
    new.assert_no_ghost()
    if version == "4.1":  # Its CQL and SSTables must also suit a ring that they are streamed into.
        pools = [pool("a", 1, datacenter="east")]
        other = Cassandra(namespace, "other").apply(nodePools=pools, fromBackup=source).wait_healthy()
        assert_filled(other)
        shop.assert_roles(other)


def test_an_application_works_after_a_restore_into_other_nodes_and_datacenters(namespace):
    with kube.namespace() as name:
        vault = Vault().open_in(name)
        users = [*USERS, {"name": "retired"}]
        old = Cassandra(name).apply(nodePools=[pool("a", 2)], users=users, config=shop.CONFIG).wait_healthy()
        fill(old, factor=1)
        shop.make_schema(old)
        shop.make_roles(old)
        old.cql("GRANT MODIFY ON TABLE shop.visits TO app")
        old.cql("CREATE KEYSPACE twice WITH replication = {'class': 'NetworkTopologyStrategy', 'dc1': 2}")
        vault.back_up(old, "last")
        logins = [old.login(secret) for secret in ("admin", "pilot", "user-app", "user-retired")]
    until(lambda: not kube.items(kinds.POD, name), "the source to go")

    pools = [pool("x", 2, datacenter="east", config={"num_tokens": 4}), pool("w", 1, datacenter="west")]
    source = vault.open_in(namespace).source(old, check={"query": "SELECT n FROM shop.visits WHERE page = 1"})
    ring = Cassandra(namespace, "reborn").apply(
        nodePools=pools, fromBackup=source, users=USERS, config=shop.CONFIG
    )

    def step():
        record = ring.get(kinds.CONFIG_MAP, f"{ring.base}-record")
        return json.loads(record["data"]["record.json"]).get("restoreStep") if record else None

    with ring.watching(lambda: (bool(ring.ready_pods()), step())) as seen:
        until(lambda: step() not in (None, "Schema"), "the load to begin", PATIENCE, every=0.05)
        ring.kill_pilot(ring.member(0, "x"))
        ring.wait_healthy()
    assert {step for ready, step in seen if ready} <= {"Done"}
    assert_filled(ring, "user-app")
    shop.assert_schema(ring)
    shop.assert_roles(ring)
    ring.cql("UPDATE shop.visits SET n = n + 1 WHERE page = 9", secret="user-app")
    for login in logins:
        error = refusal(ring.login(), username=login.username, password=login.password)
        assert isinstance(error, AuthenticationFailed)
    for datacenter in ("east", "west"):
        assert len(ring.cql("SELECT k FROM shop.items", level="LOCAL_ONE", datacenter=datacenter)) == ROWS
    assert [ring.factors(name) for name in ("shop", "twice", names.AUTH)] == [
        {"east": 1, "west": 1},
        *[{"east": 2, "west": 1}] * 2,
    ]
    assert not [name for name in ring.pods() if (ring.volume(name) / "restore").exists()]

"""One ring with the settings, keyspaces and accidents that users bring from elsewhere."""

import contextlib
import json
import socket
from functools import partial
from pathlib import Path

import pytest
from cassandra import Unauthorized
from cassandra.cluster import NoHostAvailable

from pilotage.engines.cassandra import names
from tests.e2e.harness import faults, kube
from tests.e2e.harness.cassandra import Cassandra, pool, refusal
from tests.e2e.harness.kube import until
from tests.e2e.harness.pooled import PATIENCE

pytestmark = pytest.mark.long
CONFIG = {
    "commitlog_sync": "periodic",
    "memtable_heap_space_in_mb": 48,  # The image has it under its new name.
    "hinted_handoff_enabled": False,
}
SERVER = {
    "name": "cassandra",
    "env": [{"name": "MAX_HEAP_SIZE", "value": "400M"}],
    "livenessProbe": {"exec": {"command": ["true"]}},
}
APP = {"name": "app", "grants": [{"keyspace": "shop", "privileges": ["SELECT"]}]}
ROWS = set(range(200))


def keyspaces(**factors):
    return [{"name": name, "replication": {"dc1": factor}} for name, factor in factors.items()]


@pytest.fixture(scope="module")
def founded():
    """The ring, and whether its first pod's port was open to the network at each look before it had its logins."""
    with kube.namespace() as name:
        ring = Cassandra(name).apply(
            nodePools=[pool("a", 3)],
            config=CONFIG,
            podTemplate={"remove": ["affinity"], "spec": {"containers": [SERVER]}},
            keyspaces=keyspaces(shop=1, kept=3),
            users=[APP],
            repair={"schedule": ""},
        )
        first = ring.member(0)
        address = until(lambda: (ring.pod(first) or {}).get("status", {}).get("podIP"), "the first pod")
        looks = []

        def secured():
            looks.append(is_open(address))
            return "AccountsSet" in ring.events()

        until(secured, "the logins", PATIENCE, every=0.05)
        yield ring, looks


def is_open(address):
    with contextlib.suppress(OSError), socket.create_connection((address, names.PORT), 1):
        return True
    return False


@pytest.fixture
def ring(founded):
    return founded[0].wait_healthy()


def test_the_default_login_never_works_from_the_network(founded, ring):
    assert set(founded[1]) == {False}
    assert refusal(ring.login(), username="cassandra", password="cassandra")


def test_the_users_settings_heap_and_pod_win(ring):
    name = ring.member(0)
    found = ring.settings(name)
    assert [found[key] for key in ("commitlog_sync", "commitlog_sync_period", "memtable_heap_space")] == [
        "periodic",
        "10000ms",
        "48MiB",
    ]
    assert "-Xmx400M" in Path(f"/proc/{ring.server_process(name)}/cmdline").read_text().split("\0")
    spec = ring.pod(name)["spec"]
    assert "affinity" not in spec and "httpGet" not in spec["containers"][0]["livenessProbe"]


@pytest.mark.parametrize(
    "statements",
    [
        (
            "DROP KEYSPACE shop",
            "CREATE KEYSPACE IF NOT EXISTS shop WITH replication = {'class': 'NetworkTopologyStrategy', 'dc1': 1}",
        ),
        ("ALTER ROLE app WITH PASSWORD = 'by-hand'",),
        ("DROP ROLE app",),
    ],
    ids=["keyspace", "password", "role"],
)
def test_what_the_spec_lists_of_a_user_comes_back(ring, statements):
    def may_read():
        with contextlib.suppress(Unauthorized, *ring.failures):
            return ring.cql("SELECT k FROM shop.granted", secret="user-app") == []

    def held():
        rows = ring.cql("SELECT resource FROM system_auth.role_permissions WHERE role = 'app'")
        return [row.resource for row in rows] == ["data/shop"]

    repairs = ring.log(ring.member(0)).count("Setting app again")
    with ring.login().connect() as session:
        for statement in statements:
            until(partial(accepted, session, statement), statement)
        session.execute("CREATE TABLE IF NOT EXISTS shop.granted (k int PRIMARY KEY)")
    if "KEYSPACE" not in statements[0]:
        until(lambda: ring.log(ring.member(0)).count("Setting app again") > repairs, "the repair")
    until(lambda: held() and may_read(), "the user and its grant")


def accepted(session, statement):
    """Run a statement, and return whether it was taken. The server takes a role's password once in 5 s."""
    try:
        session.execute(statement)
    except NoHostAvailable as error:
        if "can only be changed every" not in str(error):
            raise
        return False
    return True


def fill(ring, table):
    with ring.login().connect() as session:
        for key in ROWS:
            session.execute(f"INSERT INTO {table} (k) VALUES (%s)", (key,))


def create(ring, table):
    """Create a table that no read repairs, so that only Pilotage's repairs move its rows."""
    ring.cql(f"CREATE TABLE {table} (k int PRIMARY KEY) WITH read_repair = 'NONE'")
    for name in ring.pods():
        until(lambda name=name: knows(ring, name, table), f"{name} to know {table}")


def knows(ring, name, table):
    with contextlib.suppress(*ring.failures):
        return ring.cql(f"SELECT k FROM {table} LIMIT 1", level="ONE", at=name) is not None


@contextlib.contextmanager
def reading(ring, table):
    """Read the table at QUORUM throughout the block, and then assert that no answer lacked a row."""
    with ring.login().connect() as session:

        def missing():
            return len(ROWS - {row.k for row in session.execute(f"SELECT k FROM {table}")})

        with ring.watching(missing) as seen:
            yield
        assert seen | {missing()} == {0}


def test_a_keyspace_goes_from_one_replica_to_three_and_to_two_and_no_quorum_read_is_wrong(ring):
    create(ring, "shop.t")
    fill(ring, "shop.t")
    with reading(ring, "shop.t"):
        for factor in (3, 2):
            ring.change(keyspaces=keyspaces(shop=factor, kept=3)).wait_healthy()
            assert ring.factors("shop") == {"dc1": factor}
    ring.change(keyspaces=keyspaces(kept=3)).wait_healthy()
    assert len(ring.cql("SELECT k FROM shop.t")) == len(ROWS)


def wait_until_down(ring, name):
    """Wait until every other node has seen this one as down for 3 s, since each may coordinate a write.

    Nodes convict it seconds apart. One that stops gossiping is also marked down at once, and then up again.
    """
    others, looks = ring.pods().keys() - {name}, []

    def stays_down():
        looks.append(all(ring.report(other).sight.down for other in others))
        return looks[-4:] == [True] * 4

    until(stays_down, f"{name} to be down", every=1)


def test_no_quorum_read_misses_a_row_that_only_a_lost_node_and_one_other_had(ring):
    """Each survivor lacks half of the rows, so whichever the new node streams from, it would lack some too."""
    create(ring, "kept.t")
    victim = ring.member(0)
    for absent in (1, 2):
        name = ring.member(absent)
        ring.nodetool(name, "disablebinary")
        ring.nodetool(name, "disablegossip")
        wait_until_down(ring, name)
        with ring.login().connect(ring.address(victim)) as session:
            for key in ROWS:
                if key % 2 == absent % 2:
                    session.execute("INSERT INTO kept.t (k) VALUES (%s)", (key,))
        ring.nodetool(name, "enablegossip")
        ring.nodetool(name, "enablebinary")
        until(lambda: not any(ring.report(member).sight.down for member in ring.pods()), f"{name} to be up")
        ring.wait_healthy()

    def own_rows(ordinal):
        name = ring.member(ordinal)
        ring.nodetool(name, "flush", "kept")
        stats = json.loads(ring.nodetool(name, "tablestats", "-F", "json", "kept.t"))
        return stats["kept"]["tables"]["t"]["number_of_partitions_estimate"]

    assert own_rows(1) == len(ROWS) // 2
    with reading(ring, "kept.t"), faults.lose_volume(ring, victim):
        ring.wait_for("Replacing")
        assert ring.events().count("SurvivorRepairDone") == 2
        ring.wait_healthy()
    ring.assert_no_ghost()

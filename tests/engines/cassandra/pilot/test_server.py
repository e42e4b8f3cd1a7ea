"""How the pilot reads the server's answers, and which modules it loads."""

import subprocess
import sys
from types import SimpleNamespace

from pilotage.engines.cassandra.orders import SIMPLE
from pilotage.engines.cassandra.pilot import reporting, server


def test_replication_is_read_from_the_servers_words():
    assert server.factors("NetworkTopologyStrategy {us-east.1=3, dc2=3/1, none=0}") == {
        "us-east.1": 3,
        "dc2": 3,
        "none": 0,
    }
    assert server.factors("SimpleStrategy {replication_factor=2}") == {SIMPLE: 2}


def test_a_node_that_joins_owns_nothing_and_one_that_leaves_still_does():
    values = {
        "OperationMode": "NORMAL",
        "SchemaVersion": "s",
        "HostIdToEndpoint": {"joining": "j", "leaving": "l", "dead": "d"},
        "LiveNodes": ["l"],
        "JoiningNodes": ["j"],
        "LeavingNodes": ["l"],
        "MovingNodes": [],
    }
    sight = server.sight(values, {})
    assert (sight.owners, sight.down, sight.changing) == (
        {"leaving": "l", "dead": "d"},
        ("dead",),
        ("j", "l"),
    )


def test_a_figure_is_reported_again_only_once_it_has_moved_by_a_tenth():
    assert [reporting.damped(1000, now) for now in (900, 1100, 1101, 0)] == [1000, 1000, 1101, 0]


def test_the_pilot_loads_neither_the_operator_nor_a_driver():
    code = "import sys, pilotage.engines.cassandra.pilot.member; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    unwanted = {
        "pilotage.cluster",
        "pilotage.cli",
        "pilotage.engines.cassandra.operator",
        "cassandra",
        "aiomysql",
    }
    assert ("pilotage.pilot.run" in loaded, loaded & unwanted) == (True, set())


async def test_a_lost_nodes_range_is_repaired_by_the_first_live_replica_of_this_cluster():
    values = {
        "LocalHostId": "me",
        "HostIdToEndpoint": {"me": "m", "peer": "p", "foreign": "f", "lost": "x"},
        "LiveNodes": ["m", "p", "f"],
    }
    replicas = {
        "[-5, 1]": ["x", "m", "p"],
        "[1, 2]": ["p", "m", "x"],
        "[2, 3]": ["f", "x", "m"],
        "[3, 4]": ["m", "p", "f"],
        "[4, -5]": ["m", "x"],
    }

    async def ask(*_):
        return values, replicas

    found = await server.Server(SimpleNamespace(ask=ask)).ranges_to_repair("k", "lost", ("me", "peer"))
    assert found == ["-5:1", "2:3"]

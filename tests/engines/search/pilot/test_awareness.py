import pytest

from pilotage.engines.search.pilot import awareness, shards
from pilotage.engines.search.pilot.steering import Current
from pilotage.engines.search.settings import AWARENESS

HOST, ZONE, NONE = frozenset({"k8s_node_name"}), frozenset({"zone"}), frozenset()


def explanation(*nodes):
    """Each node is the deciders that refuse it, with the attribute after a colon."""
    decisions = [
        {
            "node_name": f"n{number}",
            "node_decision": "no" if node else "yes",
            "deciders": [
                {"decider": name, "decision": "NO", "explanation": f"too many for attribute [{attribute}]"}
                for name, _, attribute in (word.partition(":") for word in node.split())
            ],
        }
        for number, node in enumerate(nodes)
    ]
    return {"node_allocation_decisions": decisions}


@pytest.mark.parametrize(
    ("before", "nodes", "after"),
    [
        (NONE, ("same_shard", "awareness:k8s_node_name"), HOST),
        (NONE, ("awareness:zone", "awareness:k8s_node_name"), HOST),
        (ZONE, ("same_shard", "awareness:k8s_node_name"), HOST | ZONE),
        (NONE, ("", "awareness:zone"), NONE),
        (NONE, ("same_shard awareness:zone", "disk_threshold awareness:zone"), NONE),
        (HOST, ("same_shard", ""), HOST),
        (HOST, ("same_shard", "disk_threshold"), NONE),
        (HOST, (), NONE),
    ],
)
def test_an_attribute_is_suspended_only_while_it_alone_keeps_a_copy_from_every_node(before, nodes, after):
    assert awareness.to_suspend(before, [explanation(*nodes)]) == after


@pytest.mark.parametrize(
    ("in_file", "persistent", "expected"),
    [
        ({}, {}, True),
        ({AWARENESS: ("zone", "k8s_node_name")}, {}, True),
        ({AWARENESS: "zone"}, {}, False),
        ({}, {AWARENESS: "rack"}, False),
        ({"cluster.routing.allocation.awareness.force.zone.values": "a,b"}, {}, False),
    ],
)
def test_the_users_own_awareness_is_never_suspended(in_file, persistent, expected):
    assert awareness.is_default(Current({"persistent": persistent, "transient": {}}), in_file) is expected


@pytest.mark.parametrize(
    ("nodes", "expected"),
    [
        (("data_tier", "same_shard awareness:zone"), "every node of its tier already has a copy"),
        (("data_tier", "data_tier same_shard"), "no other node is in its tier"),
        (("same_shard",), "every data node already has a copy"),
    ],
)
def test_an_obstacle_is_looked_for_in_the_shards_own_tier(nodes, expected):
    assert expected in shards.allocation_obstacle(explanation(*nodes), ())

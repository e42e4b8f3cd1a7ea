import msgspec
import pytest

from pilotage.engines.search.orders import Load
from pilotage.engines.search.pilot.shards import Placement

STATES = {"": "STARTED", ">": "RELOCATING", "?": "INITIALIZING"}


def placement(unassigned="", hosts="ABC", **held):
    """A letter is a copy of that index's one shard, in capitals the primary. `>` moves, and `?` recovers."""

    def copies(text):
        return [
            {"index": word[0].lower(), "shard": 0, "primary": word[0].isupper(), "state": STATES[word[1:]]}
            for word in text.split()
        ]

    nodes = {
        name: {"name": name, "attributes": {"host": host}} for name, host in zip(held, hosts, strict=False)
    }
    routing = {"unassigned": copies(unassigned), "nodes": {name: copies(text) for name, text in held.items()}}
    return msgspec.convert({"nodes": nodes, "routing_nodes": routing}, Placement)


def test_a_copy_that_moves_counts_on_both_nodes():
    loads = placement(n0="A>", n1="A?", n2="").loads()
    assert [load.shards for load in loads.values()] == [1, 1, 0]
    assert loads["n0"].sole == 1


def test_an_only_copy_is_exposed_if_its_index_wants_replicas():
    assert placement(n0="A B", n1="a").loads()["n0"] == Load(shards=2, sole=1)
    assert placement(n0="A", n1="a?").loads()["n0"].exposed == "a"
    assert placement("a", n0="A").loads()["n0"].exposed == "a"


def test_an_answer_without_routing_is_no_proof_of_an_empty_node():
    with pytest.raises(msgspec.ValidationError):
        msgspec.convert({"nodes": {}}, Placement)


def test_too_many_copies_name_their_index():
    full = placement(n0="A b", n1="a", n2="a B")
    assert "the index a keeps 3 copies of a shard, and 2 data nodes would stay" in full.too_many_copies(
        "n2", ["n2"]
    )
    assert placement(n0="A", n1="", n2="a").too_many_copies("n2", ["n2"]) == ""


@pytest.mark.parametrize(("hosts", "expected"), [("ABC", None), ("ABB", None), ("AAB", "zone")])
def test_awareness_is_relaxed_only_if_the_last_node_of_a_host_would_be_stuck(hosts, expected):
    assert placement(hosts=hosts, n0="A", n1="", n2="a").awareness(["zone", "host"], ["n2"]) == expected

"""Which member takes which share of a backup."""

import pytest

from pilotage.engines.cassandra.operator.restore_source import describe_shape, match_members
from pilotage.engines.cassandra.orders import Place


def ring(datacenter="dc1", tokens=16, **racks):
    return {
        f"{rack}-{ordinal}": Place(cluster="x", datacenter=datacenter, rack=rack, tokens=tokens)
        for rack, size in racks.items()
        for ordinal in range(size)
    }


def test_in_the_same_ring_each_member_takes_its_own_place():
    same = ring(a=2, b=2) | ring("dc2", c=2)
    assert match_members(same, same) == {name: name for name in same}


def test_nodes_that_shared_a_rack_share_one_again_whatever_its_name():
    assert match_members(ring(a=2, b=1), ring(x=1, y=2)) == {"x-0": "b-0", "y-0": "a-0", "y-1": "a-1"}


@pytest.mark.parametrize(
    "other",
    [ring(a=3), ring(a=2), ring(a=2, b=2), ring("east", a=2, b=1), ring(tokens=4, a=2, b=1)],
    ids=describe_shape,
)
def test_another_shape_has_no_pairs(other):
    assert match_members(ring(a=2, b=1), other) == {}

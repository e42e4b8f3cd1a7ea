"""Who may start, and with which seeds."""

from hypothesis import given, settings
from hypothesis import strategies as st

from pilotage.engines.cassandra.launch import LEFT, Launch, MemberState, PeerMessage, decide, misses_live_node
from pilotage.engines.cassandra.orders import Orders, Place, Task, Volume

ME = "192.0.2.1"
PEER = "192.0.2.2"
PLACE = Place(cluster="x", datacenter="dc1", rack="a", tokens=16)
UP = PeerMessage(joined=True, owners={"peer": PEER, "old": "192.0.2.9"})


def entry(kind, volume="v"):
    return Orders(task=Task(kind=kind, volume=volume, place=PLACE, target="old"))


def decided(orders, state="new", heard=None, external=(), host_id=""):
    volume = Volume(id="v", state=state, host_id=host_id, place=None if state == "new" else PLACE)
    return decide(orders, volume, ME, {PEER: UP} if heard is None else heard, external, alone=False)


@settings(derandomize=True, max_examples=300)
@given(
    kind=st.sampled_from(["Found", "Join", "Replace", "Repair"]),
    ordered=st.sampled_from(["v", "other"]),
    recorded=st.sampled_from(["", "v", "other"]),
    heard=st.dictionaries(
        st.sampled_from([ME, PEER]), st.sampled_from([UP, PeerMessage(), PeerMessage(joined=True)])
    ),
    external=st.lists(st.sampled_from([ME, PEER])),
)
def test_an_empty_volume_seeds_itself_only_to_found_the_ring(kind, ordered, recorded, heard, external):
    found = decided(Orders(volume=recorded, task=entry(kind, ordered).task), heard=heard, external=external)
    seeds_itself = isinstance(found, Launch) and ME in found.seeds
    assert seeds_itself == ((kind, ordered) == ("Found", "v"))


def test_an_empty_volume_in_the_place_of_a_recorded_one_does_not_start():
    assert decided(Orders(volume="other")).state == "Lost"
    assert decided(Orders(volume="other"), "joined").state == "UnknownVolume"


def test_a_join_waits_for_a_seed_that_is_a_normal_node():
    assert decided(entry("Join"), heard={PEER: PeerMessage(joined=True)}).state == "AwaitingSeeds"
    assert decided(entry("Join")) == Launch((PEER,), PLACE)


def test_a_node_with_data_needs_no_one_to_start():
    assert decided(Orders(volume="v"), "joined", heard={}) == Launch((ME,), PLACE)


def test_a_replacement_finds_the_address_by_the_host_id():
    assert decided(entry("Replace")).replace == "192.0.2.9"
    finished = {PEER: PeerMessage(joined=True, owners={"peer": PEER, "new": ME})}
    assert decided(entry("Replace"), heard=finished, host_id="new") == Launch((PEER,), PLACE)
    assert isinstance(decided(entry("Replace"), heard=finished), MemberState)


def test_a_node_that_was_leaving_starts_only_once_the_seeds_see_it_down_and_in_the_ring():
    orders = Orders(volume="v")
    assert decided(orders, "leaving", host_id="gone") == LEFT
    assert decided(orders, "leaving", host_id="old").state == "AwaitingSeeds"
    noticed = {PEER: PeerMessage(joined=True, owners=UP.owners, down=("old",))}
    assert decided(orders, "leaving", noticed, host_id="old") == Launch((PEER,), PLACE)


def test_a_server_misses_a_live_node_only_if_every_seed_with_a_view_sees_it():
    sees, agrees = (PeerMessage(owners={"h": "a"}, down=down) for down in ((), ("h",)))
    starting = PeerMessage(joined=True)
    assert misses_live_node(["h"], {"x": sees, "y": starting})
    for heard in ({}, {"y": starting}, {"x": sees, "y": agrees}):
        assert not misses_live_node(["h"], heard)
    assert not misses_live_node([], {"x": sees})

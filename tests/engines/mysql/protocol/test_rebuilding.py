"""Decisions about a record that is lost, restored or overruled."""

from msgspec.structs import replace

from pilotage.engines.mysql.gtid import GtidSet
from pilotage.engines.mysql.orders import Orders
from pilotage.engines.mysql.protocol import steps
from pilotage.engines.mysql.protocol.decide import decide
from pilotage.engines.mysql.protocol.facts import Facts, Notes, Process, Server, Signal
from pilotage.engines.mysql.protocol.state import ProtocolState
from pilotage.engines.mysql.record import BLANK, Record

MEMBERS = ("a", "b", "c")
ORDERS = Orders(members=MEMBERS, voters=MEMBERS)
ELECTING = Record(epoch=5, last="c", last_uuid="uuid-c", voters=MEMBERS, acks=1, formed=True)
HELD = GtidSet.of("cluster", 1, 4)
REPORT = Signal(seen=ELECTING, blank=True, has_data=True)
EMPTY = {"process": Process(state="down", has_data=False), "server": None}


def step(**changes):
    """Return the step that member a decides on. By default it is alone in an election."""
    facts = Facts(
        now=0,
        me="a",
        cluster_id="cluster",
        orders=ORDERS,
        stored=ELECTING,
        may_write=True,
        notes=Notes(intact=True, seen=ELECTING),
        process=Process(state="up", has_data=True, run="run"),
        server=Server(uuid="uuid-a", executed=HELD, holds=HELD),
        peers={},
    )
    return decide(ProtocolState(), replace(facts, **changes)).step


def test_a_forced_member_names_itself_alone():
    assert step().state == "NoQuorum"
    orders = replace(ORDERS, force_epoch=5)
    forced = step(orders=orders).record
    assert (forced.epoch, forced.voters, forced.acks) == (6, ("a",), 0)
    named = step(orders=orders, stored=forced, notes=Notes(intact=False, seen=forced)).record
    assert (named.epoch, named.primary) == (6, "a")


def test_force_lapses_with_its_epoch():
    assert step(orders=replace(ORDERS, force_epoch=4)).state == "NoQuorum"


def test_an_empty_volume_is_initialised_only_by_force():
    assert step(**EMPTY).state == "Empty"
    forced = step(orders=replace(ORDERS, force_epoch=5), **EMPTY).record
    assert step(stored=forced, notes=Notes(seen=forced), **EMPTY) == steps.Found()


def test_a_forced_rebuild_leaps_past_absent_members():
    assert step(stored=BLANK, orders=replace(ORDERS, force_epoch=0)).record.epoch > 1000


def test_a_rebuild_waits_for_every_member_and_says_which():
    waiting = step(stored=BLANK, peers={"b": REPORT})
    assert waiting.state == "RecordLost"
    assert waiting.message.endswith("Missing: c.")


def test_a_signal_from_before_the_loss_is_no_report():
    waiting = step(stored=BLANK, peers={"b": REPORT, "c": replace(REPORT, blank=False)})
    assert waiting.message.endswith("Missing: c.")


def test_a_rebuild_starts_from_the_newest_copy():
    oldest = Record(epoch=2, last="b", voters=(*MEMBERS, "removed"), acks=2)
    newest = ELECTING.amended(acks=0)
    peers = {"b": replace(REPORT, seen=oldest), "c": replace(REPORT, seen=newest)}
    assert step(stored=BLANK, peers=peers) == steps.Write(newest.opened("the record was lost"))


def test_data_with_no_copy_of_the_record_is_no_fresh_start():
    peers = {"b": Signal(blank=True), "c": Signal(blank=True)}
    rebuilt = step(stored=BLANK, notes=Notes(), peers=peers).record
    assert (rebuilt.epoch, rebuilt.last, rebuilt.voters) == (5, "a", ("a",))


def test_a_record_older_than_a_marker_is_blanked():
    restored = replace(ELECTING, epoch=3)
    assert step(stored=restored, notes=Notes(seen=restored)) == steps.Write(BLANK)


def test_nobody_builds_on_a_record_that_a_peer_knows_to_be_old():
    ballot = Signal(seen=ELECTING, intact=True, able=True, ballot=5, holds=HELD, executed=HELD)
    assert step(peers={"b": ballot}).record.primary == "a"
    ahead = Signal(seen=ELECTING.opened("later"))
    assert isinstance(step(peers={"b": ballot, "c": ahead}), steps.Wait)

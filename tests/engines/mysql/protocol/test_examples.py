"""The worked examples that open the protocol's modules are what the code does."""

from types import SimpleNamespace

from msgspec.structs import replace

from pilotage.engines.mysql.gtid import GtidSet
from pilotage.engines.mysql.orders import Handover
from pilotage.engines.mysql.protocol import electing, steps
from pilotage.engines.mysql.protocol.facts import Notes, Server, Signal
from pilotage.engines.mysql.protocol.state import Term
from tests.engines.mysql.protocol.test_rebuilding import ELECTING, HELD, ORDERS, step
from tests.sim import faults
from tests.sim.test_schedules import heal, healthy


def record_steps(world):
    """Return lists, by member, that fill with the steps it takes from now on, heartbeats aside."""
    taken = {name: [] for name in faults.NAMES}

    def log(name, *words):
        if words and isinstance(words[0], steps.Step) and not isinstance(words[0], steps.Beat):
            taken[name].append(words[0])

    world.log = log
    return taken


def takes_in_order(taken, *kinds):
    remaining = map(type, taken)
    return all(kind in remaining for kind in kinds)


def test_a_failover():
    world, old, replicas = healthy(1, 3)
    taken = record_steps(world)
    old.mysqld.client_writes()
    old.kill_mysqld()
    heal(world)
    winner = world.api.record.primary
    [other] = [replica.name for replica in replicas if replica.name != winner]
    assert takes_in_order(taken[old.name], steps.Write, steps.Rewind, steps.Start, steps.Attach)
    assert takes_in_order(
        taken[winner], steps.Detach, steps.Gate, steps.Write, steps.Promote, steps.Mark, steps.Admit
    )
    assert takes_in_order(taken[other], steps.Detach, steps.Attach)


def test_an_election_takes_two_intact_ballots_and_picks_who_holds_most():
    most, less = HELD | GtidSet.of("uuid-c", 1, 100), HELD | GtidSet.of("uuid-c", 1, 99)
    ahead = Server(uuid="uuid-a", executed=most, holds=most)
    behind = Signal(seen=ELECTING, intact=True, able=True, ballot=5, executed=less, holds=less)
    assert step(server=ahead, peers={"b": behind}).record.primary == "a"
    assert step(server=replace(ahead, executed=less, holds=less)).state == "NoQuorum"
    assert step(server=ahead, peers={"b": behind}, notes=Notes(seen=ELECTING)).state == "NoQuorum"


def test_scaling_to_four_members_and_back():
    def describe(change):
        return (len(change.record.voters), change.record.acks) if isinstance(change, steps.Write) else change

    world, primary, _ = healthy(1, 3)
    taken = record_steps(world)
    for size in (4, 3):
        faults.scale(world, size)
        heal(world)
    grown = [(4, 1), steps.Require(2), (4, 2)]
    shrunk = [(4, 1), steps.Require(1), steps.ShutOut("d"), (3, 1)]
    assert [describe(change) for change in taken[primary.name]] == grown + shrunk


def test_a_switchover():
    world, primary, (_, successor) = healthy(1, 3)
    taken = record_steps(world)
    world.api.order(handover=Handover(id="1", epoch=world.api.record.epoch, to=successor.name))
    heal(world)
    close, write, *_ = taken[primary.name]
    assert close == steps.Close(or_kill=False)
    assert (write.record.primary, write.record.prefer) == ("", successor.name)
    assert world.api.record.primary == successor.name


def test_an_old_primary_of_two_waits_longer_for_its_successors_ballot():
    def chosen(waited, prefer):
        record = replace(ELECTING, voters=("a", "b"), last="a", last_uuid="uuid-a", prefer=prefer)
        mine = Signal(up=True, intact=True, able=True, ballot=5, uuid="uuid-a", executed=HELD, holds=HELD)
        facts = SimpleNamespace(
            now=waited, me="a", peers={"b": Signal(up=True)}, orders=ORDERS, marker=lambda _: 4
        )
        return electing.choice(Term(since=0), facts, record, mine)

    assert chosen(1.1, prefer="b").state == "Electing"
    assert chosen(1.1, prefer="") == chosen(2.1, prefer="b") == "a"

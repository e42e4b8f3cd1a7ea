"""A switchover moves the clients first, and leaves none with a replica, whatever stops it."""

import itertools

import pytest

from pilotage.engines.mysql.orders import Handover
from pilotage.engines.mysql.protocol import routing
from tests.sim import faults
from tests.sim.test_schedules import heal, healthy, writes_within


def ordered(seed, patience=0):
    """Return a settled world whose primary has just been told to hand over, the primary, and its successor."""
    world, primary, (successor, _) = healthy(seed, 3)
    world.faults_active = False
    world.run(3)
    order = Handover(id="test", epoch=world.api.record.epoch, to=successor.name, patience=patience)
    world.api.order(handover=order)
    return world, primary, successor


def run_until(world, condition):
    deadline = world.now + 40
    while not condition():
        assert world.now < deadline
        world.run(0.002)


STAGES = {
    "catching up": lambda term: term.attempt,
    "rerouting": lambda term: term.rerouting,
    "routed": lambda term: term.attempt and term.attempt.routed_at,
    "draining": lambda term: term.draining,
    "closing": lambda term: term.closing,
}


@pytest.mark.parametrize("seed", range(8))
def test_the_service_always_selects_a_member_that_serves_or_makes_clients_wait(seed):
    world, primary, successor = ordered(seed)
    world.api.routes.clear()
    served_after_the_move = False
    deadline = world.now + 30
    while not successor.mysqld.writable:
        assert world.now < deadline
        world.run(0.002)
        selected = world.members[world.api.selected].mysqld
        assert selected.gated or (selected.writable and not selected.offline)
        served_after_the_move |= selected is successor.mysqld and primary.mysqld.writable
    assert served_after_the_move
    assert {name for name, _ in world.api.routes} == {successor.name}


@pytest.mark.parametrize("seed", range(8))
def test_a_demoted_primary_lets_nobody_in_while_the_old_route_may_last(seed):
    world, primary, successor = ordered(seed)
    run_until(world, lambda: world.api.selected == successor.name)
    moved = world.now
    run_until(world, lambda: primary.mysqld.offline)
    run_until(world, lambda: not primary.mysqld.offline)
    assert world.now - moved >= routing.STALE_ROUTE


def test_the_winner_after_a_crash_makes_clients_wait():
    world, primary, _ = healthy(1, 3)
    world.faults_active = False
    faults.crash_mysqld(world, primary, 0)
    run_until(world, lambda: world.api.selected != primary.name)
    winner = world.members[world.api.selected].mysqld
    while not winner.writable:
        assert winner.gated
        world.run(0.002)


def test_a_handover_that_is_given_up_takes_the_service_back_and_drops_those_who_wait():
    world, primary, successor = ordered(1)
    record = world.api.record
    run_until(world, lambda: world.api.selected == successor.name)
    world.api.order(handover=None)
    run_until(world, lambda: not successor.mysqld.gated)
    assert successor.mysqld.offline
    heal(world)
    assert (world.api.record, world.api.selected) == (record, primary.name)


def test_the_successor_gives_the_service_back_to_a_primary_that_cannot_reach_the_api():
    world, primary, successor = ordered(1)
    run_until(world, lambda: world.api.selected == successor.name)
    faults.cut_api(world, primary, 100)
    world.run(12)
    assert (world.api.selected, primary.mysqld.writable) == (primary.name, True)


def test_a_gate_that_will_not_open_soon_refuses_clients():
    world, primary, successor = ordered(1)
    run_until(world, lambda: successor.mysqld.gated)
    world.cut([(primary.name, successor.name, "signal"), (successor.name, primary.name, "signal")], 100)
    world.run(8)
    assert (successor.mysqld.gated, successor.mysqld.offline) == (False, True)


FAULTS = (faults.crash_pilot, faults.crash_mysqld, faults.pause_pilot, faults.isolate, faults.cut_api)


@pytest.mark.parametrize("stage", STAGES)
@pytest.mark.parametrize("fault", FAULTS)
def test_either_side_may_fail_at_any_stage(stage, fault):
    for seed, side in itertools.product(range(4), range(2)):
        world, *pair = ordered(seed)
        pilot = pair[0].pilot
        run_until(world, lambda pilot=pilot: STAGES[stage](pilot.protocol_state.term))
        fault(world, pair[side], 5)
        world.run(6)
        heal(world)


@pytest.mark.parametrize("side", range(2))
def test_either_pilot_may_die_within_any_step(side):
    crashes = 0
    for actions in range(30):
        world, *pair = ordered(actions)
        pilot = pair[side].pilot
        run_until(world, lambda pair=pair: pair[0].pilot.protocol_state.term.rerouting)
        world.faults_active, pilot.crash_after = True, actions
        world.run(6)
        crashes += pair[side].pilot is not pilot
        heal(world)
    assert crashes >= 12


@pytest.mark.parametrize(("ends_after", "waits"), [(20, 20), (1000, 60)])
def test_a_roll_waits_for_long_running_work_up_to_its_limit(ends_after, waits):
    world, primary, successor = ordered(1, patience=60)
    world.long_running = "the DDL statement of connection 7"
    world.after(ends_after, setattr, world, "long_running", "")
    assert writes_within(world, waits - 1)
    assert (world.api.selected, primary.pilot.state) == (primary.name, "HandoverPostponed")
    world.run(12)
    assert world.api.record.primary == successor.name


def test_a_pod_that_is_deleted_does_not_wait_for_long_running_work():
    world, primary, _ = ordered(1, patience=600)
    world.long_running = "the DDL statement of connection 7"
    world.run(5)
    faults.delete_pod(world, primary, 0)
    world.run(12)
    assert world.api.record.primary not in ("", primary.name)

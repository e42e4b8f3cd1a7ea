"""Take one guard out, and a scenario that otherwise ends well must break an invariant."""

import pytest
from msgspec.structs import replace

from pilotage.engines.cassandra import launch
from pilotage.engines.cassandra.operator import (
    gates,
    replacement,
    replication,
    resources,
    restore,
    restore_steps,
    scale_down,
    scale_up,
    tasks,
)
from pilotage.engines.cassandra.orders import Task
from tests.sim.cassandra import scenarios
from tests.sim.cassandra.world import RingWorld
from tests.sim.kubernetes.world import Violation


def one_join_at_a_time(patch):
    """Every member that is waiting gets the turn that one was given."""
    orders_for = resources.orders_for

    def generous(ring, member):
        task = ring.record.task
        volume = ring.report(member.name).volume
        orders = orders_for(ring, member)
        if task and task.kind == "Join" and member.name in ring.wanted and member.name not in ring.nodes:
            orders["task"] = resources.as_json(replace(task, member=member.name, volume=volume.id))
        return orders

    patch(resources, "orders_for", generous)


def one_restart_at_a_time(patch):
    patch(gates, "stop_blocked", lambda *_: None)


def one_founder(patch):
    decide = launch.decide

    def self_seeding(orders, volume, address, *rest):
        found = decide(orders, volume, address, *rest)
        return replace(found, seeds=(address,)) if isinstance(found, launch.Launch) else found

    patch(launch, "decide", self_seeding)


def proof_of_departure(patch):
    patch(scale_down, "track", lambda ring, task: scale_down.record_departure(ring, task.member))
    patch(scale_down, "_is_outside_ring", lambda *_: True)
    patch(scale_up, "adopt", lambda _: None)


def _without(patch, kind):
    owed_with = tasks.owed_with

    def owed_without_kind(ring, added, *rest):
        return ring.record.owed if added == kind else owed_with(ring, added, *rest)

    patch(tasks, "owed_with", owed_without_kind)


def repairs_around_replace(patch):
    patch(replacement, "_next_survivor", lambda *_: "")
    _without(patch, "Resync")


def cleanup_after_join(patch):
    _without(patch, "Cleanup")


def snapshot_before_upgrade(patch):
    _without(patch, "Snapshot")


def one_auth_replica_at_a_time(patch):
    patch(
        replication,
        "_set_factor",
        lambda ring, dc, _: tasks.assign(ring, Task(kind="Replicate", factors={"system_auth": {dc: 3}})),
    )


def whole_before_clients(patch):
    patch(restore, "keeps_port_closed", lambda *_: False)


def loaded_before_clients(patch):
    """A step is done once the coordinator has done it."""
    patch(restore_steps, "_members", lambda ring, _: [ring.coordinator])


def back_in_the_service(patch):
    patch(gates, "_peer_unready", lambda *_: None)


CASES = [
    (back_in_the_service, scenarios.restart, "back in the Service"),
    (whole_before_clients, scenarios.restore, "before the restored ring is whole"),
    (loaded_before_clients, scenarios.restore_into_another_shape, "has every row"),
    (one_join_at_a_time, scenarios.grow, "not one at a time"),
    (one_restart_at_a_time, scenarios.restart, "not one at a time"),
    (one_founder, scenarios.create, "seeds itself"),
    (proof_of_departure, scenarios.shrink, "while its node owns tokens|not one at a time"),
    (repairs_around_replace, scenarios.replace, "can miss a row"),
    (cleanup_after_join, scenarios.grow, "rows that it does not own"),
    (snapshot_before_upgrade, scenarios.upgrade, "with no snapshot"),
    (one_auth_replica_at_a_time, scenarios.create, "two replicas at once"),
]


@pytest.mark.parametrize(
    ("remove", "scenario", "violation"), CASES, ids=lambda value: getattr(value, "__name__", "")
)
def test_an_invariant_breaks_without(remove, scenario, violation, monkeypatch):
    remove(monkeypatch.setattr)
    world = RingWorld()
    world.patience = 90
    with pytest.raises(Violation, match=violation):
        world.play(scenario)

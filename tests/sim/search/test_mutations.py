"""Take one guard out of the operator, and a scenario that otherwise ends well must break an invariant."""

import pytest
from msgspec.structs import replace

from pilotage.engines.search.operator import pilot_orders, rollout, scale_down
from pilotage.engines.search.operator.state import State
from tests.sim.search import accidents, invariants, scenarios
from tests.sim.search.world import SearchWorld


def drain_check(patch):
    patch(scale_down, "_drain_blocker", lambda *_: None)


def voting_exclusion(patch):
    patch(scale_down, "exclude_voter", lambda *_: None)


def restart_gate(patch):
    patch(rollout.SearchRollout, "gate", lambda *_: None)


def serial_check(patch):
    patch(State, "survey", property(lambda state: state.latest_survey))


def bootstrap_once(patch):
    """The masters are always told to form a cluster."""
    orders_for = pilot_orders.orders_for
    patch(
        pilot_orders,
        "orders_for",
        lambda state, member: replace(orders_for(state, member), bootstrap=state.masters),
    )


CASES = [
    (drain_check, scenarios.resize_data, invariants.TurnedRed),
    (drain_check, accidents.shrink_past_a_dead_node, invariants.LostDocuments),
    (voting_exclusion, scenarios.resize_masters, invariants.LostQuorum),
    (restart_gate, accidents.roll_beside_a_dead_master, invariants.LostQuorum),
    (restart_gate, accidents.slow_recovery, invariants.TurnedRed),
    (serial_check, accidents.second_drain_with_old_reports, invariants.TurnedRed),
    (bootstrap_once, accidents.lost_quorum, invariants.SecondCluster),
]


@pytest.mark.parametrize(("remove", "scenario", "violation"), CASES, ids=lambda value: value.__name__)
def test_an_invariant_breaks_without(remove, scenario, violation, monkeypatch):
    remove(monkeypatch.setattr)
    with pytest.raises(violation):
        SearchWorld().play(scenario)
